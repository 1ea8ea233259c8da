#!/usr/bin/env bats
# Maintenance windows, and nodes that go and come.

load helpers

maintenance() { scontrol create reservation reservationname="$1" users=root flags="maint,ignore_jobs${5:-}" nodes="$2" starttime="$3" duration="$4"; }

@test "whole-cluster maintenance can be added on two days in a row, with a node drained and jobs running" {
    job=$(start alice --gres=gpu:medium:2 -t 6-0)
    start bob -c 2
    booking=$(book carol 2 'tomorrow 09:00' 4h --class large)
    drain g2
    refused 1 'Only root' alice gpuresv maintenance add --start 'tomorrow 08:00' --duration 2h
    refused 2 "no node 'g3'" gpuresv maintenance add --start 'tomorrow 08:00' --duration 2h --nodes 'g[1-3]'

    plan=$(gpuresv maintenance add --start 'tomorrow 08:00' --duration 2h --dry-run --json)
    equal "$(jq -r '[.jobs[0].job, .jobs[0].effect, .bookings[0].id, .bookings[0].effect, .bookings[0].refund] | join(" ")' <<<"$plan")" "$job conflict $booking degraded 2"
    equal "$(gpuresv maintenance --json | jq length) $(reservation "$booking" cost)" '0 8'

    gpuresv maintenance add --start 'tomorrow 08:00' --duration 2h
    gpuresv maintenance add --start "$(date -ud '2 days' +%F) 08:00" --duration 2h
    equal "$(alice gpuresv maintenance --json | jq -r 'map(.nodes) | join(" ")')" 'g[1-2],h1 g[1-2],h1'
    reservation_is "$booking" cost 6
    has "$(gpuresv status)" "Job $job is guaranteed until .* not stopped"
    undisturbed "$job"
}

@test "a long job is told the window and the --time that would start, and with --time-min runs up to it" {
    opens=$(($(now) + 95))
    maintenance works all "$(date -d "@$opens" +%FT%T)" 10
    long=$(submit alice -G1 -t 60)
    await_reason "$long" "^WaitingForMaintenance: --time=00:01:00 would start now, maintenance $(date -ud "@$opens" '+%F %H:%M')"
    await_state "$(submit alice -G1 --time=00:01:00 --wrap true)" COMPLETED
    job=$(start alice -G1 --time-min=1 -t 60 --no-requeue)
    eventually has_limit "$job" 1:00:00

    await_state "$job" PREEMPTED 110
    between "$(seconds "$(job "$job" EndTime)")" $((opens - 3)) $((opens + 1))
    has_event "$job" TerminationWarning 'for maintenance at'
    has_event "$job" Preempted 'for maintenance at'
    scontrol delete reservation works
    await_state "$long" RUNNING
}

@test "an overstayer runs on if the window is deleted" {
    job=$(overstayer alice 1)
    maintenance works all now+18 10
    eventually has_event "$job" TerminationWarning maintenance
    scontrol delete reservation works
    eventually has_event "$job" WarningWithdrawn
    undisturbed "$job"
}

@test "maintenance or a failure moves a booking, or degrades and refunds it until its node returns" {
    booking=$(book alice 4 'tomorrow 09:00' 2h)
    first=$(reservation "$booking" 'nodes[0]')
    maintenance works "$first" "$(date -ud tomorrow +%F)T10:00" 120
    catch_up
    second=$(reservation "$booking" 'nodes[0]')
    lacks "$second" "$first"
    has "$(own_reservations)" "Nodes=$second "
    reservation_is "$booking" cost 8

    scontrol update nodename="$second" state=down reason=test
    eventually reservation_is "$booking" state degraded
    equal "$(reservation "$booking" cost) $(reservation "$booking" 'nodes[0]')" "4 $first"
    booking_event "$booking" ReservationDegraded 'loses 4 GPUs from .* 10:00 to 11:00 UTC' 'refunded 4 SU'
    drain "$first"
    eventually reservation_is "$booking" cost 0

    resume "$second"
    eventually reservation_is "$booking" state upcoming
    reservation_is "$booking" cost 8
    booking_event "$booking" ReservationRestored
    reservation_is "$booking" 'entries | map(.amount) | join(" ")' '8 -4 -4 8'
}

@test "the newest bookings are the ones degraded, and jobs that fit in what is left still start" {
    oldest=$(book alice 3 now 1h)
    newest=$(book bob 4 now 1h)
    drain "$(reservation "$oldest" 'nodes[0]')"
    eventually reservation_is "$newest" state degraded
    reservation_is "$oldest" state open
    booking_event "$newest" ReservationDegraded 'loses 3 GPUs'
    start alice --gres=gpu:medium:3 -t 5
    equal "$(why "$(start bob --gres=gpu:medium:1 -t 5 --reservation "$newest")" reservation)" "$newest"
}

@test "recurring, floating and ordinary reservations take their resources out of the calendar" {
    maintenance nightly h1 "$(date -ud tomorrow +%F)T02:00" 60 ,daily
    refused 1 "next slot that fits starts at $(date -ud '9 days' +%F) 03:00 UTC" \
        alice gpuresv book --class large --start "$(date -ud '9 days' +%F) 01:00" --duration 2h
    has "$(alice gpuresv avail --class large)" '2  2  M  2'
    scontrol delete reservation nightly

    scontrol create reservation reservationname=rolling users=root flags=time_float nodes=h1 starttime=now+30minutes duration=600
    await_reason "$(submit alice --gres=gpu:large:1 -t 60)" '^WaitingForMaintenance: --time=00:2.:00 would start now'
    start alice --gres=gpu:large:1 -t 20

    scontrol create reservation reservationname=cores users=bob nodes=g1 corecnt=14 starttime=now duration=600
    scontrol create reservation reservationname=whole users=bob nodes=g2 starttime=now duration=600
    refused 1 'no room' alice gpuresv book --class medium --gpus 1 --duration 1h
    book alice 1 now 1h --cpus 2
}

@test "nodes that are added or removed are noticed" {
    booking=$(book alice 2 'tomorrow 09:00' 1h --class large)
    restart_with() {
        sed -i "$1" /etc/slurm/slurm.conf
        sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    }
    restart_with '/^PartitionName=gpu/s/,h1//'
    eventually reservation_is "$booking" state degraded
    refused 1 UnknownGpuClass submit alice --gres=gpu:large:1

    restart_with '/^PartitionName=gpu/s/g2/g2,h1/'
    eventually reservation_is "$booking" state upcoming
    start alice --gres=gpu:large:1 -t 5
}

@test "a job on a cloud node that has yet to boot holds all the GPUs that it asked for" {
    printf '%s\n' PrivateData=cloud 'NodeName=c1 State=CLOUD Gres=gpu:cloudy:4' 'PartitionName=cloud Nodes=c1' >>/etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    eventually bash -c 'gpuresv status | grep cloudy'
    first=$(submit alice -p cloud --gres=gpu:cloudy:3 -t 5 --wrap true)
    await_state "$first" CONFIGURING
    has "$(alice gpuresv list)" 'lease +open +.*cloudy +3 '
    second=$(submit bob -p cloud --gres=gpu:cloudy:2 -t 5 --wrap true)
    eventually bash -c "squeue -h -j $second -o %r | grep 'no capacity for 2 cloudy GPUs'"
}

@test "a restart of slurmctld degrades no booking" {
    booking=$(book alice 8 now 1h)
    sandbox-ctl kill slurmctld && sandbox-ctl start slurmctld
    start alice --gres=gpu:medium:4 -N2 -t 5
    equal "$(reservation "$booking" 'entries | length') $(gpuresv events --json | jq 'map(select(.code == "ReservationDegraded")) | length')" '1 0'
}
