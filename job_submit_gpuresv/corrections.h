// Makes sacct and squeue --start say of a GPU job what they would without gpuresv's hold.
//
// Slurm makes a held job eligible only as it is released, records the priority 0 of the hold that a running job is
// given, and clears every expected start in each backfill cycle. All of that happens outside the plugin's hooks, so a
// thread puts it right within a second.
#pragma once

#include "job_submit_gpuresv/gated_record.h"

namespace gpuresv::corrections {

// For the hook, with the job's state as it was before the order.
void on_reason(const GatedRecord& job, const std::string& reason, std::optional<Time> expected_start);
void on_release(const GatedRecord& job);
// Before a job that has started is held.
void on_running(const GatedRecord& job);
// For a waiting job that is given back to Slurm.
void forget(const GatedRecord& job);

} // namespace gpuresv::corrections
