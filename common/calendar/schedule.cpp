#include "common/calendar/schedule.h"

namespace gpuresv {

Schedule::Schedule(const World& world, LedgerCache& cache, const std::vector<Plan>& plans)
    : World(world), ledger(cache), calendar(world) {
    draw_timetable();
    draw_slurm();
    for (const auto& [id, run] : ledger.runs()) {
        index(run, true);
        draw(run);
    }
    for (const auto* reservation : ledger.unlisted())
        if (!has_runs(*reservation))
            draw(*reservation);
    for (const auto& [id, runs] : runs_by_booking_)
        redraw(id);
    for (const auto& plan : plans)
        calendar.add(slots(plan.placement), claims::plan, Claim::Unowned{}, plan.span.from(now));
}

void Schedule::draw_timetable() {
    for (const auto& [name, entries] : ledger.timetable().by_node()) {
        const auto index = cluster().find(name);
        if (index)
            calendar.reserve(*index, entries.size() * 5 / 4);
        for (const auto& entry : entries) {
            const auto load =
                index ? cluster().nodes[*index].load_of({&entry.gpus, 1}, entry.cores, entry.memory) : Load{};
            if (load.gpu_total() != entry.gpus.count)
                stranded.insert(entry.booking);
            if (index)
                calendar.add(*index, {claims::booking, entry.booking, entry.span.from(now), load,
                                      Tenant::of_booking(entry.owner)});
        }
    }
}

void Schedule::draw_ungated(const Job& job) {
    const Time preemptable = std::clamp(job.preemptable_from, now, std::max(now, job.ended));
    auto exempt = job.tenant;
    exempt.preemption = {};
    for (const auto& slot : slots(job.allocation)) {
        const auto& node = cluster().nodes[slot.node];
        int far_cores = 0;
        if (const auto cores = job.core_ids.find(node.name); cores != job.core_ids.end())
            for (const int core : cores->second)
                far_cores += node.is_near_gpus(core) ? 0 : 1;
        calendar.add(slot.node, {claims::ungated, {}, {now, preemptable}, slot.load, exempt, far_cores});
        calendar.add(slot.node, {claims::ungated, {}, {preemptable, job.ended}, slot.load, job.tenant, far_cores});
    }
}

void Schedule::draw_slurm() {
    for (const auto& job : seen.jobs)
        if (job.phase == Job::Phase::running && !is_gated(job))
            draw_ungated(job);
    for (const auto& window : seen.windows) {
        if (!window.floating && !window.holds_whole_nodes()) {
            draw_reserved_cores(window);
            continue;
        }
        for (const auto& [name, cores] : window.nodes)
            if (const auto node = cluster().find(name))
                calendar.add(*node, {window.floating ? claims::floating : claims::window,
                                     {},
                                     window.span.from(now),
                                     cores > 0 ? Load{.cores = cores} : cluster().nodes[*node].capacity()});
    }
}

std::vector<const Job*> Schedule::jobs_in(const Window& window) const {
    std::vector<const Job*> jobs;
    for (const auto& job : window.span.contains(now) ? std::span(seen.jobs) : std::span<const Job>{})
        if (job.phase == Job::Phase::running && job.slurm_reservation == window.name)
            jobs.push_back(&job);
    return jobs;
}

std::map<NodeIndex, int> Schedule::idle_cores_of(const Window& window) const {
    std::map<NodeIndex, int> idle;
    for (const auto& [name, cores] : window.nodes)
        if (const auto node = cluster().find(name))
            idle[*node] = cores > 0 ? cores : cluster().nodes[*node].cores;
    for (const auto* job : jobs_in(window))
        for (const auto& slot : slots(job->allocation))
            idle[slot.node] = std::max(0, idle[slot.node] - slot.load.cores);
    return idle;
}

// A job claims its own cores, so the reservation claims them only from when that job ends.
void Schedule::draw_reserved_cores(const Window& window) {
    for (const auto& [node, cores] : idle_cores_of(window))
        calendar.add(node, {claims::ungated, {}, window.span.from(now), {.cores = cores}});
    for (const auto* job : jobs_in(window))
        for (const auto& slot : slots(job->allocation))
            calendar.add(slot.node, {claims::ungated, {}, window.span.from(job->ended), {.cores = slot.load.cores}});
}

Slots Schedule::slots(const Reservation& booking) const {
    return slots_of(booking.placement, cluster(), Tenant::of_booking(booking.payer.user));
}

Slots Schedule::slots(const Run& run) const {
    const auto* job = run.running() && run.is_preemptable() ? seen.job(run.job) : nullptr;
    return slots_of(run.placement, cluster(),
                    Tenant::of_job(run.payer.user, run.exclusive_user,
                                   {run.running() ? 0 : run.preempts, job ? job->tenant.preemption.preemptable : 0}));
}

std::vector<const Run*> Schedule::runs_in(const Reservation& booking) const {
    std::vector<const Run*> runs;
    if (const auto found = runs_by_booking_.find(booking.id); found != runs_by_booking_.end())
        for (const auto id : found->second)
            runs.push_back(ledger.find(id));
    return runs;
}

bool Schedule::has_runs(const Reservation& booking) const { return runs_by_booking_.contains(booking.id); }

Load Schedule::used(const Reservation& booking, NodeIndex node, Interval span, RunId except) const {
    Load total;
    for (const auto* run : runs_in(booking)) {
        const auto draws = [&](const Link& link) { return link.booking == booking.id && link.span.overlaps(span); };
        if (run->id != except && std::any_of(run->chain.begin(), run->chain.end(), draws))
            for (const auto& slot : slots(run->placement))
                if (slot.node == node)
                    total += slot.load;
    }
    return total;
}

// A job claims its own load, so a booking claims only what its jobs leave of it.
void Schedule::draw(const Reservation& booking) {
    const auto span = booking.span.from(now);
    if (!has_runs(booking))
        return calendar.add(slots(booking), booking.is_provisional() ? claims::plan : claims::booking, booking.id,
                            span);
    std::vector<std::pair<Interval, Slots>> draws;
    std::set<Time> edges{span.start, span.end};
    for (const auto* run : runs_in(booking)) {
        for (const auto& link : run->chain) {
            if (const auto drawn = link.span.until(run->limit_end).within(span);
                link.booking == booking.id && !drawn.empty()) {
                draws.emplace_back(drawn, slots(run->placement));
                edges.insert({drawn.start, drawn.end});
            }
        }
    }
    for (auto edge = edges.begin(); !span.empty() && *edge < span.end; ++edge) {
        auto rest = slots(booking);
        for (const auto& [drawn, taken] : draws)
            for (auto& slot : rest)
                for (const auto& part : taken)
                    if (part.node == slot.node && drawn.contains(*edge))
                        slot.load = slot.load.beyond(part.load);
        calendar.add(rest, claims::booking, booking.id, {*edge, *std::next(edge)});
    }
}

void Schedule::erase(const Reservation& booking) {
    for (const auto& slot : slots(booking.placement))
        calendar.remove(slot.node, {claims::booking, claims::plan}, booking.id);
}

void Schedule::draw(const Run& run) {
    const auto held = slots(run);
    const auto add = [&](Claim::Kind kind, Time start, Time end) {
        calendar.add(held, kind, run.id, {start, std::min(end, run.limit_end)});
    };
    const Time overstays = std::max(now, run.safe_until());
    for (auto slot : held) {
        slot.tenant.preemption.preemptable = 0;
        calendar.add(slot.node,
                     {claims::guarantee, run.id, {now, std::min(overstays, run.limit_end)}, slot.load, slot.tenant});
    }
    if (run.stopping()) {
        add(claims::grace, overstays, *run.deadline());
        return;
    }
    const Time stoppable = run.no_overstay ? overstays : std::max(overstays, run.stoppable_from(config, now));
    // A promise may follow right on a guarantee, and is then late by the grace.
    const Time gone = stoppable == run.safe_until() && stoppable > now ? stoppable : stoppable + config.grace;
    add(stoppable > overstays ? claims::notice : claims::grace, overstays, gone);
    const Time killed = std::max(stoppable, run.sigterm_from(config, now)) + config.grace;
    if (run.no_overstay || run.evicted())
        return add(claims::last_grace, gone, killed);
    if (!run.yields_to_leases())
        return add(claims::overstay, gone, never);
    add(claims::last_grace, gone, killed);
    add(claims::yielding, killed, never);
}

void Schedule::index(const Run& run, bool present) {
    for (const auto& link : run.chain) {
        if (link.booking == ReservationId::none)
            continue;
        auto& runs = runs_by_booking_[link.booking];
        if (present)
            runs.insert(run.id);
        else if (runs.erase(run.id); runs.empty())
            runs_by_booking_.erase(link.booking);
    }
}

void Schedule::redraw(ReservationId id) {
    if (const auto* booking = ledger.find(id)) {
        erase(*booking);
        draw(*booking);
    }
}

const Reservation& Schedule::add(Reservation booking) {
    const auto& added = ledger.add(std::move(booking));
    draw(added);
    return added;
}

const Run& Schedule::add(Run run) {
    const auto& added = ledger.add(std::move(run));
    change(added, [](Run&) {});
    return added;
}

void Schedule::change(const Reservation& booking, const std::function<void(Reservation&)>& edit) {
    const auto id = booking.id;
    erase(booking);
    edit(ledger.edit(id));
    if (const auto* edited = ledger.find(id))
        draw(*edited);
}

void Schedule::change(const Run& run, const std::function<void(Run&)>& edit) {
    const auto id = run.id;
    auto links = run.chain;
    index(run, false);
    for (const auto& slot : slots(run.placement))
        calendar.remove(slot.node, claims::of_runs, id);
    edit(ledger.edit(id));
    if (const auto* edited = ledger.find(id)) {
        index(*edited, true);
        draw(*edited);
        links.insert(links.end(), edited->chain.begin(), edited->chain.end());
    }
    for (const auto& link : links)
        redraw(link.booking);
}

void Schedule::move(const Reservation& booking, Placement placement) {
    change(booking, [&](Reservation& moved) { moved.placement = std::move(placement); });
}

void Schedule::tell(const Run& run, Code code, const std::string& message) {
    ledger.append(Event{.time = now,
                        .user = run.payer.user,
                        .workspace = run.payer.workspace,
                        .job = run.job,
                        .reservation = run.reservation(),
                        .code = code,
                        .message = message});
}

void Schedule::tell(const Reservation& booking, Code code, const std::string& message) {
    ledger.append(Event{.time = now,
                        .user = booking.payer.user,
                        .workspace = booking.payer.workspace,
                        .reservation = booking.id,
                        .code = code,
                        .message = message});
}

} // namespace gpuresv
