// Reads a job's request from Slurm's job description.
#pragma once

#include "common/slurm/library.h"

namespace gpuresv::slurm {

// Takes over what the description sets, and leaves the rest of `request` as it is. Not the reservation, which may be
// one of Slurm's.
void overlay(JobRequest& request, const job_desc_msg_t& description);

// As far as Slurm shows it: without --signal and gpuresv's options, and once it has started, with what it was given.
JobRequest shown_request(const slurm_job_info_t& job);

// Whether the submitting command set a variable for the job's prolog, or passed a SPANK option of that name.
bool has_spank_variable(const job_desc_msg_t& description, std::string_view name);

// Slurm counts limits in minutes.
std::uint32_t to_minutes(std::optional<Duration> limit);
std::optional<Duration> from_minutes(std::uint32_t minutes);

// As a description's pn_min_memory.
std::uint64_t memory_of(const JobRequest& request);

} // namespace gpuresv::slurm
