// What each command does with its arguments.
#pragma once

#include "cli/commands.h"

namespace gpuresv {

void book(Invocation& invocation);
void list(Invocation& invocation);
void show(Invocation& invocation);
void extend(Invocation& invocation);
void cancel(Invocation& invocation);
void adopt(Invocation& invocation);
void waive(Invocation& invocation);

void avail(Invocation& invocation);

void balance(Invocation& invocation);
void usage(Invocation& invocation);

void why(Invocation& invocation);
void queue(Invocation& invocation);
void events(Invocation& invocation);

void web(Invocation& invocation);

void create_key(Invocation& invocation);
void list_keys(Invocation& invocation);
void revoke_key(Invocation& invocation);

void status(Invocation& invocation);

void maintenance(Invocation& invocation);
void add_maintenance(Invocation& invocation);

void backup(Invocation& invocation);
void restore(Invocation& invocation);

void doctor(Invocation& invocation);
void observation_report(Invocation& invocation);
void disable(Invocation& invocation);
void enable(Invocation& invocation);

} // namespace gpuresv
