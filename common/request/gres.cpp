#include "common/request/gres.h"

#include <fmt/core.h>
#include <map>

namespace gpuresv {
namespace {

constexpr std::size_t prefix_length = 5;
constexpr std::string_view suffixes = "KMGTP";

std::uint64_t sum_or_most(std::uint64_t left, std::uint64_t right) { return left + std::min(right, UINT64_MAX - left); }
std::uint64_t product_or_most(std::uint64_t left, std::uint64_t right) {
    return right != 0 && left > UINT64_MAX / right ? UINT64_MAX : left * right;
}

bool has_prefix(std::string_view entry) { return entry.starts_with("gres:") || entry.starts_with("gres/"); }

// As Slurm's strtoull reads it: blanks, a sign, digits and a suffix such as k. Nothing if it is a name, like 1080ti.
std::optional<std::uint64_t> parse_count(std::string_view text) {
    text = trim(text);
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+'))
        text.remove_prefix(1);
    const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
    const auto suffix = lower(text.substr(digits.size()));
    const auto power = suffix.empty() ? 0 : lower(suffixes).find(suffix[0]) + 1;
    const auto tail = suffix.substr(suffix.empty() ? 0 : 1);
    if (digits.empty() || (!suffix.empty() && (power == 0 || !(tail.empty() || tail == "b" || tail == "ib"))))
        return std::nullopt;
    auto count = parse_number<std::uint64_t>(digits).value_or(UINT64_MAX);
    for (std::size_t step = 0; step < power; ++step)
        count = product_or_most(count, tail == "b" ? 1000 : 1024);
    return negative && count > 0 ? UINT64_MAX : count;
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

// Adds the items up by name, and by name and type.
GresCounts sums_besides_gpus(const std::vector<GresItem>& items) {
    std::map<std::string, std::uint64_t> sums;
    const auto add = [&](const std::string& name, std::uint64_t count) { sums[name] = sum_or_most(sums[name], count); };
    for (const auto& item : items) {
        if (item.name == "gpu" || item.name == "none" || item.count == 0)
            continue;
        add(item.name, item.count);
        if (!item.type.empty())
            add(item.name + ':' + item.type, item.count);
    }
    GresCounts counts;
    for (const auto& [name, count] : sums)
        counts.push_back({name, count});
    return counts;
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
            asks[position->second].*member = capped(item.count);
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

GresCounts other_gres(std::string_view list) { return sums_besides_gpus(parse_gres(list)); }

GresCounts other_gres(const GresLists& lists, int nodes, int sockets, int tasks) {
    using Kind = std::pair<std::string, std::string>;
    std::map<Kind, std::uint64_t> needs;
    const auto take = [&](const std::string& list, int factor, int divisor) {
        // Of duplicates in one list the last wins, and of the lists the one that needs the most.
        std::map<Kind, std::uint64_t> listed;
        for (const auto& item : parse_gres(list))
            if (item.name != "gpu" && item.count > 0)
                listed[{item.name, item.type}] = item.count;
        for (const auto& [kind, count] : listed) {
            const auto part = 1 + (count - 1) / static_cast<std::uint64_t>(divisor);
            needs[kind] = std::max(needs[kind], product_or_most(part, static_cast<std::uint64_t>(factor)));
        }
    };
    take(lists.per_job, 1, nodes);
    take(lists.per_node, 1, 1);
    take(lists.per_socket, sockets, 1);
    take(lists.per_task, tasks, 1);
    std::vector<GresItem> items;
    items.reserve(needs.size());
    for (const auto& [kind, count] : needs)
        items.push_back({kind.first, kind.second, count});
    return sums_besides_gpus(items);
}

std::string gres_count_text(std::uint64_t count) {
    std::size_t power = 0;
    for (; count > 0 && count % 1024 == 0 && power < suffixes.size(); ++power)
        count /= 1024;
    return fmt::format("{}{}", count, power > 0 ? suffixes.substr(power - 1, 1) : "");
}

std::string gpu_sharing(const JobRequest& request) {
    const auto& gres = request.gres;
    for (const auto* list : {&gres.per_job, &gres.per_node, &gres.per_socket, &gres.per_task})
        for (const auto& item : parse_gres(*list))
            if ((item.name == "shard" || item.name == "mps") && item.count > 0)
                return item.name;
    return "";
}

std::uint64_t per_gpu(std::string_view list) {
    std::uint64_t count = 0;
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
        typed += (typed.empty() ? "" : ",") + (untyped ? with_gpus("", entry, gpu_class, capped(item->count)) : entry);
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
