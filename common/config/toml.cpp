#include "common/config/toml.h"
#include "common/base/refusal.h"
#include "common/base/typed_input.h"

#include <algorithm>
#include <cmath>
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

double number(const toml::node& node, double most) {
    const auto value = node.value<double>();
    if (!value || !(*value >= 0 && *value <= most))
        throw malformed(fmt::format("expected a number from 0 to {:.0f}, without quotes.", most));
    return *value;
}

// Slurm reads "60" as an hour and "0:15" as 15 seconds, which is seldom what the writer of a setting means.
bool lacks_unit(const std::string& duration) {
    return duration.find_first_not_of("0123456789: ") == std::string::npos &&
           duration.find_first_of("123456789") != std::string::npos && split(duration, ':').size() < 3;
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

ConfigError::ConfigError(const toml::source_region& where, std::string_view problem)
    : std::runtime_error(fmt::format("{}:{}: {}", where.path ? *where.path : "", where.begin.line, problem)) {}

std::string TomlSection::text(const toml::node& node) {
    if (!node.is_string())
        throw malformed("expected text in quotes.");
    return node.as_string()->get();
}

Names TomlSection::texts(const toml::node& node) {
    if (!node.is_array())
        throw malformed(R"(expected a list, as in ["one", "two"].)");
    Names names;
    for (const auto& item : *node.as_array())
        names.push_back(text(item));
    return names;
}

Names TomlSection::names(const toml::node& node) {
    auto names = texts(node);
    for (const auto& name : names)
        if (name.empty() || name != trim(name) || contains(name, ','))
            throw malformed(quote(name) + R"( is not one name. Quote each by itself, as in ["one", "two"].)");
    return names;
}

int TomlSection::whole_number(const toml::node& node, int least, int most) {
    const auto value = node.is_number() ? node.value<int>() : std::nullopt;
    if (!value || *value < least || *value > most)
        throw malformed(fmt::format("expected a whole number from {} to {}, without quotes.", least, most));
    return *value;
}

const toml::table& TomlSection::table(const toml::node& node) {
    if (!node.is_table())
        throw malformed("expected a table.");
    return *node.as_table();
}

void TomlSection::with(const std::string& key, const std::function<void(const toml::node&)>& use) {
    known_.push_back(key);
    const auto* node = table_.get(key);
    if (!node)
        return;
    try {
        use(*node);
    } catch (const Refusal& refusal) {
        throw ConfigError(node->source(), printable(key) + ": " + refusal.what());
    }
}

void TomlSection::read(const std::string& key, std::string& target) {
    with(key, [&](const auto& node) { target = text(node); });
}

void TomlSection::read(const std::string& key, bool& target) {
    with(key, [&](const toml::node& node) {
        if (!node.is_boolean())
            throw malformed("expected true or false, without quotes.");
        target = node.as_boolean()->get();
    });
}

void TomlSection::read(const std::string& key, Names& target) {
    with(key, [&](const auto& node) { target = names(node); });
}

void TomlSection::read(const std::string& key, Duration& target, Duration least) {
    with(key, [&](const toml::node& node) {
        if (!node.is_string() || lacks_unit(text(node)))
            throw malformed(R"(expected a duration in quotes, with its unit, as in "15m".)");
        target = parse_duration(text(node));
        if (target < least)
            throw malformed("must be at least " + duration_text(least) + '.');
    });
}

void TomlSection::read(const std::string& key, int& target, int least, int most) {
    with(key, [&](const auto& node) { target = whole_number(node, least, most); });
}

void TomlSection::read(const std::string& key, std::optional<int>& target) {
    with(key, [&](const auto& node) { target = whole_number(node, 0, 1'000'000); });
}

void TomlSection::read(const std::string& key, std::optional<Su>& target) {
    with(key, [&](const auto& node) { target = to_su(number(node, 1e11)); });
}

void TomlSection::read_milli(const std::string& key, Milli& target) {
    with(key, [&](const auto& node) {
        const double thousandths = number(node, 10'000) * milli_one;
        target = std::llround(thousandths);
        if (std::abs(thousandths - static_cast<double>(target)) > 1e-6)
            throw malformed("has more than three decimal places.");
    });
}

std::optional<std::size_t> TomlSection::choice(const std::string& key, const Names& choices) {
    std::optional<std::size_t> index;
    with(key, [&](const auto& node) {
        const auto found = std::find(choices.begin(), choices.end(), text(node));
        if (found == choices.end())
            throw malformed(quote(text(node)) + " is not one of " + join(choices) + '.');
        index = found - choices.begin();
    });
    return index;
}

void TomlSection::each(const std::string& key, const std::function<void(const std::string&, TomlSection&)>& use) {
    with(key, [&](const auto& node) {
        TomlSection parent(table(node));
        for (const auto& entry : table(node)) {
            const std::string name(entry.first.str());
            parent.with(name, [&](const auto& child) {
                TomlSection section(table(child));
                use(name, section);
                section.finish();
            });
        }
    });
}

void TomlSection::finish() const {
    for (const auto& entry : table_) {
        const auto key = entry.first.str();
        if (contains(known_, key))
            continue;
        const auto hint = suggestion(key, known_);
        throw ConfigError(entry.first.source(), "unknown key " + quote(key) + '.' +
                                                    (hint.empty() ? " The keys here are " + join(known_) + '.' : hint));
    }
}

} // namespace gpuresv
