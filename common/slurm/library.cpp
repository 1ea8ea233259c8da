#include "common/slurm/library.h"

#include "common/slurm/release.h"

#include <array>
#include <climits>
#include <slurm/slurm_errno.h>
#include <span>
#include <unistd.h>

// libslurm exports these, and their types are public, but no public header declares them.
extern "C" slurm_conf_t slurm_conf;
extern "C" void slurm_xfree(void** pointer);
#if SLURM_SINCE(24, 11)
extern "C" const char* slurm_job_state_reason_string(job_state_reason reason);
constexpr auto reason_name = slurm_job_state_reason_string;
#else
extern "C" const char* slurm_job_reason_string(job_state_reason reason);
constexpr auto reason_name = slurm_job_reason_string;
#endif

namespace gpuresv::slurm {
namespace {

// More than any cluster has. They bound the work and the memory for an expression such as n[1-60000]x[1-60000].
constexpr std::size_t most_hosts = 100'000;
constexpr std::size_t longest_host = 255;

// Asked first, because Slurm multiplies out all brackets of a name but the last as it parses.
bool expands_too_far(std::string_view expression) {
    constexpr std::string_view separators = ", \t\n";
    double total = 0;
    double product = 1;
    std::size_t length = 0;
    for (std::size_t at = 0; at < expression.size() && length <= longest_host; ++at) {
        if (contains(separators, expression[at])) {
            total += std::exchange(product, 1);
            length = 0;
        } else if (expression[at] != '[') {
            ++length;
        } else {
            const auto inside = cut(expression.substr(at + 1), ']').first;
            double count = 0;
            std::size_t widest = 0;
            for (const auto& range : split(inside, ',')) {
                count += 1 + std::max(0.0, parse_number<double>(cut(range, '-').second).value_or(0) -
                                               parse_number<double>(cut(range, '-').first).value_or(0));
                widest = std::max(widest, range.size());
            }
            product *= count;
            length += widest;
            at += inside.size();
        }
    }
    return length > longest_host || !(total + product <= most_hosts);
}

// Null if the expression is empty or not valid.
auto host_list(const std::string& expression) {
    auto* list =
        expression.empty() || expands_too_far(expression) ? nullptr : slurm_hostlist_create(expression.c_str());
    return Owned<std::remove_pointer_t<decltype(list)>, slurm_hostlist_destroy>(list);
}

} // namespace

// It also clears the pointers, so a release that does free them finds nothing to free twice.
void free_texts(std::initializer_list<char**> texts) {
    for (auto* text : texts)
        slurm_xfree(reinterpret_cast<void**>(text));
}

void free_jobs(job_info_msg_t* jobs) {
    for (auto& job : std::span(jobs->job_array, jobs->record_count))
        free_texts({&job.admin_comment, &job.cluster_features, &job.cronspec, &job.prefer, &job.system_comment});
    slurm_free_job_info_msg(jobs);
}

void free_nodes(node_info_msg_t* nodes) {
    for (auto& node : std::span(nodes->node_array, nodes->record_count))
        free_texts({&node.bcast_address, &node.comment, &node.extra});
    slurm_free_node_info_msg(nodes);
}

void free_reservations(reserve_info_msg_t* reservations) {
    for (auto& reservation : std::span(reservations->reservation_array, reservations->record_count))
        free_texts({&reservation.groups});
    slurm_free_reservation_info_msg(reservations);
}

void free_reservation_name(char* name) {
#if SLURM_SINCE(26, 5)
    free_texts({&name});
#else
    const Owned<char, free> owned(name);
#endif
}

void free_configuration(slurm_conf_t* settings) {
#if SLURM_SINCE(26, 5)
    slurm_free_conf(settings);
#else
    slurm_free_ctl_conf(settings);
#endif
}

Error::Error(const std::string& action, int code)
    : std::runtime_error("cannot " + action + ": " + slurm_strerror(code)), code(code) {}

std::string Error::cause() const { return slurm_strerror(code); }

bool is_silence(const Error& error) {
    const auto among = [&](int first, int end) { return error.code >= first && error.code < end; };
    // The errors of the system, of Slurm's protocol, of its sockets and of MUNGE, by how Slurm numbers them.
    return among(1, ESLURM_INVALID_PARTITION_NAME) || among(SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT, ESLURM_DB_CONNECTION) ||
           error.code == ESLURM_IN_STANDBY_MODE;
}

void check(int result, const std::string& action) {
    if (result != SLURM_SUCCESS)
        throw Error(action, result > 0 ? result : errno);
}

void initialise() { slurm_init(nullptr); }

const slurm_conf_t& configuration() { return slurm_conf; }

std::string beside_slurm_conf(const std::string& name) {
    const auto path = text_of(slurm_conf.slurm_conf);
    return path.substr(0, path.rfind('/') + 1) + name;
}

Names job_submit_plugins(const slurm_conf_t& settings) {
    auto names = split(text_of(settings.job_submit_plugins), ',');
    for (auto& name : names)
        name.erase(0, name.find('/') + 1);
    return names;
}

Names controllers() {
    Names addresses;
    for (std::uint32_t index = 0; index < slurm_conf.control_cnt; ++index)
        addresses.push_back(text_of(slurm_conf.control_addr[index]));
    return addresses;
}

bool is_controller() {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    const Names own{host.data(), std::string(cut(host.data(), '.').first), "localhost"};
    const std::span machines(slurm_conf.control_machine, slurm_conf.control_cnt);
    return std::any_of(machines.begin(), machines.end(),
                       [&](const char* name) { return contains(own, text_of(name)); });
}

JobId id_of(const slurm_job_info_t& job) {
    return job.array_task_id == NO_VAL ? JobId{job.job_id} : JobId{job.array_job_id, job.array_task_id};
}

std::string reason_of(const slurm_job_info_t& job) {
    return job.state_desc ? job.state_desc : reason_word(job.state_reason);
}

std::string reason_word(std::uint32_t reason) { return reason_name(static_cast<job_state_reason>(reason)); }

std::vector<int> expand_ranges(std::string_view ranges, std::size_t most) {
    std::vector<int> numbers;
    while (!ranges.empty() && numbers.size() < most) {
        const auto [entry, rest] = cut(ranges, ',');
        const auto [range, step] = cut(entry, ':');
        const auto first = parse_number<int>(cut(range, '-').first);
        const int last = parse_number<int>(cut(range, '-').second).value_or(first.value_or(-1));
        for (int number = first.value_or(0); number <= last && numbers.size() < most;
             number += std::max(1, parse_number<int>(step).value_or(1)))
            numbers.push_back(number);
        ranges = rest;
    }
    return numbers;
}

std::vector<std::size_t> node_indices(const std::int32_t* pairs) {
    std::vector<std::size_t> indices;
    for (; pairs && pairs[0] >= 0; pairs += 2)
        for (auto index = pairs[0]; index <= pairs[1]; ++index)
            indices.push_back(static_cast<std::size_t>(index));
    return indices;
}

Names expand_hosts(const std::string& expression) {
    Names names;
    const auto list = host_list(expression);
    while (const Owned<char, free> name{list ? slurm_hostlist_shift(list.get()) : nullptr})
        names.emplace_back(name.get());
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
}

std::string compress_hosts(const std::string& expression) {
    const auto list = host_list(expression);
    if (!list)
        return expression;
    slurm_hostlist_uniq(list.get());
    std::string ranged(expression.size() * 2 + 16, '\0');
    const auto length = slurm_hostlist_ranged_string(list.get(), ranged.size(), ranged.data());
    return length < 0 ? expression : ranged.substr(0, static_cast<std::size_t>(length));
}

void expand_node_lists(JobRequest& request) {
    for (auto* list : {&request.nodelist, &request.exclude})
        list->names = expand_hosts(list->text);
}

} // namespace gpuresv::slurm
