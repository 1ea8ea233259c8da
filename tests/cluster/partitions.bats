#!/usr/bin/env bats
# A partition's limits and its lists of accounts, groups and QOS.
# sandbox: --accounting

load helpers

# Each partition has one rule that a job of alice's breaks if it is as in `asks`.
setup() {
    local rule
    asks=(--gres=gpu:medium:1 -N2 -t 5)
    sacctmgr -i add qos high flags=PartitionTimeLimit,PartitionMaxNodes
    sacctmgr -i modify user alice set qos+=high
    eventually bash -c 'scontrol show assoc_mgr flags=qos | grep QOS=high'
    for rule in short:MaxTime=4 one:MaxNodes=1 three:MinNodes=3 physics:AllowAccounts=physics nolab:DenyAccounts=lab \
        high:AllowQos=high nonormal:DenyQos=normal down:State=down; do
        scontrol create partition="${rule%%:*}" nodes=g1,g2,h1 "${rule#*:}"
    done
    catch_up
}

@test "nobody is stopped for a job that its partition will not start, and it says why it waits" {
    scontrol create partition=staff nodes=g1,g2,h1 state=down
    victim=$(start bob --gres=gpu:medium:4 -N2 --reservation "$(book bob 8 now 8s)")
    grouped=$(submit alice -p staff "${asks[@]}")
    scontrol update partition=staff allowgroups=students state=up
    eventually is_overstaying "$victim"
    await_reason "$grouped" '^PartitionConfig$'
    for row in short:PartitionTimeLimit one:PartitionNodeLimit three:PartitionNodeLimit physics:AccountNotAllowed \
        nolab:AccountNotAllowed high:QOSNotAllowed nonormal:QOSNotAllowed down:PartitionDown short,down:PartitionDown; do
        job=$(submit alice -p "${row%:*}" "${asks[@]}")
        await_reason "$job" "^${row#*:}$"
        equal "$(why "$job" code)" BlockedBySlurm
        equal "$(why "$job" waiting_helps)" "$([[ $row == *Down ]] && echo true || echo false)"
    done
    throughout 7 undisturbed "$victim"
    no_event "$victim" TerminationWarning
    lacks "$(</run/sandbox/log/gpuresvd.log)" 'cannot update'

    scontrol update partition=staff allowgroups=all
    await_state "$grouped" RUNNING
}

@test "of several partitions, a job uses one that would start it" {
    scontrol create partition=staff nodes=g1,g2,h1 allowgroups=students
    scontrol create partition=few nodes=g1,g2,h1 maxcpuspernode=1
    catch_up
    runs_in() {
        local job
        job=$(start "${@:2}")
        equal "$(job "$job" Partition)" "$1"
        no_event "$job" BlockedBySlurm
        scancel "$job"
    }
    runs_in gpu alice -p short,one,three,physics,nolab,high,nonormal,down,few,staff,gpu "${asks[@]}" -c2
    runs_in staff bob -p staff,gpu "${asks[@]}"
    runs_in high alice -p high,gpu --qos high "${asks[@]}"
}

@test "a partition's limits give way where they do in Slurm" {
    has_limit "$(start alice -p short --qos high "${asks[@]}")" 5:00
    start alice -p one --qos high "${asks[@]}"
    equal "$(job "$(start alice -p one --gres=gpu:medium:1 -N1-2 -t 5)" NumNodes)" 1

    lowered=$(start alice -p short --gres=gpu:large:1 --time-min=2 -t 60)
    eventually has_event "$lowered" RuntimeGuaranteed
    throughout 2 has_limit "$lowered" 4:00

    raised=$(submit alice -p short --gres=gpu:large:1 -t 5)
    await_reason "$raised" PartitionTimeLimit
    scontrol update job "$raised" timelimit=6
    await_state "$raised" RUNNING
}
