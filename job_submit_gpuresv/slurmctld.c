/* The plugin's entry points, and the one place that includes Slurm's private headers. */
#include "job_submit_gpuresv/slurmctld.h"

#include "common/slurm/release.h"
#include "src/common/assoc_mgr.h"
#include "src/common/plugin.h"
#include "src/common/xmalloc.h"
#include "src/common/xstring.h"
#include "src/slurmctld/acct_policy.h"
#include "src/slurmctld/job_scheduler.h"
#include "src/slurmctld/locks.h"
#include "src/slurmctld/reservation.h"
#include "src/slurmctld/slurmctld.h"
#if SLURM_SINCE(24, 11)
#include "src/common/slurm_opt.h"
#include "src/interfaces/accounting_storage.h"
#include "src/interfaces/job_submit.h"
#include "src/interfaces/priority.h"
#include "src/stepmgr/gres_stepmgr.h"
#else
#include "src/common/slurm_accounting_storage.h"
#include "src/common/slurm_priority.h"
#include "src/slurmctld/gres_ctld.h"
#include "src/slurmctld/job_submit.h"
typedef struct job_details job_details_t;
#endif

#include <errno.h>
#include <signal.h>
#include <string.h>

const char plugin_name[] = "gpuresv job submit plugin";
const char plugin_type[] = "job_submit/gpuresv";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

int init(void) {
    gpuresv_load();
    return SLURM_SUCCESS;
}

void fini(void) { gpuresv_unload(); }

static int modify(job_desc_msg_t* description, job_record_t* record, uint32_t uid) {
    const int result = gpuresv_modify(description, record, uid);
    /* Slurm later takes a stray errno for the update's result. */
    errno = 0;
    return result;
}

#if SLURM_SINCE(24, 11)

/* The CPUs of a task also stand in this list, and srun refuses to run in a job where the two differ. */
static void repeat_cpus_per_task(char** tres_per_task, uint16_t cpus) {
    if (xstrstr(*tres_per_task, "cpu="))
        slurm_option_update_tres_per_task(cpus, "cpu", tres_per_task);
}

/* A job that names its tasks gets only their CPUs. If it is to have more, it must seem not to have named them. */
static bool tasks_fall_short(uint32_t tasks, uint16_t tasks_per_node, uint16_t cpus_per_task, uint16_t cpus_per_node) {
    const uint64_t together = tasks_per_node && tasks_per_node < NO_VAL16 ? tasks_per_node : tasks;
    return together * (cpus_per_task < NO_VAL16 ? cpus_per_task : 1) < cpus_per_node;
}

/* Any update would otherwise set the tasks to nodes times tasks per node, or fail for a running job. */
static void keep_task_count(job_desc_msg_t* update, const job_details_t* details) {
    if (!SLURM_SINCE(25, 11) && details->num_tasks && update->num_tasks == NO_VAL && update->min_nodes == NO_VAL &&
        update->ntasks_per_node == NO_VAL16 && update->ntasks_per_tres == NO_VAL16 &&
        (details->ntasks_per_node || (details->ntasks_per_tres && details->ntasks_per_tres < NO_VAL16)))
        update->num_tasks = details->num_tasks;
}

int job_submit(job_desc_msg_t* job, uint32_t uid, char** message) {
    const int refusal = gpuresv_site_submit(job, uid, message);
    if (refusal != SLURM_SUCCESS)
        return refusal;
    const job_desc_msg_t asked = *job;
    const int result = gpuresv_submit(job, uid, message);
    if (job->cpus_per_task != asked.cpus_per_task)
        repeat_cpus_per_task(&job->tres_per_task, job->cpus_per_task);
    if (job->pn_min_cpus != asked.pn_min_cpus &&
        tasks_fall_short(job->num_tasks, job->ntasks_per_node, job->cpus_per_task, job->pn_min_cpus)) {
        job->bitflags &= ~JOB_NTASKS_SET;
        job->num_tasks = NO_VAL;
        job->ntasks_per_node = NO_VAL16;
    }
    return result;
}

int job_modify(job_desc_msg_t* update, job_record_t* record, uint32_t uid, char** message) {
    const int refusal = gpuresv_site_modify(update, record, uid, message);
    if (refusal != SLURM_SUCCESS)
        return refusal;
    const job_desc_msg_t asked = *update;
    const int result = modify(update, record, uid);
    if (result != SLURM_SUCCESS || !record_layout_matches(record, update, uid) || !record->details)
        return result;
    job_details_t* details = record->details;
    if (update->cpus_per_task != asked.cpus_per_task)
        repeat_cpus_per_task(update->tres_per_task ? &update->tres_per_task : &record->tres_per_task,
                             update->cpus_per_task);
    if (update->pn_min_cpus != asked.pn_min_cpus &&
        tasks_fall_short(details->num_tasks, details->ntasks_per_node,
                         update->cpus_per_task == NO_VAL16 ? details->cpus_per_task : update->cpus_per_task,
                         update->pn_min_cpus)) {
        record->bit_flags &= ~JOB_NTASKS_SET;
        details->ntasks_per_node = 0;
    }
    keep_task_count(update, details);
    return result;
}

#else

int job_submit(job_desc_msg_t* job, uint32_t uid, char** message) {
    const int refusal = gpuresv_site_submit(job, uid, message);
    return refusal != SLURM_SUCCESS ? refusal : gpuresv_submit(job, uid, message);
}

int job_modify(job_desc_msg_t* update, job_record_t* record, uint32_t uid) {
    const int refusal = gpuresv_site_modify(update, record, uid, NULL);
    return refusal != SLURM_SUCCESS ? refusal : modify(update, record, uid);
}

#endif

/* The record changes between micro releases while its magic stays, so fields from its start, middle and end are
 * compared with what Slurm itself reads there. */
bool record_layout_matches(job_record_t* record, const job_desc_msg_t* description, uint32_t uid) {
    /* Slurm copies the owner into the description, unless root acts for another user. */
    return record->magic == JOB_MAGIC && find_job_record(record->job_id) == record &&
           (record->user_id == description->user_id || description->user_id == uid) &&
           (!record->details || record->details->magic == DETAILS_MAGIC);
}

static bool has_deadline(const job_record_t* record) { return record->deadline && record->deadline != NO_VAL; }

struct RecordView record_view(const job_record_t* record) {
    return (struct RecordView){
        .job_id = record->job_id,
        .user_id = record->user_id,
        .restart_cnt = record->restart_cnt,
        .pending = IS_JOB_PENDING(record) && record->details,
        .running = (IS_JOB_RUNNING(record) || IS_JOB_SUSPENDED(record)) && record->details,
        .completing = IS_JOB_COMPLETING(record),
        .held = record->priority == 0,
        .held_by_user = record->priority == 0 && record->state_reason == WAIT_HELD_USER,
        .default_account = record->bit_flags & USE_DEFAULT_ACCT,
        .batch = record->batch_flag,
        .time_by_operator = record->limit_set.time == ADMIN_SET_LIMIT,
        .has_deadline = has_deadline(record),
        .start_time = record->start_time,
        .submit_time = record->details ? record->details->submit_time : 0,
        .priority = record->priority,
        .eligible_time = record->details ? record->details->begin_time : 0,
        .admin_comment = record->admin_comment,
        .reservation = record->resv_name,
    };
}

static bool is_exclusive(const job_details_t* details) {
#if SLURM_SINCE(24, 11)
    return details->whole_node & WHOLE_NODE_REQUIRED;
#else
    return details->whole_node == WHOLE_NODE_REQUIRED;
#endif
}

void record_describe(const job_record_t* record, job_desc_msg_t* description) {
    const job_details_t* details = record->details;
    slurm_init_job_desc_msg(description);
    description->partition = record->partition;
    description->account = record->account;
    description->tres_per_job = record->tres_per_job;
    description->tres_per_node = record->tres_per_node;
    description->tres_per_socket = record->tres_per_socket;
    description->tres_per_task = record->tres_per_task;
    description->cpus_per_tres = record->cpus_per_tres;
    description->mem_per_tres = record->mem_per_tres;
    description->time_limit = record->time_limit;
    description->time_min = record->time_min;
    description->warn_signal = record->warn_signal;
    description->warn_time = record->warn_time;
    description->warn_flags = record->warn_flags;
    description->min_nodes = details->min_nodes;
    description->max_nodes = details->max_nodes;
    description->num_tasks = details->num_tasks;
    description->ntasks_per_node = details->ntasks_per_node;
    description->ntasks_per_tres = details->ntasks_per_tres;
    description->min_cpus = details->orig_min_cpus;
    description->cpus_per_task = details->orig_cpus_per_task;
    description->pn_min_cpus = (uint16_t)details->orig_pn_min_cpus;
    description->pn_min_tmp_disk = details->pn_min_tmp_disk;
    description->overcommit = details->overcommit;
    description->core_spec = details->core_spec;
    description->req_nodes = details->req_nodes;
    description->exc_nodes = details->exc_nodes;
    description->features = details->features;
    description->req_switch = record->req_switch;
    description->contiguous = details->contiguous;
    if (record->bit_flags & JOB_MEM_SET)
        description->pn_min_memory = details->orig_pn_min_memory;
    if (details->whole_node)
        description->shared = is_exclusive(details) ? JOB_SHARED_NONE : JOB_SHARED_USER;
    if (details->mc_ptr) {
        description->sockets_per_node = details->mc_ptr->sockets_per_node;
        description->cores_per_socket = details->mc_ptr->cores_per_socket;
        description->ntasks_per_socket = details->mc_ptr->ntasks_per_socket;
        description->threads_per_core = details->mc_ptr->threads_per_core;
        description->ntasks_per_core = details->mc_ptr->ntasks_per_core;
    }
}

job_record_t* record_component(job_record_t* record, uint32_t offset) {
    if (!record->het_job_id)
        return offset == 0 ? record : NULL;
    return find_het_job_record(record->het_job_id, offset);
}

/* The caller holds the lock on associations. A user's association lies beneath that of its own account. */
static struct AccountPath path_of(const slurmdb_assoc_rec_t* association) {
    struct AccountPath path = {""};
    size_t used = 0;
    for (; association && association->usage; association = association->usage->parent_assoc_ptr) {
        const bool is_root = !association->usage->parent_assoc_ptr;
        if (association->user || !association->acct || (is_root && used > 0))
            continue;
        const size_t length = strlen(association->acct);
        if (used + length + 2 > sizeof(path.text))
            break;
        if (used > 0)
            path.text[used++] = ',';
        for (size_t index = 0; index < length; ++index)
            path.text[used++] = association->acct[index];
    }
    return path;
}

struct AccountPath record_account_path(const job_record_t* record) {
    assoc_mgr_lock_t locks = {.assoc = READ_LOCK};
    assoc_mgr_lock(&locks);
    const struct AccountPath path = path_of(record->assoc_ptr);
    assoc_mgr_unlock(&locks);
    return path;
}

/* Slurm finds the association only after the plugins have run, so this asks for it in the same way. */
struct AccountPath slurmctld_account_path(const job_desc_msg_t* description) {
    slurmdb_assoc_rec_t wanted = {.acct = description->account,
                                  .partition = description->partition ? description->partition : default_part_name,
                                  .uid = description->user_id};
    slurmdb_assoc_rec_t* found = NULL;
    assoc_mgr_lock_t locks = {.assoc = READ_LOCK, .user = READ_LOCK};
    assoc_mgr_lock(&locks);
    assoc_mgr_fill_in_assoc(acct_db_conn, &wanted, 0, &found, true);
    const struct AccountPath path = path_of(found);
    assoc_mgr_unlock(&locks);
    return path;
}

bool record_may_be_changed_by(job_record_t* record, uint32_t uid) {
    if (record->user_id == uid || validate_operator(uid))
        return true;
#if SLURM_SINCE(24, 11)
    return assoc_mgr_is_user_acct_coord(acct_db_conn, uid, record->account, false);
#else
    return assoc_mgr_is_user_acct_coord(acct_db_conn, uid, record->account);
#endif
}

static void assess_priority(job_record_t* record, time_t accrues_from, struct Assessment* assessment) {
    job_details_t* details = record->details;
    const time_t accrue_time = details->accrue_time;
    details->accrue_time = accrues_from;
    /* With several partitions or QOS, Slurm would make a table of priorities. 24.11 neither copies that when it splits
     * an array nor resizes it after an update, so the job is asked about with only its first of each. */
    __typeof__(record->part_ptr_list) partitions = record->part_ptr_list;
    record->part_ptr_list = NULL;
#if SLURM_SINCE(24, 11)
    list_t* qos = record->qos_list;
    record->qos_list = NULL;
    assessment->priority = priority_g_set(0, record);
    record->qos_list = qos;
#else
    assessment->priority = priority_g_set(0, record);
#endif
    record->part_ptr_list = partitions;
    details->accrue_time = accrue_time;
    if (!record->prio_factors)
        return;
    assessment->factors = (struct PriorityFactors){.age = record->prio_factors->priority_age,
                                                   .association = record->prio_factors->priority_assoc,
                                                   .fair_share = record->prio_factors->priority_fs,
                                                   .job_size = record->prio_factors->priority_js,
                                                   .partition = record->prio_factors->priority_part,
                                                   .qos = record->prio_factors->priority_qos,
                                                   .site = (double)record->prio_factors->priority_site - NICE_OFFSET};
    for (uint32_t index = 0; record->prio_factors->priority_tres && index < record->prio_factors->tres_cnt; ++index)
        assessment->factors.tres += record->prio_factors->priority_tres[index];
}

/* Slurm's checks look at one partition and one QOS, and the job might run in another. */
static bool has_alternatives(const job_record_t* record) {
#if SLURM_SINCE(24, 11)
    return record->part_ptr_list || record->qos_list;
#else
    return record->part_ptr_list;
#endif
}

static uint32_t limit_holding(job_record_t* record) {
    if (!record->part_ptr || !record->tres_req_cnt || has_alternatives(record))
        return 0;
    uint64_t* counts = xcalloc((size_t)slurmctld_tres_cnt, sizeof(uint64_t));
    for (int index = 0; index < slurmctld_tres_cnt; ++index)
        counts[index] = record->tres_req_cnt[index];
    /* Without an amount, Slurm counts all of a node's memory, though the job will get only its GPUs' share. */
    if (!(record->bit_flags & JOB_MEM_SET) || record->details->pn_min_memory == 0)
        counts[TRES_ARRAY_MEM] = counts[TRES_ARRAY_BILLING] = 0;
    /* The checks overwrite the job's reason, and would make an unset time limit look like one of the account's. */
    const uint32_t reason = record->state_reason;
    char* column = record->state_desc;
    const uint16_t time_set_by = record->limit_set.time;
    record->state_desc = NULL;
    const bool runnable = acct_policy_job_runnable_pre_select(record, false) &&
                          acct_policy_job_runnable_post_select(record, counts, false);
    const uint32_t limit = runnable ? 0 : record->state_reason;
    xfree(record->state_desc);
    record->state_desc = column;
    record->state_reason = reason;
    record->limit_set.time = time_set_by;
    xfree(counts);
    return limit;
}

bool record_assess(job_record_t* record, time_t accrues_from, struct Assessment* assessment) {
    if (!IS_JOB_PENDING(record) || IS_JOB_COMPLETING(record) || !record->details || record->priority != 0)
        return false;
    *assessment = (struct Assessment){.record = record->job_id, .limit = limit_holding(record)};
    if (xstrstr(slurm_conf.priority_type, "multifactor"))
        assess_priority(record, accrues_from, assessment);
    return true;
}

uint32_t record_priority(job_record_t* record, time_t accrues_from) {
    struct Assessment assessment = {0};
    if (xstrstr(slurm_conf.priority_type, "multifactor"))
        assess_priority(record, accrues_from, &assessment);
    return assessment.priority;
}

/* Until then, Slurm sends the job as it finds it by itself. */
static bool is_in_accounting(const job_record_t* record) {
#if SLURM_SINCE(24, 11)
    return IS_JOB_IN_DB(record);
#else
    return record->db_index && record->db_index != NO_VAL64;
#endif
}

void record_set_eligible(job_record_t* record, time_t since) {
    if (!record->details || record->details->begin_time == since || record->details->begin_time > time(NULL))
        return;
    record->details->begin_time = since;
    if (IS_JOB_PENDING(record) && is_in_accounting(record))
        jobacct_storage_g_job_start(acct_db_conn, record);
}

bool record_correct_accounting(job_record_t* record, uint32_t priority) {
    if (record->state_reason_prev_db == WAIT_HELD || record->state_reason_prev_db == WAIT_HELD_USER)
        record->state_reason_prev_db = WAIT_NO_REASON;
    if (!slurm_with_slurmdbd())
        return true;
    if (!is_in_accounting(record))
        return false;
    const uint32_t held = record->priority;
    record->priority = priority;
    /* slurmdbd takes a priority only from a job that seems new to it. It then finds and updates the row that it has. */
#if SLURM_SINCE(24, 11)
    record->db_flags &= ~SLURMDB_JOB_FLAG_START_R;
    jobacct_storage_g_job_start(acct_db_conn, record);
    record->db_flags |= SLURMDB_JOB_FLAG_START_R;
#else
    const uint64_t row = record->db_index;
    record->db_index = NO_VAL64;
    jobacct_storage_g_job_start(acct_db_conn, record);
    record->db_index = row;
#endif
    record->priority = held;
    return true;
}

void record_set_expected_start(job_record_t* record, time_t start) { record->start_time = start; }

void record_set_comment(job_record_t* record, const char* comment) {
    slurmctld_set_text(&record->admin_comment, *comment ? comment : NULL);
    last_job_update = time(NULL);
}

void record_hold(job_record_t* record, const char* reason) {
    record->priority = 0;
    record->direct_set_prio = 1;
    if (!IS_JOB_PENDING(record))
        return;
    record->state_reason = WAIT_HELD;
    if (reason)
        slurmctld_set_text(&record->state_desc, *reason ? reason : NULL);
}

void record_explain_hold(job_record_t* record, const char* reason) {
    record_hold(record, reason);
    last_job_update = time(NULL);
}

void record_hold_for_user(job_record_t* record) { record->state_reason = WAIT_HELD_USER; }

void record_release(job_record_t* record) {
    record->direct_set_prio = 0;
    /* Any priority would mark it as suspended by gang scheduling, which keeps its cores. Resuming gives it one. */
    if (IS_JOB_SUSPENDED(record))
        return;
    set_job_prio(record);
    /* By this reason alone Slurm knows that no step may start yet. */
    if (record->state_reason != WAIT_PROLOG)
        record->state_reason = WAIT_NO_REASON;
}

/* Slurm 22.05 omits this if a node goes down meanwhile. It then keeps the list of allocated GPUs, and never frees those
 * of the next attempt (its bug 16121). */
void record_finish_requeue(job_record_t* record) {
    if (!SLURM_SINCE(24, 11) && record->gres_list_alloc)
        batch_requeue_fini(record);
}

void record_test_dependencies(job_record_t* record) { test_job_dependency(record, NULL); }

void record_append_output(job_record_t* record) { record->details->open_mode = OPEN_MODE_APPEND; }

void record_set_variable(job_record_t* record, const char* name, const char* value) {
    job_details_t* details = record->details;
    if (!details)
        return;
    const size_t length = strlen(name);
    uint16_t index = 0;
    while (index < details->env_cnt &&
           (strncmp(details->env_sup[index], name, length) != 0 || details->env_sup[index][length] != '='))
        ++index;
    if (index == details->env_cnt)
        xrecalloc(details->env_sup, ++details->env_cnt + 1U, sizeof(char*));
    xfree(details->env_sup[index]);
    details->env_sup[index] = xstrdup_printf("%s=%s", name, value);
}

void record_set_size(job_record_t* record, uint32_t fewest_nodes, uint32_t most_nodes, uint32_t cpus) {
    record->details->min_nodes = fewest_nodes;
    record->details->max_nodes = most_nodes;
    record->details->min_cpus = record->details->orig_min_cpus = cpus;
}

static char* or_null(const char* text) { return *text ? (char*)text : NULL; }

/* Builds what Slurm schedules by from a description, and puts it in the record only if it is valid. */
static int replace_gres_list(job_record_t* record, job_desc_msg_t* job) {
    __typeof__(record->gres_list_req) list = NULL;
#if SLURM_SINCE(24, 11)
    /* Each required node must be offered what all its tasks per node take, though the last may get fewer tasks. */
    job_details_t* details = record->details;
    const uint32_t slots = details->min_nodes * details->ntasks_per_node;
    const bool uneven = job->num_tasks < slots;
    if (uneven && xstrstr(job->tres_per_task, "gres") && !job->tres_per_job)
        job->num_tasks = slots;
    const int result = gres_job_state_validate(&(gres_job_state_validate_t){
        .cpus_per_tres = job->cpus_per_tres,
        .mem_per_tres = job->mem_per_tres,
        .tres_freq = record->tres_freq,
        .tres_per_job = job->tres_per_job,
        .tres_per_node = job->tres_per_node,
        .tres_per_socket = job->tres_per_socket,
        .tres_per_task = job->tres_per_task,
        .cpus_per_task = &job->cpus_per_task,
        .max_nodes = &job->max_nodes,
        .min_cpus = &job->min_cpus,
        .min_nodes = &job->min_nodes,
        .ntasks_per_node = &job->ntasks_per_node,
        .ntasks_per_socket = &job->ntasks_per_socket,
        .ntasks_per_tres = &job->ntasks_per_tres,
        .num_tasks = &job->num_tasks,
        .sockets_per_node = &job->sockets_per_node,
        .gres_list = &list,
    });
#else
    const int result = gres_job_state_validate(
        job->cpus_per_tres, record->tres_freq, job->tres_per_job, job->tres_per_node, job->tres_per_socket,
        job->tres_per_task, job->mem_per_tres, &job->num_tasks, &job->min_nodes, &job->max_nodes, &job->ntasks_per_node,
        &job->ntasks_per_socket, &job->sockets_per_node, &job->cpus_per_task, &job->ntasks_per_tres, &list);
#endif
    if (result != SLURM_SUCCESS) {
        FREE_NULL_LIST(list);
        return result;
    }
    FREE_NULL_LIST(record->gres_list_req);
    record->gres_list_req = list;
    /* The scheduler sums the list up once, and keeps that. */
    FREE_NULL_LIST(record->gres_list_req_accum);
#if SLURM_SINCE(24, 11)
    if (uneven && !details->overcommit)
        details->min_cpus = details->orig_min_cpus = MAX(details->orig_min_cpus, slots * details->cpus_per_task);
    gres_stepmgr_set_job_tres_cnt(list, record->details->min_nodes, record->tres_req_cnt, false);
#else
    gres_ctld_set_job_tres_cnt(list, record->details->min_nodes, record->tres_req_cnt, false);
#endif
    return SLURM_SUCCESS;
}

static int is_memory_per_gpu(void* entry, void* key) {
    (void)key;
    return ((job_defaults_t*)entry)->type == JOB_DEF_MEM_PER_GPU;
}

static int set_default_memory(void* entry, void* amount) {
    const gres_state_t* gres = entry;
    if (!xstrcmp(gres->gres_name, "gpu"))
        ((gres_job_state_t*)gres->gres_data)->def_mem_per_gres = *(uint64_t*)amount;
    return SLURM_SUCCESS;
}

/* Slurm fills in DefMemPerGPU the first time that it looks for a job's nodes, and drops DefMemPerCPU or DefMemPerNode
 * for it the second time. A job that is not held has the first look at its submission. One that starts at the first
 * look would hand the wrong default on to its steps. */
static void fill_in_memory_per_gpu(job_record_t* record, const char* partition_name) {
    const part_record_t* partition = *partition_name ? find_part_record((char*)partition_name) : record->part_ptr;
    if (!partition || !record->gres_list_req)
        return;
    job_defaults_t* found = NULL;
    if (partition->job_defaults_list)
        found = list_find_first(partition->job_defaults_list, is_memory_per_gpu, NULL);
    if (!found && slurm_conf.job_defaults_list)
        found = list_find_first(slurm_conf.job_defaults_list, is_memory_per_gpu, NULL);
    if (found)
        list_for_each(record->gres_list_req, set_default_memory, &found->value);
}

int record_set_gres(job_record_t* record, const char* partition, const char* per_job, const char* per_node,
                    const char* per_socket, const char* per_task) {
    const job_details_t* details = record->details;
    /* Copies, spelled as in a new job's description, because the check derives counts and writes them back. */
    job_desc_msg_t job;
    record_describe(record, &job);
    job.num_tasks = details->num_tasks ? details->num_tasks : NO_VAL;
    job.max_nodes = details->max_nodes ? details->max_nodes : NO_VAL;
    job.ntasks_per_node = job.ntasks_per_socket = NO_VAL16;
    job.ntasks_per_tres = details->ntasks_per_tres ? details->ntasks_per_tres : NO_VAL16;
    job.tres_per_job = or_null(per_job);
    job.tres_per_node = or_null(per_node);
    job.tres_per_socket = or_null(per_socket);
    job.tres_per_task = or_null(per_task);
    const int result = replace_gres_list(record, &job);
    if (result != SLURM_SUCCESS)
        return result;
    fill_in_memory_per_gpu(record, partition);
    slurmctld_set_text(&record->tres_per_job, job.tres_per_job);
    slurmctld_set_text(&record->tres_per_node, job.tres_per_node);
    slurmctld_set_text(&record->tres_per_socket, job.tres_per_socket);
    slurmctld_set_text(&record->tres_per_task, job.tres_per_task);
    set_job_tres_req_str(record, false);
    return SLURM_SUCCESS;
}

void record_set_cpus(job_record_t* record, uint16_t per_task, uint16_t per_node) {
    record->details->cpus_per_task = per_task ? per_task : 1;
    record->details->orig_cpus_per_task = per_task ? per_task : NO_VAL16;
    record->details->pn_min_cpus = record->details->orig_pn_min_cpus = per_node;
}

void record_end_switch_wait(job_record_t* record) { record->wait4switch_start = 1; }

void record_require_no_nodes(job_record_t* record) {
    xfree(record->details->req_nodes);
    FREE_NULL_BITMAP(record->details->req_node_bitmap);
}

void record_set_tasks(job_record_t* record, uint32_t tasks) { record->details->num_tasks = tasks; }
void record_set_tasks_per_node(job_record_t* record, uint16_t tasks) { record->details->ntasks_per_node = tasks; }

uint32_t record_longest_limit(const job_record_t* record) {
    const bool exempt = record->limit_set.time == ADMIN_SET_LIMIT ||
                        (record->qos_ptr && (record->qos_ptr->flags & QOS_FLAG_PART_TIME_LIMIT));
    return exempt || !record->part_ptr ? INFINITE : record->part_ptr->max_time;
}

void record_set_time_limit(job_record_t* record, uint32_t minutes) {
    if (!IS_JOB_PENDING(record)) {
        if (minutes == NO_VAL)
            minutes = record->part_ptr ? record->part_ptr->max_time : INFINITE;
        if (has_deadline(record) && record->deadline - record->start_time >= 60)
            minutes = (uint32_t)MIN(minutes, (record->deadline - record->start_time) / 60);
        acct_policy_alter_job(record, minutes);
        record->end_time = record->end_time_exp =
            record->start_time + record->tot_sus_time + (minutes == INFINITE ? YEAR_SECONDS : (time_t)minutes * 60);
    }
    record->time_limit = minutes;
}

void record_set_time_min(job_record_t* record, uint32_t minutes) { record->time_min = minutes; }

void record_set_memory(job_record_t* record, uint64_t memory) {
    record->details->pn_min_memory = record->details->orig_pn_min_memory = memory == NO_VAL64 ? 0 : memory;
    record->bit_flags = memory == NO_VAL64 ? record->bit_flags & ~JOB_MEM_SET : record->bit_flags | JOB_MEM_SET;
}

void record_set_nice(job_record_t* record, uint32_t nice) { record->details->nice = nice; }

static int requeue_as_preempted(job_record_t* record) {
#if SLURM_SINCE(25, 11)
    return job_requeue_internal(0, record, true, 0);
#else
    return job_requeue(0, record->job_id, NULL, true, 0);
#endif
}

/* No public call ends a job as PREEMPTED. An update holds the same locks as a cancel or a requeue does. */
int record_preempt(job_record_t* record, bool requeue) {
    job_record_t* leader = record->het_job_id ? find_job_record(record->het_job_id) : NULL;
    if (requeue && requeue_as_preempted(leader ? leader : record) == SLURM_SUCCESS)
        return SLURM_SUCCESS;
    return leader ? het_job_signal(leader, SIGKILL, 0, 0, true) : job_signal(record, SIGKILL, 0, 0, true);
}

job_record_t* slurmctld_find_record(uint32_t number) { return find_job_record(number); }

uint32_t slurmctld_next_job_number(void) { return get_next_job_id(true); }

enum slurm_reservation_kind slurmctld_reservation_kind(const char* name) {
    const slurmctld_resv_t* reservation = find_resv_name((char*)name);
    if (!reservation)
        return NO_SUCH_RESERVATION;
    /* With either flag, a job in it may run outside its nodes. */
    if (reservation->flags & (RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES))
        return OTHER_RESERVATION;
    return reservation->ctld_flags & RESV_CTLD_FULL_NODE ? WHOLE_NODE_RESERVATION
           : reservation->core_cnt > 0                   ? CORE_RESERVATION
                                                         : OTHER_RESERVATION;
}

struct Visitor {
    void (*visit)(const struct ReservationView*, void*);
    void* context;
};

static int visit_reservation(void* entry, void* argument) {
    const slurmctld_resv_t* reservation = entry;
    const struct Visitor* visitor = argument;
    const struct ReservationView view = {reservation->name, reservation->node_list, reservation->core_cnt,
                                         (reservation->flags & RESERVE_FLAG_FLEX) != 0};
    visitor->visit(&view, visitor->context);
    return SLURM_SUCCESS;
}

void slurmctld_visit_reservations(void (*visit)(const struct ReservationView*, void*), void* context) {
    struct Visitor visitor = {visit, context};
    if (resv_list)
        list_for_each(resv_list, visit_reservation, &visitor);
}

void record_join_reservation(job_record_t* record, const char* name) {
    if (!IS_JOB_PENDING(record) || record->resv_name || slurmctld_reservation_kind(name) == OTHER_RESERVATION)
        return;
    record->resv_name = xstrdup(name);
    if (validate_job_resv(record) == SLURM_SUCCESS)
        return;
    xfree(record->resv_name);
    validate_job_resv(record);
}

bool slurmctld_is_operator(uint32_t uid) { return validate_operator(uid); }
bool slurmctld_is_super_user(uint32_t uid) { return validate_super_user(uid); }

/* This only signals the scheduler's thread. Otherwise a released job waits up to batch_sched_delay for it. */
void slurmctld_wake_scheduler(void) { schedule(true); }

void slurmctld_set_text(char** field, const char* text) {
    char* copy = xstrdup(text);
    xfree(*field);
    *field = copy;
}

void slurmctld_log_error(const char* text) { error("gpuresv: %s", text); }

static slurmctld_lock_t levels_of(enum slurmctld_locks locks) {
    return (slurmctld_lock_t){.conf = locks == LOCK_JOBS ? READ_LOCK : WRITE_LOCK, .job = WRITE_LOCK, .fed = READ_LOCK};
}

/* At shutdown slurmctld does not save its state if it finds a lock held. It first waits for the threads that serve
 * requests, so this one counts as such. */
bool slurmctld_lock(enum slurmctld_locks locks) {
    server_thread_incr();
    if (slurmctld_config.shutdown_time) {
        server_thread_decr();
        return false;
    }
    lock_slurmctld(levels_of(locks));
    return true;
}

void slurmctld_unlock(enum slurmctld_locks locks) {
    unlock_slurmctld(levels_of(locks));
    server_thread_decr();
}

void slurmctld_name_submit_plugins(const char* names) { slurmctld_set_text(&slurm_conf.job_submit_plugins, names); }

void slurmctld_reload_submit_plugins(const char* names) {
#if SLURM_SINCE(24, 11)
    job_submit_g_fini(false);
    slurmctld_name_submit_plugins(names);
    /* It would go on without any plugin, and let every job through. Slurm does not start like that either. */
    if (job_submit_g_init(false) != SLURM_SUCCESS)
        fatal("gpuresv: job_submit_gpuresv.so cannot be loaded again");
#else
    job_submit_plugin_fini();
    slurmctld_name_submit_plugins(names);
    /* If this fails, Slurm refuses each submission and tries again. */
    job_submit_plugin_init();
#endif
}

bool submit_plugin_load(struct SubmitPlugin* plugin, const char* name) {
    const char* symbols[] = {"job_submit", "job_modify"};
    void* hooks[2] = {NULL, NULL};
    char* type = xstrdup_printf("job_submit/%s", name);
    plugin->context = plugin_context_create("job_submit", type, hooks, symbols, sizeof(symbols));
    xfree(type);
    plugin->job_submit = hooks[0];
    plugin->job_modify = hooks[1];
    return plugin->context != NULL;
}

void submit_plugin_unload(const struct SubmitPlugin* plugin) { plugin_context_destroy(plugin->context); }

int submit_plugin_submit(const struct SubmitPlugin* plugin, job_desc_msg_t* description, uint32_t uid, char** message) {
    return ((__typeof__(&job_submit))plugin->job_submit)(description, uid, message);
}

int submit_plugin_modify(const struct SubmitPlugin* plugin, job_desc_msg_t* description, job_record_t* record,
                         uint32_t uid, char** message) {
#if SLURM_SINCE(24, 11)
    return ((__typeof__(&job_modify))plugin->job_modify)(description, record, uid, message);
#else
    (void)message;
    return ((__typeof__(&job_modify))plugin->job_modify)(description, record, uid);
#endif
}
