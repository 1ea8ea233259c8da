#!/usr/bin/env bats
# The lease queue, and best-effort jobs.

load helpers

@test "jobs start oldest first, each with its place and an estimated start" {
    running=$(start alice --gres=gpu:large:2 -t 10)
    first=$(submit bob --gres=gpu:large:2 -t 20)
    second=$(submit carol --gres=gpu:large:2 -t 20)
    await_reason "$second" '^WaitingInQueue: position 2 in line for large GPUs, start by 20'
    ends=$(seconds "$(why "$running" guaranteed_until)")
    # Each job is allowed five seconds to start, and estimates are rounded up to the minute.
    equal "$(seconds "$(why "$first" estimated_start)")" $(((ends + 59) / 60 * 60))
    equal "$(seconds "$(why "$second" estimated_start)")" $(((ends + 5 + 1200 + 59) / 60 * 60))

    scancel "$running"
    await_state "$first" RUNNING
    await_reason "$second" ^OnDemandLeaseDenied
}

@test "a short job fills the gap before the first in line, and nothing may push that start back" {
    running=$(start alice --gres=gpu:large:1 --time-min=10 -t 60)
    first=$(submit bob --gres=gpu:large:2 -t 20)
    await_reason "$first" ^OnDemandLeaseDenied
    planned=$(why "$first" estimated_start)

    long=$(submit carol --gres=gpu:large:1 -t 15)
    start carol --gres=gpu:large:1 -t 5
    await_reason "$long" '^WaitingInQueue: position 2'
    refused 1 'no room' carol gpuresv book --class large --gpus 1 --start now+15minutes --duration 5m
    refused 1 'promised to others' alice gpuresv extend --job "$running" --by 10m
    equal "$(why "$first" estimated_start)" "$planned"
}

@test "a 4-GPU job is not starved by an endless stream of 1-GPU jobs" {
    stream() { submit alice --gres=gpu:medium:1 -t 1 --wrap "until [ -e go ]; do sleep 0.5; done; sleep 2.$((RANDOM % 10))" >/dev/null; }
    for _ in {1..12}; do stream; done
    eventually jobs_are 8 -t running
    large=$(submit bob --gres=gpu:medium:4 -t 1)
    # A head start, so that the stream does not run dry on a slow machine.
    for _ in {1..16}; do stream; done
    touch go
    for ((round = 0; round < 150; round++)); do
        ! in_state "$large" RUNNING >/dev/null || break
        (($(count_jobs -t pending -u alice) > 8)) || stream
        sleep 0.1
    done
    in_state "$large" RUNNING
    between "$(count_jobs -t pending -u alice)" 1 16
}

@test "a 1,000-task array does not shut out a later user" {
    array=$(submit alice --gres=gpu:large:1 -t 5 --array=1-1000 --wrap 'sleep 2')
    eventually jobs_are 2 -t running
    job=$(start bob --gres=gpu:large:1 -t 5)
    between "$(count_jobs -j "$array")" 990 1000
}

@test "with fair share, who has used less goes first" {
    configure <<<'queue_order = "fairshare"'
    book alice 4 now 10h
    running=$(start carol --gres=gpu:large:2 -t 5)
    heavy=$(submit alice --gres=gpu:large:2 -t 5)
    light=$(submit bob --gres=gpu:large:2 -t 5)
    await_reason "$heavy" '^WaitingInQueue: position 2'
    scancel "$running"
    await_state "$light" RUNNING
    in_state "$heavy" PENDING
}

@test "a job with an open booking goes before the queue" {
    booking=$(book alice 1 now 1h --class large)
    start bob --gres=gpu:large:1 -t 5
    older=$(submit bob --gres=gpu:large:1 -t 5)
    equal "$(why "$(start alice --gres=gpu:large:1 -t 5)" reservation)" "$booking"
    in_state "$older" PENDING
}

@test "a CPU-only backlog does not starve a lease" {
    submit bob --array 1-200 -c 4 -t 1 --wrap 'sleep 4'
    eventually jobs_are 12 -t running
    job=$(submit alice --gres=gpu:medium:1 -c 12 -t 5)
    await_state "$job" RUNNING 40
}

@test "a best-effort job is free, has no guarantee and is the first to go" {
    configure <<<$'best_effort = true\nnotice = "10m"'
    job=$(start alice --gres=gpu:large:2 --gpuresv-best-effort --no-requeue --wrap 'env; exec sleep 900')
    eventually has_event "$job" BestEffortAdmitted 'no guarantee'
    eventually file_has "slurm-$job.out" GPURESV_RESERVATION
    lacks "$(<"slurm-$job.out")" GPURESV_GUARANTEED_UNTIL
    second=$(submit alice --gres=gpu:large:1 --gpuresv-best-effort)
    await_reason "$second" '^WaitingInQueue: best-effort jobs come last'

    start bob --gres=gpu:large:2 -t 5
    await_state "$job" PREEMPTED
    has_event "$job" Preempted 'for a waiting lease'
    equal "$(leases "$job" '.[0] | "\(.kind) \(.state) \(.cost)"')" 'best_effort ended 0'
    in_state "$second" PENDING
}

@test "every job of a best-effort partition is best-effort, and may use idle booked GPUs" {
    echo 'PartitionName=idle Nodes=h1' >>/etc/slurm/slurm.conf
    scontrol reconfigure
    configure <<<'best_effort_partitions = ["idle"]'
    book bob 2 now 1h --class large
    job=$(start alice -p idle -G2)
    equal "$(leases "$job" '.[0].kind')" best_effort
    start bob --gres=gpu:large:1 -t 5
    eventually was_requeued "$job"
}

@test "a job with several partitions uses the one that can run it" {
    scontrol create partitionname=short nodes=g1,g2 maxtime=5
    scontrol create partitionname=closed nodes=g1,g2 state=down
    catch_up
    equal "$(job "$(start alice -p short,gpu -t 60 --gres=gpu:medium:1)" Partition)" gpu
    equal "$(job "$(start alice -p closed,gpu -t 60 --gres=gpu:medium:1)" Partition)" gpu
}

@test "a heterogeneous job with a CPU-only component can name a booking" {
    booking=$(book alice 1 now 10m --class large)
    job=$(submit alice --gres=gpu:large:1 -t 5 --reservation "$booking" : -n 1 -t 5)
    await_state "$job" RUNNING 90
}

@test "a job behind one that is slow to leave is released once" {
    first=$(start alice --gres=gpu:large:2 -t 5 --wrap 'trap "sleep 8; exit" TERM; touch ready; sleep 900 & wait')
    second=$(submit bob --gres=gpu:large:2 -t 5)
    eventually test -e ready
    scancel "$first"
    await_state "$second" RUNNING
    no_event "$second" BlockedBySlurm
}
