#include "job_submit_gpuresv/reservations.h"

#include "common/model/job_state.h"
#include "job_submit_gpuresv/daemon_link.h"
#include "job_submit_gpuresv/own_thread.h"

#include <map>

namespace gpuresv {
namespace {

void visit_own_reservations(std::function<void(const ReservationView&)> visit) {
    slurmctld_visit_reservations(
        [](const ReservationView* reservation, void* context) {
            // No exception may pass through Slurm's list, which is locked meanwhile.
            if (reservation->name && std::string_view(reservation->name).starts_with(own_prefix))
                log_exceptions([&] { (*static_cast<decltype(visit)*>(context))(*reservation); });
        },
        &visit);
}

// By node, the cores of its narrowest fence.
std::map<std::string, std::uint32_t> narrowest_fences() {
    std::map<std::string, std::uint32_t> fences;
    visit_own_reservations([&](const ReservationView& reservation) {
        if (!reservation.flex) {
            auto& cores = fences.try_emplace(text_of(reservation.nodes), reservation.cores).first->second;
            cores = std::min(cores, reservation.cores);
        }
    });
    return fences;
}

} // namespace

bool names_own_reservation(const std::string& names) {
    const auto list = split(names, ',');
    return std::any_of(list.begin(), list.end(), [](const std::string& name) { return name.starts_with(own_prefix); });
}

bool names_whole_nodes(const std::string& names) {
    const auto list = split(names, ',');
    return !list.empty() && !names_own_reservation(names) &&
           std::all_of(list.begin(), list.end(), [](const std::string& name) {
               return slurmctld_reservation_kind(name.c_str()) == WHOLE_NODE_RESERVATION;
           });
}

bool names_cores(const std::string& names) {
    return !names_own_reservation(names) && slurmctld_reservation_kind(names.c_str()) == CORE_RESERVATION;
}

std::string any_guard() {
    std::string name;
    visit_own_reservations(
        [&](const ReservationView& reservation) { name = reservation.flex ? reservation.name : name; });
    return name;
}

std::optional<JobRequest> ungated_here(const JobRequest& request) {
    // Few jobs want so much memory that the fences matter.
    std::optional<std::map<std::string, std::uint32_t>> fences;
    return ungated(request, DaemonLink::instance().cluster(), [&](const Node& node) {
        if (!fences)
            fences = narrowest_fences();
        const auto fence = fences->find(node.name);
        return fence != fences->end() && std::cmp_less(fence->second, node.cores);
    });
}

} // namespace gpuresv
