#include "common/slurm/accounting.h"

#include "common/request/gres.h"
#include "common/slurm/bitmaps.h"
#include "common/slurm/library.h"

#include <set>
#include <slurm/slurmdb.h>

namespace gpuresv::slurm {
namespace {

// A bit of AccountingStorageEnforce, which only Slurm's private headers name.
constexpr unsigned enforce_qos = 1U << 3;

// Null where Slurm has no accounting.
Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg> load_accounting(assoc_mgr_info_request_msg_t request) {
    assoc_mgr_info_msg_t* raw = nullptr;
    if (text_of(configuration().accounting_storage_type).ends_with("slurmdbd"))
        check(slurm_load_assoc_mgr_info(&request, &raw), "read Slurm's accounts");
    return Owned<assoc_mgr_info_msg_t, slurm_free_assoc_mgr_info_msg>(raw);
}

// Lowers `limits` to the GPU limits among `counts`, which has an entry for each resource that Slurm tracks.
GpuLimits tightened(GpuLimits limits, const std::uint64_t* counts, const assoc_mgr_info_msg_t& info) {
    for (std::uint32_t index = 0; counts && index < info.tres_cnt; ++index) {
        const auto [name, gpu_class] = cut(info.tres_names[index], ':');
        if (name != "gres/gpu" || counts[index] >= NO_VAL64)
            continue;
        auto& limit = limits.try_emplace(std::string(gpu_class), largest_count).first->second;
        limit = std::min(limit, capped(counts[index]));
    }
    return limits;
}

class Tables {
public:
    explicit Tables(const assoc_mgr_info_msg_t& info) : info_(info) {
        for_each<slurmdb_qos_rec_t>(info.qos_list, [&](const auto& record) {
            const auto& name = qos_names_[std::to_string(record.id)] = lower(text_of(record.name));
            limit_factors_[name] = record.limit_factor > 0 && record.limit_factor < NO_VAL ? record.limit_factor : 1;
            (*qos)[name] = {.in_all = tightened({}, record.grp_tres_ctld, info),
                            .per_user = tightened({}, record.max_tres_pu_ctld, info),
                            .per_account = tightened({}, record.max_tres_pa_ctld, info),
                            .allows_jobs = std::min({record.grp_jobs, record.grp_submit_jobs, record.max_jobs_pu,
                                                     record.max_submit_jobs_pu}) > 0,
                            .overrides_partition = (record.flags & QOS_FLAG_OVER_PART_QOS) != 0,
                            .limits_user = is_limited(record.max_jobs_pu,
                                                      {record.max_tres_pu_ctld, record.max_tres_run_mins_pu_ctld}),
                            .limits_account = has_group_limit(record) ||
                                              is_limited(record.max_jobs_pa,
                                                         {record.max_tres_pa_ctld, record.max_tres_run_mins_pa_ctld})};
        });
        for_each<slurmdb_assoc_rec_t>(info.assoc_list, [&](const auto& record) { by_id_[record.id] = &record; });
    }

    Association association_of(const slurmdb_assoc_rec_t& own, bool may_use_any_qos) const {
        // Slurm has already handed the limits for each user down from the accounts, but not those for a group.
        Association association{.partition = text_of(own.partition),
                                .allows_jobs = own.max_jobs > 0 && own.max_submit_jobs > 0,
                                .limits_user = is_limited(own.max_jobs, {}) || has_group_limit(own)};
        std::set<std::string> listed;
        for_each<char>(own.qos_list, [&](const char& id) { listed.insert(&id); });
        double factor = 0;
        for (const auto& [id, name] : qos_names_) {
            if (may_use_any_qos || listed.contains(id)) {
                association.qos.push_back(name);
                factor = std::max(factor, limit_factors_.at(name));
            }
        }
        Names path{text_of(own.acct)};
        for (const auto* level = &own; level; level = parent_of(*level)) {
            association.limits = tightened(std::move(association.limits), level->grp_tres_ctld, info_);
            association.allows_jobs = association.allows_jobs && level->grp_jobs > 0 && level->grp_submit_jobs > 0;
            if (!level->user && has_group_limit(*level))
                association.limited_accounts.push_back(text_of(level->acct));
            if (parent_of(*level) && text_of(level->acct) != path.back())
                path.push_back(text_of(level->acct));
        }
        // A QOS's LimitFactor scales the association's limits. The most generous one counts.
        for (auto& [gpu_class, limit] : association.limits)
            limit = static_cast<int>(std::min<double>(largest_count, limit * (factor > 0 ? factor : 1)));
        association.account_path = join(path, ",");
        return association;
    }

    std::shared_ptr<std::map<std::string, Qos>> qos = std::make_shared<std::map<std::string, Qos>>();

private:
    bool is_limited(std::uint32_t jobs, std::initializer_list<const std::uint64_t*> resources) const {
        return jobs < NO_VAL || std::ranges::any_of(resources, [&](const std::uint64_t* counts) {
                   return counts && std::any_of(counts, counts + info_.tres_cnt,
                                                [](std::uint64_t count) { return count < NO_VAL64; });
               });
    }

    template <class Limited> bool has_group_limit(const Limited& record) const {
        return is_limited(record.grp_jobs,
                          {record.grp_tres_ctld, record.grp_tres_mins_ctld, record.grp_tres_run_mins_ctld});
    }

    const slurmdb_assoc_rec_t* parent_of(const slurmdb_assoc_rec_t& record) const {
        const auto found = by_id_.find(record.parent_id);
        return found == by_id_.end() || found->second == &record ? nullptr : found->second;
    }

    const assoc_mgr_info_msg_t& info_;
    std::map<std::string, std::string> qos_names_;
    std::map<std::string, double> limit_factors_;
    std::map<std::uint32_t, const slurmdb_assoc_rec_t*> by_id_;
};

} // namespace

QosTable load_qos() {
    QosTable table;
    const auto info = load_accounting({.flags = ASSOC_MGR_INFO_FLAG_QOS});
    for_each<slurmdb_qos_rec_t>(info ? info->qos_list : nullptr, [&](const auto& qos) {
        auto& settings = table[lower(text_of(qos.name))] = {qos.flags, qos.preempt_mode, qos.preempt_exempt_time};
        for_each<slurmdb_qos_rec_t>(qos.preempt_bitstr ? info->qos_list : nullptr, [&](const auto& other) {
            if (has_bit(qos.preempt_bitstr, other.id))
                settings.preempts.push_back(lower(text_of(other.name)));
        });
    });
    return table;
}

std::optional<AccountingUsers> load_users(std::string only) {
    auto* raw = slurm_list_create(nullptr);
    const Owned<std::remove_pointer_t<decltype(raw)>, slurm_list_destroy> names(raw);
    if (!only.empty())
        slurm_list_append(raw, only.data());
    const auto info = load_accounting(
        {.flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_USERS | ASSOC_MGR_INFO_FLAG_QOS, .user_list = raw});
    if (!info)
        return std::nullopt;
    const Tables tables(*info);
    AccountingUsers users;
    std::map<Uid, std::string> default_accounts;
    for_each<slurmdb_user_rec_t>(info->user_list, [&](const auto& user) {
        users[Uid{user.uid}].is_operator = user.admin_level >= SLURMDB_ADMIN_OPERATOR;
        default_accounts[Uid{user.uid}] = text_of(user.default_acct);
    });
    for_each<slurmdb_assoc_rec_t>(info->assoc_list, [&](const auto& record) {
        if (!record.user)
            return;
        auto& user = users[Uid{record.uid}];
        user.accounts[text_of(record.acct)] = record.usage ? record.usage->fs_factor : 0;
        user.accounting.qos = tables.qos;
        const auto& added = user.accounting.associations.emplace_back(tables.association_of(
            record, user.is_operator || (configuration().accounting_storage_enforce & enforce_qos) == 0));
        if (default_accounts[Uid{record.uid}] == text_of(record.acct))
            user.accounting.default_path = added.account_path;
    });
    return users;
}

} // namespace gpuresv::slurm
