#include "gpuresvd/app/client.h"

#include "common/app/backend.h"
#include "common/base/files.h"
#include "common/slurm/library.h"

#include <fmt/core.h>

namespace gpuresv::app {
namespace {

constexpr std::size_t page_rows = 1000;
constexpr std::size_t most_rows = 200'000;
constexpr std::size_t longest_answer = 32 << 20;

std::runtime_error bad_status(long status) {
    return std::runtime_error(fmt::format("it gave HTTP status {}{}", status,
                                          status == 401 || status == 403 ? ", so it does not accept the key" : ""));
}

// A key names its cluster, so that clusters which share an app cannot take each other's keys.
std::string own_key(const std::string& key) { return text_of(slurm::configuration().cluster_name) + '-' + key; }

// The protocol says that a refusal without a known code may be retried.
Refusal denial_in(const Fields& given) {
    const auto code = given.free_text("code");
    return {Refusal::Kind::denied, code, "The reservation app says: " + given.free_text("detail"),
            !is_known_refusal(code) || !given.has("retryable") || given.flag("retryable"),
            given.has("not_before") ? std::optional(given.time("not_before")) : std::nullopt};
}

Names texts_in(const Json& list) {
    Names texts;
    for (const auto& item : list.items())
        texts.push_back(item.text());
    return texts;
}

Json selection(const Connection::Reply& reply, const char* key) {
    if (!reply.ok() || !reply.body[key].is_array())
        throw std::runtime_error(fmt::format("it gave HTTP status {} and no {}", reply.status, key));
    return reply.body[key];
}

} // namespace

Connection::Connection(const AppSettings& settings)
    : settings_(settings), http_({settings.timeout, settings.timeout, longest_answer}, settings.ca_file) {}

// The file is read each time, so that a new key needs no reload.
std::string Connection::key() const {
    std::string key(trim(read_file(settings_.key_file).value_or("")));
    if (key.empty() || key != printable(key))
        throw Unreachable(fmt::format("its key_file {} is not there, or is not one line", settings_.key_file));
    return key;
}

Connection::Reply Connection::send(const std::string& method, const std::string& target, const std::string& body) {
    const auto answer = http_.exchange(method, settings_.url + target, "X-API-Key: " + key(), body);
    if (!answer.failure.empty())
        throw Unreachable(fmt::format("it gave no answer ({})", answer.failure));
    if (!contains(std::array{200, 201, 400, 404, 409, 422}, answer.status))
        throw bad_status(answer.status);
    try {
        return {answer.status, Json::parse(answer.body)};
    } catch (const Refusal&) {
        throw std::runtime_error(fmt::format("its answer, with HTTP status {}, is not JSON", answer.status));
    }
}

Connection::Reply Connection::post(const std::string& path, const Json& body) {
    auto reply = send("POST", path, body.dump());
    if (!reply.body.is_object())
        throw std::runtime_error("its answer is not a JSON object");
    return reply;
}

std::vector<Fields> Connection::list(const std::string& path, const std::string& query) {
    std::vector<Fields> rows;
    for (auto page_size = page_rows; page_size == page_rows;) {
        if (rows.size() >= most_rows)
            throw std::runtime_error(fmt::format("it lists {} rows or more", most_rows));
        const auto page = send("GET", fmt::format("{}?limit={}&offset={}{}", path, page_rows, rows.size(), query), "");
        if (!page.ok())
            throw bad_status(page.status);
        if (!page.body.is_array())
            throw std::runtime_error("its list is not a JSON array");
        const auto items = page.body.items();
        page_size = items.size();
        for (const auto& item : items)
            rows.emplace_back(item);
    }
    return rows;
}

void Client::fetch_classes() {
    ClassLabels labels;
    std::map<std::string, std::int64_t> active;
    for (const auto& gpu_class : connection_.list("/api/gpu-classes")) {
        const auto label = labels[gpu_class.number("id")] = gpu_class.free_text("label_value");
        if (!gpu_class.has("is_active") || gpu_class.flag("is_active"))
            active.try_emplace(label, gpu_class.number("id"));
    }
    labels_ = std::move(labels);
    active_classes_ = std::move(active);
}

Listing Client::fetch(const std::optional<NewJob>& owner) {
    if (!owner)
        fetch_classes();
    // The app's days are in its own zone, and none lags more than this.
    const std::string today(cut(utc_text(current_time() - 12h), 'T').first);
    const auto filter = owner ? "&username=" + url_escaped(owner->user_name) : "";
    auto listing = read_listing(connection_.list("/api/reservations", "&status=all&date_start=" + today + filter),
                                labels_, default_workspace_, people_);
    listing.scope = owner ? Listing::Scope::one_user : Listing::Scope::everyone;
    listing.user = owner ? owner->user : Uid{};
    return listing;
}

bool Client::learn_spelling(const std::string& workspace) {
    const auto tried = spellings_.try_emplace(workspace, workspace).first->second;
    try {
        for (const auto& group : connection_.list("/api/groups"))
            spellings_[lower(group.text("name"))] = group.text("name");
    } catch (const std::exception&) {
        // An app that ignores case, as gpuresvd does, need not have the call.
        return false;
    }
    return spellings_[workspace] != tried;
}

Json Client::terms_json(const Terms& terms) const {
    const auto gpu_class = active_classes_.find(terms.gpu_class);
    if (gpu_class == active_classes_.end())
        return {};
    const auto spelling = spellings_.find(terms.workspace);
    return Json::object({{"username", terms.user_name},
                         {"group_name", spelling == spellings_.end() ? terms.workspace : spelling->second},
                         {"gpu_class_id", gpu_class->second},
                         {"gpu_count", terms.gpus}});
}

Answer Client::take_lease(const Ask& ask) {
    const auto& terms = ask.terms;
    if (!active_classes_.contains(terms.gpu_class))
        return {ask,
                {},
                denied("gpu_class_not_attached",
                       fmt::format("The reservation app has no class with the label {}.", quote(terms.gpu_class)))};
    const auto create = [&] {
        auto body = terms_json(terms).set("idempotency_key", own_key(ask.key)).set("notes", notes_for(ask.job));
        return connection_.post("/api/reservations",
                                terms.length == 0s
                                    ? body.set("best_effort", true)
                                    : body.set("on_demand", true).set("duration_seconds", terms.length.count()));
    };
    auto reply = create();
    if (reply.status == 404 && learn_spelling(terms.workspace))
        reply = create();
    const Fields given(reply.body);
    if (reply.status == 404)
        return {ask,
                {},
                not_found(fmt::format("For user {} in workspace {}, the reservation app says: {}",
                                      quote(terms.user_name), quote(terms.workspace), given.free_text("detail")))};
    if (!reply.ok())
        return {ask, {}, denial_in(given)};

    Answer answer{ask,
                  read_row(given, labels_, {.workspace = terms.workspace, .user_name = terms.user_name}).reservation};
    answer.lease->payer.user = terms.user;
    if (reply.status != 201)
        return answer;
    // The app may have filed it under a group of another name.
    answer.lease->payer.workspace = terms.workspace;
    if (!serves(*answer.lease, terms, current_time() + 1s))
        answer.refusal = outage("its leases are not as they were asked for, so its clock may be wrong");
    return answer;
}

std::optional<Su> Client::cancel(ReservationId id, const std::string& reason) {
    const auto reply =
        connection_.post(fmt::format("/api/reservations/{}/cancel", id), Json::object({{"reason", reason}}));
    return reply.ok() ? std::optional(cost_in(Fields(reply.body))) : std::nullopt;
}

void Client::report(const std::string& key, const OverstayReport& overstay) {
    connection_.post(fmt::format("/api/reservations/{}/overstay", overstay.reservation),
                     Json::object({{"pod_uid", own_key(key)},
                                   {"gpu_count", overstay.gpus},
                                   {"start_utc", utc_text(overstay.span.start)},
                                   {"end_utc", utc_text(overstay.span.end)},
                                   {"end_reason", overstay.end_reason}}));
}

std::vector<Answer> Client::select_admissions(std::vector<Ask>& asks) {
    auto candidates = Json::array();
    std::map<std::string, Answer> offered;
    std::vector<Ask> admitted;
    for (const auto& ask : asks) {
        auto candidate = terms_json(ask.terms);
        if (candidate.is_null()) {
            admitted.push_back(ask);
            continue;
        }
        candidates.push(candidate.set("pod_uid", own_key(ask.key))
                            .set("pod_created_at", utc_text(ask.job_waits_since))
                            .set("duration_seconds", ask.terms.length.count())
                            .set("best_effort", ask.terms.length == 0s));
        offered.emplace(own_key(ask.key),
                        Answer{ask, {}, denied_for_now("outranked", "The reservation app admits other jobs first.")});
    }
    const auto reply =
        connection_.post("/api/reservations/ondemand-admission", Json::object({{"candidates", candidates}}));
    for (const auto& key : texts_in(selection(reply, "granted_pod_uids")))
        if (const auto granted = offered.extract(key))
            admitted.push_back(granted.mapped().ask);
    if (const Fields given(reply.body); given.has("withheld"))
        for (const auto& withheld : given.list("withheld"))
            if (const auto found = offered.find(withheld.free_text("pod_uid"));
                found != offered.end() && withheld.free_text("code") != "outranked")
                found->second.refusal = denial_in(withheld);
    asks = std::move(admitted);
    std::vector<Answer> refused;
    refused.reserve(offered.size());
    for (const auto& [key, answer] : offered)
        refused.push_back(answer);
    return refused;
}

std::set<RunId> Client::select_victims(const Question& question) {
    auto candidates = Json::array();
    for (const auto& candidate : question.candidates)
        candidates.push(Json::object({{"pod_uid", own_key(candidate.job.text())},
                                      {"namespace", candidate.user_name},
                                      {"pod_name", notes_for(candidate.job)},
                                      {"gpu_class", question.gpu_class},
                                      {"gpu_count", candidate.gpus},
                                      {"reservation_id", format_as(candidate.reservation)}}));
    const auto reply = connection_.post(
        "/api/reservations/preemption-victims",
        Json::object({{"needed_by_class", Json::object().set(question.gpu_class, question.gpus_needed)},
                      {"candidates", candidates}}));
    const auto chosen = texts_in(selection(reply, "victim_pod_uids"));
    std::set<RunId> victims;
    for (const auto& candidate : question.candidates)
        if (contains(chosen, own_key(candidate.job.text())))
            victims.insert(candidate.run);
    return victims;
}

} // namespace gpuresv::app
