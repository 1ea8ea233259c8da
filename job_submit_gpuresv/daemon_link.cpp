#include "job_submit_gpuresv/daemon_link.h"

#include "common/base/sockets.h"
#include "common/config/config_file.h"
#include "common/slurm/library.h"
#include "job_submit_gpuresv/slurmctld.h"

namespace gpuresv {
namespace {

// With the uid, as much as the daemon reads of a datagram.
constexpr std::size_t longest_account = 53;

// Whether the file differs from what `known` says, which is brought up to date. One that is not there is all zeros.
bool has_changed(const std::string& path, struct stat& known) {
    struct stat status {};
    stat(path.c_str(), &status);
    const auto version = [](const struct stat& file) {
        return std::tuple{file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    };
    return version(std::exchange(known, status)) != version(status);
}

void log_damage(const std::string& path, const std::exception& error) {
    slurmctld_log_error((path + " is not used until gpuresvd writes it again: " + error.what()).c_str());
}

} // namespace

DaemonLink& DaemonLink::instance() {
    static DaemonLink link;
    return link;
}

DaemonLink::DaemonLink()
    : folder_(slurm::configuration().state_save_location), socket_(datagram_socket(AF_UNIX)),
      config_path_(slurm::config_path()) {}

const Snapshot* DaemonLink::snapshot() {
    if (!std::exchange(snapshot_is_current_, true) && has_changed(folder_.snapshot(), loaded_)) {
        try {
            const auto text = read_file(folder_.snapshot());
            snapshot_ = text ? std::optional(parse_snapshot(*text)) : std::nullopt;
        } catch (const std::exception& error) {
            log_damage(folder_.snapshot(), error);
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
        const auto read = [](const std::string& path) {
            try {
                return parse_bookings(read_file(path).value_or("[]"));
            } catch (const std::exception& error) {
                log_damage(path, error);
                throw DamagedFile{};
            }
        };
        auto own = read(folder_.bookings_of(user));
        std::erase_if(own, [&](const Reservation& booking) {
            return booking.payer.team && booking.payer.workspace == workspace;
        });
        for (auto& team : read(folder_.bookings_of(workspace)))
            own.push_back(std::move(team));
        return own;
    };
}

std::optional<Mode> DaemonLink::configured_mode() {
    if (has_changed(config_path_, configured_)) {
        try {
            configured_mode_ = load_mode(config_path_);
        } catch (const std::exception& error) {
            slurmctld_log_error(error.what());
            configured_mode_.reset();
        }
    }
    return configured_mode_;
}

Mode DaemonLink::mode() {
    if (folder_.is_disabled())
        return Mode::disabled;
    const auto configured = configured_mode();
    const auto* known = snapshot();
    // With neither, not even a damaged snapshot, the daemon has never run and cannot start, so nothing is promised yet.
    if (!known)
        return configured.value_or(loaded_.st_ino == 0 ? Mode::observe : Mode::enforce);
    return !configured || configured == known->config.mode || send("!") ? known->config.mode : *configured;
}

bool DaemonLink::wake_for(Uid user) { return send(std::to_string(format_as(user))); }

bool DaemonLink::wake_for(Uid user, const std::string& account) {
    return send(std::to_string(format_as(user)) + ' ' + account.substr(0, longest_account));
}

void DaemonLink::answer(const std::vector<Assessment>& assessments) const {
    // Not from `socket_`, whose unread datagrams stand for wake-ups.
    send_datagram(datagram_socket(AF_UNIX),
                  {reinterpret_cast<const char*>(assessments.data()), assessments.size() * sizeof(Assessment)},
                  local_address(folder_.assessments_socket()));
}

bool DaemonLink::send(const std::string& wake_up) {
    // A sweep takes one place in the daemon's short queue. If that is full all the same, the daemon reads everyone's
    // jobs.
    const bool told = (wake_up == last_wake_up_ && has_unread_datagrams(socket_)) ||
                      send_datagram(socket_, wake_up, local_address(folder_.wake_socket()));
    const bool listening = told || errno == EAGAIN;
    last_wake_up_ = told ? wake_up : "";
    struct stat lock {};
    return listening && stat(folder_.lock().c_str(), &lock) == 0 &&
           current_time() - from_unix(lock.st_mtime) < heartbeat_timeout;
}

} // namespace gpuresv
