# For tests whose ledger is a reservation app: a second gpuresvd, with a slurmctld of its own whose nodes run nothing.

app_folder=/run/sandbox/app

at_app() { SLURM_CONF=$app_folder/slurm.conf GPURESV_URL=http://127.0.0.1:6831 "$@"; }

start_app_daemon() {
    # shellcheck disable=SC2016 # The inner shell expands it.
    log=$app_folder/log at_app in_background as-user slurm bash -c 'echo $$ >"$0/pid"; exec gpuresvd' $app_folder
    eventually at_app gpuresv status
}
kill_app_daemon() { kill -KILL "$(<$app_folder/pid)"; }

# start_app [TOML]
start_app() {
    install -d -o slurm $app_folder $app_folder/state
    {
        sed -E "/^(JobSubmitPlugins|SlurmctldPidFile)=/d; s|^(StateSaveLocation=).*|\1$app_folder/state|; s/ Port=7/ Port=8/" /etc/slurm/slurm.conf
        printf '%s\n' SlurmctldPort=6830 SlurmdTimeout=0 "SlurmctldPidFile=$app_folder/slurmctld.pid"
    } >$app_folder/slurm.conf
    printf 'port = 6831\ntimezone = "UTC"\n%s\n' "${1:-}" >$app_folder/gpuresv.toml
    log=$app_folder/slurmctld.log at_app in_background slurmctld -D
    start_app_daemon
    at_app gpuresv admin key create cluster --scope read_write --json | jq -r .key >/etc/slurm/app.key
    log=$app_folder/proxy.log in_background /usr/bin/python3 "$BATS_TEST_DIRNAME/app_proxy.py" 6841 6831
    eventually bash -c '</dev/tcp/127.0.0.1/6841'
}

# use_app [LINE...]: restarts the cluster's daemon with these lines of [app], or their defaults for tests.
use_app() {
    local line
    sandbox-ctl stop gpuresvd
    sed -i '/^\[app\]/,$d' /etc/slurm/gpuresv.toml
    for line in '[app]' "$@" 'url = "http://127.0.0.1:6841"' 'key_file = "/etc/slurm/app.key"' 'poll = "1s"' 'timeout = "4s"'; do
        grep -qxE "${line%% *} .*" /etc/slurm/gpuresv.toml || echo "$line" >>/etc/slurm/gpuresv.toml
    done
    sandbox-ctl start gpuresvd
}

# As `book`, and returns once the cluster knows of it.
book_at_app() {
    local booking
    booking=$(at_app book "$@") && eventually gpuresv show "$booking" >&2 && echo "$booking"
}

# app_leases JOB FILTER: over the job's rows at the app, oldest first.
app_leases() {
    curl --noproxy '*' -sf -H "X-API-Key: $(</etc/slurm/app.key)" 'http://127.0.0.1:6831/api/reservations?status=all&include_best_effort=1' |
        jq -r --arg notes "Slurm job $1 on cluster sandbox" "map(select(.notes == \$notes)) | sort_by(.id) | $2"
}
app_leases_are() { equal "$(app_leases "$1" 'map(.cancel_reason // .status) | join(" ")')" "$2"; }

# put FILE TEXT: for the proxy, which must not read half of it.
put() { echo "$2" >"$1.new" && mv "$1.new" "$1"; }

# calls PATTERN [FILTER]: over the bodies of the calls that match.
calls() { jq -rs --arg pattern "$1" "map(select(.call | test(\$pattern)) | .body) | ${2:-length}" calls; }
called() { (($(calls "$1") >= ${2:-1})); }
await_polls() { eventually called '^GET /api/gpu-classes' $(($(calls '^GET /api/gpu-classes') + ${1:-2})); }
status_has() { has "$(gpuresv status)" "$@"; }
