#!/usr/bin/env bats
# Every way to ask for GPUs is counted and charged as Slurm allocates it.
# sandbox: --slurm-conf forms.conf
# shellcheck disable=SC2016 # `eval` expands these.

load helpers

shopt -s extglob

allocated_gpus() {
    scontrol -d show job "$1" | sed -n 's/^ *Nodes=\(\S*\) CPU_IDs.*GRES=/\1 /p' | while read -r nodes gres; do
        echo "${gres//\(*([^)])\)/}" | tr , '\n' | awk -F : -v nodes="$(scontrol show hostnames "$nodes" | wc -l)" '/^gpu/ { print $NF * nodes }'
    done | awk '{ total += $1 } END { print total + 0 }'
}

# counts GPUS CLASS OPTION...
counts() {
    echo "with ${*:3}"
    local job
    job=$(start alice -t 60 "${@:3}")
    eventually has_event "$job" RuntimeGuaranteed
    equal "$(allocated_gpus "$job")" "$1"
    equal "$(leases "$job" 'map("\(.gpus) \(.class) \(.cost | round)") | join(",")')" "$1 $2 $1"
    no_event "$job" BlockedBySlurm
    equal "$(gpuresv show "$(leases "$job" '.[0].id')" --json | jq '.entries | length')" 1
    scancel "$job"
    eventually jobs_are 0
}

@test "per node and per job" {
    counts 1 medium --gres=gpu
    counts 2 medium --gres=gpu:medium:2
    counts 1 large --gres=gpu:large
    counts 2 large --gres=gpu:large:1,gpu:large:2
    counts 6 medium --gpus-per-node=3 -N2
    counts 3 medium --gpus=3
    counts 6 medium --gpus=medium:6
    counts 6 medium --gpus=6 -c 4
    counts 5 medium --gpus=5
    counts 4 medium --gpus=4 -N2
    counts 4 medium --gpus=medium:4 --gpus-per-node=medium:2
}

@test "per task and per socket" {
    counts 3 medium --gpus-per-task=1 -n3
    counts 6 medium --gpus-per-task=medium:2 -n3
    counts 7 medium --gpus-per-task=1 -n7
    counts 4 medium --gpus-per-task=1 --ntasks-per-node=2 -N2
    counts 4 medium --gpus-per-task=2 --gpus=4
    counts 2 medium --gpus-per-socket=1 --sockets-per-node=2 -n2
    counts 2 medium --ntasks-per-gpu=2 -n4
    counts 3 medium --ntasks-per-gpu=2 --gpus=3
}

@test "node ranges and tasks that spill over" {
    counts 4 medium --gres=gpu:2 -N1-3
    counts 2 medium --gres=gpu:1 -n20
    counts 2 medium --gres=gpu:1 -n3 -c8
    counts 2 large --gres=gpu:large:2 -N1-2
    counts 1 medium --gres=gpu:1 -n4 --overcommit -N1

    blocker=$(start bob --gres=gpu:medium:4 -t 5)
    job=$(start alice --gres=gpu:medium:2 -N1-2 -t 5)
    equal "$(allocated_gpus "$job") $(leases "$job" '.[0].gpus')" '2 2'
    undisturbed "$blocker"
}

@test "whole nodes" {
    counts 4 medium --exclusive --gres=gpu:1
    counts 4 medium --exclusive
    counts 4 medium --exclusive --gres=none
    counts 2 large --exclusive -w h1
    counts 8 medium -p whole -N2
    counts 4 tiny+huge -p mixed --exclusive
    counts 1 medium --exclusive=user --gres=gpu:1
}

@test "a whole-node job that names no GPU keeps to nodes without, where its partition has them" {
    job=$(start alice -p both --exclusive)
    equal "$(job "$job" NodeList) $(leases "$job" length)" 'c1 0'
    second=$(submit alice -p both --exclusive)
    alice scontrol update job "$second" excnodelist=
    throughout 5 in_state "$second" PENDING
    has "$(scontrol show job "$second")" ExcNodeList=h1
}

@test "an update that Slurm refuses halfway brings no job of an exclusive partition onto GPUs" {
    scontrol create partition=alone nodes=h1,c1 oversubscribe=exclusive
    catch_up
    job=$(submit alice -p alone --hold)
    start alice -p alone
    sandbox-ctl stop gpuresvd
    refused 1 'Invalid feature' alice scontrol update job "$job" excnodelist= features=nonesuch
    alice scontrol release "$job"
    throughout 5 in_state "$job" PENDING
    sandbox-ctl start gpuresvd
    eventually eval 'has "$(scontrol show job "$job")" ExcNodeList=h1 Priority=[1-9]'
}

@test "several partitions, two types on a node and no type at all" {
    counts 2 large -p whole,large --gres=gpu:large:2
    counts 2 huge -p mixed --gres=gpu:huge:2
    counts 3 tiny+huge -p mixed --gres=gpu:tiny:1,gpu:huge:2
    counts 2 gpu -p odd -w u1 --gres=gpu:2

    configure <<<$'[class.tiny]\nrate = 2'
    job=$(start alice -p mixed --gres=gpu:2 -t 60)
    has "$(scontrol -d show job "$job")" 'GRES=gpu:huge:2'
    job=$(start alice -p mixed --gpus=2 -t 60)
    equal "$(leases "$job" '.[0] | "\(.class) \(.cost | round)"')" 'tiny 4'
}

@test "an untyped request takes an own booking, then the cheapest class, and never an explicit-only one" {
    configure <<<$'[class.medium]\nrate = 2'
    booking=$(book bob 1 now 1h)
    equal "$(why "$(start bob -G1 -t 5)" reservation)" "$booking"
    equal "$(job "$(start alice -G2 -t 5)" NodeList)" h1
    has "$(job "$(start alice -G1 -t 5)" NodeList)" '^g'

    configure <<<$'[class.huge]\nexplicit_only = true'
    start alice -p mixed -G2 -t 5
    await_reason "$(submit alice -p mixed -G1 -t 5)" '^OnDemandLeaseDenied: no capacity for 1 tiny GPU'
    start alice -p mixed -G huge:1 -t 5
}

# one_at_a_time OPTION...: of two such jobs on one node, the second waits without being released in vain.
one_at_a_time() {
    echo "with $*"
    local first second
    first=$(start alice -t 5 "$@")
    second=$(submit alice -t 5 "$@")
    await_reason "$second" '^(OnDemandLeaseDenied|WaitingForNode)'
    scancel "$first"
    await_state "$second" RUNNING
    no_event "$second" BlockedBySlurm
    scancel "$second"
    eventually jobs_are 0
}

side_by_side() {
    start alice -t 5 "$@" && start alice -t 5 "$@" && scancel -u alice && eventually jobs_are 0
}

@test "cores and memory are counted as Slurm counts them" {
    one_at_a_time -w g1 -G2 --mem-per-gpu=4001
    side_by_side -w g1 -G2 --mem-per-gpu=4000
    one_at_a_time -w g1 -G1 --cpus-per-gpu=9
    side_by_side -w g1 -G2 --cpus-per-gpu=4
    one_at_a_time -w g1 -G1 --mem=0
    side_by_side -p large -G1
}

@test "threads, and what is kept for the system, are counted as Slurm counts them" {
    one_at_a_time -p odd -w t1 -G1 -c9 --mem=100
    side_by_side -p odd -w t1 -G1 -c8 --mem=100
    one_at_a_time -p odd -w t1 -G1 -c5 --mem=100 --threads-per-core=1
    one_at_a_time -p odd -w s1 -G1 -c7 --mem=100
    side_by_side -p odd -w s1 -G1 -c6 --mem=6000
    refused 1 'RequestInfeasible: .*13 CPUs.*the most is 12' submit alice -p odd --gres=gpu:spec:1 -c13 --mem=100
    refused 1 'RequestInfeasible: .*12001 MB.*the most is 12000 MB' submit alice -p odd --gres=gpu:spec:1 --mem=12001
}

@test "constraints, node lists and exclusions choose the nodes" {
    on() { equal "$(job "$(start alice -p odd -t 5 -G1 "${@:2}")" NodeList)" "$1" && scancel -u alice; }
    on t2 -C slow
    on t1 -C 'new&fast'
    on t2 -C '(fast|slow)&new' -x t1
    on m1 -C 'mixed|slow' -x 't[1-2]'
    on t1 -C '[fast|mixed]' -x m1
    on s1 -w s1
    equal "$(job "$(start alice -p odd -t 5 --gres=gpu:1 -N2 -C '[fast*1&slow*1]')" NodeList)" 't[1-2]'
    reservation_is "$(book bob 1 now 1h --class hyper --constraint slow)" 'nodes[0]' t2
}

@test "a job's runtime comes from its partition, or else from default_runtime" {
    length() { leases "$1" '.[0] | (.end | fromdate) - (.start | fromdate)'; }
    configure <<<$'lease_buffer = "10m"\ndefault_runtime = "20m"'
    between "$(length "$(start alice -p large -G1)")" 419 420
    between "$(length "$(start alice -G1)")" 1799 1800
    between "$(length "$(start alice -G1 --time-min=5 -t 60)")" 899 900
    between "$(length "$(start alice -G1 --time-min=5 -t 8)")" 479 480
}

@test "a job that has its limit from DefaultTime gets the longest lease, also after an update" {
    scontrol update partition=gpu defaulttime=14-0
    catch_up
    job=$(submit alice -G1 --hold)
    alice scontrol release "$job"
    eventually has_event "$job" RuntimeGuaranteed ' for (7d|6d23h59m59s)\.'
}

@test "a job with --deadline starts if its --time-min fits, and runs no longer than until then" {
    job=$(start alice -G1 --time-min=5 -t 120 --deadline=now+1790)
    eventually has_event "$job" RuntimeGuaranteed ' for (5m|4m59s)\.'
    throughout 2 has_limit "$job" 29:00

    # Slurm makes up a --time-min of a minute for this one, which is not its runtime.
    configure <<<'default_runtime = "20m"'
    job=$(submit alice -G1 --deadline=now+1790 --hold)
    alice scontrol release "$job"
    eventually has_event "$job" RuntimeGuaranteed ' for (20m|19m59s)\.'

    scontrol create reservation reservationname=works users=root flags=maint,ignore_jobs nodes=all starttime=now+10minutes duration=10
    catch_up
    job=$(start alice -G1 --time-min=5 -t 120 --deadline=now+1790)
    eventually has_limit "$job" 29:00
}

@test "GPUs of a partition that is not managed are left to Slurm" {
    configure <<<'partitions = ["gpu"]'
    job=$(start alice -p mixed -G1)
    lacks "$(scontrol show job "$job")" AdminComment

    book bob 2 now 1h --class large
    moved=$(submit alice -p mixed -G2 --begin=now+1hour)
    alice scontrol update job "$moved" partition=gpu reqnodelist=h1 starttime=now
    await_reason "$moved" '^(OnDemandLeaseDenied|WaitingForNode)'
    alice scontrol update job "$moved" partition=mixed reqnodelist=
    await_state "$moved" RUNNING
    equal "$(leases "$moved" length)" 0
}

@test "a held job whose partition comes to be managed needs a lease" {
    configure <<<'partitions = ["large"]'
    named=$(submit alice -p mixed -G1 -t 5 --hold)
    # This one names no GPU, but its partition gives it all of a node's.
    whole=$(submit alice -p whole -t 5 --hold)
    lacks "$(scontrol show job)" AdminComment
    configure <<<'partitions = ["large", "mixed", "whole"]'
    throughout 2 jobs_are 0 -t running
    for job in "$named" "$whole"; do
        alice scontrol release "$job"
        await_state "$job" RUNNING
        eventually has_event "$job" RuntimeGuaranteed
        equal "$(leases "$job" length)" 1
    done
}

@test "what a job asks of a node's disk, sockets, cores and threads chooses its node, or has it refused" {
    on() { equal "$(job "$(start alice -t 5 -G1 "${@:2}")" NodeList)" "$1" && scancel -u alice; }
    on t2 -p odd --tmp=50
    on t2 -p odd --threads-per-core=2 -x t1
    on u1 -p odd --cores-per-socket=9
    on m1 -p odd --sockets-per-node=3
    on m1 -p odd --ntasks-per-socket=1 -n3 -N1
    on g1 -p few -c4
    never() { refused 1 "RequestInfeasible: .*$1" submit alice -G1 "${@:2}"; }
    never '101 MB of temporary disk, and the most is 100' -p odd --tmp=101 -G hyper:1
    never '9 cores on a socket, and the most is 8' --cores-per-socket=9
    never '3 sockets on a node, and the most is 2' --sockets-per-node=3
    never '3 sockets on a node, and the most is 2' --ntasks-per-socket=1 -n3 -N1
    never '2 threads on a core, and the most is 1' --threads-per-core=2
    never '5 CPUs on a node, and the most is 4 in its partition' -p few -c5
    never '16 CPUs on a node, and the most is 4 in its partition' -p few --exclusive

    job=$(submit alice -p odd -G1 -t 5 --hold)
    alice scontrol update job "$job" mintmpdisknode=50
    alice scontrol release "$job"
    await_state "$job" RUNNING
    equal "$(job "$job" NodeList)" t2
}
