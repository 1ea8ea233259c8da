#include "common/slurm/reservations.h"

#include "common/slurm/library.h"
#include "common/slurm/release.h"

#include <fmt/core.h>

namespace gpuresv::slurm {
namespace {

// Beyond the end of any job, even one without a time limit.
constexpr Duration beyond_all_jobs = 24h * 800;
constexpr Duration beyond_all_plans = 24h * 3000;
constexpr std::uint64_t regardless = RESERVE_FLAG_OVERLAP | RESERVE_FLAG_IGN_JOBS;

resv_desc_msg_t describe(std::string& name, Interval span) {
    resv_desc_msg_t description;
    slurm_init_resv_desc_msg(&description);
    description.name = name.data();
    description.start_time = to_unix(span.start);
    description.end_time = to_unix(span.end);
    return description;
}

// `access` names accounts, or for maintenance users.
void create(std::string name, std::string nodes, std::string access, Interval span, std::uint64_t flags,
            int cores = 0) {
    auto description = describe(name, span);
    description.node_list = nodes.data();
    ((flags & RESERVE_FLAG_MAINT) != 0 ? description.users : description.accounts) = access.data();
    description.flags = flags;
#if SLURM_SINCE(24, 11)
    description.core_cnt = cores > 0 ? static_cast<std::uint32_t>(cores) : NO_VAL;
#else
    std::array<std::uint32_t, 2> core_counts{static_cast<std::uint32_t>(cores), 0};
    description.core_cnt = cores > 0 ? core_counts.data() : nullptr;
#endif
    if (const Owned<char, free_reservation_name> created{slurm_create_reservation(&description)}; !created)
        throw Error("create reservation " + name, errno);
}

} // namespace

std::string stage_fence(const Fence& fence, Time now) {
    auto name = fmt::format("{}fence_{}_{:x}", own_prefix, fence.node,
                            std::chrono::system_clock::now().time_since_epoch() / 100us);
    // slurmdbd charges a reservation's idle time to those who may use it. This denies the account above all others.
    create(name, fence.node, "-root", {now + beyond_all_jobs, now + beyond_all_jobs + 1min}, regardless, fence.cores);
    return name;
}

bool is_staged(Interval span, Time now) { return span.start > now + beyond_all_jobs * 3 / 4; }

void move_fence(std::string name, Interval span) {
    auto move = describe(name, span.from(current_time()));
    check(slurm_update_reservation(&move), "move reservation " + name);
}

void create_guard(const std::string& name, bool associations_are_enforced, Time now) {
    // Where they are enforced, an account includes those beneath it. Elsewhere it need not exist.
    create(name, "ALL", associations_are_enforced ? "root" : "-gpuresv_nobody",
           {now + beyond_all_plans, now + beyond_all_plans + 1min}, regardless | RESERVE_FLAG_FLEX);
}

void create_maintenance(const std::string& name, const std::string& nodes, Interval span) {
    create(name, nodes, "root", span, RESERVE_FLAG_MAINT | RESERVE_FLAG_IGN_JOBS);
}

void delete_reservation(const std::string& name) {
    auto text = name;
    reservation_name_msg_t message{text.data()};
    check(slurm_delete_reservation(&message), "delete reservation " + name);
}

} // namespace gpuresv::slurm
