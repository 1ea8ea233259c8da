// The commands of `gpuresv`: what each takes, and what it does.
#pragma once

#include "cli/client.h"

namespace gpuresv {

// Values are passed on as typed, because only the daemon knows the zone, the classes and the rules.
struct CommandOption {
    // "--gpus,-G", or without dashes a positional argument, which is required unless its value's name is in brackets.
    std::string names;
    // The name of its value; "" for a flag. Ending in "...", it may be given several times.
    std::string value;
    std::string help;

    // Under which the value is passed: "per_user" of "--per-user".
    std::string key() const;
};

class Invocation {
public:
    Invocation(Json arguments, bool json) : json(json), arguments_(std::move(arguments)) {}

    // Removes an argument that is not for the daemon. "" if it was not given.
    std::string take(const std::string& key);
    Json& arguments() { return arguments_; }
    Json call(const std::string& method, const Names& path) { return client.call(method, path, arguments_); }
    // A POST under an idempotency key, which is sent again if its answer is lost.
    Json change(const Names& path);

    Client client;
    const bool json;
    int exit_status = 0;

private:
    Json arguments_;
};

struct Command {
    // "book", "admin waive".
    std::string name;
    std::string summary;
    std::vector<CommandOption> options;
    Names examples;
    // Null for one that only groups others.
    void (*run)(Invocation&) = nullptr;
};

const std::vector<Command>& commands();

int exit_status_of(const Refusal& refusal);

} // namespace gpuresv
