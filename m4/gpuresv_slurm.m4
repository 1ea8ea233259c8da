# GPURESV_SLURM
# Finds libslurm and the source tree of the same release. The job_submit plugin needs the
# private headers in it, and the job record in those changes even between micro releases.
AC_DEFUN([GPURESV_SLURM], [
AC_CHECK_HEADER([slurm/slurm.h], [], [AC_MSG_ERROR(
  [Slurm's headers were not found. On Debian, install libslurm-dev; for Slurm under PREFIX, set CPPFLAGS=-IPREFIX/include and LDFLAGS=-LPREFIX/lib.])])
AC_CHECK_LIB([slurm], [slurm_load_jobs], [:], [AC_MSG_ERROR([libslurm was not found.])])

AC_MSG_CHECKING([the release of Slurm's headers])
AC_COMPUTE_INT([slurm_number], [SLURM_VERSION_NUMBER], [[#include <slurm/slurm_version.h>]],
  [AC_MSG_ERROR([slurm/slurm_version.h cannot be read.])])
slurm_release=$(printf '%d.%02d.%d' $((slurm_number >> 16)) $((slurm_number >> 8 & 255)) $((slurm_number & 255)))
AC_MSG_RESULT([$slurm_release])
AS_IF([test $((slurm_number >> 8)) -ne $((22 << 8 | 5)) && test $((slurm_number >> 8)) -lt $((24 << 8 | 11))],
  [AC_MSG_ERROR([gpuresv needs Slurm 22.05, or 24.11 or later, not $slurm_release.])])

AC_ARG_WITH([slurm-source],
  [AS_HELP_STRING([--with-slurm-source=DIR], [the unpacked source of the installed Slurm release])])
AS_IF([test ! -f "$with_slurm_source/META" || test ! -f "$with_slurm_source/src/slurmctld/slurmctld.h"],
  [AC_MSG_ERROR([--with-slurm-source must name the unpacked source of Slurm $slurm_release, not '$with_slurm_source'. On Debian, contrib/setup gets it.])])

AC_MSG_CHECKING([the release of Slurm's source])
source_release=$(sed -n 's/^ *Version:@<:@@<:@:space:@:>@@:>@*//p' "$with_slurm_source/META")
AC_MSG_RESULT([$source_release])
AS_IF([test "$source_release" != "$slurm_release"],
  [AC_MSG_ERROR([the source in $with_slurm_source is Slurm $source_release, but the installed headers are Slurm $slurm_release. They must be of the very same release.])])
AC_SUBST([SLURM_SOURCE], [$(cd "$with_slurm_source" && pwd)])
])
