// Replays a production trace under gpuresv and the baselines, and prints a table. See docs/simulation.md.
#include "tests/sim/daemon.h"
#include "tests/sim/replay/baseline.h"
#include "tests/sim/replay/workload.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

constexpr Duration submitted_ahead = 10min;

double hours(Duration span) { return static_cast<double>(span.count()) / 3600; }

// Summed over seeds.
struct Figures {
    double useful = 0;
    double lost = 0;
    double idle = 0;
    int late = 0;
    int accepted = 0;
    int refused = 0;
    std::vector<Duration> waits;
};

class Meter : public Witness {
public:
    Meter(const Slurm& slurm, Figures& figures, Time last_arrival)
        : slurm_(slurm), figures_(figures), last_arrival_(last_arrival) {}

    void booked(Uid user, Time opens) { opens_[user] = opens; }
    // A job that never got its booking is late as well.
    void finish() { figures_.late += static_cast<int>(opens_.size()); }

    void time_passes(Time next) override {
        int idle = total_of(slurm_.site.cluster.all_gpus());
        bool waited_for = false;
        for (const auto& [id, task] : slurm_.tasks) {
            const auto opens = opens_.find(task.job.user);
            idle -= task.running() ? task.gpus() : 0;
            waited_for =
                waited_for || (task.waits_for_gpus() && (opens == opens_.end() || opens->second <= slurm_.now));
        }
        figures_.idle += waited_for ? idle * hours(next - slurm_.now) : 0;
    }

    void started(const Task& task) override {
        if (const auto opens = opens_.extract(task.job.user))
            figures_.late += slurm_.now > opens.mapped() + slurm_.site.config.grace ? 1 : 0;
        else if (task.job.attempt == 0 && !task.script.request.best_effort)
            figures_.waits.push_back(slurm_.now - task.job.submitted);
    }

    // In the end every task completes, so useful work counts only while tasks still arrive.
    void ended(const Task& task, Ending ending) override {
        const Interval ran{task.started_at(), slurm_.now};
        if (ending == Ending::completed)
            figures_.useful += task.gpus() * hours(ran.until(last_arrival_).length());
        else
            figures_.lost += task.gpus() * hours(ran.length());
    }

private:
    const Slurm& slurm_;
    Figures& figures_;
    Time last_arrival_;
    std::map<Uid, Time> opens_;
};

void play(std::vector<WorkItem> items, Slurm& slurm, Policy& policy, Figures& figures) {
    std::multimap<Time, WorkItem*> agenda;
    Time last_arrival;
    for (auto& item : items) {
        agenda.emplace(item.booking ? item.booked_at : item.arrival, &item);
        last_arrival = std::max(last_arrival, item.arrival);
    }
    Meter meter(slurm, figures, last_arrival);
    slurm.witnesses.push_back(&meter);
    while (const auto next = agenda.empty() ? decltype(agenda)::node_type{} : agenda.extract(agenda.begin())) {
        auto& item = *next.mapped();
        const auto user = item.script.user;
        run_events_until(next.key(), slurm, policy);
        slurm.advance_to(next.key());
        if (const auto booking = std::exchange(item.booking, std::nullopt)) {
            // Whoever is refused comes back for a lease.
            const bool accepted = policy.book(user, *booking);
            ++(accepted ? figures.accepted : figures.refused);
            item.script.request.booking = accepted ? booking->name : "";
            if (!item.no_show)
                agenda.emplace(item.arrival - (accepted ? submitted_ahead : 0s), &item);
        } else {
            if (!item.script.request.booking.empty())
                meter.booked(user, item.arrival);
            slurm.submit(format_as(user), item.script);
        }
        policy.settle();
    }
    run_events_until(never, slurm, policy);
    meter.finish();
    slurm.witnesses.clear();
}

Site replay_site() {
    Site site;
    site.add_nodes(5, "a", 8);
    site.config.best_effort = true;
    site.config.workspaces = {{.name = "default"}};
    return site;
}

void print_row(const std::string& setting, const char* policy, Figures figures, int seeds) {
    auto& waits = figures.waits;
    std::sort(waits.begin(), waits.end());
    Duration total{};
    for (const auto wait : waits)
        total += wait;
    const auto mean = [&](double sum) { return sum / seeds; };
    fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.0f} | {:.1f} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |\n", setting, policy,
               mean(figures.useful), mean(figures.lost), mean(figures.idle), mean(figures.late), mean(figures.accepted),
               mean(figures.refused), hours(total) * 60 / static_cast<double>(waits.size()),
               hours(waits.at(waits.size() * 95 / 100)) * 60);
    std::fflush(stdout);
}

// Returns the row of the table of targets.
std::string compare(const std::vector<TraceTask>& trace, int load, const Rule& rule, int seeds) {
    using Kind = Baseline::Kind;
    const auto site = replay_site();
    Figures ours;
    std::map<Kind, Figures> theirs;
    for (std::uint64_t seed = 1; std::cmp_less_equal(seed, seeds); ++seed) {
        const auto items = derive_work(trace, site, load, rule, seed);
        for (const auto kind : {Kind::counting, Kind::reclaiming, Kind::hard}) {
            Slurm slurm(site);
            Baseline baseline(slurm, kind, seed);
            play(items, slurm, baseline, theirs[kind]);
        }
        Slurm slurm(site);
        Daemon daemon(slurm);
        daemon.promises.only = Promise::booking;
        play(items, slurm, daemon, ours);
    }
    const auto setting = fmt::format("{}%, {}", load, rule.name);
    print_row(setting, "gpuresv", ours, seeds);
    print_row(setting, "counting", theirs[Kind::counting], seeds);
    print_row(setting, "reclaiming", theirs[Kind::reclaiming], seeds);
    print_row(setting, "hard", theirs[Kind::hard], seeds);
    return fmt::format("| {} | {} | {:.0f}% | {:.0f}% | {:.0f}% | {:.1f}% |", setting, ours.late,
                       100 * ours.lost / theirs[Kind::counting].lost, 100 * ours.lost / theirs[Kind::reclaiming].lost,
                       100 * ours.idle / theirs[Kind::hard].idle,
                       100.0 * ours.accepted / theirs[Kind::counting].accepted);
}

void replay(const std::string& folder, int seeds) {
    const auto trace = read_trace(folder);
    fmt::print("| Load, rule | Policy | Useful | Lost | Idle | Late | Accepted | Refused | Mean wait | 95% wait |\n"
               "| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |\n");
    Names targets;
    for (const int load : {40, 60, 70})
        targets.push_back(compare(trace, load, {.name = "base"}, seeds));
    for (const auto& rule :
         {Rule{.name = "70% booked", .booked = 70}, Rule{.name = "40% no-shows", .no_shows = 40},
          Rule{.name = "60% underestimates", .underestimates = 60}, Rule{.name = "no best-effort", .best_effort = 0}})
        targets.push_back(compare(trace, 60, rule, seeds));
    fmt::print(
        "\n| Load, rule | Late | Lost, of counting | Lost, of reclaiming | Idle, of hard | Accepted, of counting |\n"
        "| --- | --- | --- | --- | --- | --- |\n{}\n",
        join(targets, "\n"));
    fmt::print("\nDigest {}.\n", digest());
}

} // namespace
} // namespace gpuresv::sim

int main(int argc, char** argv) try {
    const int seeds = argc == 3 ? gpuresv::parse_number<int>(argv[2]).value_or(0) : 3;
    if (argc < 2 || argc > 3 || seeds < 1) {
        fmt::print(stderr, "usage: replay_trace TRACE_FOLDER [SEEDS]\n");
        return 2;
    }
    gpuresv::sim::replay(argv[1], seeds);
} catch (const std::exception& error) {
    fmt::print(stderr, "replay_trace: {}\n", error.what());
    return 1;
}
