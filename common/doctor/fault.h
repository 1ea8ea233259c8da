// Something that the promises rest on and that is not so, with what mends it.
#pragma once

#include <string>
#include <vector>

namespace gpuresv {

struct Remedy {
    // Empty if `line` is a command.
    std::string file;
    // If not empty, `line` is a setting for that partition's line in the file.
    std::string partition;
    std::string line;

    bool operator==(const Remedy&) const = default;
    static void fields(auto& self, auto&& field) {
        field("file", self.file);
        field("partition", self.partition);
        field("line", self.line);
    }
};

struct Fault {
    std::string code;
    std::string problem;
    std::vector<Remedy> remedies;

    bool operator==(const Fault&) const = default;
    static void fields(auto& self, auto&& field) {
        field("code", self.code);
        field("problem", self.problem);
        field("remedies", self.remedies);
    }
};

} // namespace gpuresv
