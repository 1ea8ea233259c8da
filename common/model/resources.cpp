#include "common/model/resources.h"

#include "common/base/text.h"

namespace gpuresv {

int count_of(const GpuCounts& counts, std::string_view gpu_class) {
    for (const auto& entry : counts)
        if (entry.gpu_class == gpu_class)
            return entry.count;
    return 0;
}

std::uint64_t count_of(const GresCounts& counts, std::string_view name) {
    const auto found = std::ranges::find(counts, name, &GresCount::name);
    return found == counts.end() ? 0 : found->count;
}

int total_of(const GpuCounts& counts) {
    int total = 0;
    for (const auto& entry : counts)
        total += entry.count;
    return total;
}

void add_to(GpuCounts& counts, const std::string& gpu_class, int count) {
    for (auto& entry : counts) {
        if (entry.gpu_class == gpu_class) {
            entry.count += count;
            return;
        }
    }
    counts.push_back({gpu_class, count});
}

std::string classes_text(const GpuCounts& counts) {
    Names names;
    for (const auto& entry : counts)
        names.push_back(entry.gpu_class);
    return join(names, "+");
}

std::string gpus_text(int count, const std::string& gpu_class) {
    return counted(count, gpu_class.empty() || gpu_class == untyped_class ? "GPU" : gpu_class + " GPU");
}

std::string gpus_text(const GpuCounts& counts) {
    Names parts;
    for (const auto& entry : counts)
        parts.push_back(gpus_text(entry.count, entry.gpu_class));
    return join(parts, " and ");
}

GpuCounts gpus_of(const Placement& placement) {
    GpuCounts counts;
    for (const auto& share : placement)
        for (const auto& entry : share.gpus)
            add_to(counts, entry.gpu_class, entry.count);
    return counts;
}

int gpus_on(const Placement& placement, std::string_view node) {
    for (const auto& share : placement)
        if (share.node == node)
            return total_of(share.gpus);
    return 0;
}

Names nodes_of(const Placement& placement) {
    Names nodes;
    for (const auto& share : placement)
        nodes.push_back(share.node);
    return nodes;
}

} // namespace gpuresv
