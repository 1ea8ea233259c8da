// Reads a reservation app's rows. What is malformed throws a Refusal.
#pragma once

#include "common/app/state.h"
#include "gpuresvd/api/app_fields.h"
#include "gpuresvd/people.h"

namespace gpuresv::app {

// By the app's id.
using ClassLabels = std::map<std::int64_t, std::string>;

// The notes of a lease say whose it is, to people and to a daemon that has lost track of it.
std::string notes_for(const JobId& job);

Su cost_in(const AppFields& row);

// Without its payer's uid. Its class is "" if the app gives it no label. If the row's user or group is null, the
// name in `otherwise` stands in.
Row read_row(const AppFields& row, const ClassLabels& labels, const Payer& otherwise);

// Keeps the rows that concern this cluster. It looks users up, so nothing may be locked meanwhile.
Listing read_listing(const std::vector<AppFields>& rows, const ClassLabels& labels,
                     const std::string& default_workspace, People& people);

} // namespace gpuresv::app
