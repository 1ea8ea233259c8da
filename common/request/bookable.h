// What Slurm would let a booking's owner use. A booking has no job that Slurm could be asked about, so this goes by
// Slurm's partitions, associations and QOS.
#pragma once

#include "common/model/reservation.h"
#include "common/model/world.h"

namespace gpuresv {

// Sites give a partition less time than this to keep its nodes free for short jobs, which a booking must not undo.
inline constexpr Duration short_partition = 4h;

// The partitions on whose nodes a booking may lie.
class Bookable {
public:
    // Allows every node.
    Bookable() = default;
    Bookable(const World& world, const Reservation& booking);

    bool is_restricted() const { return partitions_.has_value(); }
    bool allows(NodeIndex node) const;
    // A job runs in one partition, so a booking of several nodes must lie within one of these.
    std::vector<Bookable> each_partition() const;
    Names names() const;

private:
    std::optional<std::vector<const Partition*>> partitions_;
};

// The most GPUs that Slurm would let the jobs of the booking's owner hold at once, counting either the class or, for
// "", all classes. Nothing if there is no limit.
std::optional<int> slurm_gpu_limit(const World& world, const Reservation& booking, const std::string& gpu_class);

} // namespace gpuresv
