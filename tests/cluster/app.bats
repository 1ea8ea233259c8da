#!/usr/bin/env bats
# A reservation app as the ledger, while it works.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers
load http
load app

@test "a job waits for its booking at the app behind a fence, and CPU-only jobs cannot take its cores" {
    start_app
    use_app 'poll = "1h"'
    # No poll is due, so it is the submission that has the booking fetched.
    booking=$(at_app book alice 3 now+12 10m)
    job=$(submit alice --gres=gpu:medium:3 -c 12 -t 5 --wrap 'env; sleep 900')
    await_reason "$job" "^WaitingForReservation: booking $booking \(3 medium GPUs, .* UTC\)"
    eventually eval 'has "$(own_reservations)" "NodeCnt=1 CoreCnt=12 "'
    refused 1 denied alice scontrol release "$job"
    submit bob --array 1-40 -c 2 -t 60

    await_state "$job" RUNNING
    opens=$(seconds "$(reservation "$booking" start)")
    between "$(started_at "$job")" "$opens" $((opens + 2))
    eventually file_has "slurm-$job.out" "GPURESV_GUARANTEED_UNTIL=$(at_app reservation "$booking" end)" "GPURESV_RESERVATION=$booking"
    eventually jobs_are 18 -t running -u bob
    reservation_is "$booking" cost 0.5
    app_leases_are "$job" ''
}

@test "sbatch, srun and salloc get leases from the app, wait when the class is full, and pay for the time used" {
    start_app
    use_app
    has "$(bob timeout 20 srun -G1 -t 5 printenv GPURESV_GUARANTEED_UNTIL)" '^20..-..-..T..:..:..Z$'
    has "$(bob timeout 20 salloc -G1 -t 5 srun printenv GPURESV_RESERVATION)" '^2$'
    first=$(start alice --gres=gpu:large:2 -t 60 --wrap 'touch launched; exec sleep 900')
    equal "$(app_leases "$first" '.[0] | [.id, .kind, .user.username, .gpu_count, .su_cost_user] | join(" ")')" \
        "$(why "$first" reservation) on_demand alice 2 2"
    between $(($(seconds "$(app_leases "$first" '.[0].end_utc')") - $(seconds "$(why "$first" guaranteed_until)"))) 0 1
    second=$(submit bob --gres=gpu:large:1 -t 60)
    await_reason "$second" '^OnDemandLeaseDenied: no capacity for 1 large GPU, retrying, start by '
    app_leases_are "$second" ''

    # A job that is cancelled as it is launched can miss its SIGTERM, and then holds its lease through KillWait.
    eventually test -e launched
    scancel "$first"
    await_state "$second" RUNNING
    app_leases_are "$first" pod-terminated
    app_leases_are "$second" active
    ran=$(($(seconds "$(job "$first" EndTime)") - $(started_at "$first")))
    between "$(app_leases "$first" '.[0].su_cost_user * 1800 | round')" "$ran" $((ran + 4))
    eventually eval 'equal "$(leases "$first" ".[0].cost")" "$(app_leases "$first" ".[0].su_cost_user")"'
    equal "$(sqlite3 /run/sandbox/state/gpuresv/app-ledger.db 'SELECT count(*) FROM entries')" 0
}

@test "an overstayer is warned and stopped for a booking at the app, which is told of the overstay" {
    start_app
    use_app 'poll = "5s"'
    own=$(at_app book alice 2 now 9s --class large)
    victim=$(start alice --gres=gpu:large:2 --reservation "$own" --no-requeue --wrap 'trap "date +%s >term" TERM; while :; do sleep 0.1; done')
    eventually is_overstaying "$victim"
    booking=$(at_app book bob 2 now+12 10m --class large)
    job=$(submit bob --gres=gpu:large:2 -t 5)
    eventually has_event "$victim" TerminationWarning 'for a booking at' 'book more time at http://127.0.0.1:6841'

    await_state "$job" RUNNING
    opens=$(seconds "$(reservation "$booking" start)")
    between "$(started_at "$job")" "$opens" $((opens + 2))
    between "$(head -n 1 term)" $((opens - 3)) $((opens - 2))
    await_state "$victim" PREEMPTED
    has_event "$victim" Preempted 'for a booking at'
    eventually called "/$own/overstay"
    equal "$(calls /overstay 'map([.gpu_count, .start_utc, .end_reason] | join(" ")) | join(",")')" "2 $(at_app reservation "$own" end) preempted"
}

@test "the app refuses a booking that collides with a guarantee, and commands that belong there say where to go" {
    start_app
    use_app
    job=$(start alice --gres=gpu:large:1 -t 30)
    refused 1 'The next slot that fits starts at 20' at_app bob gpuresv book --class large --gpus 2 --duration 1h
    booking=$(book_at_app bob 1 now+600 1h)
    for words in 'book --class large --duration 1h' "cancel $booking" "extend $booking --by 1h" "extend --job $job --by 1h" \
        "adopt $booking" balance; do
        # shellcheck disable=SC2086 # They are separate words.
        refused 1 'in the reservation app on this cluster: http://127.0.0.1:6841' bob gpuresv $words
    done
    has "$(bob gpuresv list)" "$booking .*booking +upcoming +bob"
    undisturbed "$job"
    refused 1 'UnknownGpuClass' alice sbatch --gres=gpu:huge:1 --wrap true
    await_reason "$(submit bob -G1 --reservation typo)" "^NoReservation: no booking 'typo'"

    sed -i '/^\[app\]/,$d' /etc/slurm/gpuresv.toml
    sandbox-ctl reload gpuresvd
    eventually status_has 'removing \[app\] takes a restart'
}

@test "killing the daemon and restarting slurmctld lose no booking, no job and no refund" {
    start_app
    use_app
    booking=$(book_at_app alice 2 now+12 10m)
    booked=$(submit alice --gres=gpu:medium:2 -t 5)
    running=$(start bob --gres=gpu:large:1 -t 5)
    ending=$(start bob --gres=gpu:large:1 -t 5)
    sandbox-ctl kill gpuresvd
    late=$(submit carol -G1 -t 5)
    scancel "$ending"
    sandbox-ctl stop slurmctld
    sandbox-ctl start slurmctld
    sandbox-ctl start gpuresvd

    await_state "$late" RUNNING 60
    await_state "$booked" RUNNING 60
    undisturbed "$running"
    reservation_is "$booking" 'jobs[0]' "$booked"
    eventually app_leases_are "$ending" pod-terminated
    app_leases_are "$running" active
    app_leases_are "$late" active
}

@test "an extension at the app grows the guarantee, a booking replaces a lease, and a cancel stops the job" {
    start_app
    use_app
    booking=$(at_app book alice 2 now 2m)
    job=$(start alice --gres=gpu:medium:2 -t 60 --no-requeue)
    at_app alice gpuresv extend "$booking" --by 10m
    eventually eval 'equal "$(why "$job" guaranteed_until)" "$(at_app reservation "$booking" end)"'

    leased=$(start bob --gres=gpu:large:1 -t 5)
    over=$(at_app book bob 1 now 10m --class large)
    eventually has_event "$leased" ReservationRelinked "to booking $over"
    eventually app_leases_are "$leased" superseded

    at_app alice gpuresv cancel "$booking"
    await_state "$job" PREEMPTED
    has_event "$job" ReservationCancelled "booking $booking was cancelled"
    undisturbed "$leased"
}

@test "a booking that the app supersedes hands its jobs to the one that continues it" {
    start_app
    use_app
    old=$(at_app book alice 2 now 5m --class large)
    job=$(start alice --gres=gpu:large:2 -t 60)
    put patch.json "{\"$old\": {\"cancel_reason\": \"superseded\"}, \"$((old + 1))\": {\"continued_from_id\": $old}}"
    at_app alice gpuresv cancel "$old"
    await_polls 3
    equal "$(why "$job" reservation)" "$old"

    new=$(at_app book alice 2 now 30m --class large)
    eventually has_event "$job" ReservationRelinked "from booking $old to booking $new"
    eventually eval 'equal "$(why "$job" guaranteed_until)" "$(at_app reservation "$new" end)"'
    reservation_is "$old" state cancelled
    undisturbed "$job"
    no_event "$job" ReservationCancelled
}

@test "a refusal is shown in the app's own words, and the app is not pestered" {
    start_app $'[workspace.default]\nmember_budget = 1\n[workspace.lab]\nmembers = ["carol"]'
    use_app 'poll = "30s"'
    first=$(start alice -G1 -t 50)
    waiting=$(submit alice --gres=gpu:medium:1 -t 50 --array 1-5)
    await_reason "$waiting" "^OnDemandLeaseDenied: its owner's budget does not cover it, clears at "
    said=$(curl --noproxy '*' -s -H "X-API-Key: $(</etc/slurm/app.key)" http://127.0.0.1:6831/api/reservations \
        -d "$(calls '^POST /api/reservations$' 'last | tojson')" | jq -r .detail)
    [[ $said == *budget* && $(why "$waiting" message) == *"The reservation app says: $said"* ]]
    lacks "$(job "$waiting" Reason)" SU

    await_reason "$(submit bob -G1 -t 5 -A nowhere)" '^OnDemandLeaseRejected: '
    outsider=$(submit bob -G1 -t 5 -A lab)
    await_reason "$outsider" '^OnDemandLeaseRejected: '
    has "$(why "$outsider" message)" "says: User 'bob' is not a member"
    asked=$(calls '^POST /api/reservations$')
    asks_no_more() { equal "$(calls '^POST /api/reservations$')" "$asked"; }
    throughout 4 asks_no_more
    undisturbed "$first"

    put answer.json '{"POST /api/reservations": [409, {"detail": "Ask\u001b[2J later", "code": "new_gate", "retryable": false}]}'
    unknown=$(submit carol -G1 -t 5 --array 1)
    await_reason "$unknown" '^OnDemandLeaseDenied: .*, retrying'
    lacks "$(gpuresv why "$unknown")" $'\e'
    rm answer.json
    await_state "$unknown" RUNNING
}

@test "a waiting lease reclaims only once the app would grant it" {
    start_app
    use_app
    victim=$(start alice --gres=gpu:large:2 --reservation "$(at_app book alice 2 now 9s --class large)" --no-requeue)
    put answer.json '{"POST /api/reservations": [409, {"detail": "Not now."}]}'
    job=$(submit bob --gres=gpu:large:2 -t 5)
    await_reason "$job" '^OnDemandLeaseDenied: the ledger refuses it'
    throughout 6 undisturbed "$victim"

    rm answer.json
    await_state "$job" RUNNING 60
    await_state "$victim" PREEMPTED
    eventually eval 'equal "$(app_leases "$job" "map(select(.status == \"active\")) | length")" 1'
    # What only showed that the app would grant it was given back at once.
    between "$(app_leases "$job" 'map(select(.status != "active").su_cost_user) | add * 1800 | round')" 0 6
}

@test "the app chooses among jobs and among victims, and a choice that fails is made here" {
    start_app
    use_app 'chooses_admissions = true' 'chooses_victims = true'
    put answer.json '{"POST /api/reservations/ondemand-admission": [200, {"granted_pod_uids": ["nobody"]}]}'
    job=$(submit carol --gres=gpu:medium:1 -t 5)
    await_reason "$job" '^OnDemandLeaseDenied: the reservation app put other jobs first'
    app_leases_are "$job" ''
    rm answer.json
    await_state "$job" RUNNING
    put fault 'error ondemand-admission'
    start carol --gres=gpu:medium:1 -t 5

    older=$(start alice --gres=gpu:large:1 --reservation "$(at_app book alice 1 now 9s --class large)" --no-requeue)
    eventually is_overstaying "$older"
    newer=$(start carol --gres=gpu:large:1 --reservation "$(at_app book carol 1 now 9s --class large)" --no-requeue)
    # By least work lost, the newer would go.
    put answer.json "{\"POST /api/reservations/preemption-victims\": [200, {\"victim_pod_uids\": [\"sandbox-$older\"]}]}"
    eventually is_overstaying "$newer"
    start bob --gres=gpu:large:1 -t 5 --reservation "$(at_app book bob 1 now+8 10m --class large)"
    await_state "$older" PREEMPTED
    undisturbed "$newer"
    equal "$(calls preemption-victims '.[0] | [.needed_by_class.large, (.candidates | length)] | join(" ")')" '1 2'
}

@test "a push takes effect at once, needs a key, and the next poll has the last word" {
    start_app
    use_app 'poll = "1h"'
    key=$(new_key app --scope read_write)
    rows() { site=http://127.0.0.1:6831 with "$(</etc/slurm/app.key)" GET '/api/reservations?status=all' | jq -c "{reservations: ($1)}"; }
    booking=$(at_app book alice 2 now 10m)
    gets 401 . bearing wrong POST /api/reservations/push "$(rows .)"
    gets 403 read_only bearing "$(new_key reader)" POST /api/reservations/push "$(rows .)"
    gets 422 'end_utc' bearing "$key" POST /api/reservations/push "$(rows 'map(.end_utc = "soon")')"
    eventually gets 200 '"applied":2' bearing "$key" POST /api/reservations/push "$(rows '. + map(.id = 77)')"
    eventually reservation_is "$booking" state open
    reservation_is 77 state open

    job=$(start alice --gres=gpu:medium:2 --reservation "$booking" --no-requeue)
    submit alice -G1 --reservation unknown
    eventually reservation_is 77 state cancelled
    at_app alice gpuresv cancel "$booking"
    gets 200 '"cancelled":1,"total_active":0' bearing "$key" POST /api/reservations/push "$(rows .)"
    await_state "$job" PREEMPTED
    all_as_described
}

@test "every optional field may be null, in what the daemon serves and in what it reads" {
    start_app
    use_app
    post() { site=http://127.0.0.1:6831 with "$(</etc/slurm/app.key)" POST "/api/reservations$1" "$(jq -cn "$2")"; }
    get() { site=http://127.0.0.1:6831 with "$(</etc/slurm/app.key)" GET "$1"; }
    ask=$(get /api/gpu-classes | jq -c '.[] | select(.name == "medium") |
        {username: "bob", group_name: "default", gpu_class_id: .id, gpu_count: 1, duration_seconds: 600}')
    gets 200 '"granted_pod_uids":\["pod"\]' post /ondemand-admission "{candidates: [$ask + {pod_uid: \"pod\", group_name: null}]}"
    lease=$(post '' "$ask + {on_demand: true, idempotency_key: \"pod\", notes: null}")
    gets 200 '"end_reason":null' post "/$(jq .id <<<"$lease")/overstay" \
        '{pod_uid: "pod", gpu_count: 1, start_utc: (now - 60 | todate), end_utc: (now | todate), end_reason: null}'

    nulls=$(jq -cn '{user_id, user, group_id, group, start_dt, end_dt, submitted_by_id, submitted_by, cancelled_at,
        cancelled_by_id, cancel_reason, continued_from_id}')
    # The booking keeps its user. The lease is the answer to the job's call, and is then listed as this cluster's.
    put patch.json "$(jq -c '{"1": (. + {notes: "Slurm job 2 on cluster sandbox"}), "2": (del(.user) + {notes})}' <<<"$nulls")"
    booking=$(book_at_app alice 2 now 10m --class large)
    booked=$(start alice --gres=gpu:large:2 --reservation "$booking" --no-requeue)
    put answer.json "$(jq -c --argjson nulls "$nulls" '{"POST /api/reservations": [200, . + $nulls]}' <<<"$lease")"
    leased=$(start bob --gres=gpu:medium:1 -t 1)
    equal "$(leases "$leased" '.[0] | "\(.id) \(.user) \(.workspace)"')" '1 bob default'

    put patch.json "{\"1\": $nulls, \"2\": $nulls}"
    at_app alice gpuresv cancel "$booking"
    await_state "$booked" PREEMPTED
    lacks "$(cat /run/sandbox/log/gpuresvd.log)" malformed
    all_as_described
}

@test "moving app-ledger.db away starts afresh" {
    start_app
    use_app
    booking=$(book_at_app alice 2 now 10m)
    at_app alice gpuresv cancel "$booking"
    eventually reservation_is "$booking" state cancelled
    sandbox-ctl stop gpuresvd
    mv /run/sandbox/state/gpuresv/app-ledger.db .
    sandbox-ctl start gpuresvd
    equal "$(gpuresv list --all --json | jq length)" 0
}

@test "a push does not keep the daemon from releasing no-shows" {
    configure <<<'no_show = "2s"'
    start_app
    use_app
    eventually gets 200 applied bearing "$(new_key app --scope read_write)" POST /api/reservations/push '{"reservations": []}'
    booking=$(book_at_app bob 2 now 1h --class large)
    start alice --gres=gpu:large:2 -t 5
    at_app reservation_is "$booking" state no_show
}

@test "best-effort and heterogeneous jobs, long lists, a group's spelling and no-shows go through the app" {
    configure <<<$'best_effort = true\nno_show = "2s"'
    start_app 'best_effort = true'
    use_app
    idle=$(start carol --gres=gpu:medium:1 --gpuresv-best-effort)
    equal "$(app_leases "$idle" 'map(.kind) | join(" ")')" best_effort
    pair=$(submit alice --gres=gpu:medium:1 -t 5 : --gres=gpu:medium:2 -t 5)

    put padding 2500
    booking=$(book_at_app bob 2 now 1h --class large)
    called 'offset=2000'
    rm padding
    start alice --gres=gpu:large:2 -t 5
    equal "$(calls "/$booking/cancel" 'map(.reason) | join(" ")') $(at_app reservation "$booking" state)" 'no-show no_show'

    put answer.json '{"POST /api/reservations": [404, {"detail": "Group not found"}], "GET /api/groups": [200, [{"name": "CS151B"}]]}'
    await_reason "$(submit bob --gres=gpu:medium:1 -A cs151b)" ^OnDemandLeaseRejected
    equal "$(calls '^POST /api/reservations$' '.[-2:] | map(.group_name) | join(" ")')" 'cs151b CS151B'
    rm answer.json
    await_state "$pair" RUNNING 90
    equal "$(app_leases "$((pair + 1))" 'last | [.status, .gpu_count] | join(" ")')" 'active 2'
}

@test "a booking that the app accepts and the nodes cannot hold is reported, and recovers" {
    start_app
    use_app
    drain h1
    booking=$(book_at_app alice 2 now+600 1h --class large)
    eventually booking_event "$booking" ReservationDegraded 'loses 2 GPUs' 'About its cost, ask'
    resume h1
    eventually booking_event "$booking" ReservationRestored
    reservation_is "$booking" 'nodes[0]' h1
}
