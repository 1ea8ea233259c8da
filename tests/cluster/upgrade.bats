#!/usr/bin/env bats
# Today's daemons take over from gpuresv 0.1.0 (commit cf74976), and lose nothing.
# sandbox: --config upgrade/gpuresv.toml
# shellcheck disable=SC2016 # jq and eval expand these.

# The folder `upgrade` has what a sandbox on 0.1.0 held just before it was upgraded: the ledger, each job's AdminComment,
# and the answers of the old command. Those lack the wording of `why`, and one estimate that is rounded to the minute.
# Sites have such records, so do not change the data to make a test pass.
#
# Reservation   What it is                                            Job
#  1            the guaranteed GPU of the workspace lab, with a loss
#  2            a lease that has ended, with a refund                  1 has ended
#  3 to 5       the team's kept series "course"; 3 has a loss          2 and 3 are guaranteed
#  6, 7         the same for "trial"; 6 has a loss and a penalty
#  8            "thesis", with its own CPUs and memory                11 waits for it
#  9            a cancelled booking whose penalty was waived
# 10            a lease on the guaranteed GPU                          4 is guaranteed
# 11            a booking that has ended                               5 overstays
# 12            a booking that has ended                               6 overstays, and is warned for 9; 10 is next in line
# 13            a lease of another cluster's controller
# 14            a lease                                                7 is guaranteed
# 15            a best-effort admission                                8 runs

load helpers
load http

data=$BATS_TEST_DIRNAME/upgrade
ledger=/run/sandbox/state/gpuresv/ledger.db
# The old daemon's last pass, and the time from which it had warned job 6 of a stop.
last_pass=1798910045
earliest_stop=1798910223
# The other cluster's service key. It opens only this data.
key=gpures_0fa7579b66808c9a17f70f2af089689889426c693abac71011e839c863813f04

# Today's daemon starts the jobs on the nodes that they had, with a ledger that is then thrown away.
setup() {
    scancel "$(submit carol --hold)"
    local medium=(--gres=gpu:medium:1 -t 60)
    submit bob -A lab -w g1 "${medium[@]}"
    submit alice -A lab -w g1 "${medium[@]}"
    submit alice -A lab -w g1 "${medium[@]}"
    submit carol -w g1 "${medium[@]}"
    submit alice --gres=gpu:large:2 -t 60 --no-requeue \
        --wrap 'trap "date +%s >term; exit 0" TERM; touch ready; sleep 900 & wait'
    submit carol -w g2 "${medium[@]}"
    submit bob -w g2 "${medium[@]}"
    for job in {2..8}; do eventually has_event "$job" RuntimeGuaranteed; done
    eventually test -e ready
    sandbox-ctl stop gpuresvd
    submit bob --gres=gpu:large:2 -t 10
    submit carol --gres=gpu:large:1 -t 10
    submit carol --gres=gpu:medium:1 -t 10
}

# shifted FILE: the data, with its times `ahead` seconds later, whether they are numbers or dates.
shifted() {
    /usr/bin/python3 - "$data/$1" "$ahead" <<'EOF'
import datetime, pathlib, re, sys
text, ahead = pathlib.Path(sys.argv[1]).read_text(), int(sys.argv[2])
text = re.sub(r"\b179\d{7}\b", lambda time: str(int(time[0]) + ahead), text)
print(re.sub(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d", lambda date: (
    datetime.datetime.fromisoformat(date[0]) + datetime.timedelta(seconds=ahead)).isoformat(date[1]), text), end="")
EOF
}

# upgrade_at MOMENT: lays the old records under the jobs, so that their MOMENT is now, and starts the daemons.
upgrade_at() {
    local job state
    # The plugin lets nobody else write a job's state.
    sandbox-ctl stop slurmctld
    sed -i 's/^JobSubmitPlugins=/#&/' /etc/slurm/slurm.conf
    sandbox-ctl start slurmctld
    ahead=$(($(now) - $1))
    while read -r job state; do
        scontrol update job "$job" admincomment="$state"
        equal "$(job "$job" admin_comment)" "$state"
    done < <(shifted job-states)
    sandbox-ctl stop slurmctld
    sed -i 's/^#JobSubmitPlugins=/JobSubmitPlugins=/' /etc/slurm/slurm.conf

    rm "$ledger"*
    { shifted ledger.sql && echo 'PRAGMA journal_mode = WAL;'; } | sqlite3 old.db
    install -o slurm -m 600 old.db "$ledger"
    # The old daemon kept the sum of its last reservation's, run's and entry's numbers beside the ledger.
    printf '%20d\n' $((15 + 8 + 31)) | as-user slurm tee "$ledger-progress"
    sandbox-ctl start slurmctld
    sandbox-ctl start gpuresvd
    catch_up
}

# keeps OLD NEW: each value in the old JSON is at the same place in the new, which may have more.
keeps() {
    equal "$(jq -nc --argjson old "$1" --argjson new "$2" '[$old | paths(type | . != "object" and . != "array") as $path |
        {path: $path, old: getpath($path), new: ($new | getpath($path))} | select(.old != .new)]')" '[]'
}

# is_stored_as_before TABLE ID MEMBERS: today's daemon has written the record anew, and changed only those members.
is_stored_as_before() {
    local query="SELECT body FROM $1 WHERE id = $2" old new
    old=$(sqlite3 old.db "$query") new=$(as-user slurm sqlite3 "$ledger" "$query")
    [[ $old != "$new" ]] || { echo "not written anew: $old" && return 1; }
    keeps "$(jq "del($3)" <<<"$old")" "$new"
}

# charged RESERVATION WHAT: the sum of its entries whose kind matches, in GPU-seconds.
charged() { reservation "$1" "entries | map(select(.what | test(\"$2\")) | .amount) | add // 0 | . * 3600 | round"; }
is_charged() { equal "$(charged "$1" "$2")" "$3"; }
time_of() { seconds "$(reservation "$1" "$2")"; }
ended_at() { seconds "$(job "$1" EndTime)"; }
codes() { gpuresv events --job "$1" --json | jq -r 'map(.code) | join(" ")'; }

@test "every booking, charge, guarantee, warning and place in the queue is as the old daemon gave it" {
    upgrade_at "$last_pass"
    # For a moment after a restart, the daemon says only that job 9 has no room.
    eventually eval 'equal "$(why 9 code)" WaitingForReclaim'
    shifted answers.jsonl | jq -r '.command, (.answer | tojson)' >answers
    while read -ra command && read -r answer; do
        echo "gpuresv ${command[*]}"
        keeps "$answer" "$(gpuresv "${command[@]}" --json </dev/null)"
    done <answers
    equal "$(wc -l <answers) $(gpuresv list --all --json | jq length)" '60 15'
    equal "$(as-user slurm sqlite3 "$ledger" 'SELECT count(*) FROM entries')" 31
    keeps '[{"booked_hours": 0.0044, "used_hours": 0.0044}]' "$(gpuresv usage --workspace general --user alice --json)"
    equal "$(codes 6)" 'RuntimeGuaranteed TerminationWarning'
    await_reason 9 '^WaitingForReclaim'
    await_reason 10 '^WaitingInQueue: position 2 '
    await_reason 11 '^WaitingForReservation: booking 8 '
    for job in {2..8}; do undisturbed "$job"; done

    # The other controller's key still works, and a request that it repeats makes no second lease.
    class=$(with "$key" GET /api/gpu-classes | jq '.[] | select(.label_value == "medium") | .id')
    gets 200 '"id":13,.*"status":"active".*Pod 1 of another cluster' with "$key" POST /api/reservations "$(jq -n --argjson class "$class" \
        '{on_demand: true, idempotency_key: "pod-1", pod_uid: "pod-1", username: "bob", group_name: "general",
          gpu_class_id: $class, gpu_count: 1, duration_seconds: 3600}')"

    # A record that is read and written again loses nothing either.
    gets 200 '"status":"cancelled"' with "$key" POST /api/reservations/13/cancel '{"reason": "pod-terminated"}'
    is_stored_as_before reservations 13 '.span.end, .cost'
    alice gpuresv extend 3 --by 1h
    carol gpuresv extend 8 --by 1h
    gpuresv admin waive 6
    catch_up
    for id in 3 8; do is_stored_as_before reservations "$id" '.span.end, .cost'; done
    is_stored_as_before reservations 6 .waived
    is_stored_as_before runs 2 '.chain[].span.end, .guarantee, .limit_end'
}

@test "the warned job is stopped with no new notice, the first in line starts, and all pay for just their time" {
    upgrade_at $((earliest_stop - 8))
    await_state 9 RUNNING
    in_state 6 PREEMPTED
    between "$(<term)" $((earliest_stop + ahead)) "$(ended_at 6)"
    equal "$(codes 6)" 'RuntimeGuaranteed TerminationWarning Preempted'
    equal "$(job 10 State) $(job 11 State)" 'PENDING PENDING'
    for job in 2 3 4 5 7 8; do undisturbed "$job"; done
    eventually is_charged 12 overstay $((2 * ($(ended_at 6) - $(time_of 12 end))))
    eventually has_event 9 RuntimeGuaranteed
    is_charged "$(why 9 reservation)" . $((2 * 600))

    scancel 2 3 4 5 7 8
    eventually jobs_are 1 -t running,completing
    eventually is_charged 10 . $(($(ended_at 4) - $(time_of 10 start)))
    eventually is_charged 11 overstay $(($(ended_at 5) - $(time_of 11 end)))
    eventually is_charged 14 . $(($(ended_at 7) - $(time_of 14 start)))
    eventually reservation_is 15 state ended
    is_charged 15 . 0
    for id in 10 14 15; do is_stored_as_before reservations "$id" '.span.end, .cost'; done
    # The pool alone pays for the guaranteed GPU.
    equal "$(as-user slurm sqlite3 "$ledger" 'SELECT sum(member) FROM entries WHERE reservation = 10')" 0

    # The course had lost its two GPUs for four seconds.
    alice gpuresv cancel course --series
    is_charged 3 'booked|degraded|restored|refund' $((2 * ($(time_of 3 cancelled_at) - $(time_of 3 start) - 4)))
    equal "$(reservation 4 state) $(reservation 5 state) $(reservation 7 state)" 'cancelled cancelled upcoming'
}
