/* submit_mix COUNT: submits that many jobs for alice, taking each way through the plugin in turn, changes some and
 * cancels all. Fails if one is not accepted or refused as it should be. */
#include <signal.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>

enum { alice = 61001, batch = 200 };

struct Kind {
    char* gres;
    char* reservation;
    char* spank_variable;
    uint64_t memory;
    char* new_gres;
    bool refused;
};

static const struct Kind kinds[] = {
    {.gres = "gres:gpu:1"},
    {.gres = "gres:gpu:medium:2", .spank_variable = "GPURESV_AT_TERMINAL=1"},
    {.gres = "gres:gpu:medium:1", .reservation = "thesis"},
    {.gres = "gres:gpu:large:1", .new_gres = "gres:gpu:large:2"},
    {.memory = 8000},
    {.new_gres = "gres:gpu:1"},
    {.gres = "gres:gpu:medium:9", .refused = true},
    {.gres = "gres:gpu:1", .reservation = "nobodys", .refused = true},
};

static void require(bool condition, const char* what) {
    if (!condition) {
        slurm_perror(what);
        exit(EXIT_FAILURE);
    }
}

/* Returns the job's number, or 0. */
static uint32_t submit(const struct Kind* kind) {
    char* environment[] = {"PATH=/usr/bin:/bin", NULL};
    char* spank_environment[] = {kind->spank_variable, NULL};
    job_desc_msg_t job;
    slurm_init_job_desc_msg(&job);
    job.user_id = job.group_id = alice;
    job.script = "#!/bin/sh\nexec sleep 900\n";
    job.work_dir = "/";
    job.std_out = "/dev/null";
    job.admin_comment = "another tool's text";
    job.environment = environment;
    job.env_size = 1;
    job.spank_job_env = spank_environment;
    job.spank_job_env_size = kind->spank_variable ? 1 : 0;
    job.tres_per_node = kind->gres;
    job.reservation = kind->reservation;
    job.pn_min_memory = kind->memory ? kind->memory : NO_VAL64;
    job.time_limit = 5;
    /* Jobs without GPUs stay pending, to spare the nodes. */
    job.priority = kind->gres ? NO_VAL : 0;
    submit_response_msg_t* response = NULL;
    require((slurm_submit_batch_job(&job, &response) != SLURM_SUCCESS) == kind->refused, "submit");
    const uint32_t number = response ? response->job_id : 0;
    slurm_free_submit_response_response_msg(response);
    return number;
}

/* Too late for a job that has started, which is another way through the plugin. */
static void change(uint32_t number, char* gres) {
    job_desc_msg_t update;
    slurm_init_job_desc_msg(&update);
    update.job_id = number;
    update.tres_per_node = gres;
    require(slurm_update_job(&update) == SLURM_SUCCESS || slurm_get_errno() == ESLURM_JOB_NOT_PENDING, "update");
}

int main(int count, char** words) {
    require(count == 2, "give a count");
    slurm_init(NULL);
    for (long left = strtol(words[1], NULL, 10); left > 0; left -= batch) {
        uint32_t numbers[batch];
        for (size_t index = 0; index < batch; ++index) {
            const struct Kind* kind = &kinds[index % (sizeof kinds / sizeof *kinds)];
            numbers[index] = submit(kind);
            if (kind->new_gres)
                change(numbers[index], kind->new_gres);
        }
        for (size_t index = 0; index < batch; ++index)
            require(numbers[index] == 0 || slurm_kill_job(numbers[index], SIGKILL, 0) == SLURM_SUCCESS, "cancel");
    }
}
