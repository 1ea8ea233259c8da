#include "common/config/config_file.h"

#include "common/base/files.h"
#include "common/base/refusal.h"
#include "common/base/typed_input.h"
#include "common/config/toml.h"

#include <fmt/core.h>
#include <set>

namespace gpuresv {
namespace {

unsigned day_bits(const Names& words) {
    const Names days{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
    unsigned bits = 0;
    for (const auto& word : words) {
        const auto day = std::find_if(days.begin(), days.end(), [&](const std::string& name) {
            return word.size() >= 3 && name.starts_with(lower(word));
        });
        if (day == days.end())
            throw malformed(quote(word) + " is not a day. Write mon, tue, wed, thu, fri, sat or sun.");
        bits |= 1U << (day - days.begin());
    }
    return bits;
}

// "22-6" is from 22:00 up to 06:00.
unsigned hour_bits(const std::string& text) {
    const auto hour = [](std::string_view part) {
        part = trim(part);
        return parse_number<unsigned>(part.ends_with(":00") ? part.substr(0, part.size() - 3) : part);
    };
    const auto first = hour(cut(text, '-').first);
    const auto last = hour(cut(text, '-').second);
    if (!first || !last || *first > 23 || *last > 24 || *first == *last)
        throw malformed(quote(text) + R"( is not a span of whole hours, as in "22-6".)");
    unsigned bits = 0;
    for (auto at = *first; at != *last + (*last < *first ? 24 : 0); ++at)
        bits |= 1U << at % 24;
    return bits;
}

OffPeak read_off_peak(const toml::node& node) {
    OffPeak rule;
    TomlSection section(TomlSection::table(node));
    section.with("days", [&](const auto& days) { rule.days = day_bits(TomlSection::texts(days)); });
    section.with("hours", [&](const auto& hours) { rule.hours = hour_bits(TomlSection::text(hours)); });
    section.read_milli("multiplier", rule.multiplier);
    section.finish();
    return rule;
}

GpuClass read_class(const std::string& name, TomlSection& section) {
    auto gpu_class = GpuClass::unconfigured(name);
    section.read_milli("rate", gpu_class.rate);
    section.read("max_gpus", gpu_class.max_gpus);
    section.read("explicit_only", gpu_class.explicit_only);
    section.with("off_peak", [&](const toml::node& rules) {
        if (!rules.is_array())
            throw malformed(R"(expected a list, as in [{ hours = "22-6", multiplier = 0.5 }].)");
        for (const auto& rule : *rules.as_array())
            gpu_class.off_peak.push_back(read_off_peak(rule));
    });
    return gpu_class;
}

cctz::civil_day read_day(const toml::node& node) {
    if (const auto date = node.value<toml::date>())
        return cctz::civil_day(date->year, date->month, date->day);
    if (!node.is_string() || !parse_number<int>(TomlSection::text(node).substr(0, 4)))
        throw malformed("expected a date, as in 2027-01-05.");
    return parse_day(TomlSection::text(node), Zone(), current_time());
}

void read_membership(TomlSection& section, Workspace& workspace) {
    for (const auto& [key, list] : {std::pair{"members", &workspace.members}, std::pair{"groups", &workspace.groups},
                                    std::pair{"accounts", &workspace.accounts}}) {
        section.with(key, [&, list = list](const auto& node) {
            *list = TomlSection::names(node);
            workspace.open_to_all = false;
        });
    }
    section.read("managers", workspace.managers);
}

Workspace read_workspace(const std::string& name, TomlSection& section, const Config& config) {
    if (name.empty() || name.size() > 64 || name != printable(name) || name.find('/') != std::string::npos)
        throw malformed("a workspace's name has 1 to 64 characters, and no '/'.");
    Workspace workspace{.name = name};
    read_membership(section, workspace);
    section.with("classes", [&](const auto& node) { workspace.classes = TomlSection::names(node); });
    section.with("valid_from", [&](const auto& node) { workspace.valid.start = config.zone.at(read_day(node)); });
    section.with("valid_until", [&](const auto& node) {
        workspace.valid.end = config.zone.at(read_day(node) + 1);
        if (workspace.valid.empty())
            throw malformed("lies before valid_from.");
    });
    section.read("horizon", workspace.horizon, 1s);
    section.read("manager_horizon", workspace.manager_horizon, 1s);
    section.read("max_booking", workspace.max_booking, 1s);
    section.read("manager_max_booking", workspace.manager_max_booking, 1s);
    // No length is below a second, so 0 stays only if the key is absent.
    Duration max_lease{};
    section.read("max_lease", max_lease, 1s);
    if (max_lease > 0s)
        workspace.max_lease = max_lease;
    section.read("max_booked_percent", workspace.max_booked_percent, 0, 100);
    section.read("max_gpus_per_user", workspace.max_gpus_per_user);
    section.read("max_gpus", workspace.max_gpus);
    section.with("guaranteed_gpus", [&](const auto& node) {
        for (const auto& entry : TomlSection::table(node))
            if (const int count = TomlSection::whole_number(entry.second, 0, 1'000'000); count > 0)
                workspace.guaranteed_gpus.push_back({std::string(entry.first.str()), count});
    });
    section.read("member_budget", workspace.member_budget);
    section.read("pool_budget", workspace.pool_budget);
    if (const auto period = section.choice("budget_period", period_names))
        workspace.period = static_cast<BudgetPeriod>(*period);
    section.read("team_mode", workspace.team_mode);
    section.read("leases_only", workspace.leases_only);
    return workspace;
}

void read_times(TomlSection& section, Config& config) {
    section.with("timezone", [&](const auto& node) {
        config.timezone = TomlSection::text(node);
        config.zone = Zone(config.timezone);
    });
    section.read("default_runtime", config.default_runtime, 1s);
    section.read("lease_buffer", config.lease_buffer, 0s);
    section.read("wait_horizon", config.wait_horizon, 0s);
    section.read("warning_lead", config.warning_lead, 0s);
    section.read("notice", config.notice, 0s);
    section.read("grace", config.grace, 0s);
    section.read("no_show", config.no_show, 0s);
    section.read("idle_release", config.idle_release, 0s);
    section.read("dependency_wait", config.dependency_wait, 0s);
    section.read("outage_horizon", config.outage_horizon, 0s);
    section.read("undo_window", config.undo_window, 0s);
    section.read("event_retention", config.event_retention, 1s);
}

void read_workspaces(TomlSection& section, Config& config) {
    std::set<std::string> accounts;
    section.each("workspace", [&](const auto& name, auto& workspace) {
        if (config.app)
            throw malformed("with [app], workspaces and their rules are the app's. Remove this section.");
        if (!accounts.insert(lower(name)).second)
            throw malformed("differs only in case from another workspace, and Slurm's accounts ignore case.");
        config.workspaces.push_back(read_workspace(name, workspace, config));
    });
    section.with("default_workspace", [&](const auto& node) {
        const auto name = TomlSection::text(node);
        if (!config.workspace(name))
            throw malformed(fmt::format("there is no [workspace.{}].{}", printable(name),
                                        suggestion(name, config.workspace_names())));
        config.default_workspace = config.app ? lower(name) : config.workspace(name)->name;
    });
}

// Login links and keys are secrets, so they must not go over a network in the clear.
std::string read_url(const toml::node& node) {
    auto url = TomlSection::text(node);
    url.erase(url.find_last_not_of('/') + 1);
    const auto origin = url.substr(0, url.find_first_of(":/", std::string_view("http://").size()));
    if ((!url.starts_with("https://") && origin != "http://localhost" && origin != "http://127.0.0.1") ||
        url != printable(url) || url.find_first_of("?#@ ") != std::string::npos)
        throw malformed(R"(expected an address as in "https://gpus.example.org". Only localhost may have http.)");
    return url;
}

void read_path(TomlSection& section, const char* key, std::string& path) {
    section.with(key, [&](const auto& value) {
        if (path = TomlSection::text(value); !path.starts_with('/'))
            throw malformed("expected a file's whole path, beginning with '/'.");
    });
}

AppSettings read_app(const toml::node& node) {
    AppSettings app;
    TomlSection section(TomlSection::table(node));
    section.with("url", [&](const auto& url) { app.url = read_url(url); });
    read_path(section, "key_file", app.key_file);
    read_path(section, "ca_file", app.ca_file);
    section.read("poll", app.poll, 1s);
    section.read("timeout", app.timeout, 1s);
    section.read("chooses_admissions", app.chooses_admissions);
    section.read("chooses_victims", app.chooses_victims);
    section.finish();
    if (app.url.empty() || app.key_file.empty())
        throw malformed("needs both url and key_file.");
    return app;
}

void read_port(TomlSection& section, const char* key, int& port, const TakenPorts& taken) {
    section.with(key, [&](const auto& node) {
        port = TomlSection::whole_number(node, 1, 65535);
        require_free_port(port, taken);
    });
}

void read_web(const toml::node& node, Config& config, const TakenPorts& taken) {
    auto& web = config.web;
    TomlSection section(TomlSection::table(node));
    section.with("url", [&](const auto& url) { web.url = read_url(url); });
    read_path(section, "certificate", web.certificate);
    read_path(section, "private_key", web.private_key);
    read_path(section, "proxy_secret_file", web.proxy_secret_file);
    // Without a certificate nothing listens on it.
    read_port(section, "tls_port", web.tls_port, web.certificate.empty() ? TakenPorts{} : taken);
    section.read("proxy_user_header", web.proxy_user_header);
    section.read("link_lifetime", web.link_lifetime, 1s);
    section.read("login_lifetime", web.login_lifetime, 1s);
    section.finish();
    if (web.certificate.empty() != web.private_key.empty())
        throw malformed("certificate and private_key go together.");
    if (!web.certificate.empty() && web.tls_port == config.port)
        throw malformed("tls_port must differ from port.");
}

void read_listeners(TomlSection& section, Config& config, const TakenPorts& taken) {
    config.port = free_port_from(default_port, taken);
    read_port(section, "port", config.port, taken);
    auto also_taken = taken;
    also_taken.push_back({"port", config.port, config.port});
    config.web.tls_port = free_port_from(config.web.tls_port, also_taken);
    section.with("web", [&](const auto& node) { read_web(node, config, taken); });
}

Mode read_mode(TomlSection& section) {
    return static_cast<Mode>(section.choice("mode", {name_of(Mode::enforce), name_of(Mode::observe)}).value_or(0));
}

Config read_config(const toml::table& table, const TakenPorts& taken) {
    Config config;
    TomlSection section(table);
    read_times(section, config);
    section.read("partitions", config.partitions);
    section.read("best_effort_partitions", config.best_effort_partitions);
    section.read("unbookable_partitions", config.unbookable_partitions);
    section.read("leases", config.leases);
    section.read("best_effort", config.best_effort);
    if (const auto order = section.choice("queue_order", order_names))
        config.queue_order = static_cast<QueueOrder>(*order);
    config.mode = read_mode(section);
    section.read("headroom_percent", config.headroom_percent, 0, 100);
    section.read_milli("overstay_rate", config.overstay_rate);
    section.read("support_contact", config.support_contact);
    section.with("notify_command", [&](const toml::node& node) {
        config.notify_command =
            node.is_array() ? TomlSection::texts(node) : Names{"/bin/sh", "-c", TomlSection::text(node)};
    });
    read_listeners(section, config, taken);
    section.with("app", [&](const auto& node) { config.app = read_app(node); });
    section.each("class", [&](const auto& name, auto& table) { config.classes.push_back(read_class(name, table)); });
    read_workspaces(section, config);
    section.finish();
    return config;
}

toml::table parse_table(std::string_view text, const std::string& path) {
    require_within_limits(text, path);
    try {
        return toml::parse(text, std::string_view(path));
    } catch (const toml::parse_error& error) {
        throw ConfigError(error.source(), printable(error.description()));
    }
}

} // namespace

std::optional<std::string> read_config_file(const std::string& path) { return read_file(path, longest_toml); }

Config parse_config(std::string_view text, const std::string& path, const TakenPorts& taken) {
    return read_config(parse_table(text, path), taken);
}

Mode load_mode(const std::string& path) {
    const auto table = parse_table(read_config_file(path).value_or(""), path);
    TomlSection section(table);
    return read_mode(section);
}

Config load_config(const std::string& path, const TakenPorts& taken) {
    return parse_config(read_config_file(path).value_or(""), path, taken);
}

} // namespace gpuresv
