// The calls to slurmctld about one job. They throw slurm::Error.
#pragma once

#include "common/model/job_state.h"

#include <slurm/slurm.h>
#include <string_view>

namespace gpuresv::slurm {

// With `record` 0, Slurm first gives the array task `job` a record of its own.
void send_order(const JobId& job, std::uint32_t record, const Order& order);

// Stands in `script`, which no update reads, so that the job_submit plugin knows an update of gpuresv's that is no
// order.
inline constexpr std::string_view own_update_mark = "gpuresv";

// An ordinary update of one record, with that mark.
void update_record(std::uint32_t record, job_desc_msg_t update);

// Shows a line at the terminal of an srun or salloc, waiting or running.
void notify(std::uint32_t record, const std::string& line);

struct GatedJob {
    JobId id;
    Uid user{};
    int attempt = 0;
    // It has a script.
    bool batch = false;
    // It has several nodes or components.
    bool spread = false;
    // Its release may have cut its time limit or that of another component, and the daemon has not put that back yet.
    bool limit_in_doubt = false;
    JobState state;

    static void fields(auto& self, auto&& field) {
        field("id", self.id);
        field("user", self.user);
        field("attempt", self.attempt);
        field("batch", self.batch);
        field("spread", self.spread);
        field("state", self.state);
    }
};

// The Reason column of a job as it is now, which Slurm changes without marking the job as changed. "" if it is not
// known.
std::string load_reason(std::uint32_t record);

// False once Slurm has ended or requeued that attempt, though its processes may live on.
bool is_running(std::uint32_t record, int attempt);

// Nothing if the job is not gated, or not known.
std::optional<GatedJob> load_gated_job(std::uint32_t record);

} // namespace gpuresv::slurm
