#include "common/config/toml_limits.h"

#include <algorithm>
#include <fmt/core.h>
#include <stdexcept>

namespace gpuresv {
namespace {

// toml++ recurses once for each part of a key and each open bracket. No setting needs more than five of either.
constexpr int most_key_parts = 16;
constexpr int deepest_brackets = 16;
// Each dot or bracket can make a table, and toml++ searches all earlier tables when a key returns to one.
constexpr int most_dots_and_brackets = 100'000;

// Where the string that begins at `at` ends. One that is not closed is left for toml++ to report.
std::size_t end_of_string(std::string_view text, std::size_t at) {
    const char quote = text[at];
    const std::string triple(3, quote);
    const bool multiline = text.substr(at).starts_with(triple);
    for (at += multiline ? triple.size() : 1; at < text.size(); ++at) {
        if (quote == '"' && text[at] == '\\')
            ++at;
        else if (!multiline && (text[at] == quote || text[at] == '\n'))
            return at;
        else if (multiline && text.substr(at).starts_with(triple))
            // The string's own last letters may be quotes too.
            return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    }
    return text.size();
}

} // namespace

void require_within_limits(std::string_view text, const std::string& path) {
    if (text.size() > longest_toml)
        throw std::runtime_error(fmt::format("{}: the file is larger than {} MiB.", path, longest_toml >> 20));
    int key_parts = 1;
    int depth = 0;
    int dots_and_brackets = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto require = [&](int count, int most, const char* what) {
            if (count > most)
                throw std::runtime_error(fmt::format("{}:{}: there are more than {} {}.", path,
                                                     1 + std::count(text.begin(), text.begin() + at, '\n'), most,
                                                     what));
        };
        switch (text[at]) {
        case '"':
        case '\'':
            at = end_of_string(text, at);
            continue;
        case '#':
            at = std::min(text.find('\n', at), text.size()) - 1;
            continue;
        case '\n':
        case '=':
        case ',':
            key_parts = 1;
            continue;
        case ']':
        case '}':
            depth = std::max(0, depth - 1);
            continue;
        case '.':
            require(++key_parts, most_key_parts, "parts in one dotted key");
            break;
        case '[':
        case '{':
            require(++depth, deepest_brackets, "brackets inside each other");
            break;
        default:
            continue;
        }
        require(++dots_and_brackets, most_dots_and_brackets, "dots and opening brackets in the file");
    }
}

} // namespace gpuresv
