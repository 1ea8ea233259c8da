#include "common/policy/victims.h"

namespace gpuresv {
namespace {

// Enough to be exact for a dozen jobs on a node. Beyond that the best set found so far is taken.
constexpr int most_steps = 10'000;

class SubsetSearch {
public:
    explicit SubsetSearch(const std::vector<Candidate>& candidates) : candidates_(candidates) {}

    std::optional<Victims> run(const Load& lack) {
        visit(0, lack, {});
        return best_;
    }

private:
    void visit(std::size_t next, const Load& lack, const PreemptionCost& cost) {
        if (best_ && (cost >= best_->cost || ++steps_ > most_steps))
            return;
        if (lack == Load{}) {
            best_ = {chosen_, cost};
            return;
        }
        for (; next < candidates_.size(); ++next) {
            const auto& candidate = candidates_[next];
            const auto rest = lack.beyond(candidate.frees);
            if (rest == lack)
                continue;
            chosen_.push_back(candidate.run);
            visit(next + 1, rest, cost + candidate.cost);
            chosen_.pop_back();
        }
    }

    const std::vector<Candidate>& candidates_;
    std::vector<const Run*> chosen_;
    std::optional<Victims> best_;
    int steps_ = 0;
};

} // namespace

PreemptionCost preemption_cost(const Run& run, Time now) {
    // A job that has been told to save its work stays chosen, so that no second job is told so in its place.
    if (run.signalled())
        return {{0, 0, 1}};
    const bool from_booking =
        run.chain.empty() ? run.last_was_booking : run.chain.back().booking != ReservationId::none;
    PreemptionCost cost;
    cost.lost.at(run.best_effort ? 2
                 : from_booking  ? 0
                                 : 1) = 1 + total_of(run.gpus) * std::max(0s, now - run.since).count();
    return cost;
}

std::optional<Victims> cheapest_victims(std::vector<Candidate> candidates, const Load& lack) {
    Load all;
    for (const auto& candidate : candidates)
        all += candidate.frees;
    if (!lack.fits(all))
        return std::nullopt;
    std::stable_sort(candidates.begin(), candidates.end(),
                     [](const auto& left, const auto& right) { return left.cost < right.cost; });
    return SubsetSearch(candidates).run(lack);
}

std::optional<Victims> choose_victims(const std::vector<Candidate>& on_node, const Load& lack, const Cause& cause,
                                      const Config& config, Time now) {
    const Time needed = std::max(now, cause.needed);
    std::vector<Candidate> on_time;
    std::vector<Candidate> late_by_grace;
    std::vector<Candidate> all;
    for (const auto& candidate : on_node) {
        const auto& run = *candidate.run;
        if (!run.running() || run.safe_until() > needed ||
            (cause.kind == Cause::Kind::lease && !run.yields_to_leases()))
            continue;
        const Time stoppable = run.stoppable_from(config, now);
        all.push_back(candidate);
        if (stoppable <= std::max({now, needed - config.grace, run.safe_until()}))
            late_by_grace.push_back(candidate);
        if (stoppable <= std::max(now, needed - config.grace))
            on_time.push_back(candidate);
    }
    for (auto* candidates : {&on_time, &late_by_grace, &all}) {
        // A reservation app's choice counts only if it lets the job start.
        auto preferred = *candidates;
        std::erase_if(preferred, [](const Candidate& candidate) { return !candidate.preferred; });
        auto victims = cheapest_victims(std::move(preferred), lack);
        if (victims || (victims = cheapest_victims(*candidates, lack)))
            return Victims{std::move(victims->runs), victims->cost, std::move(*candidates), lack.gpu_total()};
    }
    return std::nullopt;
}

} // namespace gpuresv
