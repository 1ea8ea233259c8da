#!/usr/bin/env bats
# What a job needs of its nodes besides GPUs, cores and memory.
# sandbox: --slurm-conf layout.conf

load helpers

@test "a job is not blamed for another's bad constraints" {
    bad=$(submit alice -p odd -x x2 --gres=gpu:1 -t 5 -c 2 --core-spec 15)
    await_reason "$bad" BadConstraints
    good=$(submit alice -p odd -x x2 --gres=gpu:1 -t 5 -c 2)
    runs_unblamed() { shows "$good" BadConstraints && touch blamed; in_state "$good" RUNNING; }
    eventually runs_unblamed
    [[ ! -e blamed ]]
}

@test "a job gets a node that has its other generic resources, and another where they are in use" {
    first=$(start alice -p odd --gres=gpu:1,nic:2 -t 5)
    equal "$(job "$first" NodeList)" x1
    no_event "$first" BlockedBySlurm
    second=$(submit bob -p odd --gres=gpu:1,nic:1 -t 5)
    await_state "$second" RUNNING 60
    equal "$(job "$second" NodeList)" x2
    refused 1 "RequestInfeasible: .*3 of 'nic' beside its GPUs, and the most is 2" bob sbatch -p odd --gres=gpu:1,nic:3 --wrap true
}
