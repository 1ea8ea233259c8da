#include "common/slurm/reading.h"

#include <cstdint>
#include <netinet/in.h>
#include <span>
#include <sys/socket.h>

// libslurm exports these, but no public header declares them.
extern "C" char* slurm_conf_get_aliases(const char* host);
extern "C" int slurm_conf_get_addr(const char* node, sockaddr_storage* address, std::uint16_t flags);

namespace gpuresv::slurm {
namespace {

Names nodes_on(const char* host) {
    char* aliases = slurm_conf_get_aliases(host);
    auto nodes = split(text_of(aliases), ' ');
    free_texts({&aliases});
    return nodes;
}

// A node can have a `Port` of its own, and a controller can be a node.
void add_ports_of_nodes(TakenPorts& taken, const char* host) {
    for (const auto& node : nodes_on(host)) {
        sockaddr_storage address{};
        if (slurm_conf_get_addr(node.c_str(), &address, 0) != SLURM_SUCCESS)
            continue;
        // An IPv6 address has its port in the same place.
        const int port = ntohs(reinterpret_cast<const sockaddr_in*>(&address)->sin_port);
        taken.push_back({"NodeName=" + node + " Port", port, port});
    }
}

} // namespace

TakenPorts read_ports() {
    const auto& settings = configuration();
    const auto slurmctld = static_cast<int>(settings.slurmctld_port);
    const auto slurmd = static_cast<int>(settings.slurmd_port);
    TakenPorts taken{{"SlurmctldPort", slurmctld, slurmctld + settings.slurmctld_port_count - 1},
                     {"SlurmdPort", slurmd, slurmd},
                     {"AccountingStoragePort", settings.accounting_storage_port, settings.accounting_storage_port}};
    if (settings.srun_port_range)
        taken.push_back({"SrunPortRange", settings.srun_port_range[0], settings.srun_port_range[1]});
    for (const char* host : std::span(settings.control_machine, settings.control_cnt))
        add_ports_of_nodes(taken, host);
    add_ports_of_nodes(taken, "localhost");
    return taken;
}

} // namespace gpuresv::slurm
