// Slurm's own pending reasons in plain words.
#pragma once

#include <string>
#include <string_view>

namespace gpuresv {

// Slurm holds such a job as its owner would have.
inline bool is_held_after_failed_launch(std::string_view word) { return word.ends_with(" requeued held"); }

struct SlurmReason {
    // A clause that follows "the job waits because".
    std::string cause;
    std::string advice;
    bool waiting_helps = true;
    // A limit or setting holds the job, so that free GPUs would not start it.
    bool is_limit = true;
};

// The first word of Slurm's Reason column: "ReqNodeNotAvail" of "ReqNodeNotAvail, Reserved for maintenance".
std::string slurm_reason_word(std::string_view column);

SlurmReason explain_slurm_reason(std::string_view word);

} // namespace gpuresv
