#include "common/request/bookable.h"

#include "common/request/gres.h"

namespace gpuresv {
namespace {

// One way in which the owner could submit a job to a partition.
struct Route {
    const Association* association;
    // In the order in which Slurm applies their limits.
    std::vector<const Qos*> qos;
};

// The associations whose jobs would use the booking. If the workspace is that of none, any may be named with it.
std::vector<const Association*> associations_for(const Accounting& accounting, const Reservation& booking,
                                                 const Config& config) {
    std::vector<const Association*> all;
    std::vector<const Association*> matching;
    for (const auto& association : accounting.associations) {
        all.push_back(&association);
        if (config.workspace_of("", association.account_path) == booking.payer.workspace)
            matching.push_back(&association);
    }
    return matching.empty() ? all : matching;
}

std::vector<Route> routes_into(const Partition& partition, const Accounting& accounting, const Reservation& booking,
                               const World& world) {
    std::vector<Route> routes;
    for (const auto* association : associations_for(accounting, booking, world.config)) {
        if ((!association->partition.empty() && association->partition != partition.name) ||
            !partition.admits_account(association->account_path))
            continue;
        // Slurm gives the QOS "normal" to the jobs of an association that lists none.
        for (const auto& name : association->qos.empty() ? Names{"normal"} : association->qos) {
            Route route{association};
            for (const auto& one : {partition.own_qos, name})
                if (const auto found = accounting.qos->find(one); found != accounting.qos->end())
                    route.qos.push_back(&found->second);
            if (!route.qos.empty() && route.qos.back()->overrides_partition)
                std::ranges::reverse(route.qos);
            const bool allows_jobs = association->allows_jobs && std::ranges::all_of(route.qos, &Qos::allows_jobs);
            if (partition.qos.admits({name}) && (allows_jobs || !world.cluster().enforces_limits))
                routes.push_back(std::move(route));
        }
    }
    return routes;
}

// Of each kind of limit, Slurm applies only the first that is set. An association's comes after those of the QOS.
int limit_on(const Route& route, const std::string& gpu_class) {
    int least = largest_count;
    for (const auto kind : {&Qos::in_all, &Qos::per_user, &Qos::per_account}) {
        GpuLimits limits;
        for (const auto* qos : route.qos)
            limits.insert((qos->*kind).begin(), (qos->*kind).end());
        if (kind == &Qos::in_all)
            limits.insert(route.association->limits.begin(), route.association->limits.end());
        if (const auto found = limits.find(gpu_class); found != limits.end())
            least = std::min(least, found->second);
    }
    return least;
}

bool takes(const Partition& partition, const Reservation& booking, const Config& config) {
    const auto& named = booking.shape.partition;
    return partition.managed() && !partition.needs_reservation && (named.empty() || named == partition.name) &&
           !contains(config.unbookable_partitions, partition.name) &&
           !contains(config.best_effort_partitions, partition.name) &&
           (partition.max_time >= short_partition || booking.span.length() <= partition.max_time);
}

bool admits_owner(const Partition& partition, const Reservation& booking, const World& world) {
    // Most partitions ask for nothing, and then thousands of owners need not be looked up.
    if (!world.cluster().needs_association && !partition.root_only && partition.groups.empty() &&
        partition.accounts == AccessList{} && partition.qos == AccessList{})
        return true;
    const auto& person = world.people(booking.payer.user);
    // While the directory server is down, someone's groups are unknown, and their bookings must stay.
    if (!partition.is_open_to(person.known ? person.groups : partition.groups, person.uid == Uid{0}))
        return false;
    if (!person.accounting)
        return true;
    return person.accounting->associations.empty()
               ? !world.cluster().needs_association && partition.admits_account("")
               : !routes_into(partition, *person.accounting, booking, world).empty();
}

} // namespace

Bookable::Bookable(const World& world, const Reservation& booking) {
    // A guaranteed quota has no owner, and a lease of another cluster has no job here.
    if (!booking.is_booking() || booking.is_quota())
        return;
    std::vector<const Partition*> open;
    for (const auto& partition : world.cluster().partitions) {
        if (!takes(partition, booking, world.config) || !admits_owner(partition, booking, world))
            continue;
        if (partition.nodes.size() == world.cluster().nodes.size())
            return;
        open.push_back(&partition);
    }
    // A reservation app has sold the booking already, perhaps to someone who runs jobs only on another cluster.
    if (!open.empty() || !world.config.app)
        partitions_ = std::move(open);
}

bool Bookable::allows(NodeIndex node) const {
    return !partitions_ || std::ranges::any_of(*partitions_, [&](const Partition* partition) {
        return std::ranges::binary_search(partition->nodes, node);
    });
}

std::vector<Bookable> Bookable::each_partition() const {
    if (!partitions_ || partitions_->empty())
        return {*this};
    std::vector<Bookable> each;
    for (const auto* partition : *partitions_)
        each.emplace_back().partitions_ = std::vector{partition};
    return each;
}

Names Bookable::names() const {
    Names names;
    for (const auto* partition : partitions_.value_or(std::vector<const Partition*>{}))
        names.push_back(partition->name);
    return names;
}

std::optional<int> slurm_gpu_limit(const World& world, const Reservation& booking, const std::string& gpu_class) {
    if (!world.cluster().enforces_limits)
        return std::nullopt;
    const auto& accounting = world.people(booking.payer.user).accounting;
    const auto has_the_class = [&](NodeIndex node) {
        return count_of(world.cluster().nodes[node].gpus, booking.gpu_class()) > 0;
    };
    std::optional<int> most;
    for (const auto& partition : world.cluster().partitions)
        if (accounting && takes(partition, booking, world.config) && admits_owner(partition, booking, world) &&
            std::ranges::any_of(partition.nodes, has_the_class))
            for (const auto& route : routes_into(partition, *accounting, booking, world))
                most = std::max(most.value_or(0), limit_on(route, gpu_class));
    return most == largest_count ? std::nullopt : most;
}

} // namespace gpuresv
