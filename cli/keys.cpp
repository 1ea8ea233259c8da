#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

void create_key(Invocation& invocation) {
    const auto answer = invocation.call("POST", {"keys"});
    if (printed_as_json(invocation, answer))
        return;
    fmt::print(stderr, "Created the {} key {}. It is shown only now:\n", plain(answer["scope"]),
               quote(answer["name"].text()));
    fmt::print("{}\n", plain(answer["key"]));
    if (answer["scope"].text() == "read_write")
        fmt::print(stderr, "Once a controller has used it on this ledger, no-shows are left to that controller until "
                           "it is revoked.\n");
}

void list_keys(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"keys"});
    if (!printed_as_json(invocation, answer))
        print_table(invocation,
                    {{"NAME", "name"},
                     {"BEGINS", "prefix"},
                     {"SCOPE", "scope"},
                     {"CREATED", "created", true},
                     {"LAST USED", "last_used", true},
                     {"REVOKED", "revoked", true}},
                    answer.items());
}

void revoke_key(Invocation& invocation) {
    const auto name = invocation.take("name");
    if (!printed_as_json(invocation, invocation.call("POST", {"keys", name, "revoke"})))
        fmt::print("Revoked the key {}.\n", quote(name));
}

} // namespace gpuresv
