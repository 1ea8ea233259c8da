#include "gpuresvd/loop/installation_check.h"

#include "common/slurm/read_installation.h"

namespace gpuresv {

void InstallationCheck::run(const Observation& seen, const std::shared_ptr<const Config>& config,
                            const Names& unheard_nodes) {
    const std::tuple inputs{observer_.partitions().last_update, config, unheard_nodes};
    if (std::exchange(checked_, inputs) == inputs)
        return;
    if (const auto boot_time = observer_.settings().boot_time;
        std::exchange(boot_time_, boot_time) != boot_time || !layout_differs_)
        layout_differs_ = slurm::layout_differs(observer_, seen);
    try {
        auto installation = slurm::read_installation(observer_, seen);
        installation.layout_differs = layout_differs_.value_or(false);
        installation.unheard_nodes = unheard_nodes;
        service_.report(diagnose(installation, *config));
        service_.report("doctor", "");
    } catch (const std::system_error& error) {
        // A file that cannot be read must not hold up the pass.
        service_.report("doctor", error.what());
    }
}

} // namespace gpuresv
