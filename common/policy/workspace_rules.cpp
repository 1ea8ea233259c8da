#include "common/policy/workspace_rules.h"

#include "common/request/bookable.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

using Result = std::optional<Refusal>;

const std::map<std::string_view, const char*> public_summaries{
    {"not_a_member", "its owner is not in its workspace"},
    {"gpu_class_not_attached", "its workspace may not use this GPU class"},
    {"gpu_count_over_class_cap", "more GPUs than one reservation may hold"},
    {"duration_over_group_ceiling", "longer than the longest lease"},
    {"group_not_yet_valid", "its workspace has not opened yet"},
    {"group_validity_ended", "it would run past the end of its workspace"},
    {"su_budget_member", "its owner's budget does not cover it"},
    {"su_budget_pool", "its workspace's budget does not cover it"},
    {"capacity_physical", "no capacity in the reservation app"},
    {"capacity_cohort", "over its cohort's limit on GPUs at once"},
    {"capacity_group", "over its workspace's limit on GPUs at once"},
    {"outranked", "the reservation app put other jobs first"},
};

bool draws_on(const Reservation& reservation, const BudgetAccount& account) {
    const auto& payer = reservation.payer;
    return payer.workspace == account.workspace && (!account.user || (!payer.team && payer.user == *account.user));
}

class RuleCheck {
public:
    RuleCheck(const World& world, const LedgerCache& ledger, const Workspace& workspace, Role role,
              const Reservation& wanted, Su extra)
        : world_(world), ledger_(ledger), workspace_(workspace), manager_(role == Role::manager), wanted_(wanted),
          replaced_(ledger.find(wanted.id)), extra_(extra) {}

    // What waiting cannot mend comes first, so that nobody waits in vain.
    Result run() const {
        for (const auto rule :
             {&RuleCheck::classes, &RuleCheck::kind, &RuleCheck::length, &RuleCheck::validity, &RuleCheck::horizon})
            if (auto refusal = (this->*rule)())
                return refusal;
        Result passing;
        for (const auto rule : {&RuleCheck::member_budget, &RuleCheck::pool_budget, &RuleCheck::gpus_per_user,
                                &RuleCheck::gpus_per_workspace, &RuleCheck::slurm_limits, &RuleCheck::booked_share}) {
            auto refusal = (this->*rule)();
            if (refusal && !refusal->retryable)
                return refusal;
            if (!passing)
                passing = std::move(refusal);
        }
        return passing;
    }

private:
    std::string name() const { return "workspace " + quote(workspace_.name); }
    bool is_free() const { return wanted_.kind() == Reservation::Kind::best_effort; }

    // The leases that the other components of a heterogeneous job are about to take. They start with this one or not at
    // all.
    std::vector<const Reservation*> other_components() const {
        const auto leader_of = [&](const Reservation& lease) {
            const auto* job = lease.holder().job ? world_.seen.job(*lease.holder().job) : nullptr;
            return job ? job->leader : 0;
        };
        std::vector<const Reservation*> others;
        if (const auto leader = leader_of(wanted_); leader != 0)
            for (const auto* lease : ledger_.unbilled())
                if (counts(*lease) && leader_of(*lease) == leader && lease->holder().job != wanted_.holder().job)
                    others.push_back(lease);
        return others;
    }

    Result classes() const {
        for (const auto& [gpu_class, count] : wanted_.gpus) {
            if (workspace_.classes && !contains(*workspace_.classes, gpu_class))
                return denied("gpu_class_not_attached",
                              fmt::format("The {} may not use {} GPUs; it has {}. Ask for one of those, or {}.", name(),
                                          gpu_class,
                                          workspace_.classes->empty() ? "no class" : join(*workspace_.classes),
                                          world_.config.ask_staff()));
            if (const auto cap = world_.config.gpu_class(gpu_class).max_gpus; cap && count > *cap)
                return denied("gpu_count_over_class_cap",
                              fmt::format("One reservation may hold at most {}, not {}. Ask for fewer.",
                                          gpus_text(*cap, gpu_class), count));
        }
        return std::nullopt;
    }

    Result kind() const {
        if (!wanted_.is_booking())
            return std::nullopt;
        if (workspace_.leases_only)
            return denied("leases_only",
                          fmt::format("The {} takes no bookings. Just submit the job: it gets a lease.", name()));
        const bool is_new = wanted_.id == ReservationId::none;
        if (is_new && wanted_.booking().keep && !manager_)
            return forbidden(fmt::format("Only a manager of {} may use --keep.", name()));
        // Otherwise --team would be a way round one's own budget.
        if (is_new && wanted_.payer.team && !manager_ && workspace_.member_budget && !workspace_.team_mode)
            return forbidden(fmt::format("Only a manager of {} may make a --team booking.", name()));
        return std::nullopt;
    }

    Result length() const {
        const bool booking = wanted_.is_booking();
        const auto longest = !booking
                                 ? world_.cluster().longest_lease(workspace_.max_lease)
                                 : std::max(workspace_.max_booking, manager_ ? workspace_.manager_max_booking : 0s);
        if (is_free() || wanted_.span.length() <= longest)
            return std::nullopt;
        return denied("duration_over_group_ceiling",
                      fmt::format("The longest {} in {} is {}, and this is {}. {}", booking ? "booking" : "lease",
                                  name(), duration_text(longest), duration_text(wanted_.span.length()),
                                  booking ? "Book less."
                                          : "Lower --time, or add --time-min=" + slurm_duration_text(longest) + '.'));
    }

    Result validity() const {
        const auto valid = workspace_.valid;
        if (wanted_.span.start < valid.start && wanted_.is_booking())
            return denied("group_not_yet_valid", fmt::format("The {} opens at {}. Book from then on.", name(),
                                                             world_.zone().text(valid.start)));
        if (wanted_.span.start < valid.start)
            return denied_for_now("group_not_yet_valid",
                                  fmt::format("The {} opens at {}.", name(), world_.zone().text(valid.start)),
                                  valid.start);
        if (wanted_.span.start >= valid.end || (!is_free() && wanted_.span.end > valid.end))
            return denied("group_validity_ended",
                          fmt::format("The {} is valid only until {}. End before then, or {}.", name(),
                                      world_.zone().text(valid.end), world_.config.ask_staff()));
        return std::nullopt;
    }

    Result horizon() const {
        const auto ahead = std::max(workspace_.horizon, manager_ ? workspace_.manager_horizon : 0s);
        if (!wanted_.is_booking() || wanted_.span.start <= world_.now + ahead)
            return std::nullopt;
        const Time opens = wanted_.span.start - ahead;
        return denied_for_now("beyond_horizon",
                              fmt::format("In {} you may book {} ahead. This can be booked from {}.", name(),
                                          duration_text(ahead), world_.zone().text(opens)),
                              opens);
    }

    Result budget(const char* code, const std::string& whose, const BudgetAccount& account,
                  std::optional<Su> budget) const {
        if (!budget || extra_ <= Su::zero)
            return std::nullopt;
        const Time start = (replaced_ ? *replaced_ : wanted_).span.start;
        const Su left = *budget - committed(ledger_, account, workspace_.period, start, world_.zone());
        if (extra_ <= left)
            return std::nullopt;
        const auto facts = fmt::format("This costs {}, and {} has {} left of {}.", su_text(extra_), whose,
                                       su_text(left), su_text(*budget));
        if (extra_ > *budget)
            return denied(code, facts + " Even a full budget would not cover it: ask for fewer GPUs or less time.");
        Su whole_job = extra_;
        for (const auto* other : other_components())
            whole_job += draws_on(*other, account) ? other->cost : Su::zero;
        if (whole_job > *budget)
            return denied(
                code,
                fmt::format(
                    "The components of this job cost {} together, and {} is only {}. Ask for fewer GPUs or less time.",
                    su_text(whole_job), whose, su_text(*budget)));
        if (workspace_.period == BudgetPeriod::open)
            return denied_for_now(code, facts + " It frees up as open reservations end.");
        if (workspace_.period == BudgetPeriod::never_renewed)
            return denied(code, facts + " It is never renewed: ask for less, or " + world_.config.ask_staff() + '.');
        if (replaced_)
            return denied(code, facts + " A booking is charged wholly to the period in which it starts.");
        const Time renewal = budget_period(workspace_.period, start, world_.zone()).end;
        return denied_for_now(code, facts + " It renews at " + world_.zone().text(renewal) + '.', renewal);
    }

    Result member_budget() const {
        if (wanted_.payer.team)
            return std::nullopt;
        return budget("su_budget_member", "your budget in " + name(), {workspace_.name, wanted_.payer.user},
                      workspace_.member_budget);
    }

    Result pool_budget() const {
        // An adoption costs the pool nothing.
        if (replaced_ && replaced_->payer.user != wanted_.payer.user)
            return std::nullopt;
        return budget("su_budget_pool", "the pool of " + name(), {workspace_.name, {}}, workspace_.pool_budget);
    }

    // Leaves out what `wanted` replaces. A quota counts by the leases that draw on it.
    bool counts(const Reservation& other) const {
        return other.id != wanted_.id && other.payer.workspace == workspace_.name && !other.is_quota() &&
               other.kind() != Reservation::Kind::best_effort;
    }

    Result at_once(const std::string& holder, int limit, const std::vector<const Reservation*>& others) const {
        const auto span = wanted_.span.from(world_.now);
        std::map<Time, int> steps;
        for (const auto* other : others) {
            if (other->span.overlaps(span) && counts(*other)) {
                steps[std::max(other->span.start, span.start)] += other->gpu_total();
                steps[other->span.end] -= other->gpu_total();
            }
        }
        int held = 0;
        int peak = 0;
        for (const auto& step : steps)
            peak = std::max(peak, held += step.second);
        if (peak + wanted_.gpu_total() <= limit)
            return std::nullopt;
        const auto rule = fmt::format("{} may hold {} at once", holder, counted(limit, "GPU"));
        int asked = wanted_.gpu_total();
        for (const auto* other : other_components())
            asked += other->gpu_total();
        if (asked > limit)
            return denied("capacity_group", fmt::format("{}, and this is {}. Ask for fewer.", rule, asked));
        return denied_for_now("capacity_group", fmt::format("{}, and already holds {} then.", rule, peak));
    }

    Result gpus_per_user() const {
        if (!workspace_.max_gpus_per_user || wanted_.payer.team || is_free())
            return std::nullopt;
        auto own = ledger_.of_user(wanted_.payer.user);
        std::erase_if(own, [](const Reservation* other) { return other->payer.team; });
        return at_once("A member of " + name(), *workspace_.max_gpus_per_user, own);
    }

    Result gpus_per_workspace() const {
        if (!workspace_.max_gpus || is_free())
            return std::nullopt;
        return at_once("The " + name(), *workspace_.max_gpus, ledger_.of_workspace(workspace_.name));
    }

    // Slurm itself is asked about a lease. A team booking is shared, so no one member's limits bound it.
    Result slurm_limits() const {
        if (!wanted_.is_booking() || wanted_.payer.team)
            return std::nullopt;
        for (const auto& gpu_class : {std::string(), wanted_.gpu_class()}) {
            const auto limit = slurm_gpu_limit(world_, wanted_, gpu_class);
            if (!limit)
                continue;
            auto own = ledger_.of_user(wanted_.payer.user);
            std::erase_if(own, [&](const Reservation* other) {
                return !other->is_booking() || other->payer.team ||
                       (!gpu_class.empty() && other->gpu_class() != gpu_class);
            });
            if (auto refusal = at_once("Under Slurm's limits for your account and QOS, a user", *limit, own))
                return refusal;
        }
        return std::nullopt;
    }

    Result booked_share() const {
        if (!wanted_.is_booking() || manager_)
            return std::nullopt;
        const auto ahead = [&](const Reservation& booking) {
            return booking.span.from(world_.now).length() * booking.gpu_total();
        };
        Duration booked{};
        for (const auto* other : ledger_.of_user(wanted_.payer.user))
            if (counts(*other) && other->is_booking() && other->gpu_class() == wanted_.gpu_class())
                booked += ahead(*other);
        const auto allowed = workspace_.horizon * count_of(world_.cluster().all_gpus(), wanted_.gpu_class()) *
                             workspace_.max_booked_percent / 100;
        if (booked + ahead(wanted_) <= allowed)
            return std::nullopt;
        const auto hours = [](Duration span) { return static_cast<double>(span.count()) / 3600; };
        return Refusal(Refusal::Kind::denied, "booked_share",
                       fmt::format("A member of {} may have {:.6g} {} GPU-hours booked. You have {:.6g}, and this is "
                                   "{:.6g}. Book less, or cancel another booking.",
                                   name(), hours(allowed), wanted_.gpu_class(), hours(booked), hours(ahead(wanted_))),
                       ahead(wanted_) <= allowed);
    }

    const World& world_;
    const LedgerCache& ledger_;
    const Workspace& workspace_;
    bool manager_;
    const Reservation& wanted_;
    const Reservation* replaced_;
    Su extra_;
};

} // namespace

Access access_to(const Payer& owner, const Person& person, const Config& config) {
    return owner.user == person.uid || role_of(person, owner.workspace, config) == Role::manager ? Access::full
                                                                                                 : Access::none;
}

Access access_to(const Reservation& reservation, const Person& person, const Config& config) {
    if (access_to(reservation.payer, person, config) == Access::full)
        return Access::full;
    const auto* workspace = config.workspace(reservation.payer.workspace);
    const bool shared = reservation.is_booking() && workspace && (reservation.payer.team || workspace->team_mode);
    return shared && role_of(person, *workspace) == Role::member ? Access::outline : Access::none;
}

LedgerCache::List within_sight(const LedgerCache& ledger, const Person& person, const Config& config) {
    auto found = ledger.of_user(person.uid);
    for (const auto& name : ledger.workspaces()) {
        const auto role = role_of(person, name, config);
        if (role == Role::outsider)
            continue;
        const bool all = role == Role::manager || config.workspace(name)->team_mode;
        for (const auto* reservation : all ? ledger.of_workspace(name) : ledger.team_bookings(name))
            if (reservation->payer.user != person.uid)
                found.push_back(reservation);
    }
    return found;
}

const Reservation& require(const Reservation* reservation, ReservationId id, Access needed, const Person& person,
                           const Config& config) {
    const auto access = reservation ? access_to(*reservation, person, config) : Access::none;
    if (!reservation || access == Access::none)
        throw not_found(fmt::format("You have no reservation {}. 'gpuresv list' shows yours.", id));
    if (access < needed)
        throw forbidden(fmt::format("Only its owner or a manager of workspace {} may change {}.",
                                    quote(reservation->payer.workspace), reservation->title()));
    return *reservation;
}

Su committed(const LedgerCache& ledger, const BudgetAccount& account, BudgetPeriod period, Time start,
             const Zone& zone) {
    Su total{};
    if (period == BudgetPeriod::open) {
        for (const auto* reservation :
             account.user ? ledger.of_user(*account.user) : ledger.of_workspace(account.workspace))
            if (draws_on(*reservation, account))
                total += reservation->cost;
        return total;
    }
    const auto span = budget_period(period, start, zone);
    for (const auto* lease : ledger.unbilled())
        if (draws_on(*lease, account) && span.contains(lease->span.start))
            total += lease->cost;
    return total + ledger.spent(account, span);
}

std::optional<Refusal> check_membership(const Person& person, const std::string& workspace, const Config& config) {
    const auto* found = config.workspace(workspace);
    if (found && role_of(person, *found) != Role::outsider)
        return std::nullopt;
    const auto own = workspaces_of(person, config);
    const auto problem =
        !found         ? fmt::format("There is no workspace {} for user {}.", quote(workspace), quote(person.name))
        : person.known ? fmt::format("User {} is not a member of workspace {}.", quote(person.name), quote(workspace))
                       : fmt::format("User {} is unknown to the controller, and so to workspace {}.",
                                     quote(person.name), quote(workspace));
    const auto remedy = own.empty() ? " To join one, " + config.ask_staff() + '.'
                                    : suggestion(workspace, own) + " Your workspaces: " + join(own) + '.';
    return denied("not_a_member", problem + remedy);
}

std::optional<Refusal> check_rules(const World& world, const LedgerCache& ledger, const Person& asker,
                                   const Reservation& wanted, Su extra) {
    if (auto refusal = check_membership(asker, wanted.payer.workspace, world.config))
        return refusal;
    const auto& workspace = *world.config.workspace(wanted.payer.workspace);
    return RuleCheck(world, ledger, workspace, role_of(asker, workspace), wanted, extra).run();
}

Refusal kept_by_app(const Config& config) {
    return denied("use_the_app", fmt::format("Booking, extending, cancelling and balances are in the reservation app "
                                             "on this cluster: {}",
                                             config.app.value().url));
}

bool is_known_refusal(const std::string& code) { return public_summaries.contains(code); }

std::string public_summary(const Refusal& refusal) {
    return is_known_refusal(refusal.code) ? public_summaries.at(refusal.code)
                                          : "the ledger refuses it, see gpuresv why";
}

} // namespace gpuresv
