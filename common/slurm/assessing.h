// Decides which waiting jobs Slurm is asked about, and keeps its answers. It calls neither Slurm nor a clock.
//
// - A job is asked about when it is new, and after each change to it.
// - When any job has started or ended, a limit may have been reached or freed. Each user's first jobs are asked again.
// - Now and then all are asked together, because ages, fair shares and the limits themselves change.
#pragma once

#include "common/model/world.h"

namespace gpuresv::slurm {

class Assessing {
public:
    using Clock = std::chrono::steady_clock;

    // Whether all jobs are due to be asked about, so that a pass is needed even if nothing has changed.
    bool is_due(Clock::time_point now) const { return !asked_.empty() && now >= all_due_at_; }

    // It also forgets the jobs that no longer wait.
    std::vector<Order::Question> questions(const Observation& seen, Time wall_clock, Clock::time_point now);
    void on_answer(std::uint32_t record, Assessed assessed);
    void on_all_answered(Clock::time_point now);

    // It is not changed once it has been handed out.
    std::shared_ptr<const Assessments> assessments() const { return assessments_; }

private:
    struct Asked {
        int attempt = 0;
        int revision = 0;
        // When it was last seen to wait for a hold or a dependency. As in Slurm, its age counts only from then.
        Time blocked;
        bool answered = false;
        std::uint64_t last_seen = 0;
        Uid owner{};
    };

    Assessments& own_assessments();
    void add_first_of_each_user(std::map<Uid, std::vector<const Job*>>& others, std::vector<const Job*>& chosen) const;

    std::unordered_map<std::uint32_t, Asked> asked_;
    std::shared_ptr<Assessments> assessments_ = std::make_shared<Assessments>();
    std::uint64_t round_ = 0;
    // The record and attempt of each job that counts against a limit.
    std::vector<std::pair<std::uint32_t, int>> running_;
    std::set<Uid> users_who_run_;
    Clock::time_point all_due_at_;
    std::optional<Clock::time_point> asking_all_since_;
};

// Slurm is asked before the job has nodes. This is false for a limit that it may be within on other nodes.
bool holds_on_any_nodes(std::string_view limit);

} // namespace gpuresv::slurm
