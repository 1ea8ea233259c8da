#!/usr/bin/env bats
# mode = "observe", and the way from a stock cluster to gpuresv and back.

load helpers
load app
load http
load rollout

effect() { gpuresv admin report --json | jq -r --arg job "$1" '.affected[] | select(.job == $job) | "\(.effect) \(.code)"'; }
effect_is() { equal "$(effect "$1")" "$2"; }
counted() { equal "$(gpuresv admin report --json | jq ".$1")" "$2"; }

@test "from the first submission, with no daemon yet, nothing is held, refused or changed" {
    sandbox-ctl stop gpuresvd
    echo 'mode = "observe"' >>/etc/slurm/gpuresv.toml
    earlier=$(start alice -G1 -t 5)
    rm -r /run/sandbox/state/gpuresv
    echo 'graze = "a slip elsewhere in the file"' >>/etc/slurm/gpuresv.toml
    restart_slurmctld
    job=$(start alice -G1 -t 5)
    greedy=$(start bob --mem-per-cpu=3000 -t 5 --gpuresv-no-overstay)
    alice srun --immediate -G1 -t 1 true
    untouched "$earlier" "$job" "$greedy"
    equal "$(job "$greedy" NumCPUs)" 1

    # A slip in the mode itself holds nothing either, as long as gpuresv has never enforced.
    echo 'mode = "obsevre"' >/etc/slurm/gpuresv.toml
    start alice -G1 -t 5
    rm /etc/slurm/gpuresv.toml
    equal "$(job "$(submit alice -G1 -t 5)" PriorityLong)" 0
}

@test "it reports whom it would have refused, delayed and stopped, and does none of it" {
    configure <<EOF
mode = "observe"
notify_command = "cat >>$PWD/notified"
[workspace.default]
[workspace.poor]
member_budget = 0
EOF
    has "$(alice gpuresv book --class large --gpus 2 --start now --duration 6s --name trial 2>&1)" 'Made booking' 'only observes'
    overstayer=$(start alice --gres=gpu:large:2 -t 30 --time-min 1 --reservation trial)
    broke=$(start bob -A poor -G1 -t 5)
    free=$(start bob --mem-per-cpu=3000 -t 5)
    alice gpuresv book --class medium --gpus 2 --nodes 2 --start now+10minutes --duration 1h
    catch_up
    greedy=$(start bob -w g1 --mem-per-cpu=3000 -t 5)
    wide=$(start bob -w g2 -c 13 -t 60)
    scontrol create reservation reservationname=loose users=carol nodes=g2 corecnt=2 flags=flex starttime=now duration=10
    in_cores=$(start carol --reservation loose -G1 -t 5)
    submit carol -G1 -t 5 --array=1-3 --wrap true
    eventually effect_is "$broke" 'later OnDemandLeaseDenied'
    effect_is "$greedy" 'adjusted MemoryTiedToCores'
    effect_is "$free" ''
    effect_is "$wide" 'later KeptOffPromisedCores'
    effect_is "$in_cores" 'refused NoReservation'

    waiting=$(submit carol --gres=gpu:large:2 -t 5)
    eventually 90 effect_is "$overstayer" 'stopped Preempted'
    eventually has_event "$waiting" RuntimeGuaranteed
    counted jobs 9
    counted 'effects | .unchanged + .sooner' 4
    has "$(gpuresv admin report)" '1  would have been stopped' "later +OnDemandLeaseDenied +1 +1" "$broke +bob +later .*budget"
    refused 1 . alice gpuresv admin report

    undisturbed "$overstayer"
    untouched "$overstayer" "$broke" "$greedy" "$in_cores" "$waiting"
    equal "$(<"slurm-$overstayer.out")" ''
    nothing_left_behind
    test ! -e notified

    sandbox-ctl kill gpuresvd && sandbox-ctl start gpuresvd
    effect_is "$overstayer" 'stopped Preempted'
    switch_to enforce
    equal "$(gpuresv list --all --json | jq 'map(.cost) | add + 0')" 0
    counted jobs 9
}

@test "a reload switches either way with jobs running and queued" {
    booking=$(book alice 2 now+1day 2h)
    running=$(start bob --gres=gpu:large:2 -t 30)
    first=$(submit carol --gres=gpu:large:2 -t 5)
    second=$(submit alice --gres=gpu:large:2 -t 5)
    await_reason "$second" ^WaitingInQueue
    echo 'mode = "observe"' >>/etc/slurm/gpuresv.toml
    has "$(job "$(submit alice -G1 -t 5 --hold)" admin_comment)" gpuresv:1:

    switch_to observe
    eventually untouched "$running" "$first" "$second"
    eventually nothing_left_behind
    reservation_is "$booking" cost 4
    scancel "$running"
    await_state "$first" RUNNING
    third=$(submit bob --gres=gpu:large:2 -t 5)

    switch_to enforce
    await_reason "$second" ^OnDemandLeaseDenied
    await_reason "$third" '^WaitingInQueue: position 2'
    equal "$(leases "$first" 'map("\(.cost) \(.end | fromdate)") | add')" "0 $(seconds "$(job "$first" EndTime)")"
    equal "$(leases "$running" 'map(.state) | add')" ended
    reservation_is "$booking" cost 4
    scancel "$first"
    await_state "$second" RUNNING
}

@test "a reservation app gets its leases back, and is asked for no more" {
    start_app
    use_app
    leased=$(start alice -G1 -t 30)
    sed -i '1i mode = "observe"' /etc/slurm/gpuresv.toml
    sandbox-ctl reload gpuresvd
    eventually mode_is observe
    job=$(start bob -G1 -t 30)
    eventually counted effects.unchanged 1
    eventually app_leases_are "$leased" pod-terminated
    app_leases_are "$job" ''
    undisturbed "$leased"
}

@test "a busy cluster observes, enforces, disables and removes, every job finishes, and Slurm is as it was" {
    slurm_as_it_is() {
        cat /etc/slurm/{slurm,plugstack}.conf
        scontrol show config | grep -vE 'as of|BOOT_TIME|NEXT_JOB_ID' && scontrol show partition && scontrol show reservation
    }
    # wave NAME: more than the cluster holds, of jobs that run until the file NAME exists.
    wave() {
        submit alice --gres=gpu:medium:3 -t 10 --array=1-2 --wrap "$(until_file "$1")"
        submit bob --gres=gpu:large:2 --time-min=5 -t 10 --wrap "$(until_file "$1")"
        submit carol -N2 --gres=gpu:medium:2 -t 10 --wrap "srun sh -c '$(until_file "$1")'"
        submit bob --mem-per-cpu=2000 -t 10 --wrap "$(until_file "$1")"
    } >/dev/null
    is_busy() { between "$(count_jobs -t running)" 3 99 && between "$(count_jobs -t pending)" 1 99; }
    # turn_over OLD NEW: a new wave queues behind the old one, which then ends.
    turn_over() {
        local old
        old=$(squeue -h -t running -o %i | paste -sd ,)
        wave "$2" && touch "$1"
        eventually jobs_are 0 -t running -j "$old" && eventually 60 is_busy
    }

    gpuresv admin disable
    sandbox-ctl stop gpuresvd && rm -r /run/sandbox/state/gpuresv && unplug
    before=$(slurm_as_it_is)
    wave stock && eventually is_busy

    echo 'mode = "observe"' >>/etc/slurm/gpuresv.toml
    plug_in && sandbox-ctl start gpuresvd
    turn_over stock observed
    between "$(gpuresv admin report --json | jq .jobs)" 2 99

    switch_to enforce
    book carol 1 now+1day 1h
    turn_over observed enforced
    eventually bash -c 'gpuresv list --all --json | jq -e "any(.kind == \"lease\" and .cost > 0)"'

    gpuresv admin disable
    turn_over enforced disabled
    sandbox-ctl stop gpuresvd && unplug
    mapfile -t left < <(squeue -h -o %A)
    untouched "${left[@]:?}"
    touch disabled
    eventually 60 jobs_are 0
    equal "$(squeue -hr --states=all -O State,RestartCnt | sort | uniq -c | xargs)" '20 COMPLETED 0'
    equal "$(slurm_as_it_is)" "$before"
    equal "$(sinfo -h -o %T)" idle
}

@test "another controller can change nothing while gpuresv only observes, and is told to try again" {
    key=$(new_key controller --scope read_write)
    ask=$(with "$key" GET /api/gpu-classes | jq -c '{on_demand: true, idempotency_key: "pod", username: "alice",
        group_name: "default", gpu_class_id: .[0].id, gpu_count: 1, duration_seconds: 600}')
    switch_to observe
    gets 503 'only observes.*"retryable":true' with "$key" POST /api/reservations "$ask"
    gets 200 '^200 \[\]' with "$key" GET /api/reservations
    switch_to enforce
    gets 201 '"status":"active"' with "$key" POST /api/reservations "$ask"
    all_as_described
}
