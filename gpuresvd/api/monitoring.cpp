#include "common/base/codec.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/service/record_json.h"

namespace gpuresv {
namespace {

using Samples = std::map<std::string, std::int64_t>;

// The loop looks at Slurm every few seconds or, on a large cluster, every twenty.
constexpr Duration longest_silence = 1min;

// By state.
std::map<std::string, GpuCounts> gpus_in_use(const Transaction& transaction) {
    std::map<std::string, GpuCounts> used{{"guaranteed", {}}, {"overstaying", {}}, {"best_effort", {}}};
    for (const auto& [id, run] : transaction.ledger.runs())
        for (const auto& [gpu_class, count] : run.gpus)
            add_to(used[guarantee_word(guarantee_of(transaction.ledger, run), transaction.now)], gpu_class, count);
    for (const auto* reservation : transaction.ledger.unlisted())
        if (reservation->is_remote())
            add_to(used["guaranteed"], reservation->gpu_class(), reservation->gpu_total());
    return used;
}

Samples gpus_by_state(const Transaction& transaction) {
    const auto used = gpus_in_use(transaction);
    Samples samples;
    for (const auto& [gpu_class, all] : transaction.cluster().all_gpus()) {
        const auto labels = label("class", gpu_class) + ',';
        int unused = all;
        for (const auto& [state, gpus] : used) {
            samples[labels + label("state", state)] = count_of(gpus, gpu_class);
            unused -= count_of(gpus, gpu_class);
        }
        // A job on a draining node counts as a job, so that the states add up to the class.
        const int absent = std::clamp(all - count_of(transaction.gpus_in_service(), gpu_class), 0, std::max(0, unused));
        samples[labels + label("state", "out_of_service")] = absent;
        samples[labels + label("state", "idle")] = std::max(0, unused - absent);
    }
    return samples;
}

Samples booked_gpus(const Transaction& transaction) {
    Samples samples;
    for (const auto& gpu_class : transaction.cluster().classes())
        samples[label("class", gpu_class)] = 0;
    for (const auto& list :
         {transaction.ledger.timetable().starting_by(transaction.now), transaction.ledger.unlisted()})
        for (const auto* reservation : list)
            if (reservation->is_booking() && reservation->span.contains(transaction.now))
                samples[label("class", reservation->gpu_class())] += reservation->gpu_total();
    return samples;
}

Samples waits_by_code(const Transaction& transaction) {
    std::map<Code, std::int64_t> counts;
    for (const auto& [job, reason] : transaction.memory.reasons.by_job)
        ++counts[reason->code];
    Samples samples;
    for (const auto& [code, count] : counts)
        samples[label("code", name_of(code))] = count;
    return samples;
}

// With these faults, jobs get GPUs without passing the gate, or none can be released.
bool stops_the_gate(const Fault& fault) {
    return fault.code == "job_submit_loaded" || fault.code == "job_submit_layout";
}

bool is_healthy(const Transaction& transaction, const std::vector<Fault>& faults) {
    const auto& problems = transaction.problems;
    return transaction.now - transaction.observed_at <= longest_silence && !problems.contains("slurm") &&
           !problems.contains("ledger") && !problems.contains("clock") &&
           (transaction.mode != Mode::enforce || std::ranges::none_of(faults, stops_the_gate));
}

Samples modes(const Transaction& transaction) {
    Samples samples;
    for (const auto mode : {Mode::enforce, Mode::observe, Mode::disabled})
        samples[label("mode", name_of(mode))] = mode == transaction.mode ? 1 : 0;
    return samples;
}

Samples faults_by_code(const std::vector<Fault>& faults) {
    Samples samples;
    for (const auto& fault : faults)
        ++samples[label("code", fault.code)];
    return samples;
}

} // namespace

Json show_status(const Call& call) {
    const auto faults = call.service.faults();
    return call.read([&](Transaction& transaction) {
        const auto used = gpus_in_use(transaction);
        auto classes = Json::array();
        for (const auto& name : transaction.cluster().classes()) {
            auto entry = Json::object({{"class", name},
                                       {"gpus", count_of(transaction.cluster().all_gpus(), name)},
                                       {"in_service", count_of(transaction.gpus_in_service(), name)}});
            for (const auto& [state, gpus] : used)
                entry.set(state, count_of(gpus, name));
            classes.push(entry);
        }
        const auto problems =
            array_of(transaction.problems, [](const auto& entry) { return entry.first + ": " + entry.second; });
        const auto& unlisted = transaction.ledger.unlisted();
        const auto leases = std::count_if(unlisted.begin(), unlisted.end(), std::not_fn(&Reservation::is_booking));
        return Json::object({{"version", PACKAGE_VERSION},
                             {"mode", name_of(transaction.mode)},
                             {"observed_at", time_json(transaction.observed_at)},
                             {"classes", classes},
                             {"bookings", std::ssize(transaction.ledger.reservations()) - leases},
                             {"running_jobs", transaction.ledger.runs().size()},
                             {"waiting_jobs", transaction.memory.reasons.by_job.size()},
                             {"problems", problems},
                             {"faults", encode(faults)}});
    });
}

Response show_health(const Call& call) {
    const auto faults = call.service.faults();
    const auto health = call.read([&](Transaction& transaction) {
        // Only the subjects and codes are shown, because anyone may ask, and the texts name users and files.
        return Json::object(
            {{"healthy", is_healthy(transaction, faults)},
             {"mode", name_of(transaction.mode)},
             {"observed_at", time_json(transaction.observed_at)},
             {"problems", array_of(transaction.problems, [](const auto& entry) { return entry.first; })},
             {"faults", array_of(faults, [](const Fault& fault) { return fault.code; })}});
    });
    return {health["healthy"].boolean() ? 200 : 503, health.dump()};
}

Response show_metrics(const Call& call) {
    auto text = call.service.metrics.text();
    const auto faults = call.service.faults();
    call.service.inspect([&](Transaction& transaction) {
        text += metric_text("gpus", "gauge", "Managed GPUs.", gpus_by_state(transaction)) +
                metric_text("booked_gpus", "gauge", "GPUs in open bookings, used or not.", booked_gpus(transaction)) +
                metric_text("waiting_jobs", "gauge", "Jobs that gpuresv keeps waiting.", waits_by_code(transaction)) +
                metric_text("problems", "gauge", "Problems that 'gpuresv status' shows.",
                            {{"", std::ssize(transaction.problems)}}) +
                metric_text("healthy", "gauge", "Whether /health answers 200.",
                            {{"", is_healthy(transaction, faults) ? 1 : 0}}) +
                metric_text("mode", "gauge", "The mode in force has the value 1.", modes(transaction)) +
                metric_text("faults", "gauge", "Faults that 'gpuresv doctor' finds.", faults_by_code(faults)) +
                metric_text("last_observation_timestamp_seconds", "gauge", "When Slurm last answered.",
                            {{"", to_unix(transaction.observed_at)}});
    });
    return {.body = text, .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

} // namespace gpuresv
