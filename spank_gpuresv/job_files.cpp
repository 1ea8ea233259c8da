#include "spank_gpuresv/job_files.h"

#include "common/base/codec.h"
#include "common/model/run_state.h"
#include "spank_gpuresv/contexts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace gpuresv {
namespace {

constexpr auto folder = "/run/gpuresv";

Json time_or_null(std::optional<Time> time) { return time ? Json(utc_text(*time)) : Json(); }

std::string status_of(const slurm::GatedJob& job, const Grant& grant, bool stopping) {
    // Under --gpuresv-no-overstay the node begins the stop by itself, so its grant need not show that.
    const Time now = current_time();
    const auto state = stopping ? RunState::stopping : state_of(grant, now);
    const auto warning = grant.warning ? Json::object({{"earliest_stop", utc_text(grant.warning->earliest_stop)},
                                                       {"message", grant.warning->message}})
                                       : Json();
    return Json::object({{"job", job.id.text()},
                         {"state", state_word(state, grant.guarantee, now)},
                         {"reservation", format_as(grant.reservation)},
                         {"guaranteed_until", time_or_null(grant.guarantee)},
                         {"warning", warning},
                         {"deadline", time_or_null(grant.deadline)}})
               .pretty() +
           '\n';
}

} // namespace

JobFiles::JobFiles(std::uint32_t record, uid_t owner)
    : record_(record), owner_(owner), stem_(std::string(folder) + '/' + std::to_string(record)) {
    try {
        take_lock();
    } catch (const std::system_error& error) {
        // The step is checked and watched all the same, only by itself.
        slurm_error("gpuresv: %s", error.what());
    }
}

void JobFiles::take_lock() {
    make_folder(folder, 0755);
    lock_ = Descriptor(open(lock_path().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    struct flock shared {
        .l_type = F_RDLCK
    };
    if (!lock_ || fcntl(lock_.get(), F_SETLK, &shared) < 0)
        throw_errno("lock " + lock_path());
}

JobFiles::~JobFiles() {
    // Let go first, or two steps that end together would each leave the files to the other.
    struct flock none {
        .l_type = F_UNLCK
    };
    fcntl(lock_.get(), F_SETLK, &none);
    if (!has_other_steps())
        for (const auto& path : {status_path(), shared_path(), lock_path()})
            unlink(path.c_str());
}

bool JobFiles::has_other_steps() const {
    struct flock exclusive {
        .l_type = F_WRLCK
    };
    return fcntl(lock_.get(), F_GETLK, &exclusive) == 0 && exclusive.l_type != F_UNLCK;
}

std::optional<slurm::GatedJob> JobFiles::known_to_others() const try {
    const auto text = has_other_steps() ? read_file(shared_path()) : std::nullopt;
    return text ? std::optional(decode<slurm::GatedJob>(Json::parse(*text))) : std::nullopt;
} catch (const std::exception&) {
    // The file only spares a call, and slurmctld has the same answer.
    return std::nullopt;
}

void JobFiles::write(const slurm::GatedJob& job, bool stopping) {
    auto status = status_of(job, job.state.grant.value(), stopping);
    if (status == status_)
        return;
    replace_file(shared_path(), encode(job).dump());
    replace_file(status_path(), status, owner_);
    status_ = std::move(status);
}

} // namespace gpuresv
