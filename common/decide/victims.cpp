#include "common/decide/victims.h"

#include "common/app/stopping.h"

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
    void visit(std::size_t next, const Load& lack, const Harm& harm) {
        if (best_ && (harm >= best_->harm || ++steps_ > most_steps))
            return;
        if (lack == Load{}) {
            best_ = {chosen_, harm};
            return;
        }
        for (; next < candidates_.size(); ++next) {
            const auto& candidate = candidates_[next];
            const auto rest = lack.beyond(candidate.frees);
            if (rest == lack)
                continue;
            chosen_.push_back(candidate.run);
            visit(next + 1, rest, harm + candidate.harm);
            chosen_.pop_back();
        }
    }

    const std::vector<Candidate>& candidates_;
    std::vector<const Run*> chosen_;
    std::optional<Victims> best_;
    int steps_ = 0;
};

} // namespace

Harm harm_of(const Run& run, Time now) {
    // A job that has been told to save its work stays chosen, so that no second job is told so in its place.
    if (run.signalled())
        return {{0, 0, 1}};
    const bool from_booking =
        run.chain.empty() ? run.last_was_booking : run.chain.back().booking != ReservationId::none;
    Harm harm;
    harm.lost.at(run.best_effort ? 2
                 : from_booking  ? 0
                                 : 1) = 1 + total_of(run.gpus) * std::max(0s, now - run.since).count();
    return harm;
}

std::optional<Victims> least_harm(std::vector<Candidate> candidates, const Load& lack) {
    Load all;
    for (const auto& candidate : candidates)
        all += candidate.frees;
    if (!lack.fits(all))
        return std::nullopt;
    std::stable_sort(candidates.begin(), candidates.end(),
                     [](const auto& left, const auto& right) { return left.harm < right.harm; });
    return SubsetSearch(candidates).run(lack);
}

std::optional<Victims> victims_for(const Pass& pass, const Slot& slot, const Cause& cause) {
    const Time needed = std::max(pass.now, cause.needed);
    // A job whose own limit ends it before a stop could is simply waited for.
    const Time horizon = std::max(needed, pass.now + pass.config.grace);
    const auto lack = slot.load.beyond(pass.floor.available_by(slot.node, horizon));
    if (lack == Load{})
        return Victims{};
    std::vector<Candidate> on_time;
    std::vector<Candidate> late_by_grace;
    std::vector<Candidate> all;
    for (const auto& occupant : pass.floor.occupants(slot.node)) {
        const auto* run = pass.books.find(occupant.run);
        if (!run || !run->running() || occupant.leaves <= horizon || run->guarantee > needed ||
            (cause.kind == Cause::Kind::lease && !run->yields))
            continue;
        const Candidate candidate{run, occupant.load, harm_of(*run, pass.now)};
        const Time stoppable = run->stoppable_from(pass.config, pass.now);
        all.push_back(candidate);
        if (stoppable <= std::max(pass.now, run->guarantee))
            late_by_grace.push_back(candidate);
        if (stoppable <= std::max(pass.now, needed - pass.config.grace)) {
            on_time.push_back(candidate);
            if (stoppable > std::max(pass.now, run->guarantee))
                late_by_grace.push_back(candidate);
        }
    }
    for (auto* candidates : {&on_time, &late_by_grace, &all}) {
        // A reservation app's choice counts only if it lets the job start.
        std::vector<Candidate> advised;
        std::copy_if(candidates->begin(), candidates->end(), std::back_inserter(advised),
                     [&](const Candidate& candidate) { return app::would_stop(pass, *candidate.run); });
        auto victims = least_harm(std::move(advised), lack);
        if (victims || (victims = least_harm(*candidates, lack)))
            return Victims{std::move(victims->runs), victims->harm, std::move(*candidates), lack.gpu_total()};
    }
    return std::nullopt;
}

std::optional<Harm> harm_of_clearing(const Pass& pass, const Slots& slots, const Cause& cause) {
    Harm total;
    for (const auto& slot : slots) {
        const auto victims = victims_for(pass, slot, cause);
        if (!victims)
            return std::nullopt;
        total = total + victims->harm;
    }
    return total;
}

} // namespace gpuresv
