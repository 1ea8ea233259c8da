#include "job_submit_gpuresv/gated_record.h"

#include "common/gate/node_link.h"
#include "common/gate/routing.h"
#include "common/gate/spank_names.h"
#include "common/request/shape.h"
#include "common/slurm/description.h"
#include "job_submit_gpuresv/corrections.h"
#include "job_submit_gpuresv/hooks.h"

namespace gpuresv {
namespace {

using enum Pin::Bit;

// How much earlier than asked Slurm may send a job its --signal.
constexpr Duration slurm_signal_slack = 31s;

// Calls `visit(pin, first's member, second's member)` for all that a release may overwrite.
void each_pin(auto& first, auto& second, const auto& visit) {
    visit(nodelist, first.nodelist, second.nodelist);
    visit(partition, first.partition, second.partition);
    visit(constraint, first.constraint, second.constraint);
    visit(gres, first.gres, second.gres);
    visit(node_count, first.min_nodes, second.min_nodes);
    visit(node_count, first.max_nodes, second.max_nodes);
    visit(node_count, first.cpus, second.cpus);
    visit(tasks_per_node, first.tasks_per_node, second.tasks_per_node);
    visit(time_limit, first.time_limit, second.time_limit);
    visit(time_min, first.time_min, second.time_min);
    visit(memory, first.memory_per_node, second.memory_per_node);
}

} // namespace

GatedRecord::GatedRecord(job_record* record)
    : record(record), view(record_view(record)), state(read_state(text_of(view.admin_comment))),
      asked(state ? std::nullopt : read_asked(text_of(view.admin_comment))), others_(text_of(view.admin_comment)) {}

JobRequest GatedRecord::recorded_request() const {
    job_desc_msg_t description;
    record_describe(record, &description);
    JobRequest request;
    slurm::overlay(request, description);
    request.time_by_operator = view.time_by_operator;
    request.account_path = record_account_path(record).text;
    // An account that Slurm filled in need not name a workspace.
    if (view.default_account && (!state || state->request.account.empty()))
        request.account.clear();
    if (state) {
        // Nor is the minute that it fills in for a job with --deadline the user's runtime.
        if (view.has_deadline && request.time_min == 1min && !state->request.time_min)
            request.time_min.reset();
        request.booking = state->request.booking;
        request.best_effort = state->request.best_effort;
        request.no_overstay = state->request.no_overstay;
    }
    return request;
}

void GatedRecord::start_gating() {
    const auto hold = !view.held || view.running ? Hold::none : view.held_by_user ? Hold::owner : Hold::administrator;
    state = JobState{.request = recorded_request(), .since = from_unix(view.submit_time), .hold = hold};
    asked.reset();
}

bool GatedRecord::stop_gating() {
    const auto hold = std::exchange(state, std::nullopt)->hold;
    record_hold(record, "");
    if (view.pending)
        corrections::forget(*this);
    if (hold == Hold::owner)
        record_hold_for_user(record);
    return hold == Hold::none;
}

void GatedRecord::confine(job_desc_msg_t& description, const JobRequest& request, const JobRequest& allowed) {
    gpuresv::confine(description, request, allowed);
    if (!asked && allowed != request)
        asked = request;
}

void GatedRecord::unconfine(job_desc_msg_t& description) {
    const auto now = recorded_request();
    if (asked->exclude != now.exclude)
        slurmctld_set_text(&description.exc_nodes, asked->exclude.text.c_str());
    if (asked->memory_per_node != now.memory_per_node || asked->memory_per_cpu != now.memory_per_cpu)
        record_set_memory(record, slurm::memory_of(*asked));
    const int task_cpus = std::max(1, asked->cpus_per_task);
    if (task_cpus != std::max(1, now.cpus_per_task)) {
        description.cpus_per_task = static_cast<std::uint16_t>(task_cpus);
        record_set_size(record, static_cast<std::uint32_t>(now.min_nodes), static_cast<std::uint32_t>(now.max_nodes),
                        static_cast<std::uint32_t>(std::max(now.min_nodes, asked->cpus)));
    }
    record_set_cpus(record, static_cast<std::uint16_t>(asked->cpus_per_task),
                    static_cast<std::uint16_t>(std::max(
                        {asked->cpus_per_node, task_cpus, now.overcommit ? 0 : task_cpus * now.tasks_per_node})));
}

RecordStatus GatedRecord::status() const {
    return {view.restart_cnt,           view.pending, view.running, view.completing, view.held, view.held_by_user,
            from_unix(view.submit_time)};
}

void GatedRecord::hold() {
    hold_again(*state, status());
    record_hold(record, nullptr);
}

void GatedRecord::write_counts(const JobRequest& request, unsigned pins) const {
    const int nodes = std::max({1, request.min_nodes, required_nodes(request)});
    if ((pins & node_count) != 0)
        record_set_size(record, static_cast<std::uint32_t>(nodes), static_cast<std::uint32_t>(request.max_nodes),
                        static_cast<std::uint32_t>(std::max(nodes, request.cpus)));
    if ((pins & tasks_per_node) != 0)
        record_set_tasks_per_node(record, static_cast<std::uint16_t>(request.tasks_per_node));
    if ((pins & time_min) != 0)
        record_set_time_min(record, slurm::to_minutes(request.time_min.value_or(0s)));
}

int GatedRecord::write(job_desc_msg_t& description, const JobRequest& request, unsigned pins) const {
    if ((pins & nodelist) != 0)
        slurmctld_set_text(&description.req_nodes, request.nodelist.text.c_str());
    if ((pins & constraint) != 0)
        slurmctld_set_text(&description.features, request.constraint.c_str());
    if ((pins & partition) != 0)
        slurmctld_set_text(&description.partition, request.partition.c_str());
    write_counts(request, pins);
    if ((pins & time_limit) != 0)
        record_set_time_limit(record, slurm::to_minutes(request.time_limit));
    if ((pins & memory) != 0)
        record_set_memory(record, slurm::memory_of(request));
    const auto& lists = request.gres;
    return record_set_gres(record, request.partition.c_str(), lists.per_job.c_str(), lists.per_node.c_str(),
                           lists.per_socket.c_str(), lists.per_task.c_str());
}

int GatedRecord::pin(job_desc_msg_t& description, JobRequest pinned) {
    // Slurm removes a job whose limit reaches past its --deadline, unless it has a --time-min. So that stays, and the
    // limit is put back in case backfill has cut it.
    if (view.has_deadline) {
        pinned.time_min = state->request.time_min;
        state->pinned |= time_limit;
    }
    each_pin(std::as_const(state->request), pinned, [&](Pin::Bit pin, const auto& asked, const auto& narrowed) {
        state->pinned |= asked == narrowed ? 0U : pin;
    });
    // Slurm fills in the partition's DefaultTime only after the submission has been read.
    if (state->has_pin(time_limit) && !state->request.time_limit)
        state->request.time_limit = recorded_request().time_limit;
    // The same goes for a number of tasks that follows from the GPUs.
    if (state->has_pin(tasks_per_node))
        state->request.tasks = recorded_request().tasks;
    return write(description, pinned, state->pinned);
}

// When Slurm 22.05 starts a job, it rounds the tasks up until they fill the pinned number on every node.
void GatedRecord::unround_tasks() const {
    if (!state->has_pin(tasks_per_node))
        return;
    const auto now = recorded_request();
    const int asked_tasks = state->request.tasks;
    if (asked_tasks > 0 && now.tasks == std::int64_t{now.min_nodes} * now.tasks_per_node && now.tasks > asked_tasks &&
        divide_up(asked_tasks, now.min_nodes) == now.tasks_per_node)
        record_set_tasks(record, static_cast<std::uint32_t>(asked_tasks));
}

int GatedRecord::unpin(job_desc_msg_t& description) {
    unround_tasks();
    auto request = recorded_request();
    each_pin(request, state->request, [&](Pin::Bit pin, auto& recorded, const auto& asked) {
        if ((state->pinned & pin) != 0)
            recorded = asked;
    });
    // A limit that Slurm filled in is not the user's. The daemon reads that from Slurm.
    if (!state->request.time_limit)
        request.time_limit.reset();
    slurm::expand_node_lists(request);
    state->request = std::move(request);
    return write(description, state->request, std::exchange(state->pinned, 0));
}

void GatedRecord::unpin_running() {
    unpin_time_limit();
    unround_tasks();
    // Slurm takes no other list for a running job, so one that named some of its nodes keeps them all.
    const bool named_nodes = !state->request.nodelist.text.empty();
    if (state->has_pin(nodelist) && !named_nodes)
        record_require_no_nodes(record);
    write_counts(state->request, named_nodes ? state->pinned & ~node_count : state->pinned);
}

void GatedRecord::unpin_time_limit() {
    // Only with --time-min can a job have started whose own limit is above its partition's.
    const auto most = state->request.time_min ? record_longest_limit(record) : INFINITE;
    if (state->has_pin(time_limit))
        record_set_time_limit(record, std::min(most, slurm::to_minutes(state->request.time_limit)));
    state->pinned &= ~time_limit;
}

void GatedRecord::settle_time_limit() {
    unpin_time_limit();
    const auto* grant = state->grant_for(view.restart_cnt);
    if (view.batch || !state->stops_at_guarantee() || !grant || !grant->guarantee)
        return;
    // Late enough that gpuresv's own stop comes first, and that Slurm sends no --signal inside the guarantee.
    const Time end = *grant->guarantee + std::max(grant->grace + 10s, state->request.signal_lead + slurm_signal_slack);
    const Duration limit = std::chrono::ceil<std::chrono::minutes>(std::max(1s, end - from_unix(view.start_time)));
    const auto own = recorded_request().time_limit;
    if (limit >= own.value_or(forever))
        return;
    state->request.time_limit = own;
    state->pinned |= time_limit;
    record_set_time_limit(record, slurm::to_minutes(limit));
}

std::vector<job_record*> GatedRecord::components() const {
    std::vector<job_record*> all;
    while (auto* component = record_component(record, static_cast<std::uint32_t>(all.size())))
        all.push_back(component);
    return all;
}

void GatedRecord::mark_steps() const {
    std::vector<std::pair<std::uint32_t, bool>> parts;
    const auto all = components();
    for (auto* component : all) {
        const auto seen = record_view(component);
        parts.emplace_back(seen.job_id, component == record || read_state(text_of(seen.admin_comment)));
    }
    const auto text = followed_text(parts);
    for (auto* component : all)
        record_set_variable(component, spank_names::followed, text.c_str());
}

void GatedRecord::forget_pins_set_by(const job_desc_msg_t& description) {
    const bool sets_gres = description.tres_per_job || description.tres_per_node || description.tres_per_socket ||
                           description.tres_per_task;
    for (const auto& [pin, set] :
         {std::pair{nodelist, description.req_nodes != nullptr}, std::pair{partition, description.partition != nullptr},
          std::pair{gres, sets_gres}, std::pair{constraint, description.features != nullptr},
          std::pair{node_count, description.min_nodes != NO_VAL || description.min_cpus != NO_VAL},
          std::pair{tasks_per_node, description.ntasks_per_node != NO_VAL16},
          std::pair{time_limit, description.time_limit != NO_VAL}, std::pair{time_min, description.time_min != NO_VAL},
          std::pair{memory, description.pn_min_memory != NO_VAL64}})
        state->pinned &= set ? ~pin : ~0U;
    if (!state->request.time_limit)
        state->request.time_limit = slurm::from_minutes(description.time_limit);
}

void GatedRecord::save() {
    record_set_comment(record, (state   ? with_state(others_, *state)
                                : asked ? with_asked(others_, *asked)
                                        : without_state(others_))
                                   .c_str());
}

std::optional<JobRequest> passes_as(const GatedRecord& job, const JobRequest& request) {
    if (names_whole_nodes(text_of(job.view.reservation)))
        return request;
    return ungated_here(request);
}

} // namespace gpuresv
