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

// What a QOS changes about how Slurm starts and preempts its jobs, in Slurm's own numbers.
struct QosSettings {
    std::uint32_t flags = 0;
    std::uint16_t preempt_mode = 0;
    std::uint32_t exempt_seconds = 0;
    // The QOS whose jobs its own may preempt.
    Names preempts;
};
// By name, in lower case. Empty without accounting, and throws likewise.
using QosTable = std::map<std::string, QosSettings>;
QosTable load_qos();

} // namespace gpuresv::slurm
