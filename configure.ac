AC_INIT([gpuresv], [0.1.0])
AC_CONFIG_SRCDIR([gpuresvd/main.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_PROG_RANLIB
AC_LANG([C++])

GPURESV_SLURM

PKG_CHECK_MODULES([COMMON], [fmt jansson >= 2.14])
PKG_CHECK_MODULES([API], [munge libcrypto >= 3])
PKG_CHECK_MODULES([STORAGE], [sqlite3 tomlplusplus])
PKG_CHECK_MODULES([SERVER], [libmicrohttpd libsystemd])
PKG_CHECK_MODULES([CLIENT], [libcurl >= 7.84 CLI11])
AC_CHECK_HEADER([cctz/time_zone.h], [], [AC_MSG_ERROR([cctz was not found. On Debian, install libcctz-dev.])])
# Only `make check` needs it.
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_WARN([Check was not found, so the unit tests cannot be built.])])

AC_CHECK_PROG([LOWDOWN], [lowdown], [lowdown])
AS_IF([test -z "$LOWDOWN"], [AC_MSG_ERROR([lowdown, which makes the man pages, was not found.])])

AC_ARG_WITH([plugindir],
  [AS_HELP_STRING([--with-plugindir=DIR], [Slurm's PluginDir @<:@LIBDIR/slurm@:>@])], [], [with_plugindir='${libdir}/slurm'])
AC_SUBST([plugindir], [$with_plugindir])
AC_ARG_WITH([unitdir],
  [AS_HELP_STRING([--with-unitdir=DIR], [systemd's folder of units @<:@PREFIX/lib/systemd/system@:>@])], [],
  [with_unitdir='${prefix}/lib/systemd/system'])
AC_SUBST([unitdir], [$with_unitdir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
dnl From release 13, g++ suspects every function that takes a temporary and returns a reference.
AS_IF([$CXX -Werror -Wdangling-reference -E -x c++ /dev/null >/dev/null 2>&1],
  [AC_SUBST([CXX_WARNINGS], [-Wno-dangling-reference])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
