#!/usr/bin/env bats
# Workspaces, budgets, teams and roles, through the command.
# shellcheck disable=SC2016 # Inner shells expand these.

load helpers

spent() { gpuresv balance --user "$1" --workspace "$2" --json | jq -r '.[0] | "\(.member.spent) \(.pool.spent)"'; }

@test "a cancelled booking costs by how soon it was due, and a penalty can be waived" {
    configure <<<$'undo_window = "0s"\n[workspace.default]\nmanagers = ["carol"]\nbudget_period = "never"'
    cost_of_cancelling() { alice gpuresv cancel "$(book alice 1 "$1" "$2")" --json | jq '.cost * 100 | round'; }
    equal "$(cost_of_cancelling now+25hours 4h) $(cost_of_cancelling now+2hours 4h) $(cost_of_cancelling now 24h)" '0 200 1600'

    refused 1 'Only a manager' alice gpuresv admin waive 2
    carol gpuresv admin waive 2
    reservation_is 2 'entries | map("\(.what) \(.by) \(.amount)") | join(", ")' 'booked alice 4, refund alice -4, penalty alice 2, waived carol -2'
    equal "$(gpuresv balance --user alice --json | jq -r '.[0] | "\(.member.spent | round) \(.pool.spent | round)"')" '16 18'
    gpuresv admin waive 2
    refused 1 'no penalty to waive' gpuresv admin waive 2
    equal "$(gpuresv balance --user alice --json | jq '.[0].pool.spent | round')" 16

    equal "$(gpuresv cancel "$(book alice 1 now+2hours 4h)" --json | jq .cost)" 0
    configure <<<'undo_window = "5m"'
    equal "$(cost_of_cancelling now+2hours 4h)" 0
}

@test "a lease over budget says what it costs, what is left and when it renews, and starts when the rule changes" {
    configure <<<$'[workspace.default]\nmember_budget = 10'
    book alice 4 now 2h
    job=$(submit alice --gres=gpu:large:1 -t 180)
    renews=$(alice gpuresv balance --json | jq -r '.[0].renews')
    await_reason "$job" "^OnDemandLeaseDenied: its owner's budget does not cover it, clears at $(date -ud "$renews" '+%F %H:%M') UTC$"
    has "$(alice gpuresv why "$job")" 'costs 3 SU' 'has 2 SU left of 10 SU' 'renews at' 'starts by itself then'
    equal "$(why "$job" estimated_start) $(date -ud "$renews" +%a%T)" "$renews Mon00:00:00"
    lacks "$(bob gpuresv why "$job") $(scontrol show job "$job")" ' SU'

    never=$(submit alice --gres=gpu:large:2 -t 6:00:00)
    await_reason "$never" 'waiting will not help$'
    equal "$(why "$never" waiting_helps)" false
    configure <<<$'[workspace.default]\nmember_budget = 11'
    await_state "$job" RUNNING 3
}

@test "a lease over budget starts by itself when the period renews" {
    # The daemon alone has its clock set, to 25 seconds before next Monday.
    configure <<<$'[workspace.default]\nmember_budget = 10'
    ahead=$(($(seconds "$(alice gpuresv balance --json | jq -r '.[0].renews')") - $(now) - 25))
    sandbox-ctl stop gpuresvd
    FAKETIME_DONT_FAKE_MONOTONIC=1 in_background as-user slurm faketime -m -f "+$ahead" gpuresvd
    eventually gpuresv status
    book alice 4 now 2h
    job=$(submit alice --gres=gpu:large:1 -t 180)
    await_reason "$job" 'budget does not cover it, clears at'
    await_state "$job" RUNNING
}

# winners COMMAND...: runs it a hundred times at once, and prints how many succeeded and how many were refused.
winners() {
    for _ in {1..100}; do { "$@" &>/dev/null && echo 0 || echo $?; } 3>&- & done | sort | uniq -c | awk '{ print $1 "x" $2 }' | paste -sd ' '
}

@test "of a hundred concurrent requests for the last GPU, or the last SU, exactly one wins" {
    book bob 1 'tomorrow 09:00' 1h --class large
    equal "$(winners alice gpuresv book --class large --start 'tomorrow 09:00' --duration 1h)" '1x0 99x1'
    configure <<<$'[workspace.default]\nmember_budget = 1'
    equal "$(winners carol gpuresv book --class medium --start now+1hour --duration 1h)" '1x0 99x1'
    equal "$(gpuresv list --json | jq length)" 3
}

@test "nobody can read or change another's reservation by its number, in any role" {
    configure <<'EOF'
undo_window = "0s"
[workspace.lab]
members = ["alice", "bob"]
managers = ["carol"]
[workspace.other]
members = ["bob"]
managers = ["daemon"]
EOF
    # may COMMAND USER...: exactly these users can run the command, where ID is a fresh booking of alice's.
    may() {
        local command=$1 user booking words expected
        for user in alice bob carol daemon nobody root; do
            booking=$(book alice 1 now+2hours 4h --workspace lab --name secret)
            [[ $command != *waive* ]] || alice gpuresv cancel "$booking" >/dev/null
            read -ra words <<<"${command/ID/$booking}"
            before=$(gpuresv show "$booking" --json)
            run setpriv --reuid "$user" --clear-groups --regid 65534 gpuresv "${words[@]}"
            [[ " ${*:2} " == *" $user "* ]] && expected=0 || expected=1
            equal "$user $command: $status" "$user $command: $expected"
            if ((expected)); then
                lacks "$output" 'secret|medium'
                equal "$(gpuresv show "$booking" --json)" "$before"
            fi
            gpuresv cancel "$booking" &>/dev/null || true
        done
    }
    may 'show ID' alice carol root
    may 'extend ID --by 1h' alice carol root
    may 'cancel ID' alice carol root
    may 'cancel ID --series --dry-run' alice carol root
    may 'adopt ID --yes'
    may 'admin waive ID' carol root
    may 'balance --user alice' alice carol root
    may 'admin backup copy' root
    may 'maintenance add --start tomorrow --duration 1h --dry-run' root
    refused 1 'Only root' carol gpuresv admin restore /etc/hostname

    job=$(start alice -A lab -G1 -t 60)
    sees() { setpriv --reuid "$1" --clear-groups --regid 65534 gpuresv "${@:2}" --json | jq 'length > 0'; }
    for listing in 'list --all' 'list --user alice' usage events "events --job $job"; do
        read -ra words <<<"$listing"
        equal "$listing: $(for user in alice bob carol daemon root; do sees "$user" "${words[@]}"; done | paste -sd ' ')" "$listing: true false true false true"
    done
    equal "$(bob gpuresv why "$job")" 'Running: This job is running.'
    refused 1 'no running GPU job' bob gpuresv extend --job "$job" --by 1m
}

@test "an instructor books a term in one command, students use it one GPU each, and the pool pays" {
    configure <<'EOF'
timezone = "America/Los_Angeles"
[workspace.course]
groups = ["students"]
managers = ["alice"]
member_budget = 0
pool_budget = 1000
budget_period = "never"
manager_horizon = "400d"
EOF
    day() { TZ=America/Los_Angeles date -d "$1" +%F; }
    # More than eight months, so that it crosses a change of DST whenever the test runs.
    series=$(alice gpuresv book --class medium --gpus 6 --start "$(day 'next tuesday') 14:00" --duration 2h --workspace course --team --per-user 1 --keep \
        --repeat weekly --until "$(day 'next tuesday + 39 weeks')" --skip "$(day 'next tuesday + 2 weeks')" --name lecture --json)
    equal "$(jq -r '"\(.occurrences | length) \(.total_cost)"' <<<"$series")" '39 468'
    equal "$(jq -r '.occurrences[].start' <<<"$series" | TZ=America/Los_Angeles date -f - '+%a %R' | sort -u)" 'Tue 14:00'
    equal "$(jq -r '.occurrences[].start[11:13]' <<<"$series" | sort -u | paste -sd ' ')" '21 22'
    has "$(bob gpuresv list --ics)" $'BEGIN:VEVENT\r\n' 'SUMMARY:lecture: 6 medium GPUs'
    alice gpuresv cancel lecture --series

    booking=$(book alice 6 now 2h --workspace course --team --per-user 1 --keep)
    first=$(start bob -A course -G1 -t 30)
    equal "$(why "$first" reservation) $(why "$(start carol -A course -G1 -t 30)" reservation)" "$booking $booking"
    second=$(submit bob -A course -G1 -t 30)
    await_reason "$second" ^ReservationFull
    has "$(why "$second" message)" 'allows each user 1 GPU'
    scancel "$first"
    await_state "$second" RUNNING
    equal "$(spent bob course) $(spent alice course)" '0 12 0 12'
    equal "$(bob gpuresv show "$booking" --json | jq -c '[.gpus, .cost, .entries]')" '[6,null,[]]'
    refused 1 'Only its owner or a manager' bob gpuresv cancel "$booking"
    refused 1 'Only a manager' bob gpuresv book --class medium --duration 1h --workspace course --team
}

@test "a series is booked whole, or refused with its conflicts" {
    for days in 2 4; do book bob 2 "$(date -ud "$days days" +%F) 09:30" 1h --class large; done
    series=(--class large --start 'tomorrow 09:00' --duration 1h --repeat daily --until "$(date -ud '5 days' +%F)")
    refused 1 "2 of the 5 cannot be.*$(date -ud '2 days' +%F) 09:00 UTC: There is no room.*$(date -ud '4 days' +%F) 09:00 UTC" alice gpuresv book "${series[@]}"
    equal "$(alice gpuresv list --all --json | jq length) $(alice gpuresv balance --json | jq '.[0].member.spent')" '0 0'
    has "$(alice gpuresv book "${series[@]}" --skip "$(date -ud '2 days' +%F)" --skip "$(date -ud '4 days' +%F)")" 'Made 3 bookings. Together they cost 3 SU'
}

@test "in team mode a booking can be adopted, after a confirmation that names the jobs that will stop" {
    configure <<<$'[workspace.default]\nteam_mode = true'
    booking=$(book alice 2 now 10h --class large)
    job=$(start alice --gres=gpu:large:2 --reservation "$booking" --no-requeue)
    refused 1 "from alice and pay the remaining (20|19.99) SU. These jobs would be stopped: $job.*Nothing was changed" bob gpuresv adopt "$booking" <<<n
    undisturbed "$job"

    bob gpuresv adopt "$booking" <<<y
    start bob --gres=gpu:large:2 --reservation "$booking"
    in_state "$job" PREEMPTED
    has_event "$job" ReservationReassigned "booking $booking went to bob"
    round_spent() { gpuresv balance --user "$1" --json | jq -r '.[0] | "\(.member.spent | round) \(.pool.spent | round)"'; }
    equal "$(round_spent alice), $(round_spent bob), $(reservation "$booking" user)" '0 20, 20 20, bob'
}

@test "asap, --dry-run, extend and avail agree with each other" {
    configure <<<$'[class.large]\nrate = 2.5\noff_peak = [{ hours = "0-24", multiplier = 0.5 }]'
    first=$(book alice 2 now 3h --class large)
    ends=$(reservation "$first" end)
    equal "$(bob gpuresv avail --class large --gpus 1 --duration 1h --json | jq -r '.[0] | "\(.earliest) \(.timeline | map(.free) | join(","))"')" "$ends 0,2"
    equal "$(bob gpuresv book --class large --start asap --duration 2:30:00 --dry-run --json | jq -r '"\(.id) \(.start) \(.cost)"')" "null $ends 3.125"
    equal "$(bob gpuresv list --all --json | jq length)" 0

    reservation_is "$(book bob 1 asap 1h --class large)" start "$ends"
    before=$(alice gpuresv show "$first" --json)
    refused 1 'cannot be extended.*next slot for a separate booking' alice gpuresv extend "$first" --by 1h
    equal "$(alice gpuresv show "$first" --json)" "$before"
    bob gpuresv cancel 2
    equal "$(alice gpuresv extend "$first" --by 1h --json | jq .cost)" 10
}

@test "usage sets booked against used, also as CSV" {
    booking=$(book alice 2 now+5 4s)
    job=$(start alice --gres=gpu:medium:1 --reservation "$booking")
    eventually past $(($(seconds "$(reservation "$booking" end)") + 2))
    scancel "$job"
    await_state "$job" CANCELLED
    catch_up
    ends=$(seconds "$(reservation "$booking" end)")
    equal "$(alice gpuresv usage --json | jq -r '.[0] | [.booked_hours, .used_hours, .overstay_hours] | map(. * 3600 | round) | join(" ")')" \
        "8 $((ends - $(started_at "$job"))) $(($(seconds "$(job "$job" EndTime)") - ends))"
    has "$(gpuresv usage --by workspace --csv)" $'^workspace,user,booked_hours,[a-z_,]*cost\r\ndefault,,0.0022,'
}

@test "a backup taken under load restores whole" {
    job=$(start carol -G1 -t 60)
    for user in alice bob; do
        (for hour in {1..40}; do book "$user" 1 "now+${hour}hours" 30m; done >/dev/null) 3>&- &
        writers+=($!)
    done
    eventually bash -c 'test "$(gpuresv list --json | jq length)" -gt 10'
    gpuresv admin backup copy
    wait "${writers[@]}"
    saved=$(sqlite3 copy 'SELECT count(*) FROM reservations')
    between "$saved" 11 80

    head -c 20000 copy >torn
    for file in torn /etc/passwd /dev/null; do refused 1 'Nothing was restored' gpuresv admin restore "$file"; done
    equal "$(gpuresv list --json | jq length)" 81
    gpuresv admin restore copy
    sandbox-ctl kill gpuresvd && sandbox-ctl start gpuresvd
    equal "$(gpuresv list --json | jq -r '"\(length) \(map(.cost) | add * 2 | round)"')" "$saved $((saved + 1))"
    equal "$(gpuresv usage --end now+3days --json | jq 'map(.cost) | add * 2 | round')" $((saved + 1))
    undisturbed "$job"
    equal "$(book alice 1 now 1h)" 82
}

@test "a restore takes neither an extension from a job nor its being best-effort" {
    configure <<<'best_effort = true'
    job=$(start alice --gres=gpu:medium:1 -t 600 --time-min 10)
    eventually has_event "$job" RuntimeGuaranteed
    gpuresv admin backup copy
    until=$(alice gpuresv extend --job "$job" --by 2h --json | jq -r .end)
    idle=$(start carol --gres=gpu:large:2 --gpuresv-best-effort --no-requeue)
    catch_up

    gpuresv admin restore copy
    catch_up
    equal "$(leases "$job" 'max_by(.end) | "\(.end) \(.cost)"')" "$until 0"
    equal "$(leases "$idle" '.[0].kind')" best_effort
    start bob --gres=gpu:large:2 -t 5
    await_state "$idle" PREEMPTED
    undisturbed "$job"
}

@test "gpuresv.toml works as editors save it, and users' text stays text" {
    printf '\xef\xbb\xbf# Café\r\nsupport_contact = "José Müller"\r\n[workspace."équipe"]\r\nclasses = ["large"]\r\n' >/etc/slurm/gpuresv.toml
    sandbox-ctl reload gpuresvd
    eventually refused 1 "workspace 'équipe' may not use medium GPUs.*ask José Müller" alice gpuresv book --class medium --duration 1h --workspace équipe

    name="thèse'; DROP TABLE runs; --/\$(x) <b>"
    book alice 1 now 1h --class large --workspace équipe --name "$name"
    equal "$(alice gpuresv show "$name" --json | jq -r .name)" "$name"
    start alice -G1 -A équipe --reservation "$name"
    refused 2 "cannot be a booking's name" alice gpuresv book --class large --duration 1h --workspace équipe --name $'red\x1b[31m'
    lacks "$output $(alice gpuresv list) $(alice gpuresv avail)" $'\x1b'
    has "$(TERM=xterm command script -qec 'as-user alice gpuresv list' /dev/null)" $'\x1b\\[32mopen'
}

@test "a request needs a MUNGE credential that was made for it and not used before" {
    # ask TARGET CREDENTIAL [CURL OPTION...]
    ask() { curl --noproxy '*' -s -o /dev/null -w '%{http_code}' -H "Authorization: MUNGE $2" "${@:3}" "$GPURESV_URL$1"; }
    hash() { sha256sum | cut -d ' ' -f 1; }
    credential() { alice munge -s "gpuresv:$(printf '%s\n%s\n%s' "$1" "$2" "$(printf %s "${3:-}" | hash)" | hash)"; }
    good=$(credential GET /api/v1/status)
    equal "$(ask /api/v1/status "$good") $(ask /api/v1/status "$good") $(ask /api/v1/status nonsense)" '200 401 401'
    equal "$(ask /api/v1/reservations "$(credential GET /api/v1/status)")" 401

    body='{"class": "medium", "duration": "1h"}'
    equal "$(ask /api/v1/reservations "$(credential POST /api/v1/reservations "$body")" -d "${body/1h/9h}")" 401
    equal "$(ask /api/v1/reservations "$(credential POST /api/v1/reservations '{')" -d '{')" 422
    large=$(printf '%20000s' "$body")
    equal "$(ask /api/v1/reservations "$(credential POST /api/v1/reservations "$large")" -d "$large")" 413
    equal "$(gpuresv list --all --json | jq length)" 0
    equal "$(ask /api/v1/reservations "$(credential POST /api/v1/reservations "$body")" -d "$body")" 200
    has "$(alice env -u GPURESV_URL gpuresv list)" 'booking +open +alice'
}

@test "bash completes commands, options, classes and bookings, and help has examples" {
    # shellcheck source=/dev/null
    source "$BATS_TEST_DIRNAME/../../contrib/gpuresv.bash"
    completions() {
        COMP_WORDS=(gpuresv "$@") COMP_CWORD=$#
        _gpuresv
        echo "${COMPREPLY[*]}"
    }
    book alice 1 now 1h --name thesis
    equal "$(completions b), $(completions admin r), $(completions book --gp)" 'book balance, restore report, --gpus --gpus-per-node'
    equal "$(completions book --class m), $(completions cancel '')" 'medium, 1 thesis'
    has "$(gpuresv book --help)" "Examples:.*gpuresv book --class"
}

@test "a first start with guaranteed GPUs logs no error" {
    sandbox-ctl stop gpuresvd
    rm -r "$(scontrol show config | awk '$1 == "StateSaveLocation" { print $3 }')"/gpuresv/*
    printf '[workspace.default]\nguaranteed_gpus = { medium = 2 }\n' >>/etc/slurm/gpuresv.toml
    sandbox-ctl start gpuresvd
    start alice --gres=gpu:medium:1 -t 5
    lacks "$(</run/sandbox/log/gpuresvd.log)" 'snapshot: '
}
