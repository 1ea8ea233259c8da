/* Slurm's private headers include the config.h of its own build. They need nothing from it. */
#pragma once
