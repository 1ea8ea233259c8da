#include "job_submit_gpuresv/daemon_link.h"

#include "common/base/sockets.h"
#include "common/slurm/library.h"
#include "job_submit_gpuresv/slurmctld.h"

namespace gpuresv {

DaemonLink& DaemonLink::instance() {
    static DaemonLink link;
    return link;
}

DaemonLink::DaemonLink() : folder_(slurm::configuration().state_save_location), socket_(datagram_socket(AF_UNIX)) {}

const Snapshot* DaemonLink::snapshot() {
    struct stat status {};
    if (stat(folder_.snapshot().c_str(), &status) < 0)
        return nullptr;
    const auto version = [](const struct stat& file) {
        return std::tuple{file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    };
    if (version(status) != version(loaded_)) {
        loaded_ = status;
        try {
            snapshot_ = parse_snapshot(read_file(folder_.snapshot()).value_or(""));
        } catch (const std::exception& error) {
            slurmctld_log_error(
                (folder_.snapshot() + " is not used until gpuresvd writes it again: " + error.what()).c_str());
            snapshot_.reset();
        }
    }
    return snapshot_ ? &*snapshot_ : nullptr;
}

const Cluster* DaemonLink::cluster() {
    const auto* known = snapshot();
    return known ? &known->cluster : nullptr;
}

BookingSource DaemonLink::bookings() const {
    return [this](Uid user, const std::string& workspace) {
        auto own = parse_bookings(read_file(folder_.bookings_of(user)).value_or("[]"));
        std::erase_if(own, [&](const Reservation& booking) {
            return booking.payer.team && booking.payer.workspace == workspace;
        });
        for (auto& team : parse_bookings(read_file(folder_.bookings_of(workspace)).value_or("[]")))
            own.push_back(std::move(team));
        return own;
    };
}

bool DaemonLink::wake() {
    // A full queue means that it has been woken already.
    const bool listening = send_datagram(socket_, "!", local_address(folder_.wake_socket())) || errno == EAGAIN;
    struct stat lock {};
    return listening && stat(folder_.lock().c_str(), &lock) == 0 &&
           current_time() - from_unix(lock.st_mtime) < heartbeat_timeout;
}

} // namespace gpuresv
