/* Stands in for the job_submit plugin that timed.so links to, and writes down the nanoseconds of each of its calls.
 * It cannot be listed before and after gpuresv's plugin instead, because that one calls all others first. */
#include <dlfcn.h>
#include <errno.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdio.h>
#include <time.h>

const char plugin_name[] = "stopwatch";
const char plugin_type[] = "job_submit/stopwatch";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

static int (*timed_submit)(job_desc_msg_t*, uint32_t, char**);
static int (*timed_modify)(job_desc_msg_t*, void*, uint32_t, char**);

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int init(void) {
    void* timed = dlopen("/run/sandbox/work/timed.so", RTLD_LAZY);
    if (!timed)
        return SLURM_ERROR;
    int (*timed_init)(void) = NULL;
    *(void**)&timed_init = dlsym(timed, "init");
    *(void**)&timed_submit = dlsym(timed, "job_submit");
    *(void**)&timed_modify = dlsym(timed, "job_modify");
    return timed_init ? timed_init() : SLURM_SUCCESS;
}

static int write_lap(const char* file, long long begun, int result) {
    const long long took = nanoseconds() - begun;
    FILE* laps = fopen(file, "a");
    return laps && fprintf(laps, "%lld\n", took) > 0 && fclose(laps) == 0 ? result : SLURM_ERROR;
}

int job_submit(job_desc_msg_t* description, uint32_t uid, char** message) {
    const long long begun = nanoseconds();
    return write_lap("/run/sandbox/work/laps", begun, timed_submit(description, uid, message));
}

/* Slurm 22.05 passes no `message`, and its plugins read none. */
int job_modify(job_desc_msg_t* description, void* record, uint32_t uid, char** message) {
    const long long begun = nanoseconds();
    const int result =
        write_lap("/run/sandbox/work/update-laps", begun, timed_modify(description, record, uid, message));
    errno = 0;
    return result;
}
