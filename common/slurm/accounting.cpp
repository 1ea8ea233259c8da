#include "common/slurm/accounting.h"

#include "common/slurm/library.h"

#include <slurm/slurmdb.h>

namespace gpuresv::slurm {
Standings load_standings() {
    Standings standings;
    if (!text_of(configuration().accounting_storage_type).ends_with("slurmdbd"))
        return standings;
    assoc_mgr_info_request_msg_t request{.flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_USERS};
    assoc_mgr_info_msg_t* raw = nullptr;
    check(slurm_load_assoc_mgr_info(&request, &raw), "read Slurm's accounts");
    const Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg> info(raw);
    for_each<slurmdb_user_rec_t>(info->user_list, [&](const auto& user) {
        standings[Uid{user.uid}].is_operator = user.admin_level >= SLURMDB_ADMIN_OPERATOR;
    });
    for_each<slurmdb_assoc_rec_t>(info->assoc_list, [&](const auto& association) {
        if (association.user)
            standings[Uid{association.uid}].accounts[text_of(association.acct)] =
                association.usage ? association.usage->fs_factor : 0;
    });
    return standings;
}

} // namespace gpuresv::slurm
