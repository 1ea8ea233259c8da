#include "cli/commands.h"

#include "cli/actions.h"
#include "common/api/protocol.h"

#include <chrono>
#include <fmt/core.h>
#include <thread>

namespace gpuresv {
namespace {

using Options = std::vector<CommandOption>;

// Long enough for the daemon to restart.
constexpr auto longest_retrying = 10s;
constexpr auto retry_pause = 500ms;
constexpr std::size_t own_key_length = 32;

// Nothing if the daemon stays out of reach.
std::optional<Json> send_again(Invocation& invocation, const Names& path) {
    for (const auto deadline = std::chrono::steady_clock::now() + longest_retrying;
         std::chrono::steady_clock::now() < deadline;) {
        std::this_thread::sleep_for(retry_pause);
        try {
            return invocation.call("POST", path);
        } catch (const Refusal& refusal) {
            if (refusal.kind != Refusal::Kind::unavailable && refusal.kind != Refusal::Kind::too_fast)
                throw;
        }
    }
    return std::nullopt;
}

Options with_shape(const Options& more) {
    Options options{{"--class", "CLASS", "The GPU class, as 'gpuresv status' lists them"},
                    {"--gpus,-G", "N", "How many GPUs in all (1)"},
                    {"--nodes,-N", "N", "On how many nodes (the fewest)"},
                    {"--gpus-per-node", "N", "How many on each node"},
                    {"--cpus,-c", "N", "CPUs on each node (the GPUs' share)"},
                    {"--mem", "SIZE", "Memory on each node, such as 32G (the GPUs' share)"},
                    {"--constraint,-C", "FEATURES", "Node features, as for sbatch"},
                    {"--partition,-p", "NAME", "Only on this partition's nodes (any that you may use)"},
                    {"--duration,-t", "DURATION", "How long: 8h, 1h30m, or as for sbatch --time"}};
    options.insert(options.end(), more.begin(), more.end());
    return options;
}

} // namespace

std::string CommandOption::key() const {
    std::string key(cut(std::string_view(names).substr(names.find_first_not_of('-')), ',').first);
    std::replace(key.begin(), key.end(), '-', '_');
    return key;
}

std::string Invocation::take(const std::string& key) {
    const auto value = arguments_[key];
    auto rest = Json::object();
    for (const auto& other : arguments_.keys())
        if (other != key)
            rest.set(other, arguments_[other]);
    arguments_ = rest;
    return value.is_null() ? "" : value.text();
}

Json Invocation::change(const Names& path) {
    if (arguments_["idempotency_key"].is_null())
        arguments_.set("idempotency_key", new_secret().substr(0, own_key_length));
    try {
        auto answer = call("POST", path);
        if (!json && !answer["repeated"].is_null())
            fmt::print(stderr, "This change was made earlier under the same key, and was not made again.\n");
        return answer;
    } catch (const LostAnswer& lost) {
        if (auto answer = send_again(*this, path))
            return *answer;
        throw unavailable(fmt::format("{} Or repeat the command with --idempotency-key {}, which cannot make it twice.",
                                      lost.what(), quote(arguments_["idempotency_key"].text())));
    }
}

int exit_status_of(const Refusal& refusal) {
    return refusal.kind == Refusal::Kind::unavailable ? 3 : refusal.kind == Refusal::Kind::malformed ? 2 : 1;
}

const std::vector<Command>& commands() {
    const CommandOption reservation{"reservation", "ID", "Its number, or the name of a booking of yours"};
    const CommandOption dry_run{"--dry-run,-n", "", "Show what would happen and cost, and change nothing"};
    const CommandOption max_price{"--max-price", "SU", "Change nothing if the price is higher than this"};
    const CommandOption max_penalty{max_price.names, max_price.value,
                                    "Change nothing if the penalty is higher than this"};
    const CommandOption once{"--idempotency-key", "TEXT",
                             "Repeating the command with the same TEXT changes nothing more"};
    const CommandOption workspace{"--workspace,-A", "NAME", "Only this workspace"};
    const CommandOption user{"--user,-u", "NAME", "Only this user"};
    static const std::vector<Command> all{
        {"book",
         "Book GPUs for a window of time",
         with_shape({{"--start", "TIME", "'tomorrow 09:00', now+2hours, '2027-01-05 09:00' or asap (now)"},
                     {"--end", "TIME", "Instead of --duration"},
                     {"--name", "NAME", "A name to use with sbatch --reservation"},
                     {"--workspace,-A", "NAME", "Who pays; jobs name it with sbatch --account"},
                     {"--team", "", "For all members of the workspace, paid by its pool"},
                     {"--per-user", "N", "The most GPUs of a team booking that one member may use"},
                     {"--keep", "", "Do not release it when it stands idle (managers)"},
                     {"--repeat", "daily|weekly", "Book a series, whole or not at all"},
                     {"--until", "DATE", "The last day of the series"},
                     {"--skip", "DATE...", "Days to leave out of the series"},
                     max_price,
                     once,
                     dry_run}),
         {"gpuresv book --class medium --gpus 2 --start 'tomorrow 09:00' --duration 8h --name thesis",
          "gpuresv book --class medium --nodes 2 --gpus-per-node 4 --start asap --duration 2:30:00 --dry-run"},
         book},
        {"list",
         "List your reservations",
         {{"--all,-a", "", "Also those that are over"},
          user,
          workspace,
          {"--ics", "", "Print the bookings as an iCalendar file"}},
         {"gpuresv list --all", "gpuresv list --ics > gpus.ics"},
         list},
        {"show", "Show one reservation, with its jobs and charges", {reservation}, {"gpuresv show thesis"}, show},
        {"extend",
         "Lengthen a booking, or a running job's guarantee",
         {{"reservation", "[ID]", reservation.help},
          {"--job,-j", "JOB", "A running job instead"},
          {"--by", "DURATION", "How much longer"},
          max_price,
          once,
          dry_run},
         {"gpuresv extend thesis --by 2h", "gpuresv extend --job 4711 --by 2h"},
         extend},
        {"cancel",
         "Cancel a booking",
         {reservation, {"--series", "", "Also the later bookings of its series"}, max_penalty, once, dry_run},
         {"gpuresv cancel thesis --dry-run", "gpuresv cancel 12 --series"},
         cancel},
        {"adopt",
         "Take over a teammate's booking and its remaining cost",
         {reservation, {"--yes,-y", "", "Do not ask first"}, max_price, once, dry_run},
         {"gpuresv adopt 12"},
         adopt},
        {"avail",
         "Show when GPUs are free",
         with_shape({{"--start", "TIME", "From when (now)"}, {"--days", "N", "How many days to show (7)"}}),
         {"gpuresv avail", "gpuresv avail --class medium --gpus 4 --duration 8h"},
         avail},
        {"balance",
         "Show what is spent and left of your budgets",
         {workspace,
          {"--user,-u", "NAME", "Another member's (managers)"},
          {"--at", "TIME", "In the budget period around this time (now)"},
          {"--entries", "", "Every charge and refund behind the figures"}},
         {"gpuresv balance --entries"},
         balance},
        {"usage",
         "Show GPU-hours booked, used and overstayed",
         {workspace,
          user,
          {"--start", "TIME", "From when (30 days before the end)"},
          {"--end", "TIME", "Up to when (now)"},
          {"--by", "user|workspace", "Sum up by only one of the two"},
          {"--csv", "", "Print as CSV"}},
         {"gpuresv usage --start now-7days --by workspace --csv"},
         usage},
        {"why",
         "Say why a job waits, or what it is guaranteed",
         {{"job", "JOB", "As squeue shows it"}},
         {"gpuresv why 4711"},
         why},
        {"queue",
         "List the waiting GPU jobs in order, with their priorities",
         {user, {"--limit", "N", "Show only the first N (1000)"}},
         {"gpuresv queue", "gpuresv queue --limit 20"},
         queue},
        {"events",
         "Show what happened to your jobs and bookings",
         {{"--job,-j", "JOB", "Only this job's"},
          {"--follow,-f", "", "Go on printing new events"},
          {"--limit", "N", "How many of the latest (1000)"}},
         {"gpuresv events --job 4711 --follow"},
         events},
        {"status", "Show the GPU classes and the state of the service", {}, {"gpuresv status"}, status},
        {"maintenance",
         "List maintenance windows and other Slurm reservations",
         {},
         {"gpuresv maintenance"},
         maintenance},
        {"maintenance add",
         "Add a maintenance window, and show what it affects",
         {{"--start", "TIME", "When it begins"},
          {"--duration,-t", "DURATION", "How long it lasts"},
          {"--nodes", "NODES", "Such as 'g[1-4]' (all)"},
          {"--name", "NAME", "Of the Slurm reservation"},
          once,
          dry_run},
         {"gpuresv maintenance add --start 'tomorrow 06:00' --duration 4h --dry-run"},
         add_maintenance},
        {"doctor", "Check what the promises rest on, and say what mends each fault", {}, {"gpuresv doctor"}, doctor},
        {"web",
         "Print a link that logs you in to the web page",
         {{"--logout", "", "End all your logins instead"}},
         {"gpuresv web"},
         web},
        {"admin", "For managers and administrators"},
        {"admin waive",
         "Lift the penalty of a cancelled booking",
         {{"reservation", "ID", "Its number, as 'gpuresv list --all' shows it"},
          {"--member-only", "", "Leave the pool's part, which an administrator otherwise lifts too"},
          once},
         {"gpuresv admin waive 12"},
         waive},
        {"admin key", "Service keys, with which another cluster's controller uses this ledger"},
        {"admin key create",
         "Make a key, and show it once",
         {{"name", "NAME", "To know it by"},
          {"--scope", "read_only|read_write", "Whether it may also take leases and cancel (read_only)"}},
         {"gpuresv admin key create portal --scope read_write"},
         create_key},
        {"admin key list", "List the keys", {}, {"gpuresv admin key list"}, list_keys},
        {"admin key revoke",
         "End a key at once",
         {{"name", "NAME", "As 'gpuresv admin key list' shows it"}},
         {"gpuresv admin key revoke portal"},
         revoke_key},
        {"admin backup",
         "Copy the ledger into a file, while the service runs",
         {{"file", "FILE", "Replaced only by a whole copy"}},
         {"gpuresv admin backup ledger.backup"},
         backup},
        {"admin restore",
         "Replace the ledger by a backup",
         {{"file", "FILE", "From 'gpuresv admin backup'"}},
         {"gpuresv admin restore ledger.backup"},
         restore},
        {"admin report",
         "Show what gpuresv would have done while it only observed",
         {{"--start", "TIME", "Only jobs submitted since"}, {"--limit", "N", "How many of the latest to list (20)"}},
         {"gpuresv admin report --start now-7days"},
         observation_report},
        {"admin disable",
         "Give all jobs back to Slurm, and leave new ones alone; on the controller",
         {},
         {"gpuresv admin disable"},
         disable},
        {"admin enable", "Undo 'admin disable'; on the controller", {}, {"gpuresv admin enable"}, enable},
    };
    return all;
}

} // namespace gpuresv
