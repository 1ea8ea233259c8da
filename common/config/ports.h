// Keeps gpuresv off the ports that slurm.conf gives to Slurm, whose daemons die if they find theirs taken.
#pragma once

#include <string>
#include <vector>

namespace gpuresv {

struct PortRange {
    // The key of slurm.conf that claims it.
    std::string setting;
    int first = 0;
    int last = 0;

    static void fields(auto& self, auto&& field) {
        field("setting", self.setting);
        field("first", self.first);
        field("last", self.last);
    }
};

using TakenPorts = std::vector<PortRange>;

// The lowest port from `wanted` on that is not taken. Every host that has the same slurm.conf finds the same one.
int free_port_from(int wanted, const TakenPorts& taken);

// Throws a Refusal that names the setting which has taken it.
void require_free_port(int port, const TakenPorts& taken);

} // namespace gpuresv
