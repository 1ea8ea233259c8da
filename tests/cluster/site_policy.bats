#!/usr/bin/env bats
# The site's own Slurm policy still holds for GPU jobs and bookings.
# sandbox: --accounting

load helpers

# restart_with LINE...: adds lines to slurm.conf.
restart_with() {
    printf '%s\n' "$@" >>/etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    catch_up
}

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
