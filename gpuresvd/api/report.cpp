#include "common/observe/findings.h"
#include "gpuresvd/api/calls.h"

namespace gpuresv {
namespace {

constexpr int usual_findings = 20;

} // namespace

Json show_report(const Call& call) {
    const auto& given = call.arguments;
    const Time start = given.time("start", call.service.config()->zone, current_time()).value_or(Time{});
    call.alarm.ring_and_wait();
    return Findings(call.service.folder().findings())
        .report(start, given.has("limit") ? given.count("limit") : usual_findings,
                [&](Uid user) { return call.service.people.find(user)->name; });
}

} // namespace gpuresv
