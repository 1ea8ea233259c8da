ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

WARNINGS = -Wall -Wextra -Wno-missing-field-initializers $(WERROR)
AM_CPPFLAGS = -I$(srcdir) $(COMMON_CFLAGS) $(API_CFLAGS) $(STORAGE_CFLAGS) $(SERVER_CFLAGS) $(CLIENT_CFLAGS)
AM_CXXFLAGS = -std=c++20 -fPIC -fno-semantic-interposition -ffunction-sections -pthread $(WARNINGS) $(CXX_WARNINGS)
AM_CFLAGS = -fPIC -isystem $(SLURM_SOURCE) -I$(srcdir)/job_submit_gpuresv/slurm_config $(WARNINGS)
# Each program takes from the archive, and then from the libraries, only what it uses.
AM_LDFLAGS = -pthread -Wl,--as-needed -Wl,--gc-sections
LDADD = libcommon.a $(COMMON_LIBS) -lcctz

# The plugins take Slurm's functions from the program that loads them. They are never unloaded, because their
# threads and static objects would outlive that.
plugin_PROGRAMS = lib/job_submit_gpuresv.so lib/spank_gpuresv.so
AS_PLUGIN = $(AM_LDFLAGS) -shared -Wl,-z,nodelete

AM_DISTCHECK_CONFIGURE_FLAGS = --with-slurm-source=$(SLURM_SOURCE)
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md README.md contrib docs
# Not as folders, which automake would also take from the build.
EXTRA_DIST += $(filter-out %/tests/sim/replay,$(wildcard $(srcdir)/tests/*/*))
CLEANFILES =
check_PROGRAMS =
TESTS =

noinst_LIBRARIES = libcommon.a
libcommon_a_SOURCES =
include common/api/local.am
include common/app/local.am
include common/base/local.am
include common/calendar/local.am
include common/config/local.am
include common/decide/local.am
include common/doctor/local.am
include common/gate/local.am
include common/ledger/local.am
include common/model/local.am
include common/observe/local.am
include common/policy/local.am
include common/request/local.am
include common/slurm/local.am
include common/store/local.am

include cli/local.am
include contrib/local.am
include docs/local.am
include gpuresvd/local.am
include job_submit_gpuresv/local.am
include spank_gpuresv/local.am
include tests/bench/local.am
include tests/cluster/local.am
include tests/unit/local.am
include tests/sim/local.am

# What the cluster tests need of `make check`.
.PHONY: cluster-test-programs
cluster-test-programs: $(filter tests/cluster/%,$(check_PROGRAMS)) tests/bench/flood
