#include "job_submit_gpuresv/own_thread.h"

#include <csignal>
#include <pthread.h>
#include <thread>

namespace gpuresv {

void log_exceptions(const std::function<void()>& work) noexcept {
    without_exceptions([&] {
        work();
        return SLURM_SUCCESS;
    });
}

void start_own_thread(void (*work)()) {
    // The thread inherits the mask, and so takes none of the signals that slurmctld's own threads wait for.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    log_exceptions([work] { std::thread([work] { log_exceptions(work); }).detach(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool with_slurmctld_locked(slurmctld_locks locks, const std::function<void()>& work) {
    if (!slurmctld_lock(locks))
        return false;
    log_exceptions(work);
    slurmctld_unlock(locks);
    return true;
}

} // namespace gpuresv
