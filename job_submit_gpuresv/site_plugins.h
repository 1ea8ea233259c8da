// The other plugins of JobSubmitPlugins, such as the site's job_submit.lua.
//
// Slurm shows every update to each plugin in turn, and stops at the first that refuses. gpuresv's orders are updates,
// so a site's hook that forbids updates would keep GPU jobs from starting, from being stopped and from being given
// back. This plugin therefore has Slurm load it alone, and loads and calls the others itself. They judge every
// submission and every update as before, except for gpuresv's own.
#pragma once

#include "job_submit_gpuresv/slurmctld.h"

namespace gpuresv::site_plugins {

// For when Slurm has loaded this plugin, and when it unloads it.
void on_load();
void on_unload();

// These return the first refusal. While Slurm still calls the other plugins itself, they do nothing.
int judge_submission(job_desc_msg_t& description, uint32_t uid, char** message);
int judge_update(job_desc_msg_t& description, job_record* record, uint32_t uid, char** message);

} // namespace gpuresv::site_plugins
