/* For what differs between the releases of Slurm that configure accepts: 22.05, and those from 24.11 on. */
#pragma once

#include <slurm/slurm.h>

#define SLURM_SINCE(year, month) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(year, month, 0))
