// Jobs that wait for the reservation app, and what they are told.
#pragma once

#include "common/decide/waiting.h"

namespace gpuresv::app {

// `cause` is a clause, as in "it gave HTTP status 502".
Refusal outage(const std::string& cause);

// The job has waited for an answer from `since` on. It keeps its reason unless the app is slow or down.
void await_answer(Pass& pass, const Job& job, Time since);

// Whether the bookings that the job's owner had when it was submitted are known. If not, they are fetched and it waits.
bool knows_bookings_of(Pass& pass, const Waiting& job);

} // namespace gpuresv::app
