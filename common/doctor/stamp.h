// Included once by each plugin. The doctor reads the stamp from the file, because only Slurm can load one.
#pragma once

#include <slurm/slurm_version.h>

#define GPURESV_QUOTED(text) #text
#define GPURESV_TEXT_OF(macro) GPURESV_QUOTED(macro)

[[gnu::used, gnu::retain]] static constexpr char gpuresv_stamp[] = // NOLINT(*-avoid-c-arrays): it must be in the file.
    "gpuresv-stamp:" GPURESV_TEXT_OF(SLURM_VERSION_NUMBER) " " PACKAGE_VERSION;
