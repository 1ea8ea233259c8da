#include "common/api/protocol.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/service/record_json.h"

#include <array>
#include <climits>
#include <fmt/core.h>
#include <unistd.h>

namespace gpuresv {
namespace {

std::string page_url(const Config& config) {
    if (!config.web.url.empty())
        return config.web.url;
    if (config.web.certificate.empty())
        return fmt::format("http://localhost:{}", config.port);
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    return fmt::format("https://{}:{}", host.data(), config.web.tls_port);
}

// The zone's rules around now. A browser's own may be older, and the system's zone has no name to look up.
Json zone_json(const Zone& zone, Time now) {
    const auto offset = [&](Time time) { return zone.local(time) - Zone().local(time); };
    auto rules = Json::array();
    const auto add = [&](Time from) {
        rules.push(Json::object(
            {{"from", time_json(from)}, {"offset", offset(from)}, {"name", split(zone.text(from), ' ').back()}}));
    };
    constexpr Duration step = 15min;
    const Time first = now - now.time_since_epoch() % step - 24h * 400;
    add(first);
    for (Time day = first; day < now + 24h * 800; day += 24h) {
        if (offset(day) == offset(day + 24h))
            continue;
        Time change = day;
        while (offset(change) == offset(day))
            change += step;
        add(change);
    }
    return rules;
}

} // namespace

Json create_login_link(const Call& call) {
    const auto config = call.service.config();
    const Time expires = current_time() + config->web.link_lifetime;
    // The token follows a '#', which browsers do not send. So no log holds it, and no link preview uses it up.
    return Json::object(
        {{"url", page_url(*config) + "/#login=" + call.credentials.links.issue(call.person.uid, expires)},
         {"expires", time_json(expires)}});
}

Json log_in(const Call& call) {
    // The link is used up even if it is refused for having crossed the network in the clear.
    const auto user = call.credentials.links.user_of(call.arguments.text("link"), Tokens::Use::once);
    require_confidential(call.request);
    if (!user)
        throw unauthenticated("This link has been used, or has expired.");
    const Time expires = current_time() + call.service.config()->web.login_lifetime;
    return Json::object({{"token", call.credentials.logins.issue(*user, expires)}, {"expires", time_json(expires)}});
}

Json log_out(const Call& call) {
    call.credentials.logins.user_of(bearer_token(call.request), Tokens::Use::once);
    if (call.arguments.flag("everywhere")) {
        call.credentials.links.revoke_all(call.person.uid);
        call.credentials.logins.revoke_all(call.person.uid);
    }
    return Json::object({{"logged_out", true}});
}

Json show_me(const Call& call) {
    const auto config = call.service.config();
    const Time now = current_time();
    auto workspaces = Json::array();
    for (const auto& name : workspaces_of(call.person, *config)) {
        const auto& workspace = *config->workspace(name);
        workspaces.push(Json::object({{"name", name},
                                      {"manager", role_of(call.person, workspace) == Role::manager},
                                      {"team_mode", workspace.team_mode},
                                      {"default", name == default_workspace_of(call.person, *config)}}));
    }
    return Json::object({{"user", call.person.name},
                         {"uid", format_as(call.person.uid)},
                         {"can_log_out", call.proof == Caller::Proof::login},
                         {"mode", name_of(call.service.mode())},
                         {"workspaces", workspaces},
                         {"support_contact", text_or_null(config->support_contact)},
                         {"now", time_json(now)},
                         {"zone", zone_json(config->zone, now)}});
}

Response send_page_file(const Call& call) {
    static const std::map<std::string_view, std::string> types{{"html", "text/html"},
                                                               {"css", "text/css"},
                                                               {"js", "text/javascript"},
                                                               {"svg", "image/svg+xml"},
                                                               {"yaml", "application/yaml"}};
    const auto file = page_files().find(call.subject.empty() ? "index.html" : call.subject);
    if (file == page_files().end())
        throw not_found("There is nothing at " + quote('/' + call.subject) + '.');
    return {.body = std::string(file->second),
            .content_type = types.at(cut(file->first, '.').second) + "; charset=utf-8"};
}

} // namespace gpuresv
