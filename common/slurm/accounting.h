// What Slurm's accounting knows of its users.
#pragma once

#include "common/base/ids.h"

#include <map>

namespace gpuresv::slurm {

struct Associations {
    bool is_operator = false;
    // Each with the user's fair-share factor there.
    std::map<std::string, double> accounts;
};
using AssociationsByUser = std::map<Uid, Associations>;

// Empty where Slurm has no accounting. Throws slurm::Error.
AssociationsByUser load_associations();

// Slurm's QOS_FLAG_ bits, by the name of the QOS. Empty and throws likewise.
using QosFlags = std::map<std::string, std::uint32_t>;
QosFlags load_qos_flags();

} // namespace gpuresv::slurm
