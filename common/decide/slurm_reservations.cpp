// Lets GPU jobs use an administrator's reservations: one of cores that a job is in, and a magnetic one that has room.
#include "common/decide/stages.h"

namespace gpuresv {
namespace {

// After this a job that Slurm did not let in is offered again.
constexpr Duration offer_lifetime = 1min;

class SlurmReservations {
public:
    SlurmReservations(Admission& admission, MagneticOffers& offers)
        : admission_(admission), pass_(admission.pass), offers_(offers) {}

    // The job takes a lease for its GPUs on the reservation's nodes. Its cores come from the reservation.
    void keep_within(Waiting& job, const Window& window) {
        if (!pass_.timers.reached_or_set(window.span.start)) {
            pass_.reasons.explain_as_slurm(*job.job, "Reservation");
            job.settled = true;
        } else if (const auto* demand = narrowed(*job.demand, window)) {
            job.demand = demand;
        } else {
            pass_.reasons.explain(*job.job, blocked_by_slurm("Resources"));
            job.settled = true;
        }
    }

    // Only Slurm knows who may use the reservation, so a job that is still here after an offer has been refused.
    void offer(const Window& window, std::vector<Waiting>& waiting) {
        std::set<std::pair<Uid, std::string>> refused;
        for (const auto& job : waiting)
            if (offers_.contains({job.next_id(), window.name}) && job.job->slurm_reservation.empty())
                refused.emplace(job.job->user, job.job->account);
        std::set<const Demand*> without_room;
        const auto free_cores = pass_.idle_cores_of(window);
        for (auto& job : waiting) {
            if (job.settled || job.job->leader != 0 || !job.request().booking.empty() ||
                !job.job->slurm_reservation.empty() || without_room.contains(job.demand) ||
                refused.contains({job.job->user, job.job->account}) || !admission_.has_next(job))
                continue;
            const auto slots = room_for(job, window, free_cores);
            if (!slots) {
                without_room.insert(job.demand);
                continue;
            }
            admission_.allocation.set_aside(*slots, pass_.now, Allocation::Earmark::all_if_free);
            offers_[{job.next_id(), window.name}] = pass_.now;
            pass_.order(*job.job, {.kind = Order::Kind::gate, .reservation = window.name}, job.next_id());
            pass_.reasons.keep_reason(*job.job, blocked_by_slurm("None"));
            job.settled = true;
        }
    }

private:
    // Null if no nodes of the reservation have the cores free for it.
    const Demand* narrowed(const Demand& asked, const Window& window) {
        const auto [known, is_new] = narrowed_.try_emplace({&asked, &window});
        if (!is_new)
            return known->second;
        const auto free_cores = pass_.idle_cores_of(window);
        auto demand = asked;
        for (auto& option : demand.options) {
            // Slurm ends the job with the reservation.
            option.limit = std::min(option.limit, window.span.end - pass_.now);
            option.runtime = std::min(option.runtime, option.limit);
            std::exchange(option.need.candidates, {}).each([&](Slot slot) {
                const auto free = free_cores.find(slot.node);
                if (free != free_cores.end() && std::exchange(slot.load.cores, 0) <= free->second)
                    option.need.candidates.add(slot);
            });
        }
        std::erase_if(demand.options,
                      [](const Option& option) { return option.only_in_booking || !option.need.any(); });
        return known->second = demand.options.empty() ? nullptr : &admission_.keep(std::move(demand));
    }

    // A job would be killed at the reservation's end, so it joins only if its time limit comes first.
    std::optional<Slots> room_for(const Waiting& job, const Window& window,
                                  const std::map<NodeIndex, int>& free_cores) const {
        for (const auto& option : job.demand->options) {
            if (option.only_in_booking || after(pass_.now, option.limit) > window.span.end)
                continue;
            auto slots = option.need.choose([&](const Slot& slot) {
                const auto free = free_cores.find(slot.node);
                return free != free_cores.end() && slot.load.cores <= free->second &&
                               admission_.allocation.can_start(slot)
                           ? std::optional(0)
                           : std::nullopt;
            });
            if (slots)
                return slots;
        }
        return std::nullopt;
    }

    Admission& admission_;
    Pass& pass_;
    MagneticOffers& offers_;
    std::map<std::pair<const Demand*, const Window*>, const Demand*> narrowed_;
};

} // namespace

void use_slurm_reservations(Admission& admission, MagneticOffers& offers, std::vector<Waiting>& waiting) {
    auto& pass = admission.pass;
    std::erase_if(offers, [&](const auto& offer) { return pass.timers.reached_or_set(offer.second + offer_lifetime); });
    if (pass.seen.windows.empty())
        return;
    SlurmReservations reservations(admission, offers);
    for (auto& job : waiting)
        if (const auto* window = pass.seen.core_reservation_of(*job.job))
            reservations.keep_within(job, *window);
    for (const auto& window : pass.seen.windows) {
        // Such a job is about to take the room that seems free.
        const auto waits_in_it = [&](const Job& job) {
            return job.phase == Job::Phase::pending && job.slurm_reservation == window.name && job.may_want_gpus &&
                   !job.held && job.dependency.empty() && job.not_before <= pass.now;
        };
        if (window.magnetic && !window.floating && !waiting.empty() && pass.timers.reached_or_set(window.span.start) &&
            std::ranges::none_of(pass.seen.jobs, waits_in_it))
            reservations.offer(window, waiting);
    }
}

} // namespace gpuresv
