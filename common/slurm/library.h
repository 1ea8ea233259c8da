// libslurm's handles, errors and configuration, in C++ terms.
#pragma once

#include "common/base/ids.h"
#include "common/model/job_request.h"

#include <initializer_list>
#include <memory>
#include <slurm/slurm.h>
#include <stdexcept>

namespace gpuresv::slurm {

template <auto Free> struct Freer {
    void operator()(auto* pointer) const { Free(pointer); }
};
template <class Type, auto Free> using Owned = std::unique_ptr<Type, Freer<Free>>;

// For strings that libslurm has made.
void free_texts(std::initializer_list<char**> texts);
// libslurm's own functions leave some strings of these messages unfreed, AdminComment among them.
void free_jobs(job_info_msg_t* jobs);
void free_nodes(node_info_msg_t* nodes);
void free_reservations(reserve_info_msg_t* reservations);
// These differ between releases.
void free_reservation_name(char* name);
void free_configuration(slurm_conf_t* settings);

template <class Item> void for_each(auto list, auto use) {
    if (!list)
        return;
    auto* raw = slurm_list_iterator_create(list);
    const Owned<std::remove_pointer_t<decltype(raw)>, slurm_list_iterator_destroy> iterator(raw);
    while (const auto* item = static_cast<const Item*>(slurm_list_next(iterator.get())))
        use(*item);
}

struct Error : std::runtime_error {
    Error(const std::string& action, int code);

    int code;
    // Slurm's words alone.
    std::string cause() const;
};

// slurmctld gave no answer, as opposed to a refusal.
bool is_silence(const Error& error);

// Throws an Error from errno unless `result` is SLURM_SUCCESS.
void check(int result, const std::string& action);

// slurm.conf as this process has read it. Programs call `initialise` first; Slurm does that for plugins.
void initialise();
const slurm_conf_t& configuration();
// The path of a file in slurm.conf's folder, and of gpuresv.toml there.
std::string beside_slurm_conf(const std::string& name);
inline std::string config_path() { return beside_slurm_conf("gpuresv.toml"); }
// Of JobSubmitPlugins, in order.
Names job_submit_plugins(const slurm_conf_t& settings);
inline bool has_gpuresv(const slurm_conf_t& settings) { return contains(job_submit_plugins(settings), "gpuresv"); }
// The addresses of the primary controller and its backups.
Names controllers();
// Whether this host is one of them.
bool is_controller();

JobId id_of(const slurm_job_info_t& job);
// The Reason column.
std::string reason_of(const slurm_job_info_t& job);
// The word for one of Slurm's numbered reasons.
std::string reason_word(std::uint32_t reason);

// "0-3,8" as {0, 1, 2, 3, 8}, but no more than `most` numbers.
std::vector<int> expand_ranges(std::string_view ranges, std::size_t most = 4096);

// The indices in one of Slurm's lists of first and last node indices.
std::vector<std::size_t> node_indices(const std::int32_t* pairs);

// Sorted. Empty if the expression is not valid, which Slurm itself reports.
Names expand_hosts(const std::string& expression);
// "g[1-3]".
std::string compress_hosts(const std::string& expression);
void expand_node_lists(JobRequest& request);

} // namespace gpuresv::slurm
