// What the SPANK plugin passes to the job_submit plugin, as the ends of variable names in a job's description.
#pragma once

namespace gpuresv::spank_names {

inline constexpr auto best_effort_option = "gpuresv-best-effort";
inline constexpr auto no_overstay_option = "gpuresv-no-overstay";
// Slurm makes these of the plugin's name and the options.
inline constexpr auto best_effort = "_gpuresv_gpuresv_best_effort";
inline constexpr auto no_overstay = "_gpuresv_gpuresv_no_overstay";
inline constexpr auto at_terminal = "GPURESV_AT_TERMINAL";

} // namespace gpuresv::spank_names
