#include "common/decide/waiting.h"
#include "common/base/codec.h"
#include "common/decide/ledger_backend.h"
#include "common/decide/limit_holds.h"
#include "common/decide/messages.h"

namespace gpuresv {
namespace {

template <class Value> std::size_t hash_of(const Value& value) {
    if constexpr (Record<Value>) {
        std::size_t hash = 0;
        Value::fields(value, [&](const char*, const auto& member) { hash = hash * 1'000'003 + hash_of(member); });
        return hash;
    } else if constexpr (is_optional<Value>) {
        return value ? 1 + hash_of(*value) : 0;
    } else if constexpr (std::is_same_v<Value, Duration>) {
        return hash_of(value.count());
    } else {
        return is_blank(value) ? 0 : std::hash<Value>{}(value);
    }
}

// A job that Slurm failed to start for a passing cause keeps its place, but not so long that GPUs idle for it.
constexpr Duration longest_backoff_in_place = 8s;
// This is more than the longest that the job_submit plugin lets a requeued job rest.
constexpr Duration time_to_restart = 15s;

// Slurm's own word for what the job waits for, or "" if it is nothing of Slurm's.
std::string slurm_wait(Pass& pass, const Job& job) {
    if (job.state->hold == Hold::owner && is_held_after_failed_launch(job.reason))
        return job.reason;
    if (job.state->hold != Hold::none)
        return job.state->hold == Hold::owner ? "JobHeldUser" : "JobHeldAdmin";
    if (!job.dependency.empty())
        return dependency_failed(job.dependency) ? "DependencyNeverSatisfied" : "Dependency";
    return pass.timers.reached_or_set(job.not_before) ? "" : "BeginTime";
}

bool needs_gating(const Job& job) {
    const auto& state = *job.state;
    // The plugin keeps a requeued job's old grant until Slurm has cleaned up, to shorten Slurm's delay then.
    if (job.completing)
        return !job.held;
    return state.stale || !job.held || state.grant || state.pinned != 0;
}

// Whether a job that has just been requeued is to drop its --reservation and go on with a lease.
// The job keeps the grant of its last attempt until it is gated again, so this is decided once for each requeue.
bool has_outlived_its_booking(const Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    const auto& last = job.state->grant;
    if (request.booking.empty() || !last || last->attempt == job.attempt || last->booking_cancelled ||
        request.no_overstay || !pass.config.leases)
        return false;
    const auto named = bookings_named_by(pass, job);
    return std::all_of(named.begin(), named.end(), [&](const Reservation* booking) {
        return booking->span.start <= pass.now && booking->span.end <= pass.now + time_to_restart;
    });
}

void gate(Pass& pass, const Job& job) {
    const bool drop_booking = has_outlived_its_booking(pass, job);
    if (drop_booking)
        pass.reasons.note(job, goes_on_with_a_lease(job));
    pass.order(job, {.kind = Order::Kind::gate, .revision = job.state->revision, .drop_booking = drop_booking});
}

Submitter submitter_of(const Pass& pass, const Job& job) {
    auto submitter = job.submitter;
    // Left out where no partition asks, so that different users' jobs can share one answer.
    const auto& partitions = pass.cluster().partitions;
    if (std::any_of(partitions.begin(), partitions.end(), [](const Partition& one) { return !one.groups.empty(); }))
        submitter.groups = pass.people(job.user).groups;
    if (job.state->request.shuts_others_out ||
        std::any_of(partitions.begin(), partitions.end(), std::mem_fn(&Partition::exclusive_user)))
        submitter.user = job.user;
    return submitter;
}

bool may_go_on_in_a_booking(const Pass& pass, LimitsInBookings& limits, const Waiting& waiting) {
    const auto& job = *waiting.job;
    if (waiting.demand->best_effort || job.leader != 0)
        return false;
    const auto bookings =
        waiting.request().booking.empty() ? bookings_open_to(pass, job) : bookings_named_by(pass, job);
    return std::ranges::any_of(bookings, [&](const Reservation* booking) {
        return limits.is_lifted_by_stops(job, total_of(waiting.demand->options.front().shape.total), *booking);
    });
}

// As in Slurm, --switches is a wish that lapses. One that could never be met is not waited for.
const std::variant<Demand, Reason>& demand_of(Pass& pass, Demands& demands, const Job& job) {
    const auto& request = job.state->request;
    const auto submitter = submitter_of(pass, job);
    const auto& as_asked = demands.of(request, submitter, pass.config);
    if (request.switches == 0 ||
        (std::holds_alternative<Demand>(as_asked) &&
         !pass.timers.reached_or_set(std::max(job.state->since, job.not_before) + job.switch_wait)))
        return as_asked;
    auto anywhere = request;
    anywhere.switches = 0;
    return demands.of(anywhere, submitter, pass.config);
}

std::optional<Waiting> as_waiting(Pass& pass, Demands& demands, const StartFailures& failures, LimitsInBookings& limits,
                                  const Job& job) {
    const auto& request = job.state->request;
    const auto& resolved = demand_of(pass, demands, job);
    if (const auto* reason = std::get_if<Reason>(&resolved)) {
        pass.reasons.explain(job, *reason);
        return std::nullopt;
    }
    const auto& person = pass.people(job.user);
    const auto workspace = pass.config.workspace_of(request);
    if (const auto refusal = check_membership(person, workspace, pass.config)) {
        pass.reasons.explain(job, why_refused(pass, job, *refusal));
        return std::nullopt;
    }
    Waiting waiting{&job, &std::get<Demand>(resolved), &person, pass.backend.workspace(pass.config, workspace),
                    failures.of(job)};
    if (const auto word = waiting.demand->blocked; !word.empty()) {
        pass.reasons.explain(job, blocked_by_slurm(std::string(word)));
        return std::nullopt;
    }
    if (const auto hold = limit_hold(pass, job)) {
        if (!may_go_on_in_a_booking(pass, limits, waiting)) {
            pass.reasons.explain(job, *hold);
            return std::nullopt;
        }
        waiting.over_limit = true;
    }
    if (waiting.demand->best_effort_ignored)
        pass.reasons.note(job, best_effort_is_off());
    waiting.backing_off =
        waiting.failure && !pass.timers.reached_or_set(waiting.failure->since + waiting.failure->backoff);
    if (waiting.backing_off) {
        pass.reasons.explain(job, waiting.failure->reason);
        if (waiting.limited() || waiting.failure->backoff > longest_backoff_in_place)
            return std::nullopt;
    }
    return waiting;
}

// Slurm starts the components of a heterogeneous job only together.
void drop_incomplete_components(Pass& pass, std::vector<Waiting>& waiting) {
    std::map<std::uint32_t, int> missing;
    for (const auto& job : pass.seen.jobs)
        if (job.leader != 0 && job.state && job.phase == Job::Phase::pending && !pass.run_of(job.id))
            ++missing[job.leader];
    for (const auto& job : waiting)
        --missing[job.job->leader];
    std::erase_if(waiting, [&](const Waiting& job) {
        if (job.job->leader == 0 || missing[job.job->leader] == 0)
            return false;
        pass.reasons.explain_by_other_components(*job.job);
        return true;
    });
}

} // namespace

void Demands::begin_pass(const World& world) {
    // The settings that the plugin is given, which resolves requests too.
    if (auto settings = encode(world.config).dump();
        !cluster_ || *cluster_ != world.cluster() || settings != settings_) {
        known_.clear();
        cluster_ = std::make_shared<const Cluster>(world.cluster());
        settings_ = std::move(settings);
    }
    for (auto entry = known_.begin(); entry != known_.end();)
        entry = std::exchange(entry->second.asked, false) ? std::next(entry) : known_.erase(entry);
}

const std::variant<Demand, Reason>& Demands::of(const JobRequest& request, const Submitter& submitter,
                                                const Config& config) {
    const auto hash = hash_of(request);
    for (auto [entry, end] = known_.equal_range(hash); entry != end; ++entry) {
        if (auto& known = entry->second; known.request == request && known.submitter == submitter) {
            known.asked = true;
            return known.answer;
        }
    }
    auto answer = resolve(request, *cluster_, config, Search::all_options, submitter);
    return known_.emplace(hash, Known{request, submitter, std::move(answer)})->second.answer;
}

JobId Waiting::next_id() const {
    return job->next_tasks.empty() ? job->id : JobId{job->id.number, job->next_tasks[handled]};
}

Bookings bookings_open_to(const Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    auto bookings = pass.ledger.bookings_for(job.user, pass.config.workspace_of(request));
    if (job.attempt > 0 && request.signal != 0)
        std::erase_if(bookings, [&](const Reservation* booking) {
            return booking->span.end <= pass.now + std::min(request.signal_lead, pass.config.notice);
        });
    return bookings;
}

Bookings bookings_named_by(const Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    const auto workspace = pass.config.workspace_of(request);
    auto bookings = bookings_open_to(pass, job);
    std::erase_if(bookings, [&](const Reservation* booking) {
        return !booking->answers_to(request.booking) || !booking->serves(job.user, workspace);
    });
    return bookings;
}

std::vector<Waiting> gather_waiting(Pass& pass, Demands& demands, const StartFailures& failures,
                                    DependencyWatch dependencies) {
    std::vector<Waiting> waiting;
    LimitsInBookings limits(pass);
    waiting.reserve(pass.seen.jobs.size());
    for (const auto& job : pass.seen.jobs) {
        if (job.phase != Job::Phase::pending || !pass.is_gated(job) || pass.run_of(job.id))
            continue;
        if (needs_gating(job) || dependencies.may_have_changed(job))
            gate(pass, job);
        else if (job.completing)
            continue;
        else if (const auto word = slurm_wait(pass, job); !word.empty())
            pass.reasons.explain_as_slurm(job, word);
        else if (auto found = as_waiting(pass, demands, failures, limits, job))
            waiting.push_back(std::move(*found));
    }
    drop_incomplete_components(pass, waiting);
    const auto is_older = [](const Waiting& left, const Waiting& right) {
        return left.job->state->since < right.job->state->since;
    };
    if (!std::is_sorted(waiting.begin(), waiting.end(), is_older))
        std::stable_sort(waiting.begin(), waiting.end(), is_older);
    return waiting;
}

} // namespace gpuresv
