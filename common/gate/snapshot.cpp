#include "common/gate/snapshot.h"

#include "common/base/codec.h"

#include <map>

#include <unistd.h>

namespace gpuresv {
namespace {

constexpr int sampled_of_a_kind = 2;

Cluster sample_of(const Cluster& cluster) {
    Cluster sample{.partitions = cluster.partitions};
    std::vector<std::vector<std::size_t>> partitions_of(cluster.nodes.size());
    for (std::size_t partition = 0; partition < sample.partitions.size(); ++partition)
        for (const auto node : std::exchange(sample.partitions[partition].nodes, {}))
            partitions_of[node].push_back(partition);
    std::map<std::tuple<std::string, int, std::vector<std::size_t>>, int> kinds;
    for (NodeIndex index = 0; index < cluster.nodes.size(); ++index) {
        const auto& node = cluster.nodes[index];
        if (++kinds[{gpus_text(node.gpus), node.cores, partitions_of[index]}] > sampled_of_a_kind)
            continue;
        for (const auto partition : partitions_of[index])
            sample.partitions[partition].nodes.push_back(sample.nodes.size());
        sample.nodes.push_back(node);
    }
    return sample;
}

} // namespace

bool StateFolder::is_disabled() const { return access(disabled_mark().c_str(), F_OK) == 0; }

std::string snapshot_text(const Snapshot& snapshot) { return encode(snapshot).dump(); }

std::string bookings_text(const std::vector<const Reservation*>& bookings) {
    std::vector<Reservation> outlines;
    outlines.reserve(bookings.size());
    for (const auto* booking : bookings)
        outlines.push_back({.id = booking->id,
                            .details = booking->is_quota() ? booking->details
                                                           : Booking{.name = booking->booking().name,
                                                                     .per_user = booking->booking().per_user},
                            .payer = booking->payer,
                            .gpus = booking->gpus,
                            .span = booking->span,
                            .shape = booking->shape});
    return encode(outlines).dump();
}

Snapshot parse_snapshot(std::string_view text) {
    auto snapshot = decode<Snapshot>(Json::parse(text));
    snapshot.config.zone = Zone(snapshot.config.timezone);
    // slurmctld must survive a damaged file.
    for (const auto& node : snapshot.cluster.nodes)
        if (node.gpus.size() > max_classes_per_node || total_of(node.gpus) <= 0 || node.cores <= 0 ||
            node.cpus_per_core <= 0)
            throw malformed("The snapshot has an impossible node, " + quote(node.name) + '.');
    for (const auto& partition : snapshot.cluster.partitions)
        for (const auto node : partition.nodes)
            if (node >= snapshot.cluster.nodes.size())
                throw malformed("The snapshot has an impossible partition, " + quote(partition.name) + '.');
    snapshot.sample = sample_of(snapshot.cluster);
    return snapshot;
}

std::vector<Reservation> parse_bookings(std::string_view text) {
    auto bookings = decode<std::vector<Reservation>>(Json::parse(text));
    for (const auto& booking : bookings)
        if (booking.gpus.empty() || booking.shape.nodes <= 0)
            throw malformed("The snapshot has an impossible booking.");
    return bookings;
}

} // namespace gpuresv
