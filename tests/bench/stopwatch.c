/* A job_submit plugin that is listed before and after another one, and writes down the nanoseconds in between. */
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <time.h>

const char plugin_name[] = "stopwatch";
const char plugin_type[] = "job_submit/stopwatch";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int job_submit(job_desc_msg_t* description, uint32_t uid, char** message) {
    static const job_desc_msg_t* timed;
    static long long begun;
    (void)uid, (void)message;
    if (!timed) {
        timed = description;
        begun = nanoseconds();
        return SLURM_SUCCESS;
    }
    const long long took = nanoseconds() - begun;
    timed = NULL;
    FILE* laps = fopen("/run/sandbox/work/laps", "a");
    return laps && fprintf(laps, "%lld\n", took) > 0 && fclose(laps) == 0 ? SLURM_SUCCESS : SLURM_ERROR;
}

int job_modify(job_desc_msg_t* description, void* record, uint32_t uid) {
    (void)description, (void)record, (void)uid;
    return SLURM_SUCCESS;
}
