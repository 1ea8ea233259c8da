#include "job_submit_gpuresv/site_plugins.h"

#include "common/slurm/job_calls.h"
#include "common/slurm/library.h"
#include "job_submit_gpuresv/own_thread.h"

#include <atomic>
#include <mutex>
#include <slurm/slurm_errno.h>
#include <string>
#include <thread>
#include <vector>

namespace gpuresv::site_plugins {
namespace {

// What JobSubmitPlugins reads while Slurm loads this plugin alone. Slurm 22.05 remembers the text, and on a reconfigure
// reloads the plugins only if slurm.conf has another. The commas make sure that it has, so that no change is missed.
constexpr auto only_gpuresv = ",gpuresv,";

enum class Caller { slurm, slurm_for_now, gpuresv };

// Slurm loads and unloads plugins while no hook runs, so only the hooks need the mutex among themselves.
struct Chain {
    std::atomic<Caller> caller = Caller::slurm;
    // JobSubmitPlugins as slurm.conf has it, and the other plugins in it.
    std::string setting;
    Names names;
    // The first of `names`, and all of them unless one could not be loaded.
    std::vector<SubmitPlugin> loaded;
    std::mutex loading;
};

// It is never destroyed, because slurmctld may exit while a thread uses it.
Chain& chain() {
    static auto& only = *new Chain;
    return only;
}

std::string present_setting() { return text_of(slurm::configuration().job_submit_plugins); }

Names other_plugins() {
    auto names = slurm::job_submit_plugins(slurm::configuration());
    std::erase_if(names, [](const std::string& name) { return name.empty() || name == "gpuresv"; });
    return names;
}

// Returns the name of the plugin that cannot be loaded, or "".
std::string load_missing() {
    auto& [caller, setting, names, loaded, loading] = chain();
    const std::lock_guard lock(loading);
    while (loaded.size() < names.size()) {
        SubmitPlugin plugin{};
        if (!submit_plugin_load(&plugin, names[loaded.size()].c_str()))
            return names[loaded.size()];
        loaded.push_back(plugin);
    }
    return "";
}

void take_over() {
    // A reconfigure may have unloaded this plugin since it asked for this.
    if (chain().caller != Caller::slurm_for_now)
        return;
    chain().setting = present_setting();
    chain().names = other_plugins();
    slurmctld_reload_submit_plugins(only_gpuresv);
}

int first_refusal(char** message, const auto& call) {
    if (chain().caller != Caller::gpuresv)
        return SLURM_SUCCESS;
    // Nothing may get past a plugin of the site's, so all is refused until it can be loaded.
    if (const auto missing = load_missing(); !missing.empty()) {
        const auto text = "The plugin job_submit/" + missing + " cannot be loaded. slurmctld's log says why.";
        slurmctld_log_error(text.c_str());
        if (message)
            slurmctld_set_text(message, ("gpuresv: " + text).c_str());
        return SLURM_ERROR;
    }
    for (const auto& plugin : chain().loaded)
        if (const int result = call(plugin); result != SLURM_SUCCESS)
            return result;
    return SLURM_SUCCESS;
}

bool is_own_update(const job_desc_msg_t& description, uint32_t uid) {
    return slurmctld_is_super_user(uid) &&
           (text_of(description.script) == slurm::own_update_mark || read_order(text_of(description.admin_comment)));
}

} // namespace

void on_load() {
    if (present_setting() == only_gpuresv) {
        slurmctld_name_submit_plugins(chain().setting.c_str());
        chain().caller = Caller::gpuresv;
        load_missing();
    } else if (!other_plugins().empty()) {
        chain().loaded.clear();
        chain().caller = Caller::slurm_for_now;
        // Slurm holds the lock on its list of plugins until it has loaded them all, so this cannot be done here.
        start_own_thread([] {
            // A backup controller looks as if it were shutting down while it takes control.
            while (!with_slurmctld_locked(LOCK_JOBS_AND_CONFIGURATION, take_over))
                std::this_thread::sleep_for(100ms);
        });
    }
}

void on_unload() {
    if (chain().caller.exchange(Caller::slurm) != Caller::gpuresv)
        return;
    // This is a reconfigure of Slurm 22.05, which loads this plugin again next. The others stay loaded, as they would
    // without gpuresv: job_submit/lua goes on with its last good script, but could not start with a broken one.
    if (present_setting() == chain().setting)
        return slurmctld_name_submit_plugins(only_gpuresv);
    for (const auto& plugin : chain().loaded)
        submit_plugin_unload(&plugin);
    chain().loaded.clear();
}

int judge_submission(job_desc_msg_t& description, uint32_t uid, char** message) {
    return first_refusal(
        message, [&](const SubmitPlugin& plugin) { return submit_plugin_submit(&plugin, &description, uid, message); });
}

int judge_update(job_desc_msg_t& description, job_record* record, uint32_t uid, char** message) {
    if (chain().caller == Caller::gpuresv && is_own_update(description, uid))
        return SLURM_SUCCESS;
    return first_refusal(message, [&](const SubmitPlugin& plugin) {
        return submit_plugin_modify(&plugin, &description, record, uid, message);
    });
}

} // namespace gpuresv::site_plugins
