# What the cluster tests share. They run as root inside a sandbox.
# shellcheck disable=SC2154 # bats sets `status` and `output`.

bats_require_minimum_version 1.5.0

# Where `make check` puts what local.am describes.
# shellcheck disable=SC2034 # The tests use it.
built=${GPURESV_BUILD:-$BATS_TEST_DIRNAME/../../build}/tests/cluster

alice() { as-user alice "$@"; }
bob() { as-user bob "$@"; }
carol() { as-user carol "$@"; }

teardown() {
    [[ -z ${BATS_TEST_COMPLETED:-} ]] || return 0
    date -u
    squeue --states=all -o '%i %u %T %N %b %r' | tail -n 30
    gpuresv list --all | tail -n 20
    gpuresv events --limit 30
    scontrol -o show reservation | grep -v _guard_ | cut -c 1-150
    tail /run/sandbox/log/gpuresvd.log
    grep -h 'gpuresv:' /run/sandbox/log/slurm*.log | grep -v admin_comment | tail -n 5
}

# Longer than KillWait: Slurm can lose the SIGTERM for a job that is cancelled as it is launched.
patience=45

# eventually [SECONDS] COMMAND...: polls until the command succeeds.
eventually() {
    local deadline=$((SECONDS + patience)) said
    [[ $1 != +([0-9]) ]] || { deadline=$((SECONDS + $1)) && shift; }
    until said=$("$@" 2>&1); do
        ((SECONDS < deadline)) || { echo "never: $*"$'\n'"$said" && return 1; }
        sleep 0.2
    done
}

# throughout SECONDS COMMAND...: the command succeeds whenever it is tried in that time.
throughout() {
    local deadline=$((SECONDS + $1))
    while "${@:2}"; do
        ((SECONDS <= deadline)) || return 0
        sleep 0.3
    done
    echo "no longer: ${*:2}" && return 1
}

equal() { [[ $1 == "$2" ]] || { echo "got '$1', expected '$2'" && return 1; }; }
between() { (($1 >= $2 && $1 <= $3)) || { echo "$1 is not between $2 and $3" && return 1; }; }

# has TEXT PATTERN...: the text matches every extended regular expression.
has() {
    local pattern
    for pattern in "${@:2}"; do
        [[ $1 =~ $pattern ]] || { echo "'$pattern' is not in: $1" && return 1; }
    done
}

lacks() { [[ ! $1 =~ $2 ]] || { echo "'$2' is in: $1" && return 1; }; }

# refused STATUS PATTERN COMMAND...
refused() {
    run "${@:3}"
    equal "$status" "$1" || { echo "$output" && return 1; }
    has "$output" "$2"
}

# in_background COMMAND...: with none of the descriptors that bats would wait for.
in_background() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    setsid -f bash -c 'for open in /proc/$$/fd/*; do ((${open##*/} < 3)) || eval "exec ${open##*/}>&-"; done; exec "$@"' - "$@" </dev/null &>>"${log:-/dev/null}"
}

now() { date +%s; }
seconds() { date -d "$1" +%s; }
past() { (($(now) >= $1)); }

# configure < TOML: adds settings, or replaces those of short-times.toml, and waits until they are in force.
configure() {
    local settings reloads
    settings=$(cat)
    {
        grep -vE "^($(sed -n '/^\[/q; s/ *=.*//p' <<<"$settings" | paste -sd '|')) =" "$BATS_TEST_DIRNAME/../cluster/short-times.toml"
        echo "$settings"
    } >/etc/slurm/gpuresv.toml
    gpuresvd --check >/dev/null
    reloads=$(grep -c ^reloaded /run/sandbox/log/gpuresvd.log || true)
    sandbox-ctl reload gpuresvd
    eventually awk "/^reloaded/ { count++ } END { exit count <= $reloads }" /run/sandbox/log/gpuresvd.log
    catch_up
}

# Returns once the daemon has made a whole pass.
catch_up() { gpuresv maintenance >/dev/null; }

# submit USER OPTION...: prints the job's number. Without a script or --wrap, the job sleeps.
submit() {
    local options=("${@:2}")
    [[ ${options[*]} == *@(--wrap|.sh)* ]] || options+=(--wrap 'exec sleep 900')
    as-user "$1" sbatch --parsable "${options[@]}"
}

# start USER OPTION...: the same, once the job runs.
start() {
    local job
    job=$(submit "$@") && await_state "$job" RUNNING >&2 && echo "$job"
}

# script NAME < TEXT
script() { { echo '#!/bin/bash' && cat; } >"$1" && chmod 755 "$1"; }

# book USER GPUS START DURATION [OPTION...]: prints the booking's number. The class is medium unless an option says otherwise.
book() {
    local answer class=(--class medium)
    [[ $* != *--class* ]] || class=()
    answer=$(as-user "$1" gpuresv book --json "${class[@]}" --gpus "$2" --start "$3" --duration "$4" "${@:5}") || {
        echo "$answer" >&2
        return 1
    }
    jq -r .id <<<"$answer"
}

is_past_booking() { in_state "$1" RUNNING || shows "$1" ^NoReservation; }

# [class=CLASS] overstayer USER GPUS [OPTION...]: starts a job in a booking of a few seconds, and prints its number.
overstayer() {
    local booking job length
    # A job that Slurm will not start can hold the GPUs for a moment, and on a busy host the booking can be over first.
    for length in 2 3 4 6 8; do
        booking=$(book "$1" "$2" now "${length}s" --class "${class:-medium}") || { sleep 1 && continue; }
        job=$(submit "$1" --gres "gpu:${class:-medium}:$2" --reservation "$booking" "${@:3}") || continue
        eventually is_past_booking "$job" >&2 || return
        in_state "$job" RUNNING >&2 && echo "$job" && return
        scancel "$job"
    done
    return 1
}

is_overstaying() { has "$(why "$1" message)" 'guarantee ended'; }

# job JOB FIELD: as `squeue -O` names them.
job() { squeue -h --states=all -j "$1" -O "$2:999" | tail -n 1 | sed 's/ *$//'; }
in_state() { equal "$(job "$1" State)" "$2"; }
await_state() { eventually "${3:-$patience}" in_state "$1" "$2"; }
shows() { has "$(job "$1" Reason)" "${@:2}"; }
await_reason() { eventually shows "$@"; }
# The daemon has explained every waiting job.
all_have_reasons() { lacks "$(squeue -h -t pending -o %r | sort -u)" 'JobHeld|None|WaitingForDecision|gpuresv does not answer'; }
has_limit() { equal "$(job "$1" TimeLimit)" "$2"; }
was_requeued() { equal "$(job "$1" RestartCnt)" "${2:-1}"; }
undisturbed() { in_state "$1" RUNNING && was_requeued "$1" 0; }
started_at() { seconds "$(job "$1" StartTime)"; }
count_jobs() { squeue -hr "$@" | wc -l; }
jobs_are() { equal "$(count_jobs "${@:2}")" "$1"; }

why() { gpuresv why "$1" --json | jq -r ".$2"; }

# reservation ID FILTER
reservation() { gpuresv show "$1" --json | jq -r ".$2"; }
reservation_is() { equal "$(reservation "$1" "$2")" "$3"; }
# leases JOB FILTER: over the job's leases, oldest first.
leases() { gpuresv list --all --json | jq -r --arg job "$1" "map(select(.job == \$job)) | $2"; }

# event JOB CODE: prints the messages, and fails if there are none.
event() { gpuresv events --job "$1" --json | jq -er --arg code "$2" '.[] | select(.code == $code) | .message'; }
has_event() { has "$(event "$1" "$2")" . "${@:3}"; }
no_event() { equal "$(gpuresv events --job "$1" --json | jq -c --arg code "$2" 'map(select(.code == $code) | .message)')" '[]'; }
booking_event() {
    has "$(gpuresv events --json | jq -r --argjson id "$1" --arg code "$2" '.[] | select(.reservation == $id and .code == $code) | .message')" . "${@:3}"
}

file_has() { has "$(cat "$1")" "${@:2}"; }
own_reservations() { scontrol -o show reservation | grep ^ReservationName=gpuresv_ || true; }
nothing_left_behind() { equal "$(own_reservations)" ''; }
fences() { own_reservations | grep ^ReservationName=gpuresv_fence || true; }
has_fences() { between "$(fences | grep -c .)" "$1" 99; }
# The guards stay while gpuresv enforces, but no job stays in one.
only_guards_are_left() { equal "$(fences)$(squeue -h -o %v | grep gpuresv_)" '' && between "$(own_reservations | wc -l)" 8 8; }
# book_all: books one GPU of each node for tomorrow, which leaves jobs without GPUs no node that is not booked.
book_all() {
    book carol 2 now+1day 1h --nodes 2 && book carol 1 now+1day 1h --class large && eventually has_fences 3
} >/dev/null
drain() { scontrol update nodename="$1" state=drain reason=test; }
resume() { scontrol update nodename="$1" state=resume; }
