// The plugin's two hooks. Each returns one of Slurm's error codes, and may throw.
#pragma once

#include "common/model/job_state.h"
#include "job_submit_gpuresv/reservations.h"
#include "job_submit_gpuresv/slurmctld.h"

namespace gpuresv {

// submit.cpp
int on_submit(job_desc_msg_t& description, std::string& message);

// Writes into a description what `ungated` changed of a request.
void confine(job_desc_msg_t& description, const JobRequest& asked, const JobRequest& allowed);

// updates.cpp: anyone's `scontrol update`, `hold` or `release`.
int on_update(job_desc_msg_t& description, job_record* record, uint32_t uid);

// orders.cpp: the daemon's and the nodes' orders.
int on_order(const Order& order, job_desc_msg_t& description, job_record* record);

// first_reason.cpp: for the hook, when it has held a submission. That may still come to nothing.
void expect_held_job(Uid owner, bool daemon_answers);

} // namespace gpuresv
