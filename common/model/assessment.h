// What Slurm's own code says of a held job. The job_submit plugin asks it inside slurmctld, so this is plain C.
#pragma once

#include <stdint.h> // NOLINT(modernize-deprecated-headers): C includes this too.

// The parts of a priority as sprio shows them, with their weights applied.
struct PriorityFactors {
    double age;
    double association;
    double fair_share;
    double job_size;
    double partition;
    double qos;
    double tres;
    double site;
};

struct Assessment {
    uint32_t record;
    // 0 unless the site runs priority/multifactor.
    uint32_t priority;
    struct PriorityFactors factors;
    // Slurm's number for the reason, if a limit of the job's association or QOS holds it. Otherwise 0.
    uint32_t limit;
};
