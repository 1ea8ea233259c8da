#include "common/slurm/accounting.h"

#include "common/slurm/library.h"

#include <slurm/slurmdb.h>

namespace gpuresv::slurm {
namespace {

// Null where Slurm has no accounting.
Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg> load_accounting(std::uint32_t parts) {
    assoc_mgr_info_request_msg_t request{.flags = parts};
    assoc_mgr_info_msg_t* raw = nullptr;
    if (text_of(configuration().accounting_storage_type).ends_with("slurmdbd"))
        check(slurm_load_assoc_mgr_info(&request, &raw), "read Slurm's accounts");
    return Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg>(raw);
}

} // namespace

QosFlags load_qos_flags() {
    QosFlags flags;
    if (const auto info = load_accounting(ASSOC_MGR_INFO_FLAG_QOS))
        for_each<slurmdb_qos_rec_t>(info->qos_list, [&](const auto& qos) { flags[text_of(qos.name)] = qos.flags; });
    return flags;
}

AssociationsByUser load_associations() {
    AssociationsByUser associations;
    const auto info = load_accounting(ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_USERS);
    if (!info)
        return associations;
    for_each<slurmdb_user_rec_t>(info->user_list, [&](const auto& user) {
        associations[Uid{user.uid}].is_operator = user.admin_level >= SLURMDB_ADMIN_OPERATOR;
    });
    for_each<slurmdb_assoc_rec_t>(info->assoc_list, [&](const auto& association) {
        if (association.user)
            associations[Uid{association.uid}].accounts[text_of(association.acct)] =
                association.usage ? association.usage->fs_factor : 0;
    });
    return associations;
}

} // namespace gpuresv::slurm
