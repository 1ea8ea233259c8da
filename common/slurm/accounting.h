// What Slurm's accounting knows of its users.
#pragma once

#include "common/model/person.h"

namespace gpuresv::slurm {

struct AccountingUser {
    bool is_operator = false;
    // Each with the user's fair-share factor there.
    std::map<std::string, double> accounts;
    Accounting accounting;
};
using AccountingUsers = std::map<Uid, AccountingUser>;

// All users, or only the one of that name. Nothing where Slurm has no accounting. Throws slurm::Error.
std::optional<AccountingUsers> load_users(std::string only = "");

// Slurm's QOS_FLAG_ bits, by the name of the QOS. Empty without accounting, and throws likewise.
using QosFlags = std::map<std::string, std::uint32_t>;
QosFlags load_qos_flags();

} // namespace gpuresv::slurm
