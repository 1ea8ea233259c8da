#include "common/base/text.h"

#include <numeric>

namespace gpuresv {
namespace {

constexpr std::size_t longest_quote = 80;

std::size_t edit_distance(std::string_view left, std::string_view right) {
    std::vector<std::size_t> row(right.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : left) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column < row.size(); ++column) {
            const auto replaced = diagonal + (letter == right[column - 1] ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

} // namespace

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
    const auto at = text.find(separator);
    if (at == std::string_view::npos)
        return {text, {}};
    return {text.substr(0, at), text.substr(at + 1)};
}

Names split(std::string_view text, char separator) {
    Names parts;
    while (!text.empty()) {
        const auto [head, rest] = cut(text, separator);
        if (!head.empty())
            parts.emplace_back(head);
        text = rest;
    }
    return parts;
}

std::string join(const Names& parts, std::string_view separator) {
    std::string text;
    for (const auto& part : parts)
        text.append(&part == parts.data() ? "" : separator).append(part);
    return text;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blank = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
    return text.substr(0, text.find_last_not_of(blank) + 1);
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char& letter : result)
        if (letter >= 'A' && letter <= 'Z')
            letter = static_cast<char>(letter - 'A' + 'a');
    return result;
}

std::string counted(std::int64_t count, std::string_view noun) {
    return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool ends_c1_control = byte >= 0x80 && byte < 0xa0 && result.ends_with('\xc2');
        if (ends_c1_control)
            result.back() = '?';
        else
            result += byte < ' ' || byte == 0x7f ? '?' : letter;
    }
    return result;
}

std::string quote(std::string_view text) {
    return '\'' + printable(text.substr(0, longest_quote)) + (text.size() > longest_quote ? "...'" : "'");
}

std::string suggestion(std::string_view typed, const Names& known) {
    const auto wanted = lower(typed.substr(0, longest_quote));
    std::size_t to_beat = wanted.size() > 3 ? 3 : 2;
    std::string best;
    for (const auto& name : known) {
        if (const auto distance = edit_distance(wanted, lower(name)); distance < to_beat) {
            to_beat = distance;
            best = " Did you mean " + quote(name) + '?';
        }
    }
    return best;
}

std::string first_few(Names names, std::size_t most) {
    const auto more = names.size() - std::min(names.size(), most);
    names.resize(names.size() - more);
    return join(names) + (more > 0 ? " and " + std::to_string(more) + " more" : "");
}

} // namespace gpuresv
