/* Which cores a job has. From 24.11 no public call says, so this reads Slurm's private record of them. */
#pragma once

#include <slurm/slurm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `position` counts the job's own nodes. Writes up to `room` ids of cores, not of threads, and returns how many. */
size_t allocated_cores(const job_resources_t* resources, uint32_t position, int* ids, size_t room);

#ifdef __cplusplus
}
#endif
