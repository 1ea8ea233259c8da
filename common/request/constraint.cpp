#include "common/request/constraint.h"

#include "common/base/refusal.h"

namespace gpuresv {
namespace {

constexpr std::size_t longest_expression = 1024;
constexpr std::size_t most_alternatives = 64;
constexpr std::size_t largest_size = 256;

using Test = Constraint::Test;
using Alternative = Constraint::Alternative;
using Alternatives = std::vector<Alternative>;

Test combined(Test left, const Test& right, char operation) {
    if (left.empty() || right.empty())
        return left.empty() ? right : left;
    left.insert(left.end(), right.begin(), right.end());
    left.emplace_back(1, operation);
    return left;
}

std::size_t size_of(const Alternatives& alternatives) {
    std::size_t size = 0;
    for (const auto& alternative : alternatives) {
        size += alternative.each.size();
        for (const auto& quota : alternative.quotas)
            size += 1 + quota.test.size();
    }
    return size;
}

// Slurm gives & and | the same precedence and reads from left to right.
class Parser {
public:
    explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

    Alternatives parse() {
        auto result = expression(0, false);
        require(rest_.empty());
        return result;
    }

private:
    void require(bool holds) const {
        if (!holds)
            throw malformed(quote(whole_) +
                            " is not a constraint. Write features joined by & or |, as in 'a100&nvlink'.");
    }

    bool take(char letter) {
        const bool found = rest_.starts_with(letter);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    std::string_view word() {
        const auto taken = rest_.substr(0, rest_.find_first_of("&|,()[]*"));
        rest_.remove_prefix(taken.size());
        require(!taken.empty());
        return taken;
    }

    Alternatives term(int depth) {
        Alternatives result;
        const bool square = rest_.starts_with('[');
        if (take('(') || take('[')) {
            require(depth < 4);
            result = expression(depth + 1, square);
            require(take(square ? ']' : ')'));
        } else {
            result = {{.each = {std::string(word())}}};
        }
        if (take('*')) {
            const auto nodes = parse_number<std::uint16_t>(word());
            require(nodes.has_value());
            for (auto& alternative : result)
                alternative.quotas.push_back({std::exchange(alternative.each, {}), nodes.value_or(0)});
        }
        return result;
    }

    Alternatives expression(int depth, bool shared_choice) {
        auto left = term(depth);
        while (rest_.starts_with('&') || rest_.starts_with(',') || rest_.starts_with('|')) {
            const char operation = rest_.starts_with('|') ? '|' : '&';
            rest_.remove_prefix(1);
            const auto right = term(depth);
            require(left.size() * right.size() < most_alternatives);
            if (operation == '|' && shared_choice)
                left.insert(left.end(), right.begin(), right.end());
            else
                left = product(left, right, operation);
            if (size_of(left) > largest_size)
                throw malformed(quote(whole_) + " is too complex a constraint. Name fewer features.");
        }
        return left;
    }

    static Alternatives product(const Alternatives& lefts, const Alternatives& rights, char operation) {
        Alternatives result;
        for (const auto& left : lefts) {
            for (const auto& right : rights) {
                auto& both = result.emplace_back(Alternative{combined(left.each, right.each, operation), left.quotas});
                both.quotas.insert(both.quotas.end(), right.quotas.begin(), right.quotas.end());
            }
        }
        return result;
    }

    std::string_view whole_;
    std::string_view rest_;
};

} // namespace

Constraint::Constraint(std::string_view text) {
    if (text.size() > longest_expression)
        throw malformed("The constraint is longer than " + counted(longest_expression, "character") + '.');
    alternatives_ = text.empty() ? Alternatives(1) : Parser(text).parse();
}

bool Constraint::allows(const Names& features) const {
    return std::any_of(alternatives_.begin(), alternatives_.end(),
                       [&](const Alternative& alternative) { return passes(alternative.each, features); });
}

std::size_t Constraint::size() const { return size_of(alternatives_); }

bool Constraint::passes(const Test& test, const Names& features) {
    std::vector<bool> stack;
    for (const auto& token : test) {
        if (token != "&" && token != "|") {
            stack.push_back(contains(features, token));
            continue;
        }
        const bool right = stack.back();
        stack.pop_back();
        stack.back() = token == "&" ? stack.back() && right : stack.back() || right;
    }
    return stack.empty() || stack.back();
}

} // namespace gpuresv
