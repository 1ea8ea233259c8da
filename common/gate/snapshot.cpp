#include "common/gate/snapshot.h"

#include "common/base/codec.h"

#include <unistd.h>

namespace gpuresv {

bool StateFolder::is_disabled() const { return access(disabled_mark().c_str(), F_OK) == 0; }

std::string snapshot_text(const Snapshot& snapshot) { return encode(snapshot).dump(); }

std::string bookings_text(const std::vector<const Reservation*>& bookings) {
    std::vector<Reservation> outlines;
    outlines.reserve(bookings.size());
    for (const auto* booking : bookings)
        outlines.push_back({.id = booking->id,
                            .payer = booking->payer,
                            .gpus = booking->gpus,
                            .span = booking->span,
                            .name = booking->name,
                            .shape = booking->shape,
                            .per_user = booking->per_user,
                            .standing = booking->standing});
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
