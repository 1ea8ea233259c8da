#include "common/slurm/reading.h"

#include "common/base/files.h"

#include <climits>

namespace gpuresv::slurm {
namespace {

// From 24.11, libslurm decodes the topology with a plugin that only Slurm's own programs can load, and crashes in
// others.
std::string topology_text() {
    const auto text = output_of("scontrol --oneliner show topology");
    if (!text)
        throw std::runtime_error("cannot read Slurm's topology: 'scontrol show topology' failed, or is not in PATH");
    return *text;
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
