#include "gpuresvd/http_server.h"

#include "common/api/protocol.h"
#include "common/base/sockets.h"
#include "gpuresvd/log.h"

#include <microhttpd.h>
#include <unistd.h>

namespace gpuresv {
namespace {

constexpr unsigned most_connections = 900;
constexpr unsigned idle_seconds = 10;

// One request, from its first line to its answer.
struct Exchange {
    std::string target;
    std::optional<Credential> credential;
    std::size_t largest_body = 0;
    Request request;
};

Refusal too_large(std::size_t limit) {
    return {Refusal::Kind::too_large, "too_large",
            "A request may have at most " + counted(static_cast<std::int64_t>(limit), "byte") + '.'};
}

std::string header(MHD_Connection* connection, const char* name) {
    return text_of(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name));
}

// From the target as it was sent, because a name in it may hold an escaped slash.
std::vector<std::string> path_of(std::string_view target) {
    const auto path = cut(target, '?').first;
    if (!path.starts_with(api_root))
        throw not_found("There is nothing at " + quote(path) + '.');
    auto parts = split(path.substr(api_root.size()), '/');
    for (auto& part : parts)
        part.resize(MHD_http_unescape(part.data()));
    return parts;
}

void begin(Exchange& exchange, MHD_Connection* connection, const char* method, const HttpServer::Handlers& handlers) {
    const auto authorization = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!authorization.starts_with(munge_scheme))
        throw Refusal(Refusal::Kind::unauthenticated, "unauthenticated", "The request has no MUNGE credential.");
    const auto credential = read_credential(authorization.substr(munge_scheme.size()));
    auto& request = exchange.request = {.user = credential.user, .method = method, .path = path_of(exchange.target)};
    const auto add = [](void* query, MHD_ValueKind /*kind*/, const char* key, const char* value) {
        static_cast<Json*>(query)->set(key, value ? value : "true");
        return MHD_YES;
    };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add, &request.query);
    exchange.largest_body = handlers.admit(request);
    if (parse_number<std::size_t>(header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH)).value_or(0) >
        exchange.largest_body)
        throw too_large(exchange.largest_body);
    exchange.credential = credential;
}

MHD_Result send(MHD_Connection* connection, Response response) {
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> answer(
        MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY),
        MHD_destroy_response);
    response.headers[MHD_HTTP_HEADER_CONTENT_TYPE] = response.content_type;
    for (const auto& [name, value] : response.headers)
        MHD_add_response_header(answer.get(), name.c_str(), value.c_str());
    return MHD_queue_response(connection, static_cast<unsigned>(response.status), answer.get());
}

// Called once for the headers, once for each piece of the body and once at its end.
MHD_Result on_request(void* context, MHD_Connection* connection, const char* /*path*/, const char* method,
                      const char* /*version*/, const char* piece, std::size_t* piece_size, void** state) {
    const auto& handlers = *static_cast<const HttpServer::Handlers*>(context);
    auto& exchange = *static_cast<Exchange*>(*state);
    auto& request = exchange.request;
    try {
        if (!exchange.credential) {
            begin(exchange, connection, method, handlers);
            return MHD_YES;
        }
        if (*piece_size > 0) {
            request.body.append(piece, std::exchange(*piece_size, 0));
            return request.body.size() <= exchange.largest_body ? MHD_YES : MHD_NO;
        }
        if (exchange.credential->digest != request_digest(request.method, exchange.target, request.body))
            throw Refusal(Refusal::Kind::unauthenticated, "unauthenticated",
                          "The MUNGE credential was made for another request.");
        return send(connection, handlers.answer(request));
    } catch (const Refusal& refusal) {
        return send(connection, {http_status(refusal.kind), refusal_json(refusal).dump()});
    } catch (const std::exception& error) {
        log("cannot answer " + request.method + ' ' + exchange.target + ": " + error.what());
        return send(connection, {MHD_HTTP_SERVICE_UNAVAILABLE,
                                 refusal_json(unavailable(std::string("gpuresv failed: ") + error.what())).dump()});
    }
}

void* on_target(void* /*context*/, const char* target, MHD_Connection* /*connection*/) {
    return new Exchange{.target = target};
}

void on_completed(void* /*context*/, MHD_Connection* /*connection*/, void** state,
                  MHD_RequestTerminationCode /*code*/) {
    delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

} // namespace

HttpServer::HttpServer(int port, Handlers handlers)
    : handlers_(std::move(handlers)), daemon_(nullptr, MHD_stop_daemon) {
    const auto socket = listening_socket(SOCK_STREAM, port);
    daemon_.reset(MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, nullptr, nullptr,
                                   on_request, &handlers_, MHD_OPTION_LISTEN_SOCKET, dup(socket.get()),
                                   MHD_OPTION_URI_LOG_CALLBACK, on_target, nullptr, MHD_OPTION_NOTIFY_COMPLETED,
                                   on_completed, nullptr, MHD_OPTION_CONNECTION_LIMIT, most_connections,
                                   MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_END));
    if (!daemon_)
        throw_errno("serve HTTP on port " + std::to_string(port));
}

} // namespace gpuresv
