// The calls of the HTTP interface.
#pragma once

#include "gpuresvd/alarm.h"
#include "gpuresvd/api/arguments.h"
#include "gpuresvd/service.h"

namespace gpuresv {

struct Call {
    Service& service;
    Alarm& alarm;
    const Person& person;
    // The reservation or job that the path names.
    std::string subject;
    Arguments arguments;

    Json read(const std::function<Json(Desk&)>& work) const;
    // Decides on a fresh observation, and returns once Slurm has been told. With --dry-run, nothing is kept.
    Json change(const std::function<Json(Desk&)>& work) const;

    Scope scope(const Config& config) const;
    void require_administrator(const char* what) const;
};

// reservations.cpp
Json create_booking(const Call& call);
Json list_reservations(const Call& call);
Json show_reservation(const Call& call);
Json cancel_reservation(const Call& call);
Json extend_reservation(const Call& call);
Json adopt_reservation(const Call& call);
Json waive_penalty(const Call& call);
Json show_availability(const Call& call);

// jobs.cpp
Json explain_job(const Call& call);
Json extend_guarantee(const Call& call);
Json list_events(const Call& call);

// accounts.cpp
Json show_balance(const Call& call);
Json show_usage(const Call& call);

// cluster.cpp
Json show_status(const Call& call);
Json list_maintenance(const Call& call);
Json add_maintenance(const Call& call);

} // namespace gpuresv
