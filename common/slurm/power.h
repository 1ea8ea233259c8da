// Slurm's power saving.
#pragma once

#include <string>

namespace gpuresv::slurm {

// Has Slurm run the site's ResumeProgram for a node that is powered down. Throws Error.
void power_up(std::string node);

} // namespace gpuresv::slurm
