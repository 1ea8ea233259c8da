#!/usr/bin/env bats
# Slurm's own preemption goes on as the site has set it.
# sandbox: --accounting

load helpers
load site

by_partition() {
    with_site PreemptType=preempt/partition_prio PreemptMode=REQUEUE \
        'PartitionName=owner Nodes=g1,h1 PriorityTier=10 PreemptMode=OFF' 'PartitionName=scavenger Nodes=g1,h1 PriorityTier=0'
}

@test "an owner's job preempts scavengers with and without GPUs, and both pay as usual" {
    by_partition
    scavenger=$(start bob -p scavenger --gres=gpu:large:2 -t 2-0)
    eventually has_event "$scavenger" RuntimeGuaranteed preemptable
    equal "$(leases "$scavenger" '.[0].cost')" 96
    refused 1 'lets Slurm preempt it' bob gpuresv extend --job "$scavenger" --by 1h
    rival=$(submit carol -p scavenger --gres=gpu:large:2 -t 5)
    await_reason "$rival" ^OnDemandLeaseDenied
    throughout 6 undisturbed "$scavenger"

    owner=$(start alice -p owner --gres=gpu:large:2 -t 60)
    was_requeued "$scavenger"
    no_event "$scavenger" TerminationWarning
    has_event "$owner" RuntimeGuaranteed 'guaranteed until'
    equal "$(leases "$scavenger" '.[0].cost < 0.1')" true

    cores=$(start bob -p scavenger -w g1 -c 16 -t 2-0)
    start alice -p owner --gres=gpu:medium:1 -t 60
    was_requeued "$cores"
}

@test "idle GPUs come before preempting, and a booking takes a scavenger's GPUs after a warning" {
    by_partition
    scavenger=$(start bob -p scavenger --gres=gpu:medium:4 -t 2-0 --gpuresv-no-overstay)
    start alice -p owner -G1 -t 60
    throughout 4 undisturbed "$scavenger"
    start alice --gres=gpu:medium:4 -t 60
    start carol --gres=gpu:medium:4 --reservation "$(book carol 4 asap 1h)"
    was_requeued "$scavenger"
    has_event "$scavenger" TerminationWarning 'for a booking'
}

@test "a QOS gives way after its PreemptExemptTime, and has the GraceTime that the site has set" {
    sacctmgr -i add qos spare PreemptMode=cancel PreemptExemptTime=00:00:12 GraceTime=00:00:08
    sacctmgr -i modify qos normal set preempt=spare
    sacctmgr -i modify user bob set qos+=spare
    with_site PreemptType=preempt/qos PreemptMode=REQUEUE
    script saver.sh <<<'trap "date +%s >told" TERM; while :; do sleep 0.2; done'
    scavenger=$(start bob --qos spare --gres=gpu:large:2 -t 2-0 --wrap 'exec srun ./saver.sh')
    began=$(started_at "$scavenger")
    eventually has_event "$scavenger" RuntimeGuaranteed
    between "$(($(seconds "$(why "$scavenger" guaranteed_until)") - began))" 11 13
    job=$(submit alice --gres=gpu:large:2 -t 60)
    await_state "$job" RUNNING 120
    in_state "$scavenger" PREEMPTED
    between "$(($(<told) - began))" 12 99
    between "$(($(started_at "$job") - $(<told)))" 7 99
    no_event "$job" BlockedBySlurm
}
