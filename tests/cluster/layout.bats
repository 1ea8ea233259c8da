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

@test "large counts of other generic resources choose the node, or have the job refused" {
    on() { equal "$(job "$(start alice -p odd -t 5 "${@:2}")" NodeList)" "$1" && scancel -u alice; }
    on x2 --gres=gpu:1,gpumem:40G
    on x2 --gres=gpu:1,gpumem:11811160065
    on x1 --gres=gpu:1,gpumem:11GB -x x2
    on x2 --gres=gpu:1,vast:8999P
    refused 1 "RequestInfeasible: .*100G of 'gpumem' beside its GPUs, and the most is 80G" submit bob -p odd --gres=gpu:1,gpumem:100G
    refused 1 "RequestInfeasible: .*9001P of 'vast'" submit bob -p odd --gres=gpu:1,vast:9001P
}
