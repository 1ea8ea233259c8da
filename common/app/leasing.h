// Leases from a reservation app. A pass never waits for the app: it admits jobs as if it had the leases, and in the end
// takes back those that it has still to ask for. The answer brings another pass.
#pragma once

#include "common/decide/leases.h"

namespace gpuresv::app {

// A repeated key brings the earlier row, whatever has become of it or of the job.
bool serves(const Reservation& lease, const Terms& terms, Time now);

// Files the answers that have come since the last pass.
void take_answers(Pass& pass);

// What stands against such a lease, as far as is known. A denial stands until asking again has succeeded.
std::optional<Refusal> refusal_of(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots);

// Whether the app has granted the lease. If not, it is asked and the job waits. True where there is no app.
bool has_granted(Pass& pass, const Waiting& job, const Opening& opening);

// Puts the app's leases in the place of those that this pass has made, and gives back what no job wants any more.
void confirm_leases(Pass& pass);

} // namespace gpuresv::app
