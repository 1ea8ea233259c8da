#include "gpuresvd/api/calls.h"

namespace gpuresv {

Response back_up_ledger(const Call& call) {
    return {.body = call.service.backup(), .content_type = "application/vnd.sqlite3"};
}

Json restore_ledger(const Call& call) {
    // No key changes meanwhile, so none that is revoked can come back.
    call.ledger.with([&](Database&) { call.service.restore(call.request.body); });
    call.alarm.ring_and_wait();
    return Json::object({{"restored", true}});
}

} // namespace gpuresv
