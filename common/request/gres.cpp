#include "common/request/gres.h"

#include <fmt/core.h>
#include <map>

namespace gpuresv {
namespace {

constexpr std::size_t prefix_length = 5;

bool has_prefix(std::string_view entry) { return entry.starts_with("gres:") || entry.starts_with("gres/"); }

// As Slurm's strtoull reads it: blanks, a sign, digits and a suffix such as k. Nothing if it is a name, like 1080ti.
std::optional<int> parse_count(std::string_view text) {
    text = trim(text);
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+'))
        text.remove_prefix(1);
    const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
    const auto suffix = lower(text.substr(digits.size()));
    const auto power = suffix.empty() ? 0 : std::string_view("kmgtp").find(suffix[0]) + 1;
    const auto tail = suffix.substr(suffix.empty() ? 0 : 1);
    if (digits.empty() || (!suffix.empty() && (power == 0 || !(tail.empty() || tail == "b" || tail == "ib"))))
        return std::nullopt;
    auto count = std::min<std::int64_t>(parse_number<std::int64_t>(digits).value_or(largest_count), largest_count);
    for (std::size_t step = 0; step < power; ++step)
        count = std::min<std::int64_t>(count * (tail == "b" ? 1000 : 1024), largest_count);
    return negative && count > 0 ? largest_count : static_cast<int>(count);
}

// Commas inside brackets, as in "gpu:2(IDX:0,3)", separate nothing. A bracket that is never closed hides nothing.
Names entries_of(std::string_view list) {
    std::string plain;
    bool inside = false;
    auto closings = std::count(list.begin(), list.end(), ')');
    for (const char letter : list) {
        closings -= letter == ')' ? 1 : 0;
        if (letter == '(' || letter == ')')
            inside = letter == '(' && closings > 0;
        else if (!inside)
            plain += letter;
    }
    return split(plain, ',');
}

std::optional<GresItem> parse_entry(std::string entry) {
    if (has_prefix(entry))
        entry.erase(0, prefix_length);
    else if (entry.find('=') != std::string::npos && !entry.starts_with("gpu"))
        return std::nullopt;
    std::replace(entry.begin(), entry.end(), '=', ':');
    auto parts = split(entry, ':');
    std::erase(parts, "no_consume");
    if (parts.empty())
        return std::nullopt;
    GresItem item{.name = parts[0]};
    if (const auto count = parts.size() > 1 ? parse_count(parts.back()) : std::nullopt) {
        item.count = *count;
        parts.pop_back();
    }
    if (parts.size() > 1 && parts[1] != "(null)")
        item.type = parts[1];
    return item;
}

} // namespace

std::vector<GresItem> parse_gres(std::string_view list) {
    std::vector<GresItem> items;
    if (list.empty())
        return items;
    for (auto& entry : entries_of(list))
        if (auto item = parse_entry(std::move(entry)))
            items.push_back(std::move(*item));
    return items;
}

std::vector<GpuAsk> gpu_asks(const JobRequest& request) {
    std::vector<GpuAsk> asks;
    std::map<std::string, std::size_t> positions;
    const auto take = [&](const std::string& list, int GpuAsk::*member) {
        for (const auto& item : parse_gres(list)) {
            if (item.name != "gpu")
                continue;
            const auto [position, is_new] = positions.try_emplace(item.type, asks.size());
            if (is_new)
                asks.push_back({.gpu_class = item.type});
            // Of duplicates the last wins.
            asks[position->second].*member = item.count;
        }
    };
    take(request.gres.per_job, &GpuAsk::per_job);
    take(request.gres.per_node, &GpuAsk::per_node);
    take(request.gres.per_socket, &GpuAsk::per_socket);
    take(request.gres.per_task, &GpuAsk::per_task);
    std::erase_if(asks, [](const GpuAsk& ask) { return ask == GpuAsk{.gpu_class = ask.gpu_class}; });
    if (asks.empty() && request.tasks_per_gpu > 0)
        asks.push_back({.per_job = std::max(1, request.tasks / request.tasks_per_gpu)});
    return asks;
}

GpuCounts other_gres(std::string_view list) {
    GpuCounts counts;
    for (const auto& item : parse_gres(list)) {
        if (item.name == "gpu" || item.name == "none" || item.count == 0)
            continue;
        add_to(counts, item.name, item.count);
        if (!item.type.empty())
            add_to(counts, item.name + ':' + item.type, item.count);
    }
    return counts;
}

std::string gpu_sharing(const JobRequest& request) {
    const auto& gres = request.gres;
    for (const auto* list : {&gres.per_job, &gres.per_node, &gres.per_socket, &gres.per_task})
        for (const auto& item : parse_gres(*list))
            if ((item.name == "shard" || item.name == "mps") && item.count > 0)
                return item.name;
    return "";
}

int per_gpu(std::string_view list) {
    int count = 0;
    for (const auto& item : parse_gres(list))
        if (item.name == "gpu")
            count = item.count;
    return count;
}

std::string with_gpu_type(std::string_view list, const std::string& gpu_class) {
    std::string typed;
    for (const auto& entry : entries_of(list)) {
        const auto item = parse_entry(entry);
        const bool untyped = item && item->name == "gpu" && item->type.empty();
        typed += (typed.empty() ? "" : ",") + (untyped ? with_gpus("", entry, gpu_class, item->count) : entry);
    }
    return typed;
}

std::string without_gpus(std::string_view list, const std::string& type) {
    auto entries = entries_of(list);
    std::erase_if(entries, [&](const std::string& entry) {
        const auto item = parse_entry(entry);
        return item && item->name == "gpu" && item->type == type;
    });
    return join(entries, ",");
}

std::string with_gpus(std::string_view list, std::string_view model, const std::string& type, int count) {
    return fmt::format("{}{}{}gpu:{}{}{}", list, list.empty() ? "" : ",",
                       has_prefix(model) ? model.substr(0, prefix_length) : "", type, type.empty() ? "" : ":", count);
}

} // namespace gpuresv
