#include "common/slurm/bitmaps.h"

/* The names under which libslurm exports them. */
#define bit_size slurm_bit_size
#define bit_test slurm_bit_test
#include "src/common/job_resources.h"

bool has_bit(bitstr_t* bits, uint32_t index) { return index < bit_size(bits) && bit_test(bits, index); }

static uint32_t cores_in(const job_resources_t* resources, uint32_t group) {
    return (uint32_t)resources->sockets_per_node[group] * resources->cores_per_socket[group];
}

size_t allocated_cores(const job_resources_t* resources, uint32_t position, int* ids, size_t room) {
    if (!resources->core_bitmap || position >= resources->nhosts)
        return 0;
    /* One bitmap covers all the job's nodes, which come in groups of the same size. */
    uint32_t group = 0;
    bitoff_t first = 0;
    for (; position >= resources->sock_core_rep_count[group]; ++group) {
        first += (bitoff_t)cores_in(resources, group) * resources->sock_core_rep_count[group];
        position -= resources->sock_core_rep_count[group];
    }
    const uint32_t cores = cores_in(resources, group);
    first += (bitoff_t)cores * position;
    size_t count = 0;
    for (uint32_t core = 0; core < cores && count < room; ++core)
        if (bit_test(resources->core_bitmap, first + core))
            ids[count++] = (int)core;
    return count;
}

uint64_t allocated_memory(const job_resources_t* resources, uint32_t position) {
    return resources->memory_allocated && position < resources->nhosts ? resources->memory_allocated[position] : 0;
}
