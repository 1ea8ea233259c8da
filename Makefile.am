ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

WARNINGS = -Wall -Wextra -Wno-missing-field-initializers $(WERROR)
AM_CPPFLAGS = -I$(srcdir) $(COMMON_CFLAGS) $(API_CFLAGS) $(STORAGE_CFLAGS) $(SERVER_CFLAGS) $(CLIENT_CFLAGS)
AM_CXXFLAGS = -std=c++20 -fPIC -fno-semantic-interposition -ffunction-sections -pthread $(WARNINGS)
AM_CFLAGS = -fPIC -isystem $(SLURM_SOURCE) -I$(srcdir)/job_submit_gpuresv/slurm_config $(WARNINGS)
# Each program takes from the archive, and then from the libraries, only what it uses.
AM_LDFLAGS = -pthread -Wl,--as-needed -Wl,--gc-sections
LDADD = libcommon.a $(COMMON_LIBS) -lcctz

noinst_LIBRARIES = libcommon.a
libcommon_a_SOURCES = \
	common/api/protocol.cpp common/api/protocol.h \
	common/base/codec.h \
	common/base/files.cpp common/base/files.h \
	common/base/ids.cpp common/base/ids.h \
	common/base/json.cpp common/base/json.h \
	common/base/refusal.h \
	common/base/sockets.cpp common/base/sockets.h \
	common/base/text.cpp common/base/text.h \
	common/base/time.cpp common/base/time.h \
	common/base/typed_input.cpp common/base/typed_input.h \
	common/base/zone.cpp common/base/zone.h \
	common/bookings/access.cpp common/bookings/access.h \
	common/bookings/book.cpp common/bookings/book.h \
	common/bookings/booking_shape.cpp common/bookings/booking_shape.h \
	common/bookings/changes.cpp common/bookings/changes.h \
	common/calendar/availability.cpp common/calendar/availability.h \
	common/calendar/board.cpp common/calendar/board.h \
	common/calendar/bringing.cpp common/calendar/bringing.h \
	common/calendar/calendar.cpp common/calendar/calendar.h \
	common/calendar/chain.cpp common/calendar/chain.h \
	common/calendar/placing.cpp common/calendar/placing.h \
	common/calendar/repacking.cpp common/calendar/repacking.h \
	common/calendar/world.h \
	common/charges/billing.cpp common/charges/billing.h \
	common/charges/price.cpp common/charges/price.h \
	common/charges/su.cpp common/charges/su.h \
	common/cluster/cluster.cpp common/cluster/cluster.h \
	common/cluster/observation.h \
	common/cluster/resources.cpp common/cluster/resources.h \
	common/config/config.cpp common/config/config.h \
	common/config/config_file.cpp common/config/config_file.h \
	common/config/toml_section.cpp common/config/toml_section.h \
	common/decide/best_effort.cpp \
	common/decide/booked_jobs.cpp \
	common/decide/decide.cpp common/decide/decide.h \
	common/decide/dependencies.cpp common/decide/dependencies.h \
	common/decide/fences.cpp \
	common/decide/floor.cpp common/decide/floor.h \
	common/decide/lease_line.cpp common/decide/lease_line.h \
	common/decide/lease_queue.cpp \
	common/decide/leases.cpp common/decide/leases.h \
	common/decide/no_shows.cpp \
	common/decide/obstacles.cpp common/decide/obstacles.h \
	common/decide/orders.cpp \
	common/decide/pass.cpp common/decide/pass.h \
	common/decide/reclaim.cpp common/decide/reclaim.h \
	common/decide/relink.cpp \
	common/decide/repair.cpp \
	common/decide/run_messages.cpp common/decide/run_messages.h \
	common/decide/runs.cpp \
	common/decide/stages.h \
	common/decide/standing.cpp \
	common/decide/steering.cpp \
	common/decide/stops.cpp \
	common/decide/victims.cpp common/decide/victims.h \
	common/decide/wait_messages.cpp common/decide/wait_messages.h \
	common/decide/waiting.cpp common/decide/waiting.h \
	common/decide/warnings.cpp \
	common/gate/bell.cpp common/gate/bell.h \
	common/gate/job_state.cpp common/gate/job_state.h \
	common/gate/routing.cpp common/gate/routing.h \
	common/gate/snapshot.cpp common/gate/snapshot.h \
	common/gate/spank_names.h \
	common/gate/submission.cpp common/gate/submission.h \
	common/ledger/books.cpp common/ledger/books.h \
	common/ledger/history.cpp common/ledger/history.h \
	common/ledger/records.h \
	common/ledger/reservation.cpp common/ledger/reservation.h \
	common/ledger/run.h \
	common/ledger/sqlite.cpp common/ledger/sqlite.h \
	common/ledger/store.cpp common/ledger/store.h \
	common/reasons/reason.cpp common/reasons/reason.h \
	common/reasons/slurm_reasons.cpp common/reasons/slurm_reasons.h \
	common/request/constraint.cpp common/request/constraint.h \
	common/request/demand.cpp common/request/demand.h \
	common/request/gres.cpp common/request/gres.h \
	common/request/infeasible.cpp common/request/infeasible.h \
	common/request/job_request.h \
	common/request/matching.cpp common/request/matching.h \
	common/request/need.cpp common/request/need.h \
	common/request/shape.cpp common/request/shape.h \
	common/rules/person.cpp common/rules/person.h \
	common/rules/rules.cpp common/rules/rules.h \
	common/slurm/accounting.cpp common/slurm/accounting.h \
	common/slurm/description.cpp common/slurm/description.h \
	common/slurm/job_calls.cpp common/slurm/job_calls.h \
	common/slurm/library.cpp common/slurm/library.h \
	common/slurm/observer.cpp common/slurm/observer.h \
	common/slurm/read_cluster.cpp common/slurm/read_cluster.h \
	common/slurm/read_jobs.cpp common/slurm/read_jobs.h \
	common/slurm/reservations.cpp common/slurm/reservations.h

bin_PROGRAMS = bin/gpuresv
bin_gpuresv_LDADD = $(LDADD) $(API_LIBS) $(CLIENT_LIBS) -lslurm
bin_gpuresv_SOURCES = \
	cli/accounts.cpp \
	cli/actions.h \
	cli/avail.cpp \
	cli/client.cpp cli/client.h \
	cli/commands.cpp cli/commands.h \
	cli/exports.cpp cli/exports.h \
	cli/jobs.cpp \
	cli/main.cpp \
	cli/output.cpp cli/output.h \
	cli/reservations.cpp \
	cli/service.cpp

sbin_PROGRAMS = bin/gpuresvd
bin_gpuresvd_LDADD = $(LDADD) $(API_LIBS) $(STORAGE_LIBS) $(SERVER_LIBS) -lslurm
bin_gpuresvd_SOURCES = \
	gpuresvd/alarm.cpp gpuresvd/alarm.h \
	gpuresvd/api/accounts.cpp \
	gpuresvd/api/arguments.cpp gpuresvd/api/arguments.h \
	gpuresvd/api/calls.cpp gpuresvd/api/calls.h \
	gpuresvd/api/cluster.cpp \
	gpuresvd/api/jobs.cpp \
	gpuresvd/api/reservations.cpp \
	gpuresvd/api/router.cpp gpuresvd/api/router.h \
	gpuresvd/api/views.cpp gpuresvd/api/views.h \
	gpuresvd/applier.cpp gpuresvd/applier.h \
	gpuresvd/bell.cpp gpuresvd/bell.h \
	gpuresvd/http_server.cpp gpuresvd/http_server.h \
	gpuresvd/log.h \
	gpuresvd/loop.cpp gpuresvd/loop.h \
	gpuresvd/main.cpp \
	gpuresvd/notifier.cpp gpuresvd/notifier.h \
	gpuresvd/people.cpp gpuresvd/people.h \
	gpuresvd/publisher.cpp gpuresvd/publisher.h \
	gpuresvd/service.cpp gpuresvd/service.h

# The plugins take Slurm's functions from the program that loads them. They are never unloaded, because their
# threads and static objects would outlive that.
plugindir = $(libdir)/gpuresv
plugin_PROGRAMS = lib/job_submit_gpuresv.so lib/spank_gpuresv.so
AS_PLUGIN = $(AM_LDFLAGS) -shared -Wl,-z,nodelete

lib_job_submit_gpuresv_so_LDFLAGS = $(AS_PLUGIN) -Wl,--version-script=$(srcdir)/job_submit_gpuresv/exports.map
lib_job_submit_gpuresv_so_SOURCES = \
	job_submit_gpuresv/daemon_link.cpp job_submit_gpuresv/daemon_link.h \
	job_submit_gpuresv/gated_record.cpp job_submit_gpuresv/gated_record.h \
	job_submit_gpuresv/hooks.cpp job_submit_gpuresv/hooks.h \
	job_submit_gpuresv/orders.cpp \
	job_submit_gpuresv/slurm_config/config.h \
	job_submit_gpuresv/slurmctld.c job_submit_gpuresv/slurmctld.h \
	job_submit_gpuresv/submit.cpp \
	job_submit_gpuresv/updates.cpp

# Every sbatch loads this one, and loading libstdc++ beside it would take as long as all the rest of its start.
lib_spank_gpuresv_so_LDFLAGS = $(AS_PLUGIN) -static-libstdc++ -static-libgcc \
	-Wl,--version-script=$(srcdir)/spank_gpuresv/exports.map
lib_spank_gpuresv_so_SOURCES = \
	spank_gpuresv/client.cpp \
	spank_gpuresv/contexts.h \
	spank_gpuresv/dispatch.cpp \
	spank_gpuresv/grant_feed.cpp spank_gpuresv/grant_feed.h \
	spank_gpuresv/job_files.cpp spank_gpuresv/job_files.h \
	spank_gpuresv/node.cpp \
	spank_gpuresv/processes.cpp spank_gpuresv/processes.h \
	spank_gpuresv/watcher.cpp spank_gpuresv/watcher.h

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = contrib/gpuresv.bash

EXTRA_DIST = job_submit_gpuresv/exports.map spank_gpuresv/exports.map

check_PROGRAMS =
TESTS =
include tests/cluster/local.am
include tests/unit/local.am
include tests/sim/local.am
