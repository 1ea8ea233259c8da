#include "gpuresvd/publisher.h"

#include "common/base/files.h"

#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace gpuresv {
namespace {

void write_or_remove(const std::string& path, const std::vector<const Reservation*>& bookings) {
    if (bookings.empty())
        unlink(path.c_str());
    else
        replace_file(path, bookings_text(bookings));
}

struct Owners {
    std::set<Uid> users;
    std::set<std::string> workspaces;

    void add(const Reservation* reservation) {
        if (!reservation || !reservation->is_booking())
            return;
        users.insert(reservation->payer.user);
        if (reservation->payer.team)
            workspaces.insert(reservation->payer.workspace);
    }
};

} // namespace

std::pair<std::int64_t, std::int64_t> Publisher::snapshot_stamp() const {
    struct stat status {};
    stat(folder_.snapshot().c_str(), &status);
    return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void Publisher::write_bookings(const Books& books, const std::set<Uid>& users,
                               const std::set<std::string>& workspaces) const {
    for (const auto user : users)
        write_or_remove(folder_.bookings_of(user), books.bookings_for(user, ""));
    for (const auto& workspace : workspaces)
        write_or_remove(folder_.bookings_of(workspace), books.team_bookings(workspace));
}

void Publisher::publish(const Config& config, const Cluster& cluster, const Books& books) {
    if (cluster_ == cluster && stamp_ == snapshot_stamp())
        return;
    if (!std::exchange(cluster_, std::nullopt)) {
        make_folder(folder_.bookings(), 0700);
        Owners owners;
        for (const auto& [id, reservation] : books.reservations())
            owners.add(&reservation);
        write_bookings(books, owners.users, owners.workspaces);
        std::set<std::string> wanted;
        for (const auto user : owners.users)
            wanted.insert(folder_.bookings_of(user));
        for (const auto& workspace : owners.workspaces)
            wanted.insert(folder_.bookings_of(workspace));
        for (const auto& file : std::filesystem::directory_iterator(folder_.bookings()))
            if (!wanted.contains(file.path()))
                unlink(file.path().c_str());
    }
    replace_file(folder_.snapshot(), snapshot_text({config, cluster}));
    cluster_ = cluster;
    stamp_ = snapshot_stamp();
}

void Publisher::publish_changes(const Books& books) {
    Owners owners;
    for (const auto& [id, before] : books.changes().reservations) {
        owners.add(before ? &*before : nullptr);
        owners.add(books.find(id));
    }
    // If this fails halfway, the next `publish` writes everything.
    auto published = std::exchange(cluster_, std::nullopt);
    write_bookings(books, owners.users, owners.workspaces);
    cluster_ = std::move(published);
}

} // namespace gpuresv
