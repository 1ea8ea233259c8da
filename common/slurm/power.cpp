#include "common/slurm/power.h"

#include "common/slurm/library.h"

namespace gpuresv::slurm {

void power_up(std::string node) {
    update_node_msg_t update;
    slurm_init_update_node_msg(&update);
    update.node_names = node.data();
    update.node_state = NODE_STATE_POWER_UP;
    check(slurm_update_node(&update), "power up " + node);
}

} // namespace gpuresv::slurm
