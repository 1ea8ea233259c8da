#include "cli/actions.h"
#include "cli/output.h"
#include "common/base/files.h"
#include "common/base/refusal.h"

#include <fmt/core.h>

namespace gpuresv {

void backup(Invocation& invocation) {
    const auto path = invocation.take("file");
    const auto image = invocation.client.transfer("GET", {"ledger"}, "", "");
    replace_file(path, image, {}, Durability::synced);
    if (!printed_as_json(invocation, Json::object({{"file", path}, {"bytes", image.size()}})))
        fmt::print("Wrote the ledger to {}.\n", printable(path));
}

void restore(Invocation& invocation) {
    const auto path = invocation.take("file");
    const auto image = read_file(path);
    if (!image)
        throw malformed("There is no file " + quote(path) + '.');
    if (!printed_as_json(invocation, Json::parse(invocation.client.transfer("PUT", {"ledger"}, "", *image))))
        fmt::print("Restored the ledger from {}. The one before is kept beside it, as ledger.db.before-restore.\n",
                   printable(path));
}

} // namespace gpuresv
