// Who holds or wants a part of a node, as far as that decides whom Slurm lets in beside them or in their place.
#pragma once

#include "common/base/ids.h"
#include "common/base/time.h"

namespace gpuresv {

inline constexpr Uid nobody{UINT32_MAX};

// The site's own preemption. Each bit stands for a partition tier or a QOS whose jobs can be preempted.
struct PreemptionBits {
    std::uint32_t preempts = 0;
    std::uint32_t preemptable = 0;

    bool operator==(const PreemptionBits&) const = default;
};

struct Tenant {
    enum class Kind : std::uint8_t {
        // It shares a node with anyone.
        none,
        job,
        // Under ExclusiveUser or --exclusive=user.
        exclusive_job,
        booking,
    };

    Kind kind = Kind::none;
    Uid user = nobody;
    PreemptionBits preemption;

    static Tenant of_job(Uid user, bool exclusive, PreemptionBits preemption = {}) {
        return {exclusive ? Kind::exclusive_job : Kind::job, user, preemption};
    }
    static Tenant of_booking(Uid user) { return {Kind::booking, user}; }

    bool may_preempt(const Tenant& other) const { return (preemption.preempts & other.preemption.preemptable) != 0; }

    // A booking's jobs may come through any partition, so it needs a node to itself if one of those has ExclusiveUser.
    bool shuts_others_out(bool node_has_exclusive_user) const {
        return kind == Kind::exclusive_job || (kind == Kind::booking && node_has_exclusive_user);
    }
    // Whether the two cannot be on one node at once.
    bool clashes(const Tenant& other, bool node_has_exclusive_user) const {
        return (shuts_others_out(node_has_exclusive_user) || other.shuts_others_out(node_has_exclusive_user)) &&
               kind != Kind::none && other.kind != Kind::none && user != other.user;
    }

    bool operator==(const Tenant&) const = default;
};

} // namespace gpuresv
