#include "gpuresvd/service/publisher.h"

#include "common/base/files.h"

#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <unistd.h>

namespace gpuresv {
namespace {

constexpr std::size_t files_checked_at_once = 16;

std::pair<std::int64_t, std::int64_t> stamp_of(const std::string& path) {
    struct stat status {};
    stat(path.c_str(), &status);
    return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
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

// There may be thousands of owners, so each call checks only a few of their files.
bool Publisher::is_as_written() {
    const auto is_unchanged = [&](const std::string& path) { return stamps_.at(path) == stamp_of(path); };
    for (std::size_t count = 0; count < std::min(files_checked_at_once, stamps_.size()); ++count) {
        const auto next = stamps_.upper_bound(last_checked_);
        last_checked_ = (next == stamps_.end() ? stamps_.begin() : next)->first;
        if (!is_unchanged(last_checked_))
            return false;
    }
    return is_unchanged(folder_.snapshot()) && is_unchanged(folder_.bookings());
}

void Publisher::write_bookings(const LedgerCache& ledger, const std::set<Uid>& users,
                               const std::set<std::string>& workspaces) {
    std::exception_ptr failure;
    const auto write_or_remove = [&](const std::string& path, const std::vector<const Reservation*>& bookings) {
        if (bookings.empty()) {
            unlink(path.c_str());
            stamps_.erase(path);
            return;
        }
        try {
            replace_file(path, bookings_text(bookings));
            stamps_[path] = stamp_of(path);
        } catch (const std::system_error&) {
            // With the old file, or none, the plugin would refuse a job that names a new booking. An empty file needs
            // no disk space, and tells the plugin that the bookings are unknown.
            const std::ofstream emptied(path);
            failure = std::current_exception();
        }
    };
    for (const auto user : users)
        write_or_remove(folder_.bookings_of(user), ledger.bookings_for(user, ""));
    for (const auto& workspace : workspaces)
        write_or_remove(folder_.bookings_of(workspace), ledger.team_bookings(workspace));
    if (failure)
        std::rethrow_exception(failure);
    stamps_[folder_.bookings()] = stamp_of(folder_.bookings());
}

void Publisher::publish(const Config& config, const Cluster& cluster, const LedgerCache& ledger) {
    const bool sound = cluster_ && is_as_written();
    if (sound && cluster_ == cluster)
        return;
    cluster_.reset();
    if (!sound) {
        stamps_.clear();
        make_folder(folder_.bookings(), 0700);
        Owners owners;
        for (const auto& [id, reservation] : ledger.reservations())
            owners.add(&reservation);
        // Stray files go first, because they may be what fills the disk.
        std::set<std::string> wanted;
        for (const auto user : owners.users)
            wanted.insert(folder_.bookings_of(user));
        for (const auto& workspace : owners.workspaces)
            wanted.insert(folder_.bookings_of(workspace));
        for (const auto& file : std::filesystem::directory_iterator(folder_.bookings()))
            if (!wanted.contains(file.path()))
                unlink(file.path().c_str());
        write_bookings(ledger, owners.users, owners.workspaces);
    }
    replace_file(folder_.snapshot(), snapshot_text({config, cluster}));
    cluster_ = cluster;
    stamps_[folder_.snapshot()] = stamp_of(folder_.snapshot());
}

void Publisher::publish_changes(const LedgerCache& ledger) {
    Owners owners;
    for (const auto& [id, before] : ledger.changes().reservations) {
        owners.add(before ? &*before : nullptr);
        owners.add(ledger.find(id));
    }
    if (owners.users.empty())
        return;
    // If this fails halfway, the next `publish` writes everything.
    auto published = std::exchange(cluster_, std::nullopt);
    if (!published)
        make_folder(folder_.bookings(), 0700);
    write_bookings(ledger, owners.users, owners.workspaces);
    cluster_ = std::move(published);
}

} // namespace gpuresv
