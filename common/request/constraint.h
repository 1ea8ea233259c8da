// Slurm's --constraint expressions.
#pragma once

#include "common/base/text.h"

namespace gpuresv {

// An expression, turned into the alternatives of which a job's nodes must meet one together.
class Constraint {
public:
    // Features and operators in postfix order; empty is true of every node.
    using Test = Names;

    struct Quota {
        Test test;
        int nodes = 0;
    };

    struct Alternative {
        // What every node must pass.
        Test each;
        // "a*2": how many of the nodes must pass.
        std::vector<Quota> quotas;
    };

    // Throws a `malformed` Refusal that quotes the expression.
    explicit Constraint(std::string_view text = "");

    // More than one only for "[a|b]", where all nodes share the same choice.
    const std::vector<Alternative>& alternatives() const { return alternatives_; }

    // Whether a node with these features passes what any alternative asks of each.
    bool allows(const Names& features) const;

    // The work of testing one node against all alternatives.
    std::size_t size() const;

    static bool passes(const Test& test, const Names& features);

private:
    std::vector<Alternative> alternatives_;
};

} // namespace gpuresv
