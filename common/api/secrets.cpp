#include "common/api/secrets.h"

#include <array>
#include <fmt/core.h>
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

} // namespace gpuresv
