#include "common/api/protocol.h"
#include "common/base/typed_input.h"

#include <array>
#include <fmt/core.h>
#include <memory>
#include <munge.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdexcept>

namespace gpuresv {
namespace {

using Bits = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string hexadecimal(const Bits& bits) {
    std::string text;
    for (const auto byte : bits)
        text += fmt::format("{:02x}", byte);
    return text;
}

// In the order of Refusal::Kind.
constexpr std::array<int, 8> statuses{422, 401, 403, 404, 409, 413, 429, 503};
using Text = std::unique_ptr<char, decltype(&free)>;

} // namespace

std::string sha256(std::string_view bytes) {
    Bits hash{};
    SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
    return hexadecimal(hash);
}

std::string new_secret() {
    Bits secret{};
    if (RAND_bytes(secret.data(), secret.size()) != 1)
        throw std::runtime_error("the system gives no random numbers");
    return hexadecimal(secret);
}

Refusal unauthenticated(const std::string& detail) {
    return {Refusal::Kind::unauthenticated, "unauthenticated", detail};
}

int http_status(Refusal::Kind kind) { return statuses.at(static_cast<std::size_t>(kind)); }

Json refusal_json(const Refusal& refusal) {
    return Json::object({{"code", refusal.code},
                         {"detail", refusal.what()},
                         {"retryable", refusal.retryable},
                         {"not_before", refusal.not_before ? Json(utc_text(*refusal.not_before)) : Json()}});
}

Refusal refusal_from(long status, const Json& body) {
    const auto* known = std::find(statuses.begin(), statuses.end(), status);
    const auto not_before = body["not_before"];
    return {known == statuses.end() ? Refusal::Kind::unavailable : static_cast<Refusal::Kind>(known - statuses.begin()),
            body["code"].text(), body["detail"].text(), body["retryable"].boolean(),
            not_before.is_null() ? std::nullopt : std::optional(parse_time(not_before.text(), Zone(), current_time()))};
}

std::string argument_text(const Json& value) { return value.is_text() ? value.text() : value.dump(); }

std::string request_digest(std::string_view method, std::string_view target, std::string_view body) {
    return "gpuresv:" + sha256(fmt::format("{}\n{}\n{}", method, target, sha256(body)));
}

std::string make_credential(const std::string& digest) {
    char* raw = nullptr;
    const auto result = munge_encode(&raw, nullptr, digest.data(), static_cast<int>(digest.size()));
    const Text credential(raw, free);
    if (result != EMUNGE_SUCCESS)
        throw unavailable(
            fmt::format("MUNGE cannot vouch for you on this host: {}. Is munged running?", munge_strerror(result)));
    return credential.get();
}

Credential read_credential(const std::string& text) {
    void* raw = nullptr;
    int length = 0;
    uid_t user = 0;
    const auto result = munge_decode(text.c_str(), nullptr, &raw, &length, &user, nullptr);
    const Text payload(static_cast<char*>(raw), free);
    if (result == EMUNGE_SOCKET || result == EMUNGE_TIMEOUT)
        throw unavailable("munged does not answer on the controller.");
    if (result != EMUNGE_SUCCESS || !payload)
        throw unauthenticated(fmt::format("The MUNGE credential is refused: {}.",
                                          result == EMUNGE_SUCCESS ? "it names no request" : munge_strerror(result)));
    return {Uid{user}, {payload.get(), static_cast<std::size_t>(length)}};
}

} // namespace gpuresv
