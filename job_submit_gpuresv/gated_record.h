// A job record of slurmctld's, with the state in its comment.
#pragma once

#include "common/gate/order_effect.h"
#include "job_submit_gpuresv/slurmctld.h"

namespace gpuresv {

class GatedRecord {
public:
    explicit GatedRecord(job_record* record);

    // The job's request as Slurm's record has it now, pins included.
    JobRequest recorded_request() const;
    RecordStatus status() const;

    // Gives a job that has none a state, and keeps its hold if it has one.
    void start_gating();

    // Holds a waiting job again, and voids a grant that it has not used yet.
    void hold();

    // Narrows the job to `pinned`, and remembers what that overwrites. This and `unpin` return Slurm's error code.
    int pin(job_desc_msg_t& description, JobRequest pinned);
    // Puts the user's values back, and reads the rest of the request from the record.
    int unpin(job_desc_msg_t& description);
    // Of a running job. Its partition, GPUs and memory stay, because Slurm frees by them what it has allocated.
    void unpin_running();
    void unpin_time_limit();
    // Gives a running job its own limit. One with --gpuresv-no-overstay and no script may have no process on any node
    // to stop it, so its limit ends soon after its guarantee instead.
    void settle_time_limit();
    // What an update sets is the user's value from now on.
    void forget_pins_set_by(const job_desc_msg_t& description);

    // Writes what `ungated` changed of a request into an update, and remembers the request.
    void confine(job_desc_msg_t& description, const JobRequest& request, const JobRequest& allowed);
    // Gives a waiting job what it asked for before that.
    void unconfine(job_desc_msg_t& description);

    // Drops the state, and leaves the job held. Returns whether that hold is only gpuresv's, and so is to be lifted.
    bool stop_gating();

    // The records of a heterogeneous job, or else this one.
    std::vector<job_record*> components() const;
    // Has every step of the job, also one without a GPU, tell its node which grant to follow.
    void mark_steps() const;

    void save();

    job_record* const record;
    const RecordView view;
    std::optional<JobState> state;
    // Of a job without a state that has been confined.
    std::optional<JobRequest> asked;

private:
    void unround_tasks() const;
    void write_counts(const JobRequest& request, unsigned pins) const;
    int write(job_desc_msg_t& description, const JobRequest& request, unsigned pins) const;

    // Other tools' text.
    std::string others_;
};

// The request as it may run without the gate, if it may.
std::optional<JobRequest> passes_as(const GatedRecord& job, const JobRequest& request);

} // namespace gpuresv
