#include "common/slurm/reading.h"

#include "common/slurm/release.h"

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace gpuresv::slurm {
namespace {

// From 24.11 the message is opaque, so it is read as `scontrol show topology` prints it.
std::string topology_text() {
    topo_info_response_msg_t* raw = nullptr;
#if SLURM_SINCE(25, 5)
    check(slurm_load_topo(&raw, nullptr), "read Slurm's topology");
#else
    check(slurm_load_topo(&raw), "read Slurm's topology");
#endif
    const Owned<topo_info_response_msg_t, slurm_free_topo_info_msg> message(raw);
    char* printed = nullptr;
    std::size_t size = 0;
    if (const Owned<FILE, fclose> stream{open_memstream(&printed, &size)}; stream && message)
#if SLURM_SINCE(25, 5)
        slurm_print_topo_info_msg(stream.get(), raw, nullptr, nullptr, 1);
#elif SLURM_SINCE(24, 11)
        slurm_print_topo_info_msg(stream.get(), raw, nullptr, 1);
#else
        slurm_print_topo_info_msg(stream.get(), raw, 1);
#endif
    return text_of(Owned<char, free>(printed).get());
}

// Gives blocks their levels. Above the largest size a job may span all blocks, and nodes outside them have no rule.
void add_levels(std::vector<NamedSwitch>& blocks) {
    std::set<int> sizes;
    NamedSwitch all;
    for (const auto& [block, nodes] : blocks) {
        sizes.insert(block.block_size);
        all.nodes.insert(all.nodes.end(), nodes.begin(), nodes.end());
    }
    all.rule.block_size = INT_MAX;
    blocks.push_back(std::move(all));
    for (auto& [block, nodes] : blocks) {
        const auto size = sizes.lower_bound(block.block_size);
        block.level = static_cast<int>(std::distance(sizes.begin(), size));
        block.inner_block_size = block.level == 0 ? 0 : *std::prev(size);
    }
}

} // namespace

std::vector<NamedSwitch> load_switches(const slurm_conf_t& settings) {
    const auto plugin = text_of(settings.topology_plugin);
    std::vector<NamedSwitch> switches;
    if (!plugin.ends_with("tree") && !plugin.ends_with("block"))
        return switches;
    // Later releases of libslurm decode the answer with the plugin that slurm.conf named when it was read, and crash if
    // slurmctld uses another.
    if (SLURM_SINCE(24, 11) && plugin != text_of(configuration().topology_plugin))
        throw OutdatedSettings("slurmctld uses " + plugin +
                               ", which slurm.conf did not name when this program started");
    for (const auto& line : split(topology_text(), '\n')) {
        auto& [rule, nodes] = switches.emplace_back();
        for (const auto& word : split(line, ' ')) {
            const auto [key, value] = cut(word, '=');
            if (key == "Nodes")
                nodes = expand_hosts(std::string(value));
            else if (key == "Level" || key == "BlockSize")
                (key == "Level" ? rule.level : rule.block_size) = parse_number<int>(value).value_or(0);
        }
    }
    if (plugin.ends_with("block") && !switches.empty())
        add_levels(switches);
    std::stable_sort(switches.begin(), switches.end(),
                     [](const auto& left, const auto& right) { return left.rule.level < right.rule.level; });
    return switches;
}

Topology read_topology(const std::vector<NamedSwitch>& switches, const node_info_msg_t& nodes,
                       const slurm_conf_t& settings, const Cluster& cluster) {
    Topology topology{.nodes = std::vector<Topology::Location>(cluster.nodes.size())};
    for (std::size_t position = 0; position < nodes.record_count; ++position)
        if (const auto node = cluster.find(text_of(nodes.node_array[position].name)))
            topology.nodes[*node].position = position;
    for (const auto& [rule, names] : switches) {
        for (const auto& name : names)
            if (const auto node = cluster.find(name);
                node && !contains(topology.nodes[*node].switches, topology.switches.size()))
                topology.nodes[*node].switches.push_back(topology.switches.size());
        topology.switches.push_back(rule);
    }
    if (switches.empty())
        return topology;
    // A last switch stands for the nodes that Slurm lets a job span though they share none.
    const bool has_blocks = switches.front().rule.block_size > 0;
    const bool is_optional = lower(text_of(settings.topology_param)).find("topooptional") != std::string::npos;
    for (auto& node : topology.nodes)
        if (has_blocks ? node.switches.empty() : is_optional)
            node.switches.push_back(topology.switches.size());
    topology.switches.push_back({.level = switches.back().rule.level + 1});
    return topology;
}

} // namespace gpuresv::slurm
