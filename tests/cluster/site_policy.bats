#!/usr/bin/env bats
# The site's own Slurm policy still holds for GPU jobs and bookings.
# sandbox: --accounting

load helpers

@test "jobs and bookings get the nodes of the lowest Weight" {
    scontrol update nodename=g1 weight=100
    catch_up
    equal "$(job "$(start alice --gres=gpu:medium:1 -t 5)" NodeList)" g2
    equal "$(job "$(start bob --gres=gpu:medium:1 --reservation "$(book bob 1 now 1h)")" NodeList)" g2
    equal "$(job "$(start alice --gres=gpu:medium:3 -t 5)" NodeList)" g1
    # g1 is now the tighter fit.
    equal "$(job "$(start alice --gres=gpu:medium:1 -t 5)" NodeList)" g2
}

@test "a lease may be as long as the partition's MaxTime, unless the workspace says otherwise" {
    scontrol create partition=long nodes=h1 maxtime=14-0
    catch_up
    eventually has_event "$(start alice -p long -G1 -t 10-0)" RuntimeGuaranteed ' for (10d|9d23h59m)'
    configure <<<$'[workspace.default]\nmax_lease = "168h"'
    await_reason "$(submit alice -p long -G1 -t 10-0)" 'longer than the longest lease'
}

@test "jobs and bookings belong to the workspace of Slurm's account, or of one above it" {
    sacctmgr -i add account physics
    sacctmgr -i add account optics parent=physics
    sacctmgr -i add user alice,bob account=optics
    sacctmgr -i modify user alice set defaultaccount=optics
    eventually bash -c 'scontrol show assoc_mgr flags=users | grep "alice.*DefAccount=optics"'
    configure <<<$'default_workspace = "open"\n[workspace.open]\n[workspace.physics]\naccounts = ["physics"]'
    paid_by() { equal "$(leases "$(start "${@:2}" --gres=gpu:medium:1 -t 5)" '.[0].workspace')" "$1"; }
    paid_by physics alice
    paid_by physics bob -A optics
    paid_by open bob

    job=$(submit bob --gres=gpu:medium:1 -t 5 --hold)
    bob scontrol update job "$job" account=optics
    bob scontrol release "$job"
    await_state "$job" RUNNING
    equal "$(leases "$job" '.[0].workspace')" physics

    booking=$(book alice 1 now 1h --class large)
    reservation_is "$booking" workspace physics
    equal "$(why "$(start alice --gres=gpu:large:1 --reservation "$booking")" reservation)" "$booking"
}

@test "nobody books more than Slurm's limits would let them run" {
    sacctmgr -i modify user bob set GrpTRES=gres/gpu=2
    sacctmgr -i modify user carol set MaxSubmitJobs=0
    sacctmgr -i modify qos normal set MaxTRESPerUser=gres/gpu=3
    eventually bash -c 'scontrol show assoc_mgr flags=qos,assoc users=bob,carol | grep -q "MaxSubmitJobs=0"'
    eventually bash -c '! as-user alice gpuresv book --class medium --gpus 4 --duration 1h --dry-run'
    refused 1 "Slurm's limits.* 3 GPUs at once" alice gpuresv book --class medium --gpus 4 --duration 1h
    refused 1 "Slurm's limits.* 2 GPUs at once" bob gpuresv book --class medium --gpus 3 --duration 1h
    book bob 2 now 1h
    refused 1 'already holds 2' bob gpuresv book --class large --duration 1h
    book bob 2 now+2hours 1h
    sacctmgr -i modify qos normal set LimitFactor=1.5
    eventually bob gpuresv book --class large --duration 1h
    refused 1 'no partition that you may book' carol gpuresv book --class large --duration 1h
    refused 1 'no partition that you may book' setpriv --reuid 65534 --regid 65534 --clear-groups gpuresv book --class large --duration 1h
}

@test "a booking lies only on nodes that its owner may use, and follows a change of access" {
    sacctmgr -i add account physics
    sacctmgr -i add user alice account=physics
    scontrol create partition=owner nodes=g1 allowaccounts=physics
    scontrol create partition=debug nodes=h1 maxtime=30
    scontrol update partition=gpu nodes=g2
    catch_up
    booking=$(book bob 4 now+1hour 1h)
    reservation_is "$booking" 'nodes | join(",")' g2
    refused 1 'no room' carol gpuresv book --class medium --start now+1hour --duration 1h
    refused 1 'may not book partition .owner' bob gpuresv book --class medium -p owner --duration 1h
    refused 1 'may book \(gpu\) cannot hold 8' bob gpuresv book --class medium --gpus 8 --duration 1h
    refused 2 'not one partition' bob gpuresv book --class medium -p nowhere --duration 1h
    eventually alice gpuresv book --class medium -p owner --duration 10m

    refused 1 'MaxTime is under 4h' bob gpuresv book --class large --duration 1h
    refused 1 'MaxTime is under 4h' bob gpuresv extend "$(book bob 1 now 30m --class large)" --by 1m

    scontrol update partition=gpu allowaccounts=physics
    eventually booking_event "$booking" ReservationDegraded 'closed to you'
    scontrol update partition=owner allowaccounts=all
    eventually booking_event "$booking" ReservationRestored
    reservation_is "$booking" 'nodes | join(",")' g1

    configure <<<'unbookable_partitions = ["debug"]'
    refused 1 'cannot hold 1 large' carol gpuresv book --class large --duration 5m
}

@test "a job that requeues itself goes behind those that have waited" {
    first=$(start alice --gres=gpu:large:2 -t 5)
    holder=$(submit carol --gres=gpu:large:2 -t 5)
    waiter=$(submit bob --gres=gpu:large:2 -t 5)
    eventually past $(($(now) + 1))
    alice scontrol requeue "$first"
    await_state "$holder" RUNNING
    await_reason "$first" '^WaitingInQueue: position 2'
    scancel "$holder"
    await_state "$waiter" RUNNING
}

@test "a job that a limit will always hold stops nobody, and starts when the limit is raised" {
    sacctmgr -i modify user alice set MaxTRESPerJob=gres/gpu=1
    eventually bash -c 'scontrol show assoc_mgr flags=assoc users=alice | grep -q "MaxTRESPJ=gres/gpu=1"'
    victim=$(class=large overstayer bob 2)
    eventually is_overstaying "$victim"
    job=$(submit alice --gres=gpu:large:2 -t 5)
    await_reason "$job" '^AssocMaxGRESPerJob$'
    throughout 7 undisturbed "$victim"
    no_event "$victim" TerminationWarning
    sacctmgr -i modify user alice set MaxTRESPerJob=gres/gpu=2
    await_state "$job" RUNNING
}

@test "an overstayer that uses up an account's limit still makes way for a booked job under that account" {
    sacctmgr -i add account optics parent=lab
    sacctmgr -i add user bob account=optics
    sacctmgr -i modify account lab set GrpTRES=gres/gpu=2
    eventually bob sbatch --test-only -A optics --wrap true
    victim=$(class=large overstayer bob 2 -A optics --no-requeue)
    eventually is_overstaying "$victim"
    start alice --gres=gpu:large:2 --reservation "$(book alice 2 asap 1h --class large)"
    in_state "$victim" PREEMPTED
}

@test "a limit on memory does not hold a job that names none and fits" {
    sacctmgr -i modify user alice set GrpTRES=mem=5000
    eventually bash -c 'scontrol show assoc_mgr flags=assoc users=alice | grep -q "mem=5000"'
    start alice --gres=gpu:medium:1 -t 5
    await_reason "$(submit alice --gres=gpu:medium:1 --mem=6000 -t 5)" '^AssocGrpMemLimit$'
}

@test "nobody is stopped for a job while another that shares its limit is about to start" {
    sacctmgr -i modify user alice set GrpTRES=gres/gpu=4
    eventually bash -c '! as-user alice gpuresv book --class medium --gpus 5 --duration 1h --dry-run'
    configure <<<'best_effort = true'
    victims=("$(start bob --gres=gpu:medium:4 --gpuresv-best-effort)" "$(start bob --gres=gpu:medium:4 --gpuresv-best-effort)")
    first=$(submit alice --gres=gpu:medium:4 -t 5 --hold)
    second=$(submit alice --gres=gpu:medium:4 -t 5 --hold)
    alice scontrol release "$first,$second"
    await_state "$first" RUNNING
    await_reason "$second" '^AssocGrpGRES$'
    equal "$(gpuresv events --json | jq 'map(select(.code == "Preempted")) | length')" 1
    undisturbed "${victims[0]}" || undisturbed "${victims[1]}"
}
