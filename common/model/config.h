// What gpuresv.toml can set, with the defaults.
#pragma once

#include "common/base/zone.h"
#include "common/model/job_request.h"
#include "common/model/su.h"

#include <optional>

namespace gpuresv {

inline constexpr int default_port = 6821;

struct OffPeak {
    // Bit 0 is Monday, and the hour from midnight.
    unsigned days = 0x7f;
    unsigned hours = 0xffffff;
    Milli multiplier = milli_one;

    bool operator==(const OffPeak&) const = default;
    static void fields(auto& self, auto&& field) {
        field("days", self.days);
        field("hours", self.hours);
        field("multiplier", self.multiplier);
    }
};

struct GpuClass {
    std::string name;
    Milli rate = milli_one;
    std::optional<int> max_gpus;
    bool explicit_only = false;
    std::vector<OffPeak> off_peak;

    // The settings of a class that gpuresv.toml does not mention.
    static GpuClass unconfigured(const std::string& name);

    bool operator==(const GpuClass&) const = default;
    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("rate", self.rate);
        field("max_gpus", self.max_gpus);
        field("explicit_only", self.explicit_only);
        field("off_peak", self.off_peak);
    }
};

enum class BudgetPeriod { weekly, monthly, quarterly, open, never_renewed };
inline const Names period_names{"weekly", "monthly", "quarterly", "open", "never"};

struct Workspace {
    std::string name;
    // True while no kind of membership is set.
    bool open_to_all = true;
    Names members;
    Names groups;
    Names accounts;
    Names managers;
    // Nothing grants every class.
    std::optional<Names> classes;
    Interval valid{Time{}, never};
    Duration horizon = 24h * 28;
    Duration manager_horizon = 24h * 180;
    Duration max_booking = 48h;
    Duration manager_max_booking = 168h;
    // Nothing leaves it to `longest_lease`.
    std::optional<Duration> max_lease;
    int max_booked_percent = 25;
    std::optional<int> max_gpus_per_user;
    std::optional<int> max_gpus;
    GpuCounts guaranteed_gpus;
    std::optional<Su> member_budget;
    std::optional<Su> pool_budget;
    BudgetPeriod period = BudgetPeriod::weekly;
    bool team_mode = false;
    bool leases_only = false;

    bool operator==(const Workspace&) const = default;
    // Only what the job_submit plugin needs.
    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("max_lease", self.max_lease);
    }
};

struct WebSettings {
    // Where browsers reach the page, without a slash at the end. Empty if that follows from the rest.
    std::string url;
    // Paths. With both, `tls_port` is served as well.
    std::string certificate;
    std::string private_key;
    int tls_port = default_port + 1;
    // With it, a proxy that knows the secret may say who the user is.
    std::string proxy_secret_file;
    std::string proxy_user_header = "X-Forwarded-User";
    Duration link_lifetime = 5min;
    Duration login_lifetime = 12h;

    bool operator==(const WebSettings&) const = default;
};

// A reservation app that serves as the ledger.
struct AppSettings {
    // Without a slash at the end.
    std::string url;
    std::string key_file;
    // Empty for the system's certificate authorities.
    std::string ca_file;
    Duration poll = 30s;
    Duration timeout = 10s;
    bool chooses_admissions = false;
    bool chooses_victims = false;

    bool operator==(const AppSettings&) const = default;
    // Only what the job_submit plugin needs.
    static void fields(auto& self, auto&& field) { field("url", self.url); }
};

enum class QueueOrder { fifo, fairshare, priority };
inline const Names order_names{"fifo", "fairshare", "priority"};

// gpuresv.toml chooses one of the first two. `gpuresv admin disable` overrides it.
enum class Mode { enforce, observe, disabled };
inline const Names mode_names{"enforce", "observe", "disabled"};
inline const std::string& name_of(Mode mode) { return mode_names.at(static_cast<std::size_t>(mode)); }

struct Config {
    Mode mode = Mode::enforce;
    // Empty means all that have GPUs.
    Names partitions;
    Names best_effort_partitions;
    Names unbookable_partitions;
    std::string timezone;
    Zone zone{""};
    Duration default_runtime = 1h;
    Duration lease_buffer = 10min;
    Duration wait_horizon = 30min;
    Duration warning_lead = 30min;
    Duration notice = 15min;
    Duration grace = 60s;
    Duration no_show = 15min;
    Duration idle_release = 30min;
    Duration dependency_wait = 4h;
    Duration outage_horizon = 24h;
    Duration undo_window = 5min;
    Duration event_retention = 24h * 90;
    bool leases = true;
    bool best_effort = false;
    // Nothing follows the PriorityType of Slurm.
    std::optional<QueueOrder> queue_order;
    int headroom_percent = 0;
    Milli overstay_rate = milli_one;
    std::string default_workspace = "default";
    std::string support_contact;
    Names notify_command;
    int port = default_port;
    WebSettings web;
    std::optional<AppSettings> app;
    std::vector<GpuClass> classes;
    // Empty means the one open workspace, whatever a job's account.
    std::vector<Workspace> workspaces;

    GpuClass gpu_class(const std::string& name) const;
    // Null if there is none. Case does not count, because Slurm lowers the case of accounts. With an app, which has the
    // rules, every name gives the open workspace.
    const Workspace* workspace(std::string_view name) const;
    // The name of the workspace that pays for a job, which may not exist. `account` is what its owner wrote. Of
    // `account_path`, the first account that has a workspace of its name counts.
    std::string workspace_of(const std::string& account, std::string_view account_path = "") const;
    std::string workspace_of(const JobRequest& job) const { return workspace_of(job.account, job.account_path); }
    Names workspace_names() const;
    // "ask help@example.org", for sentences about what only staff can mend.
    std::string ask_staff() const;

    bool operator==(const Config&) const = default;
    // Only what the job_submit plugin needs.
    static void fields(auto& self, auto&& field) {
        field("mode", self.mode);
        field("best_effort_partitions", self.best_effort_partitions);
        field("timezone", self.timezone);
        field("default_runtime", self.default_runtime);
        field("lease_buffer", self.lease_buffer);
        field("wait_horizon", self.wait_horizon);
        field("leases", self.leases);
        field("best_effort", self.best_effort);
        field("default_workspace", self.default_workspace);
        field("support_contact", self.support_contact);
        field("app", self.app);
        field("classes", self.classes);
        field("workspaces", self.workspaces);
    }
};

} // namespace gpuresv
