#!/usr/bin/env bats
# A job gets Slurm's defaults as it would without gpuresv, and the calendar counts them.
# sandbox: --slurm-conf defaults.conf

load helpers

# as_on_stock ROW...: `allocations` prints the same here as on a cluster without gpuresv.
as_on_stock() {
    local here=$BATS_TEST_DIRNAME
    "$here/../../contrib/sandbox" --stock --slurm-conf "$here/defaults.conf" "$here/allocations" "$@" >stock 3>&- &
    "$here/allocations" "$@" >gated
    wait $!
    diff stock gated
    equal "$(grep -c ': step TRES=' gated)" $#
    equal "$(gpuresv list --all --json | jq 'map(.job) | unique | length')" $#
}

@test "jobs and their steps get the memory and CPUs for each GPU that stock Slurm gives them" {
    as_on_stock \
        'sbatch -w g1 -G1' \
        'sbatch -w g1 -G1 -n8' \
        'sbatch -w g1 --gres=gpu:2 -c2 --mem-per-gpu=300' \
        'sbatch -w g1 -G1 --exclusive' \
        'sbatch -p bygpu --gres=gpu:2 -n4' \
        'sbatch -p bygpu --gpus-per-task=1 -n3' \
        'sbatch -p bygpu --gres=gpu:1 -N2 --ntasks-per-node=2' \
        'sbatch -p bygpu --gres=gpu:1 -N2 -n3 -c2' \
        'sbatch -p bygpu -G2 --mem-per-cpu=300' \
        'srun -p bygpu -G2 -n2' \
        'salloc -p bygpu --gpus-per-task=2 -n2' \
        'requeue -p bygpu -G2 -n2'
}

@test "memory limits, threads, sockets and alternate partitions give what they give on stock Slurm" {
    as_on_stock \
        'sbatch -p bynode -G1' \
        'sbatch -p bynode -G1 -n2' \
        'sbatch -p tight --gres=gpu:2 -n4' \
        'sbatch -p capped -G1 -n8' \
        'sbatch -p sockets -G1' \
        'sbatch -p threads -G1 -n4' \
        'salloc -p threads -G1 -n3 -c3' \
        'sbatch -p old -G1' \
        'requeue -p tight -G1 --mem=700'
}

# The other half of the node is booked, so a job starts only if it fits into a half.
starts() {
    echo "starts with $*"
    scancel "$(start alice -t 5 "$@")"
    eventually jobs_are 0
}

waits() {
    echo "waits with $*"
    local job
    job=$(submit alice -t 5 "$@")
    eventually 15 shows "$job" '^(OnDemandLeaseDenied|WaitingForNode)'
    scancel "$job"
}

@test "a lease does not take a booking's cores or memory through a default" {
    drain g2
    book bob 2 now 1h
    book bob 2 now 1h --class hyper
    starts -p threads -G1 -n8
    waits -p threads -G1 -n9
    starts -p threads -G1 -n16 --hint=multithread
    starts -p threads -G1 -n16 --cpus-per-gpu=16
    starts -p threads -G1 -n4 -c3
    waits -p threads -G1 -n5 -c3
    waits -p threads -G1 -n8 --mem-per-cpu=1001
    starts -p bynode -G1 --mem=4000
    waits -p bynode -G1
    starts -p tight -G1 -n4
    waits -p tight -G1 -n5
    starts -p sockets -G1
    waits -p sockets -G1 -n2
    equal "$(gpuresv events --json | jq 'map(select(.code == "BlockedBySlurm")) | length')" 0
}

@test "a job with --mem is not counted with DefMemPerGPU, also after a requeue" {
    job=$(start alice -w g1 -G1 -t 5 --mem=13000)
    second=$(submit bob -w g1 -G1 -t 5 --mem=3001)
    await_reason "$second" '^(OnDemandLeaseDenied|WaitingForNode)'
    no_event "$second" BlockedBySlurm

    alice scontrol requeuehold "$job"
    await_state "$second" RUNNING
    await_reason "$job" '^JobHeldUser$'
    alice scontrol update job "$job" starttime=now
    alice scontrol release "$job"
    await_reason "$job" '^(OnDemandLeaseDenied|WaitingForNode)'
    no_event "$job" BlockedBySlurm
}

@test "a requeued job whose tasks do not divide over its nodes has as many as before" {
    job=$(start alice -p bygpu --gpus-per-task=1 -n5 -N2 -c1 -t 5 --mem=100)
    alice scontrol requeuehold "$job"
    is_unpinned() { has "$(scontrol show job "$job")" 'ReqNodeList=\(null\)'; }
    eventually is_unpinned
    equal "$(job "$job" NumTasks)" 5
}

@test "a lease is as long as the DefaultTime that Slurm gave the job" {
    job=$(start alice -p large,bygpu --gres=gpu:medium:1)
    has_limit "$job" 20:00
    eventually has_event "$job" RuntimeGuaranteed ' for (20m|19m59s)\.'

    # A job stays in the partition that was the default when it was submitted.
    job=$(submit alice --gres=gpu:medium:1 -t 5 --begin=now+3)
    scontrol update partition=large default=yes
    await_state "$job" RUNNING
}
