#include "common/model/job_state.h"

#include "common/base/codec.h"

namespace gpuresv {
namespace {

// The digit is the format's version.
constexpr std::string_view state_mark = "gpuresv:1:";
constexpr std::string_view asked_mark = "gpuresv-asked:1:";
constexpr std::string_view order_mark = "gpuresv-order:1:";

// sacct prints the comment between '|'s.
std::string marked(std::string_view mark, const Json& json) {
    std::string text(mark);
    const auto dumped = json.dump();
    std::string_view rest = dumped;
    for (auto at = rest.find('|'); at != std::string_view::npos; at = rest.find('|')) {
        text.append(rest.substr(0, at)).append("\\u007c");
        rest.remove_prefix(at + 1);
    }
    return text.append(rest);
}

// Parses what follows the mark, and drops it from `rest`. Null, with all dropped, if it is not JSON.
Json take_value(std::string_view& rest) {
    try {
        return Json::parse_front(rest);
    } catch (const Refusal&) {
        rest = {};
        return {};
    }
}

template <class Record>
std::optional<Record> read_marked(std::string_view comment, std::string_view mark, std::optional<Record> unreadable) {
    const auto at = comment.find(mark);
    if (at == std::string_view::npos)
        return std::nullopt;
    comment.remove_prefix(at + mark.size());
    try {
        return decode<Record>(Json::parse_front(comment));
    } catch (const Refusal&) {
        return unreadable;
    }
}

std::string without(std::string_view comment, std::string_view mark) {
    std::string others;
    for (auto at = comment.find(mark); at != std::string_view::npos; at = comment.find(mark)) {
        // The blank keeps what is left from joining up into a new mark.
        others.append(trim(comment.substr(0, at))).append(" ");
        comment.remove_prefix(at + mark.size());
        take_value(comment);
    }
    return others.empty() ? std::string(comment) : std::string(trim(others.append(trim(comment))));
}

std::string with(std::string_view comment, std::string_view mark, const Json& json) {
    const auto others = without_state(comment);
    return others + (others.empty() ? "" : " ") + marked(mark, json);
}

} // namespace

std::optional<JobState> read_state(std::string_view comment) {
    return read_marked<JobState>(comment, state_mark, JobState{.stale = true});
}

std::string with_state(std::string_view comment, const JobState& state) {
    return with(comment, state_mark, encode(state));
}

std::optional<JobRequest> read_asked(std::string_view comment) {
    return read_marked<JobRequest>(without(comment, state_mark), asked_mark, std::nullopt);
}

std::string with_asked(std::string_view comment, const JobRequest& asked) {
    // Only what `ungated` changes. A user's text must not bring a mark with it, and no list of nodes has a colon.
    auto exclude = asked.exclude;
    std::erase(exclude.text, ':');
    return with(comment, asked_mark,
                encode(JobRequest{.cpus = asked.cpus,
                                  .cpus_per_task = asked.cpus_per_task,
                                  .cpus_per_node = asked.cpus_per_node,
                                  .memory_per_node = asked.memory_per_node,
                                  .memory_per_cpu = asked.memory_per_cpu,
                                  .exclude = exclude}));
}

std::string without_state(std::string_view comment) { return without(without(comment, state_mark), asked_mark); }

std::string order_text(const Order& order) { return marked(order_mark, encode(order)); }

std::optional<Order> read_order(std::string_view comment) {
    // Only at the very start: further in, it could be a user's text that another tool passed on.
    if (!comment.starts_with(order_mark))
        return std::nullopt;
    comment.remove_prefix(order_mark.size());
    return decode<Order>(Json::parse_front(comment));
}

} // namespace gpuresv
