// How the plugin runs its code inside slurmctld: no exception gets out, and its own threads take Slurm's locks.
#pragma once

#include "job_submit_gpuresv/slurmctld.h"

#include <exception>
#include <functional>
#include <slurm/slurm_errno.h>

namespace gpuresv {

// Returns the result of `work`. An exception is logged, and comes back as an error code.
int without_exceptions(const auto& work) noexcept {
    try {
        return work();
    } catch (const std::exception& error) {
        slurmctld_log_error(error.what());
    } catch (...) {
        slurmctld_log_error("unknown exception");
    }
    return ESLURM_INTERNAL;
}

void log_exceptions(const std::function<void()>& work) noexcept;

// Nobody waits for the thread to end, because Slurm unloads plugins under the locks that it may be waiting for.
void start_own_thread(void (*work)());

// Only for such a thread. Returns false, without calling `work`, while slurmctld shuts down.
bool with_slurmctld_locked(slurmctld_locks locks, const std::function<void()>& work);

} // namespace gpuresv
