#include "gpuresvd/http/server.h"

#include "common/api/protocol.h"
#include "gpuresvd/service/log.h"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/socket.h>

namespace gpuresv {
namespace {

// Two servers together leave the loop enough of the usual 1,024 descriptors.
constexpr unsigned most_connections = 450;
constexpr unsigned idle_seconds = 10;
// A refusal can be sent only before a body or after it, so one of unstated length is read this far past its limit.
constexpr std::size_t most_bytes_discarded = 1 << 20;
constexpr auto tls_versions = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";

constexpr std::array<std::pair<const char*, const char*>, 5> headers_of_every_answer{
    {{"Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
     {"X-Content-Type-Options", "nosniff"},
     {"Referrer-Policy", "no-referrer"},
     {"Cross-Origin-Resource-Policy", "same-origin"},
     {"Cache-Control", "no-store"}}};

// One request, from its first line to its answer.
struct Exchange {
    Request request;
    std::optional<AcceptedRequest> accepted;
    std::size_t received = 0;
};

Refusal too_large(std::size_t limit) {
    return {Refusal::Kind::too_large, "too_large",
            "This request may have at most " + counted(static_cast<std::int64_t>(limit), "byte") + '.'};
}

int socket_of(MHD_Connection* connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::string peer_of(MHD_Connection* connection) {
    const auto* address = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6), host.data(),
                host.size(), nullptr, 0, NI_NUMERICHOST);
    return host.data();
}

bool is_loopback(const std::string& peer) {
    return peer == "::1" || peer.starts_with("127.") || peer.starts_with("::ffff:127.");
}

// The target is split before it is unescaped, because a name in it may hold an escaped slash.
Names path_of(std::string_view target) {
    auto parts = split(cut(target, '?').first, '/');
    for (auto& part : parts)
        part.resize(MHD_http_unescape(part.data()));
    return parts;
}

void begin(Exchange& exchange, MHD_Connection* connection, const char* method, const HttpServer& server) {
    auto& request = exchange.request;
    request.method = method;
    request.path = path_of(request.target);
    request.peer = peer_of(connection);
    request.confidential = server.tls || is_loopback(request.peer);
    const auto add_argument = [](void* query, MHD_ValueKind /*kind*/, const char* key, const char* value) {
        static_cast<Json*>(query)->set(Json(key).text(), value ? value : "true");
        return MHD_YES;
    };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &request.query);
    const auto add_header = [](void* into, MHD_ValueKind /*kind*/, const char* key, const char* value) {
        if (const auto [header, is_new] = static_cast<Request*>(into)->headers.try_emplace(lower(key), text_of(value));
            !is_new)
            header->second += ',' + text_of(value);
        return MHD_YES;
    };
    MHD_get_connection_values(connection, MHD_HEADER_KIND, add_header, &request);
    auto accepted = server.admit(request);
    if (parse_number<std::size_t>(request.header(MHD_HTTP_HEADER_CONTENT_LENGTH)).value_or(0) > accepted.largest_body)
        throw too_large(accepted.largest_body);
    exchange.accepted = std::move(accepted);
}

MHD_Result send(MHD_Connection* connection, Response response) {
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> answer(
        MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY),
        MHD_destroy_response);
    response.headers[MHD_HTTP_HEADER_CONTENT_TYPE] = response.content_type;
    response.headers.insert(headers_of_every_answer.begin(), headers_of_every_answer.end());
    for (const auto& [name, value] : response.headers)
        MHD_add_response_header(answer.get(), name.c_str(), value.c_str());
    return MHD_queue_response(connection, static_cast<unsigned>(response.status), answer.get());
}

// Called once for the headers, once for each piece of the body and once at its end.
MHD_Result on_request(void* context, MHD_Connection* connection, const char* /*path*/, const char* method,
                      const char* /*version*/, const char* piece, std::size_t* piece_size, void** state) {
    auto& server = *static_cast<HttpServer*>(context);
    auto& exchange = *static_cast<Exchange*>(*state);
    auto& request = exchange.request;
    Response response;
    try {
        if (!exchange.accepted) {
            server.slow_clients.forget(socket_of(connection));
            begin(exchange, connection, method, server);
            server.slow_clients.wait_for(socket_of(connection));
            return MHD_YES;
        }
        const auto limit = exchange.accepted->largest_body;
        if (const auto size = std::exchange(*piece_size, 0); size > 0) {
            exchange.received += size;
            if (exchange.received <= limit)
                request.body.append(piece, size);
            return exchange.received <= limit + most_bytes_discarded ? MHD_YES : MHD_NO;
        }
        if (exchange.received > limit)
            throw too_large(limit);
        server.slow_clients.forget(socket_of(connection));
        response = exchange.accepted->answer(request);
    } catch (const Refusal& refusal) {
        response = refusal_response(refusal);
    } catch (const std::exception& error) {
        log("cannot answer " + request.method + ' ' + request.target + ": " + error.what());
        response = refusal_response(unavailable(std::string("gpuresv failed: ") + error.what()));
    }
    server.slow_clients.wait_for(socket_of(connection));
    return send(connection, std::move(response));
}

void on_connection(void* context, MHD_Connection* connection, void** /*state*/, MHD_ConnectionNotificationCode code) {
    auto& slow_clients = static_cast<HttpServer*>(context)->slow_clients;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        slow_clients.wait_for(socket_of(connection));
    else
        slow_clients.forget(socket_of(connection));
}

void* on_target(void* /*context*/, const char* target, MHD_Connection* /*connection*/) {
    return new Exchange{{.target = text_of(target)}};
}

void on_completed(void* /*context*/, MHD_Connection* /*connection*/, void** state,
                  MHD_RequestTerminationCode /*code*/) {
    delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

// The socket is taken back first, because stopping may shut it down for every server that shares it.
void stop(MHD_Daemon* daemon) {
    const Descriptor own_copy(MHD_quiesce_daemon(daemon));
    MHD_stop_daemon(daemon);
}

} // namespace

void SlowClients::wait_for(int socket) {
    const std::lock_guard lock(mutex_);
    turn_by_socket_[socket] = ++turns_;
    if (turn_by_socket_.size() <= most_waited_for)
        return;
    const auto slowest =
        std::min_element(turn_by_socket_.begin(), turn_by_socket_.end(),
                         [](const auto& left, const auto& right) { return left.second < right.second; });
    shutdown(slowest->first, SHUT_RDWR);
    turn_by_socket_.erase(slowest);
}

void SlowClients::forget(int socket) {
    const std::lock_guard lock(mutex_);
    turn_by_socket_.erase(socket);
}

Response refusal_response(const Refusal& refusal) {
    Response response{http_status(refusal.kind), refusal_json(refusal).dump()};
    if (refusal.not_before)
        response.headers["Retry-After"] = std::to_string(std::max(0s, *refusal.not_before - current_time()).count());
    return response;
}

HttpServer::HttpServer(const Descriptor& socket, Handler handler, std::optional<TlsIdentity> identity)
    : admit(std::move(handler)), tls(std::move(identity)), daemon_(nullptr, stop) {
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    std::vector<MHD_OptionItem> tls_options;
    if (tls) {
        flags |= MHD_USE_TLS;
        tls_options = {{MHD_OPTION_HTTPS_MEM_CERT, 0, const_cast<char*>(tls->certificate.c_str())},
                       {MHD_OPTION_HTTPS_MEM_KEY, 0, const_cast<char*>(tls->private_key.c_str())},
                       {MHD_OPTION_HTTPS_PRIORITIES, 0, const_cast<char*>(tls_versions)}};
    }
    tls_options.push_back({MHD_OPTION_END});
    daemon_.reset(MHD_start_daemon(
        flags, 0, nullptr, nullptr, on_request, this, MHD_OPTION_LISTEN_SOCKET, fcntl(socket.get(), F_DUPFD_CLOEXEC, 0),
        MHD_OPTION_URI_LOG_CALLBACK, on_target, nullptr, MHD_OPTION_NOTIFY_COMPLETED, on_completed, nullptr,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, this, MHD_OPTION_CONNECTION_LIMIT, most_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_ARRAY, tls_options.data(), MHD_OPTION_END));
    if (!daemon_ && tls)
        throw std::runtime_error("cannot serve HTTPS: [web] certificate and private_key must be PEM files that belong "
                                 "together, and the key must have no password.");
    if (!daemon_)
        throw_errno("serve HTTP");
}

} // namespace gpuresv
