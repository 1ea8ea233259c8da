/* What the plugin needs from inside slurmctld, behind public types. Only slurmctld.c sees Slurm's private headers. */
#pragma once

#include "common/model/assessment.h"

#include <slurm/slurm.h>

#ifdef __cplusplus
extern "C" {
#endif

struct job_record;

/* The strings belong to the record. */
struct RecordView {
    uint32_t job_id;
    uint32_t user_id;
    uint16_t restart_cnt;
    bool pending;
    bool running;
    bool completing;
    bool held;
    bool held_by_user;
    bool default_account;
    bool batch;
    bool time_by_operator;
    bool has_deadline;
    uint32_t priority;
    time_t submit_time;
    time_t eligible_time;
    time_t start_time;
    const char* admin_comment;
    const char* reservation;
};

/* Implemented in C++. None lets an exception through. */
void gpuresv_load(void);
void gpuresv_unload(void);
/* What the other job_submit plugins say. */
int gpuresv_site_submit(job_desc_msg_t* description, uint32_t uid, char** message);
int gpuresv_site_modify(job_desc_msg_t* description, struct job_record* record, uint32_t uid, char** message);
int gpuresv_submit(job_desc_msg_t* description, uint32_t uid, char** message);
int gpuresv_modify(job_desc_msg_t* description, struct job_record* record, uint32_t uid);

/* Whether the record is laid out as this plugin was compiled to expect. No other record_ call is safe unless it is. */
bool record_layout_matches(struct job_record* record, const job_desc_msg_t* description, uint32_t uid);
struct RecordView record_view(const struct job_record* record);
/* Fills in the job's request, with strings that belong to the record. */
void record_describe(const struct job_record* record, job_desc_msg_t* description);
/* NULL past the last. A job that is not heterogeneous is its own only component. */
struct job_record* record_component(struct job_record* record, uint32_t offset);
/* In minutes, what its partition allows it. */
uint32_t record_longest_limit(const struct job_record* record);
/* For both, the account that Slurm gives the job and then those above it, as "child,parent". Slurm's root account
 * is left out of the latter. A path that does not fit loses its last accounts. */
struct AccountPath {
    char text[512];
};
struct AccountPath record_account_path(const struct job_record* record);
struct AccountPath slurmctld_account_path(const job_desc_msg_t* description);
bool record_may_be_changed_by(struct job_record* record, uint32_t uid);

/* Asks Slurm's own code about a job that waits and is held, as if it had been eligible since `accrues_from`. Returns
 * false for any other job. The job is left as it was. */
bool record_assess(struct job_record* record, time_t accrues_from, struct Assessment* assessment);

/* Slurm's figure for that job, or 0 unless the site runs priority/multifactor. */
uint32_t record_priority(struct job_record* record, time_t accrues_from);

/* Slurm takes a held job not to be eligible, and sacct then leaves it out. This sets the time, or with 0 clears it, but
 * leaves one that lies ahead. */
void record_set_eligible(struct job_record* record, time_t since);
/* Sends a job that has started to the accounting again, with that priority and without gpuresv's hold as its reason.
 * Returns false, and does nothing, while the accounting does not know the job yet. */
bool record_correct_accounting(struct job_record* record, uint32_t priority);
/* What squeue --start shows for a waiting job, or 0. Each of Slurm's backfill cycles clears it. */
void record_set_expected_start(struct job_record* record, time_t start);
/* For a waiting job that is in no reservation. Does nothing unless Slurm lets the job use this one. */
void record_join_reservation(struct job_record* record, const char* name);

void record_set_comment(struct job_record* record, const char* comment);
/* An administrator's hold. A waiting job shows `reason`; NULL keeps the one that it has. */
void record_hold(struct job_record* record, const char* reason);
/* The same for a waiting job that is held already, and of which nothing else changes. */
void record_explain_hold(struct job_record* record, const char* reason);
void record_hold_for_user(struct job_record* record);
/* Not through an update, which Slurm may refuse for another cause, and so leave the job held for good. */
void record_release(struct job_record* record);
/* For a requeued job that has left its nodes. */
void record_finish_requeue(struct job_record* record);
void record_test_dependencies(struct job_record* record);
void record_append_output(struct job_record* record);
/* For the job's script, and for every srun that starts a step in it. */
void record_set_variable(struct job_record* record, const char* name, const char* value);

/* Written to the record, because through an update root's values would be exempt from the job's accounting limits. */
void record_set_size(struct job_record* record, uint32_t fewest_nodes, uint32_t most_nodes, uint32_t cpus);
/* `per_task` is 0 if the user named none. */
void record_set_cpus(struct job_record* record, uint16_t per_task, uint16_t per_node);
/* Slurm would otherwise begin the wait of --switches at the job's release. */
void record_end_switch_wait(struct job_record* record);
void record_require_no_nodes(struct job_record* record);
void record_set_tasks(struct job_record* record, uint32_t tasks);
void record_set_tasks_per_node(struct job_record* record, uint16_t tasks);
/* A running job gets no more than reaches its --deadline. */
void record_set_time_limit(struct job_record* record, uint32_t minutes);
void record_set_time_min(struct job_record* record, uint32_t minutes);
/* NO_VAL64 goes back to the default. */
void record_set_memory(struct job_record* record, uint64_t memory);
void record_set_nice(struct job_record* record, uint32_t nice);

/* Sets the four lists of generic resources, and builds what Slurm schedules by from them alone. An update only merges
 * into that, so that GPUs which the lists no longer name would still be allocated. Changes nothing if it fails.
 * The defaults are those of `partition`, or with "" of the one that the job is in. */
int record_set_gres(struct job_record* record, const char* partition, const char* per_job, const char* per_node,
                    const char* per_socket, const char* per_task);

/* Ends a running job as PREEMPTED, and with `requeue` requeues it if Slurm would. */
int record_preempt(struct job_record* record, bool requeue);

enum slurm_reservation_kind { NO_SUCH_RESERVATION, WHOLE_NODE_RESERVATION, CORE_RESERVATION, OTHER_RESERVATION };
enum slurm_reservation_kind slurmctld_reservation_kind(const char* name);
/* The strings belong to the reservation. */
struct ReservationView {
    const char* name;
    const char* nodes;
    uint32_t cores;
    bool flex;
};
void slurmctld_visit_reservations(void (*visit)(const struct ReservationView*, void*), void* context);
/* NULL if there is none. */
struct job_record* slurmctld_find_record(uint32_t number);
/* The number that the next new job will get. */
uint32_t slurmctld_next_job_number(void);
bool slurmctld_is_operator(uint32_t uid);
bool slurmctld_is_super_user(uint32_t uid);
void slurmctld_wake_scheduler(void);
/* Replaces a string that Slurm will free. NULL clears it. */
void slurmctld_set_text(char** field, const char* text);
void slurmctld_log_error(const char* text);

/* No hook runs while either is held. */
enum slurmctld_locks { LOCK_JOBS, LOCK_JOBS_AND_CONFIGURATION };
/* Never from a hook, which holds locks already. Takes nothing and returns false while slurmctld shuts down. */
bool slurmctld_lock(enum slurmctld_locks locks);
void slurmctld_unlock(enum slurmctld_locks locks);

/* Sets JobSubmitPlugins in slurmctld's memory. */
void slurmctld_name_submit_plugins(const char* names);
/* Has Slurm unload its job_submit plugins, this one too, and load those named. */
void slurmctld_reload_submit_plugins(const char* names);

/* Another job_submit plugin. */
struct SubmitPlugin {
    void* context;
    void* job_submit;
    void* job_modify;
};

bool submit_plugin_load(struct SubmitPlugin* plugin, const char* name);
void submit_plugin_unload(const struct SubmitPlugin* plugin);
int submit_plugin_submit(const struct SubmitPlugin* plugin, job_desc_msg_t* description, uint32_t uid, char** message);
int submit_plugin_modify(const struct SubmitPlugin* plugin, job_desc_msg_t* description, struct job_record* record,
                         uint32_t uid, char** message);

#ifdef __cplusplus
}
#endif
