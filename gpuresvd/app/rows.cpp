#include "gpuresvd/app/rows.h"

#include "common/slurm/library.h"

#include <cmath>

namespace gpuresv::app {
namespace {

// Far above any budget, and far below what an Su can hold.
constexpr double largest_cost = 1e9;

std::string cluster_mark() { return " on cluster " + text_of(slurm::configuration().cluster_name); }

ReservationId id_in(const AppFields& row, const char* key) {
    return ReservationId{row.number(key, 1, first_own_id - 1)};
}

bool concerns_this_cluster(const AppFields& row) {
    const auto kind = row.text("kind");
    return kind == "booking" || (kind == "on_demand" && row.free_text("notes").ends_with(cluster_mark()));
}

std::string name_in(const AppFields& row, const char* object, const char* key, const std::string& otherwise) {
    return row.has(object) ? printable(row.object(object).text(key)) : otherwise;
}

std::optional<Uid> uid_of(const std::string& name, People& people) {
    try {
        return people.find(name)->uid;
    } catch (const Refusal&) {
        return std::nullopt;
    }
}

} // namespace

std::string notes_for(const JobId& job) { return "Slurm job " + job.text() + cluster_mark(); }

Su cost_in(const AppFields& row) {
    const auto cost = [&](const char* key) { return parse_number<double>(row.free_text(key)).value_or(0); };
    const double own = cost(row.flag("team") ? "su_cost_group" : "su_cost_user");
    return Su{own > 0 ? std::llround(std::min(own, largest_cost) * parts_per_su) : 0};
}

Row read_row(const AppFields& row, const ClassLabels& labels, const Payer& otherwise) {
    const auto kind = row.choice("kind", {"booking", "on_demand", "best_effort"});
    const auto label = labels.find(row.number("gpu_class_id"));
    Reservation reservation{.id = id_in(row, "id"),
                            .kind = kind == "booking"     ? Reservation::Kind::booking
                                    : kind == "on_demand" ? Reservation::Kind::lease
                                                          : Reservation::Kind::best_effort,
                            .payer = {.workspace = lower(name_in(row, "group", "name", otherwise.workspace)),
                                      .user_name = name_in(row, "user", "username", otherwise.user_name),
                                      .team = row.flag("team")},
                            .gpus = {{label == labels.end() ? "" : label->second, row.gpus("gpu_count")}},
                            .span = {row.time("start_utc"), row.time("end_utc")},
                            .created = row.has("created_at") ? row.time("created_at") : row.time("start_utc"),
                            .app_cost = cost_in(row),
                            // From here on, what only another gpuresv tells.
                            .name = row.free_text("name"),
                            .shape = {.nodes = row.has("node_count") ? row.gpus("node_count") : 0},
                            .per_user = row.has("per_user") ? row.gpus("per_user") : 0,
                            .keep = row.flag("keep")};
    if (row.choice("status", {"active", "cancelled"}) == "cancelled") {
        reservation.state = Reservation::State::cancelled;
        reservation.cancel_reason =
            row.free_text("cancel_reason").empty() ? "cancelled" : row.free_text("cancel_reason");
    }
    return {reservation, row.has("continued_from_id") ? id_in(row, "continued_from_id") : ReservationId::none};
}

Listing read_listing(const std::vector<AppFields>& rows, const ClassLabels& labels,
                     const std::string& default_workspace, People& people) {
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
