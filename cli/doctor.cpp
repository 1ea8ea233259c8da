#include "cli/actions.h"
#include "cli/output.h"
#include "common/base/codec.h"
#include "common/config/config_file.h"
#include "common/doctor/unfollowed.h"
#include "common/gate/snapshot.h"
#include "common/slurm/read_installation.h"

#include <fmt/core.h>
#include <functional>

namespace gpuresv {
namespace {

using Faults = std::vector<Fault>;

void add(Faults& faults, const Faults& more, const std::function<bool(const Fault&)>& wanted) {
    std::copy_if(more.begin(), more.end(), std::back_inserter(faults), wanted);
}

bool is_about_this_host(const Fault& fault) { return fault.code.starts_with("spank_"); }

Faults own_findings(Faults& faults, std::vector<Note>& notes) {
    Config config;
    try {
        config = load_config(slurm::config_path(), slurm::read_ports());
    } catch (const std::exception& error) {
        faults.push_back({"configuration",
                          fmt::format("{} gpuresvd cannot start or reload until that is mended.", error.what()),
                          {{.line = "gpuresvd --check"}}});
    }
    slurm::PollingPolicy polling;
    slurm::Observer observer;
    try {
        const auto seen = observer.observe(config, polling);
        auto installation = slurm::read_installation(observer, *seen);
        installation.layout_differs = slurm::layout_differs(observer, *seen).value_or(false);
        notes = notes_on(installation.settings_in_use);
        return diagnose(installation, config);
    } catch (const slurm::Error& error) {
        throw unavailable(fmt::format("Nothing was checked: {}.", error.what()));
    }
}

// Only a controller has gpuresv.toml and the job_submit plugin for sure, so elsewhere the daemon is taken at its word.
Faults all_faults(Invocation& invocation, std::vector<Note>& notes) {
    slurm::initialise();
    const bool on_controller = slurm::is_controller();
    Faults faults;
    add(faults, own_findings(faults, notes),
        [&](const Fault& fault) { return on_controller || is_about_this_host(fault); });
    try {
        add(faults, decode<Faults>(invocation.call("GET", {"status"})["faults"]), [&](const Fault& fault) {
            return on_controller ? fault.code == "node_unheard" : !is_about_this_host(fault);
        });
    } catch (const Refusal& refusal) {
        faults.push_back({"daemon", refusal.what(), {{.line = "systemctl enable --now gpuresvd"}}});
    }
    if (invocation.client.mode() == name_of(Mode::disabled) ||
        StateFolder(slurm::configuration().state_save_location).is_disabled())
        faults.push_back(
            {"disabled", "gpuresv is disabled, so it promises nothing.", {{.line = "gpuresv admin enable"}}});
    return faults;
}

std::string heading_of(const Remedy& remedy) {
    return remedy.file.empty() ? "Run"
           : remedy.partition.empty()
               ? "Set in " + remedy.file
               : fmt::format("Set in {}, on the line of partition {}", remedy.file, remedy.partition);
}

} // namespace

void doctor(Invocation& invocation) {
    std::vector<Note> notes;
    const auto faults = all_faults(invocation, notes);
    invocation.exit_status = faults.empty() ? 0 : 1;
    if (printed_as_json(invocation, Json::object({{"faults", encode(faults)}, {"notes", encode(notes)}})))
        return;
    for (const auto& note : notes)
        fmt::print("Note on {}: {}\n\n", note.setting, note.effect);
    for (const auto& fault : faults) {
        fmt::print("{} {}\n", coloured(printable(fault.code) + ':', Tone::bad), printable(fault.problem));
        for (const auto& remedy : fault.remedies)
            fmt::print("  {}:\n    {}\n", printable(heading_of(remedy)), printable(remedy.line));
        fmt::print("\n");
    }
    if (faults.empty())
        fmt::print("Found no fault.\n");
    else
        fmt::print(
            "Found {}. A change to Slurm's files takes a restart of its daemons, and one to gpuresv.toml a reload "
            "of gpuresvd.\n",
            counted(std::ssize(faults), "fault"));
}

} // namespace gpuresv
