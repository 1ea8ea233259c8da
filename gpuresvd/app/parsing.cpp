#include "gpuresvd/app/parsing.h"

#include "common/api/protocol.h"
#include "common/slurm/library.h"

#include <cmath>
#include <fmt/core.h>

namespace gpuresv::app {
namespace {

constexpr int most_gpus = 1'000'000;
constexpr std::size_t longest_free_text = 1000;

// Far above any budget, and far below what an Su can hold.
constexpr double largest_cost = 1e9;

std::string cluster_mark() { return " on cluster " + text_of(slurm::configuration().cluster_name); }

ReservationId id_in(const Fields& row, const char* key) { return ReservationId{row.number(key, 1, first_own_id - 1)}; }

bool concerns_this_cluster(const Fields& row) {
    const auto kind = row.text("kind");
    return kind == "booking" || (kind == "on_demand" && row.free_text("notes").ends_with(cluster_mark()));
}

std::string name_in(const Fields& row, const char* object, const char* key, const std::string& otherwise) {
    return row.has(object) ? printable(row.object(object).text(key)) : otherwise;
}

std::optional<Uid> uid_of(const std::string& name, People& people) {
    try {
        return people.find(name)->uid;
    } catch (const Refusal&) {
        return std::nullopt;
    }
}

// Only another gpuresv tells these, and the count of nodes.
Booking read_booking(const Fields& row) {
    return {.name = row.free_text("name"),
            .per_user = row.has("per_user") ? row.gpus("per_user") : 0,
            .keep = row.flag("keep")};
}

} // namespace

void Fields::refuse(const char* key, const std::string& expected) const {
    throw malformed(has(key) ? fmt::format("{}: {} is not {}.", printable(key), quote(scalar(key)), expected)
                             : fmt::format("{} is required.", key));
}

std::string Fields::scalar(const char* key) const { return argument_text(values_[key]); }

bool Fields::flag(const char* key) const {
    // Python writes True, and its web frameworks read that and 1.
    const auto word = lower(scalar(key));
    if (has(key) && !contains(Names{"true", "false", "1", "0"}, word))
        refuse(key, "true or false");
    return word == "true" || word == "1";
}

std::int64_t Fields::number(const char* key, std::int64_t least, std::int64_t most) const {
    const auto number = parse_number<std::int64_t>(scalar(key));
    if (!number || *number < least || *number > most)
        refuse(key, fmt::format("a whole number from {} to {}", least, most));
    return *number;
}

int Fields::gpus(const char* key) const { return static_cast<int>(number(key, 1, most_gpus)); }

std::string Fields::text(const char* key, std::size_t longest) const {
    if (!values_[key].is_text() || scalar(key).empty() || scalar(key).size() > longest)
        refuse(key, fmt::format("a text of 1 to {} bytes", longest));
    return scalar(key);
}

std::string Fields::optional_text(const char* key, std::size_t longest) const {
    return has(key) && !scalar(key).empty() ? text(key, longest) : "";
}

std::string Fields::free_text(const char* key) const {
    auto text = has(key) ? scalar(key) : "";
    // The cut must not fall within a UTF-8 character, whose later bytes begin with the bits 10.
    auto end = std::min(text.size(), longest_free_text);
    while (end < text.size() && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80)
        --end;
    return printable(text.erase(end));
}

std::string Fields::choice(const char* key, const Names& choices) const {
    if (!contains(choices, scalar(key)))
        refuse(key, "one of " + join(choices));
    return scalar(key);
}

Time Fields::time(const char* key) const {
    for (const auto* format : {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%E*S"})
        if (Time time; cctz::parse(format, scalar(key), cctz::utc_time_zone(), &time) && time >= Time{} && time < never)
            return time;
    refuse(key, "a time such as 2027-01-05T09:00:00Z");
}

cctz::civil_day Fields::day(const char* key) const {
    Time time;
    if (!cctz::parse("%E4Y-%m-%d", scalar(key), cctz::utc_time_zone(), &time))
        refuse(key, "a date such as 2027-01-05");
    return cctz::civil_day(Zone().local(time));
}

std::vector<Fields> Fields::list(const char* key) const {
    if (!values_[key].is_array())
        refuse(key, "an array");
    std::vector<Fields> items;
    for (const auto& item : values_[key].items())
        items.emplace_back(item);
    return items;
}

Fields Fields::object(const char* key) const {
    if (!values_[key].is_object())
        refuse(key, "an object");
    return Fields(values_[key]);
}

std::string notes_for(const JobId& job) { return "Slurm job " + job.text() + cluster_mark(); }

Su cost_in(const Fields& row) {
    const auto cost = [&](const char* key) { return parse_number<double>(row.free_text(key)).value_or(0); };
    const double own = cost(row.flag("team") ? "su_cost_group" : "su_cost_user");
    return Su{own > 0 ? std::llround(std::min(own, largest_cost) * parts_per_su) : 0};
}

Row read_row(const Fields& row, const ClassLabels& labels, const Payer& otherwise) {
    const auto kind = row.choice("kind", {"booking", "on_demand", "best_effort"});
    const auto label = labels.find(row.number("gpu_class_id"));
    Reservation reservation{.id = id_in(row, "id"),
                            .details = kind == "booking"     ? read_booking(row)
                                       : kind == "on_demand" ? Reservation::Details(Lease{})
                                                             : BestEffort{},
                            .payer = {.workspace = lower(name_in(row, "group", "name", otherwise.workspace)),
                                      .user_name = name_in(row, "user", "username", otherwise.user_name),
                                      .team = row.flag("team")},
                            .gpus = {{label == labels.end() ? "" : label->second, row.gpus("gpu_count")}},
                            .span = {row.time("start_utc"), row.time("end_utc")},
                            .created = row.has("created_at") ? row.time("created_at") : row.time("start_utc"),
                            .app_cost = cost_in(row),
                            .shape = {.nodes = row.has("node_count") ? row.gpus("node_count") : 0}};
    if (row.choice("status", {"active", "cancelled"}) == "cancelled") {
        reservation.state = Reservation::State::cancelled;
        reservation.cancel_reason =
            row.free_text("cancel_reason").empty() ? "cancelled" : row.free_text("cancel_reason");
    }
    return {reservation, row.has("continued_from_id") ? id_in(row, "continued_from_id") : ReservationId::none};
}

Listing read_listing(const std::vector<Fields>& rows, const ClassLabels& labels, const std::string& default_workspace,
                     People& people) {
    Listing listing;
    std::map<std::string, std::optional<Uid>> users;
    // Rows can shift between pages, and of one that comes twice the later is the newer.
    for (auto given = rows.rbegin(); given != rows.rend(); ++given) {
        if (!listing.listed.insert(id_in(*given, "id")).second || !concerns_this_cluster(*given))
            continue;
        auto row = read_row(*given, labels, {.workspace = default_workspace});
        auto& payer = row.reservation.payer;
        const auto [user, is_new] = users.try_emplace(payer.user_name);
        if (is_new)
            user->second = uid_of(payer.user_name, people);
        payer.user = user->second.value_or(Uid{});
        // Only a live booking needs its owner. Any other row is just followed or given back by its number.
        if (user->second || !row.reservation.is_booking() || row.reservation.state != Reservation::State::live)
            listing.rows.push_back(std::move(row));
    }
    std::sort(listing.rows.begin(), listing.rows.end(),
              [](const Row& left, const Row& right) { return left.reservation.id < right.reservation.id; });
    return listing;
}

} // namespace gpuresv::app
