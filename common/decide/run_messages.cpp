#include "common/decide/messages.h"

#include "common/ledger/chain.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

std::string purpose(const World& world, const Cause& cause) {
    const auto time = world.zone().text(cause.needed);
    switch (cause.kind) {
    case Cause::Kind::booking:
        return "for a booking at " + time;
    case Cause::Kind::lease:
        return "for a waiting lease";
    case Cause::Kind::maintenance:
        return "for maintenance at " + time;
    case Cause::Kind::headroom:
        return "for headroom, to keep some GPUs free";
    case Cause::Kind::own_request:
        return "at the end of its guarantee, as --gpuresv-no-overstay asks";
    case Cause::Kind::cancelled:
        return fmt::format("because booking {} was cancelled", cause.booking);
    case Cause::Kind::reassigned:
        return fmt::format("because booking {} went to {}", cause.booking, cause.new_owner);
    }
    return "";
}

} // namespace

std::string guarantee_message(const World& world, const LedgerCache& ledger, const Run& run) {
    if (run.best_effort)
        return fmt::format("It is best-effort: free of charge, with no guarantee, and may be stopped with {} of grace.",
                           duration_text(world.config.grace));
    const Time guarantee = stated_guarantee(ledger, run);
    if (run.is_preemptable())
        return fmt::format(
            "Its partition or QOS makes it preemptable. From {}, Slurm may preempt it, or a booking may need its GPUs.",
            world.zone().text(guarantee));
    if (run.chain.empty())
        return fmt::format("Its guarantee ended at {}. It runs on until its GPUs are needed.",
                           world.zone().text(guarantee));
    Names titles;
    for (const auto& link : run.chain)
        titles.push_back(ledger
                             .find(link.is_lease() && ledger.find(link.reservation)->payer.team &&
                                           link.booking != ReservationId::none
                                       ? link.booking
                                       : link.reservation)
                             ->title());
    titles.erase(std::unique(titles.begin(), titles.end()), titles.end());
    return fmt::format("It is guaranteed until {}, by {}.", world.zone().text(guarantee), join(titles, ", then "));
}

std::string admission_message(const Schedule& schedule, const Run& run) {
    const auto length = stated_guarantee(schedule.ledger, run) - run.since;
    auto text = fmt::format("Started with {}{}. {}", gpus_text(run.gpus),
                            run.best_effort || run.is_preemptable() ? "" : " for " + duration_text(length),
                            guarantee_message(schedule, schedule.ledger, run));
    if (run.guarantee < run.runtime_end - 1s && !run.best_effort)
        text += " That is less than its runtime: after that it runs on only until its GPUs are needed.";
    return text;
}

std::string warning_message(const World& world, const Run& run, const Cause& cause, Time earliest_stop) {
    const auto job = run.job.text();
    const auto advice =
        run.best_effort || run.preemptable_from ? "Save your work."
        : world.config.app
            ? "Save your work, or book more time at " + world.config.app->url
            : fmt::format("Save your work, or ask for more time with: gpuresv extend --job {} --by 1h", job);
    return fmt::format("Job {} {} be stopped {} {}, {}. {}", job, run.no_overstay ? "will" : "may",
                       run.no_overstay ? "at" : "from", world.zone().text(earliest_stop), purpose(world, cause),
                       advice);
}

std::string stop_message(const World& world, const Run& run, const Cause& cause, Time begun) {
    const bool overstayed = !run.best_effort && !run.is_preemptable() && cause.code() == Code::Preempted &&
                            cause.kind != Cause::Kind::own_request;
    return fmt::format("Job {} was stopped {}{}, with {} of grace to save its work.", run.job.text(),
                       purpose(world, cause),
                       overstayed ? ", after overstaying by " + duration_text(std::max(0s, begun - run.guarantee)) : "",
                       duration_text(world.config.grace));
}

} // namespace gpuresv
