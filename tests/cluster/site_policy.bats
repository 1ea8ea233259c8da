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
