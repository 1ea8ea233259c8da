// What the owner of a running job is told.
#pragma once

#include "common/calendar/board.h"

namespace gpuresv {

// "It is guaranteed until ..., by booking 12.", or for a best-effort job what it goes without.
std::string guarantee_message(const World& world, const Books& books, const Run& run);
std::string admission_message(const Board& board, const Run& run);

std::string warning_message(const World& world, const Run& run, const Cause& cause, Time earliest_stop);

Code stop_code(const std::optional<Cause>& cause);
std::string stop_message(const World& world, const Run& run, const Cause& cause, Time begun);

} // namespace gpuresv
