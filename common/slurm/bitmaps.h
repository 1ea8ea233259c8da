/* Reads the bitmaps and the allocations in Slurm's messages, for which not every release has a public call. */
#pragma once

#include <slurm/slurm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* False beyond its end. */
bool has_bit(bitstr_t* bits, uint32_t index);

/* `position` counts the job's own nodes. Writes up to `room` ids of cores, not of threads, and returns how many. */
size_t allocated_cores(const job_resources_t* resources, uint32_t position, int* ids, size_t room);

/* In megabytes, and 0 where Slurm does not count memory. */
uint64_t allocated_memory(const job_resources_t* resources, uint32_t position);

#ifdef __cplusplus
}
#endif
