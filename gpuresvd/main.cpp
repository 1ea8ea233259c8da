// gpuresvd runs beside slurmctld, as SlurmUser. SIGHUP reloads gpuresv.toml.
#include "common/base/codec.h"
#include "common/config/config_file.h"
#include "gpuresvd/api/listener.h"
#include "gpuresvd/app/sync.h"
#include "gpuresvd/loop/loop.h"
#include "gpuresvd/service/log.h"

#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace {

using namespace gpuresv;
using slurm::config_path;

constexpr auto usage = R"(Usage: gpuresvd [--check [FILE]]

Runs in the foreground, as Slurm's SlurmUser on the controller. It reads gpuresv.toml
from the folder of slurm.conf, and again on SIGHUP.

  --check [FILE]   only check gpuresv.toml and say its ports, or check FILE by itself
  --slurm-ports    list as JSON the ports in slurm.conf, which gpuresvd never takes
  --version
)";

// Files that root made here could not be read by the plugin in slurmctld.
void require_slurm_user() {
    if (getuid() != slurm::configuration().slurm_user_id)
        throw std::runtime_error(
            fmt::format("run it as Slurm's SlurmUser, {}", slurm::configuration().slurm_user_name));
}

Descriptor take_lock(const StateFolder& folder) {
    make_folder(folder.path(), 0700);
    Descriptor lock(open(folder.lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!lock)
        throw_errno("open " + folder.lock());
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
        return lock;
    if (errno != EWOULDBLOCK)
        throw_errno("lock " + folder.lock());
    throw std::runtime_error("another gpuresvd holds " + folder.lock());
}

// This must run before any thread starts, so that all threads inherit the mask.
sigset_t block_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM})
        sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    return signals;
}

// Another process reads slurm.conf, because libslurm cannot read it again while this one's threads use it.
TakenPorts present_slurm_ports() {
    const auto text = output_of(fmt::format("/proc/{}/exe --slurm-ports", getpid()));
    if (!text)
        throw std::runtime_error("slurm.conf cannot be read.");
    return decode<TakenPorts>(Json::parse(*text));
}

void reload(Service& service, HttpListener& listener) {
    sd_notify(0, "RELOADING=1");
    try {
        auto config = load_config(config_path(), present_slurm_ports());
        if (config.port != service.config()->port)
            throw std::runtime_error(
                fmt::format("{}: a new port takes a restart. By this file and slurm.conf it is now {}.", config_path(),
                            config.port));
        if (config.app.has_value() != service.config()->app.has_value())
            throw std::runtime_error(config_path() + ": adding or removing [app] takes a restart.");
        listener.reconfigure(config);
        service.reconfigure(std::move(config));
        service.report("configuration", "");
        log("reloaded " + config_path());
    } catch (const std::exception& error) {
        service.report("configuration", std::string(error.what()) + " The old settings stay in force.");
    }
    sd_notify(0, "READY=1");
}

// There is nothing to wind down: the daemon is built to be killed at any point, and the loop may be inside a long call.
[[noreturn]] void exit_at_once() {
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(EXIT_SUCCESS);
}

[[noreturn]] void serve() {
    require_slurm_user();
    umask(0077);
    // Left to itself, glibc soon puts even a copy of the queue in the heap, where the hole that it leaves stays.
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    const auto signals = block_signals();
    auto config = load_config(config_path(), slurm::read_ports());
    const int port = config.port;
    const StateFolder folder(slurm::configuration().state_save_location, config.app.has_value());
    const auto lock = take_lock(folder);
    // With an app, the ledger only mirrors the app's rows, so an administrator may move it away to start afresh.
    if (config.app && access(folder.ledger().c_str(), F_OK) < 0 && errno == ENOENT)
        Store::start_afresh(folder.ledger());

    Service service(folder, std::move(config));
    Loop loop(service, lock);
    HttpListener listener(service);
    std::thread([&] { loop.run(); }).detach();
    app::Sync app_sync(service);
    if (service.config()->app)
        std::thread([&] { app_sync.run(); }).detach();
    log(fmt::format("gpuresvd {} listens on port {}", PACKAGE_VERSION, port));
    sd_notify(0, "READY=1");

    for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP; service.loop_trigger.request_pass())
        reload(service, listener);
    exit_at_once();
}

int check(const Names& arguments) {
    // A file that is named may be checked on a host that has no slurm.conf.
    const bool installed = arguments.size() == 1;
    if (installed)
        slurm::initialise();
    const auto path = installed ? config_path() : arguments[1];
    const auto text = read_config_file(path);
    if (!text && !installed)
        throw_errno("open " + path);
    const auto config = parse_config(text.value_or(""), path, installed ? slurm::read_ports() : TakenPorts{});
    fmt::print("{}: {}\n", path, text ? "no errors" : "not there, so the defaults apply");
    if (installed)
        fmt::print("The port is {}, and with a certificate HTTPS is on {}.\n", config.port, config.web.tls_port);
    return EXIT_SUCCESS;
}

} // namespace

int main(int count, char** words) {
    try {
        const Names arguments(words + 1, words + count);
        if (arguments.empty()) {
            slurm::initialise();
            serve();
        }
        if (arguments[0] == "--check" && arguments.size() <= 2)
            return check(arguments);
        if (arguments == Names{"--slurm-ports"}) {
            slurm::initialise();
            fmt::print("{}\n", encode(slurm::read_ports()).dump());
            return EXIT_SUCCESS;
        }
        if (arguments == Names{"--version"} || arguments == Names{"--help"}) {
            fmt::print("{}", arguments[0] == "--help" ? usage : "gpuresvd " PACKAGE_VERSION "\n");
            return EXIT_SUCCESS;
        }
        fmt::print(stderr, "gpuresvd: unknown argument {}\n{}", quote(arguments.back()), usage);
        return 2;
    } catch (const std::exception& error) {
        log(std::string("gpuresvd: ") + error.what());
        return EXIT_FAILURE;
    }
}
