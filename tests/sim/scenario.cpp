#include "tests/sim/scenario.h"

#include "tests/sim/describe.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

constexpr int users = 5;

// The seed decides these two, and not the dice, so that the seeds which are kept for a rare turn still take it.
bool has_many_nodes(std::uint64_t seed) { return seed % 16 == 2 || seed % 16 == 3; }
bool has_heterogeneous_jobs(std::uint64_t seed) { return seed % 8 == 2; }

Site random_site(Dice& dice, bool many_nodes) {
    Site site{.clean_up = dice.one_of({0s, 0s, 2s})};
    const int width = dice.one_of({4, 4, 8});
    site.add_nodes(many_nodes ? dice.between(11, 14) : dice.between(2, 4), "a", width);
    site.add_nodes(dice.between(0, 2), "b", 2);
    auto& config = site.config;
    config.best_effort = true;
    config.notice = dice.one_of<Duration>({15min, 5min});
    config.grace = dice.one_of({60s, 20s});
    config.lease_buffer = dice.one_of<Duration>({10min, 0s});
    config.headroom_percent = dice.one_of({0, 0, 0, 20});
    config.queue_order = dice.percent(15) ? QueueOrder::fairshare : QueueOrder::fifo;
    config.overstay_rate = dice.one_of({1, 2}) * milli_one;
    const Milli rate = dice.one_of({1, 3}) * milli_one;
    config.classes = {{.name = "a", .rate = rate}, {.name = "b", .rate = rate}};
    config.workspaces = {{.name = "default", .team_mode = true}, {.name = "lab"}};
    if (dice.percent(25))
        config.workspaces[0].member_budget = to_su(60);
    if (dice.percent(35))
        config.workspaces[1].guaranteed_gpus = {{"a", dice.between(1, 3)}};
    return site;
}

// Node n0 moves to a partition of its owners, which has a higher tier and also reaches n1.
void add_policy(Site& site, Dice& dice) {
    auto& cluster = site.cluster;
    cluster.has_priorities = cluster.enforces_limits = true;
    for (auto& node : cluster.nodes)
        node.weight = static_cast<std::uint32_t>(dice.between(1, 3));
    std::erase(cluster.partitions.front().nodes, 0);
    cluster.partitions.push_back({.name = "owner", .nodes = {0, 1}, .groups = {"owners"}, .priority_tier = 2});
    site.gpu_limits = {{Uid{2}, dice.between(2, 8)}, {Uid{3}, dice.between(1, 4)}};
    site.config.queue_order.reset();
    // A guaranteed quota has no owner, and may lie where some of its members cannot go.
    site.config.workspaces[1].guaranteed_gpus.clear();
}

class Author {
public:
    Author(Dice& dice, const Site& site, bool heterogeneous)
        : dice_(dice), cluster_(site.cluster), heterogeneous_(heterogeneous), calm_(dice.percent(40)),
          grain_(dice.one_of<Duration>({1s, 5min})), pace_(dice.one_of<Duration>({20min, 40min})) {
        // A large site fills up only if jobs come faster.
        if (cluster_.nodes.size() > 10) {
            pace_ /= 8;
            grain_ = std::min<Duration>(grain_, 1min);
        }
    }

    Step next() {
        now_ += dice_.percent(15) ? dice_.between(0s, 70s) : span(0s, pace_);
        now_ += dice_.percent(80) ? (grain_ - now_.time_since_epoch() % grain_) % grain_ : 0s;
        // Trouble excuses lateness, so some scenarios have none.
        const int roll = dice_.between(0, calm_ ? 87 : 99);
        auto step = roll < 44   ? submit_gpu_job()
                    : roll < 49 ? submit(cpu_job())
                    : roll < 67 ? book()
                    : roll < 78 ? change_job()
                    : roll < 88 ? change_booking()
                    : roll < 93 ? change_node()
                    : roll < 97 ? change_windows()
                                : crash();
        step.at = now_;
        return step;
    }

private:
    // A coarse grain makes ends and starts meet.
    Duration span(Duration least, Duration most) {
        const auto length = dice_.between(least, most);
        return std::max(least, length - length % grain_);
    }
    Duration minutes(Duration least, Duration most) {
        return std::chrono::ceil<std::chrono::minutes>(span(least, most));
    }
    int recent(int count, int within) { return dice_.between(std::max(0, count - within), std::max(0, count - 1)); }
    Uid user() { return Uid{static_cast<std::uint32_t>(dice_.between(1, users))}; }
    std::string workspace() { return dice_.percent(25) ? "lab" : "default"; }
    int gpus_on_one(const Node& node) { return std::min(total_of(node.gpus), dice_.one_of({1, 1, 1, 2, 2, 3, 4, 8})); }

    void aim_at_booking(Script& script) {
        const auto& [owner, booking] =
            bookings_[static_cast<std::size_t>(recent(static_cast<int>(bookings_.size()), 4))];
        script.user = booking.team ? script.user : owner;
        script.gpu_class = booking.gpu_class;
        script.nodes = dice_.between(1, std::max(1, booking.nodes));
        script.gpus = dice_.between(1, booking.gpus / std::max(1, booking.nodes));
        script.request.account = booking.workspace;
        script.request.booking = dice_.percent(50) ? booking.name : "";
    }

    void choose_options(Script& script) {
        auto& request = script.request;
        const auto runtime = minutes(5min, 90min);
        request.time_limit = runtime;
        if (dice_.percent(55)) {
            request.time_min = runtime;
            request.time_limit = runtime + minutes(10min, 5h);
        }
        script.work = span(10s, limit_of(request) * 5 / 4);
        if (dice_.percent(5))
            request.time_limit.reset();
        request.best_effort = request.booking.empty() && dice_.percent(12);
        request.no_overstay = dice_.percent(8);
        request.exclusive = dice_.percent(3);
        if (dice_.percent(15)) {
            request.signal = 10;
            request.signal_lead = span(30s, 20min);
        }
    }

    Script gpu_job() {
        const auto& node = dice_.pick(cluster_.nodes);
        Script script{.user = user(),
                      .gpu_class = dice_.percent(10) ? "" : node.gpus.front().gpu_class,
                      .nodes = dice_.percent(8) ? 2 : 1,
                      .gpus = gpus_on_one(node),
                      .request = {.account = workspace()}};
        if (!bookings_.empty() && dice_.percent(45))
            aim_at_booking(script);
        script.cores = dice_.between(1, script.gpus * cores_per_gpu + (dice_.percent(10) ? 6 : 0));
        choose_options(script);
        script.array_size = dice_.percent(7) ? dice_.between(2, 5) : 0;
        script.throttle = script.array_size > 0 ? dice_.one_of({0, 2}) : 0;
        script.reaction = dice_.percent(30) ? dice_.between(1s, 90s) : forever;
        script.requeue = dice_.percent(60);
        // Otherwise two overstayers could stop each other for ever.
        if (cluster_.has_priorities) {
            script.priority = static_cast<std::uint32_t>(dice_.between(1, 4)) * 1000;
            script.request.partition = dice_.percent(Site::groups_of(script.user).empty() ? 5 : 50) ? "owner" : "";
            // Slurm counts a whole node's GPUs against a limit only once it has chosen the node.
            script.request.exclusive = false;
        }
        script.learns = script.request.time_min && script.request.booking.empty();
        return script;
    }

    Script cpu_job() {
        return {.user = user(),
                .gpus = 0,
                .cores = dice_.between(1, 12),
                .request = {.time_limit = minutes(5min, 4h)},
                .work = span(1min, 4h)};
    }

    Step submit(const Script& script) {
        const auto number = static_cast<std::uint32_t>(++jobs_);
        return {.text = fmt::format("job {}: {}", number, describe(script)),
                .act = [=](Daemon& daemon) { daemon.slurm.submit(number, script); }};
    }

    // The components of a heterogeneous job share one script, and so its times and options.
    Step submit_gpu_job() {
        auto first = gpu_job();
        if (!heterogeneous_ || !dice_.percent(25))
            return submit(first);
        first.array_size = first.throttle = 0;
        first.leader = static_cast<std::uint32_t>(jobs_ + 1);
        const auto& node = dice_.pick(cluster_.nodes);
        auto second = first;
        second.gpu_class = node.gpus.front().gpu_class;
        second.nodes = 1;
        second.gpus = gpus_on_one(node);
        second.cores = dice_.between(1, second.gpus * cores_per_gpu);
        second.request.booking.clear();
        const auto one = submit(first);
        const auto other = submit(second);
        return {.text = one.text + " : " + other.text, .act = [=](Daemon& daemon) {
                    one.act(daemon);
                    other.act(daemon);
                }};
    }

    Step book() {
        const auto& node = dice_.pick(cluster_.nodes);
        BookingRequest request{.gpu_class = node.gpus.front().gpu_class,
                               .gpus = gpus_on_one(node),
                               .start = now_ + span(0s, dice_.one_of<Duration>({30min, 3h})),
                               .duration = span(10min, 3h),
                               .name = fmt::format("b{}", bookings_.size() + 1),
                               .workspace = workspace(),
                               .team = dice_.percent(20),
                               .keep = dice_.percent(5)};
        if (dice_.percent(15)) {
            request.nodes = 2;
            request.gpus = std::max(2, request.gpus * 2 - dice_.between(0, 1));
        }
        request.per_user = request.team ? dice_.between(0, 2) : 0;
        if (dice_.percent(5))
            request.repeat = {.every_days = 1, .until = cctz::civil_day(Zone().local(now_)) + 2};
        else if (dice_.percent(12))
            request.start.reset();
        const auto owner = user();
        bookings_.emplace_back(owner, request);
        return {.text = fmt::format("book {}: u{} in {}, {} on {} nodes, from {} for {}{}{}", request.name, owner,
                                    request.workspace, gpus_text(request.gpus, request.gpu_class),
                                    std::max(1, request.nodes), request.start ? utc_text(*request.start) : "asap",
                                    duration_text(request.duration),
                                    request.team ? fmt::format(", team, {} each", request.per_user) : "",
                                    request.repeat ? ", daily" : ""),
                .act = [=](Daemon& daemon) { daemon.book(owner, request); }};
    }

    Step change_job() {
        const auto job = static_cast<std::uint32_t>(1 + recent(jobs_, 8));
        const auto more = span(1min, 2h);
        if (dice_.percent(40))
            return {.text = fmt::format("extend job {} by {}", job, duration_text(more)),
                    .act = [=](Daemon& daemon) { daemon.extend_job(job, more); }};
        if (dice_.percent(60))
            return {.text = fmt::format("scancel {}", job), .act = [=](Daemon& daemon) {
                        daemon.promises.job_cancelled(job);
                        daemon.slurm.cancel(job);
                    }};
        return {.text = fmt::format("requeue {}", job), .act = [=](Daemon& daemon) { daemon.slurm.requeue(job); }};
    }

    Step change_booking() {
        const auto name = fmt::format("b{}", 1 + recent(static_cast<int>(bookings_.size()), 4));
        const auto more = span(1min, 2h);
        const auto heir = user();
        const bool series = dice_.percent(50);
        const bool by_administrator = dice_.percent(20);
        if (dice_.percent(40))
            return {.text = fmt::format("extend {} by {}", name, duration_text(more)),
                    .act = [=](Daemon& daemon) { daemon.extend(name, more); }};
        if (dice_.percent(30))
            return {.text = fmt::format("u{} adopts {}", heir, name),
                    .act = [=](Daemon& daemon) { daemon.adopt(name, heir); }};
        return {.text =
                    fmt::format("cancel {}{}{}", name, series ? " --series" : "", by_administrator ? " as root" : ""),
                .act = [=](Daemon& daemon) { daemon.cancel(name, series, by_administrator); }};
    }

    Step change_node() {
        if (!out_.empty() && dice_.percent(75)) {
            const auto node = out_.extract(out_.begin()).value();
            const auto name = cluster_.nodes[node].name;
            return {.text = name + " returns", .act = [=](Daemon& daemon) {
                        daemon.slurm.seen.cluster.nodes[node].up = true;
                        daemon.promises.nodes_freed({name});
                    }};
        }
        const auto node = dice_.pick(cluster_.partitions.front().nodes);
        const bool drain = dice_.percent(40);
        out_.insert(node);
        const auto name = cluster_.nodes[node].name;
        return {.text = name + (drain ? " is drained" : " fails"), .act = [=](Daemon& daemon) {
                    daemon.slurm.take_out(node, drain);
                    daemon.promises.nodes_lost({name});
                }};
    }

    Step change_windows() {
        if (dice_.percent(30))
            return {.text = "delete the windows", .act = [](Daemon& daemon) {
                        for (const auto& window : std::exchange(daemon.slurm.seen.windows, {}))
                            for (const auto& [node, cores] : window.nodes)
                                daemon.promises.nodes_freed({node});
                    }};
        const Time start = now_ + span(0s, 4h);
        Window window{.name = "maint", .span = {start, start + span(10min, 2h)}, .maintenance = true};
        const bool whole = dice_.percent(25);
        const auto& one = dice_.pick(cluster_.nodes);
        const auto nodes = whole ? names_of_nodes(cluster_) : Names{one.name};
        for (const auto& node : nodes)
            window.nodes.emplace_back(node, 0);
        return {.text = fmt::format("maintenance on {}, {}", whole ? "all nodes" : one.name, Zone().text(window.span)),
                .act = [=](Daemon& daemon) {
                    daemon.slurm.seen.windows.push_back(window);
                    daemon.promises.nodes_lost(nodes);
                }};
    }

    Step crash() {
        const auto outage = dice_.between(1s, dice_.one_of<Duration>({5s, 40min}));
        const Dice orders(static_cast<std::uint64_t>(dice_.between(0, 1 << 30)));
        return {.text = "the daemon is to crash, and be down for " + duration_text(outage),
                .act = [=](Daemon& daemon) { daemon.crash(outage, orders); }};
    }

    Dice& dice_;
    const Cluster& cluster_;
    bool heterogeneous_;
    bool calm_;
    Duration grain_;
    Duration pace_;
    Time now_ = epoch;
    int jobs_ = 0;
    std::vector<std::pair<Uid, BookingRequest>> bookings_;
    std::set<NodeIndex> out_;
};

} // namespace

Scenario random_scenario(std::uint64_t seed, int steps) {
    Dice dice(seed);
    Scenario scenario{random_site(dice, has_many_nodes(seed))};
    scenario.site_text = describe(scenario.site);
    if (seed >= first_seed_with_policy) {
        add_policy(scenario.site, dice);
        scenario.site_text +=
            fmt::format("; no quota; n0 is closed to all but u1 and u2; u2 may hold {} GPUs and u3 {}",
                        scenario.site.gpu_limits.at(Uid{2}), scenario.site.gpu_limits.at(Uid{3}));
    } else if (auto& config = scenario.site.config; seed >= first_seed_with_app) {
        config.workspaces.clear();
        config.app = {.url = "https://app"};
        scenario.site_text += "; but the workspaces are an app's";
    }
    Author author(dice, scenario.site, has_heterogeneous_jobs(seed) && seed < first_seed_with_policy);
    for (; steps > 0; --steps)
        scenario.steps.push_back(author.next());
    return scenario;
}

} // namespace gpuresv::sim
