// The calls of the HTTP interface.
#pragma once

#include "gpuresvd/http/arguments.h"
#include "gpuresvd/http/credentials.h"

#include <map>
#include <string_view>
#include <type_traits>
#include <variant>

namespace gpuresv {

struct Call {
    Service& service;
    LedgerConnection& ledger;
    Credentials& credentials;
    const Request& request;
    Caller::Proof proof;
    const Person& person;
    // The reservation, job, key or file that the path names.
    std::string subject;
    Arguments arguments;

    // Returns what `work` returns, and keeps nothing that it changes.
    template <class Work> auto read(const Work& work) const {
        std::invoke_result_t<Work, Transaction&> result{};
        service.inspect([&](Transaction& transaction) { result = work(transaction); });
        return result;
    }
    // Waits for a pass that reads the jobs of `owner` afresh. Only an administrator can have the whole queue read.
    void await_pass(Uid owner) const;
    // Decides on a fresh observation, and returns once Slurm has been told. With --dry-run, nothing is kept.
    // If the change has been made under the same --idempotency-key, it gives that answer again, with `repeated`.
    Json change(const std::function<Json(Transaction&)>& work) const;

    Scope scope(const Config& config) const;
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
Json list_jobs(const Call& call);
Json list_queue(const Call& call);
Json explain_job(const Call& call);
Json extend_guarantee(const Call& call);
Json list_events(const Call& call);

// accounts.cpp
Json show_balance(const Call& call);
Json show_usage(const Call& call);

// maintenance.cpp
Json list_maintenance(const Call& call);
Json add_maintenance(const Call& call);

// administration.cpp
Response back_up_ledger(const Call& call);
Json restore_ledger(const Call& call);
Json show_report(const Call& call);
Json create_key(const Call& call);
Json list_keys(const Call& call);
Json revoke_key(const Call& call);

// page.cpp
Json create_login_link(const Call& call);
Json log_in(const Call& call);
Json log_out(const Call& call);
Json show_me(const Call& call);
Response send_page_file(const Call& call);

// monitoring.cpp
Json show_status(const Call& call);
Response show_health(const Call& call);
Response show_metrics(const Call& call);

// app_rows.cpp
Json list_classes(const Call& call);
Json show_class(const Call& call);
Json list_rows(const Call& call);

// app_admission.cpp
Response admit_for_controller(const Call& call);
Json select_admissions(const Call& call);

// app_push.cpp
Json take_pushed_rows(const Call& call);

// app_endings.cpp
Json cancel_for_controller(const Call& call);
Json record_overstay(const Call& call);
Json select_victims(const Call& call);

struct Route {
    using JsonCall = Json (*)(const Call&);
    using ResponseCall = Response (*)(const Call&);

    std::string method;
    // A part in braces stands for the subject.
    std::string path;
    std::variant<JsonCall, ResponseCall> call;
    // Any other argument is refused. A call that reads the request by itself has no list.
    std::optional<Names> arguments;
    Audience audience = Audience::user;
    std::size_t largest_body = 16 << 10;
    // It is refused where a reservation app is the ledger.
    bool needs_own_ledger = false;
};

// Lists every call. gpuresvd/web/openapi.yaml describes the same, and a test keeps the two in step.
const std::vector<Route>& routes();

// The files of gpuresvd/web by name. The build puts them into the daemon.
const std::map<std::string_view, std::string_view>& page_files();

} // namespace gpuresv
