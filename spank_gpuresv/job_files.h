// A job's files on a node, shared by its steps there: the status file for the job, and what they know of its grant.
#pragma once

#include "common/base/files.h"
#include "common/slurm/job_calls.h"

namespace gpuresv {

class JobFiles {
public:
    JobFiles(std::uint32_t record, uid_t owner);
    JobFiles(const JobFiles&) = delete;
    JobFiles& operator=(const JobFiles&) = delete;
    // The last step to leave removes them.
    ~JobFiles();

    std::uint32_t record() const { return record_; }
    std::string status_path() const { return stem_ + ".json"; }

    // What a step that is still running here last learned, which spares slurmctld a call.
    std::optional<slurm::GatedJob> known_to_others() const;
    bool has_other_steps() const;

    void write(const slurm::GatedJob& job, bool stopping);

private:
    void take_lock();
    std::string shared_path() const { return stem_ + ".grant"; }
    std::string lock_path() const { return stem_ + ".lock"; }

    std::uint32_t record_;
    uid_t owner_;
    std::string stem_;
    Descriptor lock_;
    std::string status_;
};

} // namespace gpuresv
