// What the two plugins pass to each other through a job.
#pragma once

namespace gpuresv::spank_names {

inline constexpr auto best_effort_option = "gpuresv-best-effort";
inline constexpr auto no_overstay_option = "gpuresv-no-overstay";
// The ends of variable names in a job's description. Slurm makes the first two of the plugin's name and the options.
inline constexpr auto best_effort = "_gpuresv_gpuresv_best_effort";
inline constexpr auto no_overstay = "_gpuresv_gpuresv_no_overstay";
inline constexpr auto at_terminal = "GPURESV_AT_TERMINAL";
// In a step's environment: see node_link.h. Only names that start with SLURM outlive --export=NONE.
inline constexpr auto followed = "SLURM_GPURESV_FOLLOWED";

} // namespace gpuresv::spank_names
