#include "common/gate/spank_names.h"
#include "spank_gpuresv/contexts.h"

#include <cstdlib>
#include <string>
#include <unistd.h>

namespace gpuresv {

void register_options(spank_t spank) {
    // Slurm copies the options, and passes those that are used on to the job_submit plugin.
    const auto add = [&](const char* name, const char* usage) {
        spank_option option{.name = const_cast<char*>(name), .usage = const_cast<char*>(usage)};
        spank_option_register(spank, &option);
    };
    add(spank_names::best_effort_option, "Run on idle GPUs, free of charge and with no guarantee.");
    add(spank_names::no_overstay_option, "End the job when its guarantee ends.");
}

void forget_inherited_options() {
    for (const auto& name : {spank_names::best_effort, spank_names::no_overstay})
        unsetenv(("SLURM_SPANK__SLURM_SPANK_OPTION" + std::string(name))
                     .c_str()); // NOLINT(concurrency-mt-unsafe): the command has one thread yet.
    // srun gets the one of the job that it starts a step in from slurmctld, but would not replace another with it.
    unsetenv(spank_names::followed); // NOLINT(concurrency-mt-unsafe): likewise.
}

void mark_terminal(spank_t spank) {
    if (isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0)
        spank_job_control_setenv(spank, spank_names::at_terminal, "1", 1);
}

} // namespace gpuresv
