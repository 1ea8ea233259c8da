#!/usr/bin/env bats
# The main story: book, lease, guarantee, overstay, reclaim.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers

@test "a booked job waits behind a fence, and starts as its booking opens" {
    booking=$(book alice 2 now+12 10m)
    job=$(submit alice --gres=gpu:medium:2 -t 5 --wrap 'env; cat "$GPURESV_STATUS_FILE"; sleep 900')
    await_reason "$job" "^WaitingForReservation: booking $booking \(2 medium GPUs, .* UTC\)"
    has "$(own_reservations)" "Nodes=$(reservation "$booking" 'nodes[0]') NodeCnt=1 CoreCnt=8 "
    equal "$(why "$job" estimated_start)" "$(reservation "$booking" start)"

    await_state "$job" RUNNING
    opens=$(seconds "$(reservation "$booking" start)")
    between "$(started_at "$job")" "$opens" $((opens + 2))
    end=$(reservation "$booking" end)
    eventually file_has "slurm-$job.out" "GPURESV_GUARANTEED_UNTIL=$end" "GPURESV_RESERVATION=$booking" \
        '"state": "guaranteed"' "\"guaranteed_until\": \"$end\""
    eventually eval 'equal "$(job "$job" Reservation)" "(null)"'
    alice gpuresv cancel "$booking"
    eventually only_guards_are_left
}

@test "sbatch, srun and salloc get a lease at once" {
    job=$(start bob -G1 -t 5)
    equal "$(leases "$job" '.[0] | [.kind, .state, .gpus, .user] | join(" ")')" 'lease open 1 bob'
    eventually has_event "$job" RuntimeGuaranteed 'Started with 1 medium GPU' 'guaranteed until'
    has "$(bob timeout 20 srun -G1 -t 5 printenv GPURESV_GUARANTEED_UNTIL)" '^20..-..-..T..:..:..Z$'
    has "$(bob timeout 20 salloc -G1 -t 5 srun printenv GPURESV_RESERVATION)" '^[0-9]+$'
    eventually jobs_are 1
    eventually eval 'equal "$(ls /run/gpuresv/*.json)" "/run/gpuresv/$job.json"'
}

@test "with the class full a job says so, starts when a GPU frees, and pays for the time used" {
    first=$(start alice --gres=gpu:large:2 -t 60)
    second=$(submit bob --gres=gpu:large:1 -t 60)
    await_reason "$second" '^OnDemandLeaseDenied: no capacity for 1 large GPU, retrying, start by '
    equal "$(why "$second" waiting_helps)" true
    equal "$(leases "$first" '.[0].cost')" 2

    throughout 2 in_state "$second" PENDING
    scancel "$first"
    await_state "$second" RUNNING 5
    ran=$(($(seconds "$(job "$first" EndTime)") - $(started_at "$first")))
    equal "$(leases "$first" '.[0] | [.state, (.cost * 3600 | round)] | join(" ")')" "ended $((ran * 2))"
}

@test "an overstayer runs on until a booked job needs its GPUs, and then gets a warning and its whole grace" {
    script train.sh <<'EOF'
trap 'echo $EPOCHREALTIME >term' TERM
while :; do echo $EPOCHREALTIME >>alive; cp "$GPURESV_STATUS_FILE" status.new && mv -f status.new status; sleep 0.1; done
EOF
    own=$(book alice 2 now+4 4s --class large)
    victim=$(start alice --gres=gpu:large:2 --reservation "$own" --no-requeue train.sh)
    eventually file_has status '"state": "overstaying"'
    throughout 3 undisturbed "$victim"
    no_event "$victim" TerminationWarning

    booking=$(book bob 2 now+12 10m --class large)
    opens=$(seconds "$(reservation "$booking" start)")
    job=$(submit bob --gres=gpu:large:2 -t 5)
    eventually file_has status "\"earliest_stop\": \"$(date -ud "@$((opens - 3))" +%FT%TZ)\""
    has_event "$victim" TerminationWarning 'for a booking at' "gpuresv extend --job $victim"

    await_state "$job" RUNNING
    between "$(started_at "$job")" "$opens" $((opens + 2))
    await_state "$victim" PREEMPTED
    between "$(cut -d . -f 1 term)" $((opens - 3)) $((opens - 2))
    # It was last seen alive within one turn of its loop before the grace was over.
    awk -v term="$(<term)" -v alive="$(tail -n 1 alive)" 'BEGIN { exit !(alive - term > 2.3) }'
    has_event "$victim" Preempted 'for a booking at' 'after overstaying by [0-9]+s'
    file_has "slurm-$victim.out" 'gpuresv: TerminationWarning: ' 'gpuresv: Preempted: '
}

@test "a job that exits 0 on SIGTERM does not end as COMPLETED" {
    own=$(book alice 2 now+4 4s --class large)
    victim=$(start alice --gres=gpu:large:2 --reservation "$own" --no-requeue --wrap 'trap "exit 0" TERM; sleep 900 & wait')
    job=$(submit bob --gres=gpu:large:2 -t 1 --reservation "$(book bob 2 asap 10m --class large)")
    await_state "$job" RUNNING
    await_state "$victim" PREEMPTED
}

@test "a booking that collides with a guarantee is refused with the next free slot" {
    job=$(start alice --gres=gpu:large:1 -t 30)
    guarantee=$(why "$job" guaranteed_until)
    run bob gpuresv book --class large --gpus 2 --start now+60 --duration 1h --json
    equal "$status" 1
    equal "$(jq -r '[.code, .retryable, .not_before] | join(" ")' <<<"$output")" "capacity_physical true $guarantee"
    refused 1 'The next slot that fits starts at 20' bob gpuresv book --class large --gpus 2 --duration 1h

    book bob 2 "$guarantee" 1h --class large
    undisturbed "$job"
    equal "$(why "$job" guaranteed_until)" "$guarantee"
}

@test "the owner cannot release the hold" {
    book bob 2 now 1h --class large
    job=$(submit alice --gres=gpu:large:1 -t 5)
    await_reason "$job" ^OnDemandLeaseDenied
    refused 1 'denied' alice scontrol release "$job"
    refused 1 'denied' scontrol release "$job"
    throughout 4 in_state "$job" PENDING
    await_reason "$job" ^OnDemandLeaseDenied
}

@test "a CPU-only job runs as on stock Slurm" {
    job=$(submit alice -c 2 --wrap 'env | grep -c "^GPURESV_[RGS]"; true')
    lacks "$(job "$job" Reason)" Held
    await_state "$job" COMPLETED
    lacks "$(scontrol show job "$job")" AdminComment
    equal "$(job "$job" NumCPUs) $(<"slurm-$job.out")" '2 0'
    equal "$(gpuresv list --all --json | jq length) $(gpuresv events --json | jq length)" '0 0'
}

@test "a backlog of CPU-only jobs cannot take a booking's cores" {
    booking=$(book alice 3 now+20 10m)
    node=$(reservation "$booking" 'nodes[0]')
    submit bob --array 1-40 -c 2 -t 60
    # All 48 cores but the booking's 12.
    eventually jobs_are 18 -t running
    job=$(submit alice --gres=gpu:medium:3 -c 12 -t 5)
    await_state "$job" RUNNING
    opens=$(seconds "$(reservation "$booking" start)")
    between "$(started_at "$job")" "$opens" $((opens + 2))
    equal "$(job "$job" NodeList) $(job "$job" NumCPUs)" "$node 12"

    # They are still the booking's when its job has ended.
    scancel "$job"
    throughout 4 eventually 5 jobs_are 18 -t running
    start alice --gres=gpu:medium:3 -c 12 -t 5
}

@test "killing the daemon loses no booking and no job" {
    booking=$(book alice 2 now+8 10m)
    booked=$(submit alice --gres=gpu:medium:2 -t 5)
    running=$(start bob --gres=gpu:large:1 -t 5)
    ending=$(start bob --gres=gpu:large:1 -t 5)
    sandbox-ctl kill gpuresvd

    run carol sbatch -G1 -t 5 --wrap 'sleep 900'
    has "$output" 'ServiceUnavailable: .*safe'
    late=${output##* }
    refused 3 'ServiceUnavailable: .*safe' carol gpuresv why "$late"
    scancel "$ending"
    start carol -c 1
    in_state "$late" PENDING

    sandbox-ctl start gpuresvd
    await_state "$late" RUNNING
    await_state "$booked" RUNNING
    undisturbed "$running"
    reservation_is "$booking" 'jobs[0]' "$booked"
    equal "$(leases "$running" length) $(leases "$ending" 'map(.state) | join(" ")')" '1 ended'
}

@test "restarting slurmctld loses no booking and no job" {
    booking=$(book alice 2 now+10 10m)
    booked=$(submit alice --gres=gpu:medium:2 -t 5)
    running=$(start bob --gres=gpu:large:2 -t 5)
    queued=$(submit bob --gres=gpu:large:1 -t 5)
    await_reason "$queued" ^OnDemandLeaseDenied
    sandbox-ctl stop slurmctld
    reservation_is "$booking" gpus 2
    sandbox-ctl start slurmctld

    await_state "$booked" RUNNING 60
    undisturbed "$running"
    await_reason "$queued" ^OnDemandLeaseDenied
    equal "$(leases "$running" 'map(.state) | join(" ")')" open
    scancel "$running"
    await_state "$queued" RUNNING
}

@test "a bad option, time or class gets an error that names it, and changes nothing" {
    refused 2 "'--gpu' is not understood. Did you mean '--gpus'" alice gpuresv book --class medium --gpu 2 --duration 1h
    refused 2 "--gpus: 'two' is not a whole number" alice gpuresv book --class medium --gpus two --duration 1h
    refused 2 '--gpus: 0 is not between' alice gpuresv book --class medium --gpus 0 --duration 1h
    refused 2 "--start: 'next blue moon' is not a time" alice gpuresv book --class medium --start 'next blue moon' --duration 1h
    refused 2 "'09:00' is not understood. Put a value with blanks in quotes" alice gpuresv book --class medium --start tomorrow 09:00 --duration 1h
    refused 2 '2020-01-01 00:00 UTC, is in the past' alice gpuresv book --class medium --start 2020-01-01 --duration 1h
    refused 2 "--duration: '8 parsecs' is not a duration" alice gpuresv book --class medium --duration '8 parsecs'
    refused 2 '--duration is required' alice gpuresv book --class medium
    refused 2 'Name a class with --class: large, medium' alice gpuresv book --duration 1h
    refused 1 "UnknownGpuClass: .*'Medium'.*large, medium. Did you mean 'medium'" alice gpuresv book --class Medium --duration 1h
    refused 1 'RequestInfeasible: .*9 medium GPUs.*8 GPUs on 2 nodes' alice gpuresv book --class medium --gpus 9 --duration 1h
    refused 2 "'lst' is not understood. Did you mean 'list'" alice gpuresv lst
    refused 2 "'abc' is not a job's number" alice gpuresv why abc
    refused 1 'no reservation 7' alice gpuresv cancel 7
    equal "$(gpuresv list --all --json | jq length)" 0
    only_guards_are_left
}

@test "a bad configuration line is named, and the old settings stay" {
    configure <<<$'[class.medium]\nrate = 3'
    printf 'notice = "5s"\n\ngrase = "1m"\n' >/etc/slurm/gpuresv.toml
    refused 1 "gpuresv.toml:3: unknown key 'grase'. Did you mean 'grace'" gpuresvd --check
    sandbox-ctl reload gpuresvd
    eventually bash -c 'gpuresv status | grep "gpuresv.toml:3: unknown key .* old settings stay"'
    reservation_is "$(book alice 1 now 1h)" cost 3

    sandbox-ctl stop gpuresvd
    echo 'grace = 60' >/etc/slurm/gpuresv.toml
    refused 1 'gpuresv.toml:1: grace: expected a duration in quotes' as-user slurm gpuresvd
}

@test "configure refuses the source of another Slurm release" {
    mkdir -p source/src/slurmctld build
    touch source/src/slurmctld/slurmctld.h
    printf '  Version:\t21.08.5\n' >source/META
    cd build
    refused 1 'is Slurm 21.08.5, but the installed headers are Slurm [0-9.]+. They must be of the very same release' \
        "$BATS_TEST_DIRNAME/../../configure" --quiet --with-slurm-source=../source
}

@test "a second daemon refuses to start" {
    refused 1 'another gpuresvd holds' as-user slurm gpuresvd
    refused 1 "as Slurm's SlurmUser, slurm" gpuresvd
    start alice -G1
}
