/* Preloaded into slurmd and so into slurmstepd: reading a job fails while the sandbox has the file refuse-reads. */
#include "common/slurm/release.h"

#include <dlfcn.h>
#include <errno.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <unistd.h>

#if SLURM_SINCE(26, 5)
#undef slurm_load_job
typedef slurm_step_id_t JobKey;
#else
typedef uint32_t JobKey;
#endif

int slurm_load_job(job_info_msg_t** answer, JobKey job, uint16_t flags) {
    if (access("/run/sandbox/work/refuse-reads", F_OK) == 0) {
        errno = ESLURM_ACCESS_DENIED;
        return SLURM_ERROR;
    }
    return ((__typeof__(&slurm_load_job))dlsym(RTLD_NEXT, __func__))(answer, job, flags);
}
