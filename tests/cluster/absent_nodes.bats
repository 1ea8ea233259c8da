#!/usr/bin/env bats
# Nodes that are drained for a while, powered down or hidden.

load helpers
load site

state_is() { reservation_is "$1" state "$2"; }
node_is() { has "$(sinfo -hn "$1" -o %T)" "$2"; }
problems() { gpuresv status --json | jq -r '.problems[]'; }

# power_down NODE [LINE...]: the test itself plays the ResumeProgram's part, by starting the node's slurmd.
power_down() {
    with_site SuspendProgram=/bin/true ResumeProgram=/bin/true SuspendTime=3600 SuspendTimeout=1 ResumeTimeout=60
    sandbox-ctl stop "slurmd-$1"
    scontrol update nodename="$1" state=power_down
    eventually 60 node_is "$1" '~'
}

@test "a drain affects only the bookings that open soon, and the later ones are at risk" {
    soon=$(book alice 2 now+20hours 1h --class large)
    later=$(book alice 2 now+14days 8h --class large)
    drain h1
    eventually state_is "$soon" degraded
    state_is "$later" upcoming
    has "$(problems)" "at risk while h1 is out of service: $later\."
    equal "$(gpuresv events --json | jq 'map(select(.code == "ReservationDegraded")) | length')" 1
    alice gpuresv extend "$later" --by 1h
    book carol 1 now+20days 1h --class large
    refused 1 'no room' carol gpuresv book --class large --start now+10hours --duration 1h

    resume h1
    eventually state_is "$soon" upcoming
    equal "$(problems)" ''
}

@test "the longer a node stays out, the further ahead it counts as gone, and a new booking avoids it" {
    configure <<<'outage_horizon = "1h"'
    booking=$(book alice 2 now+3630 1h --class large)
    drain h1,g1
    catch_up
    state_is "$booking" upcoming
    equal "$(reservation "$(book bob 4 now+3days 1h)" 'nodes[0]')" g2
    eventually 40 state_is "$booking" degraded
}

@test "a booking's node is woken in time, and no sooner" {
    power_down h1
    book alice 2 now+135 1h --class large
    throughout 5 node_is h1 '~'
    eventually 40 node_is h1 '#'
}

@test "a guarantee and its charge begin when the node has booted" {
    power_down h1
    job=$(submit alice --gres=gpu:large:2 -t 10)
    await_state "$job" CONFIGURING
    throughout 20 no_event "$job" RuntimeGuaranteed
    booted=$(date +%s)
    slurmd -b -N h1 3>&-
    await_state "$job" RUNNING 90
    eventually has_event "$job" RuntimeGuaranteed ' for 10m\.'
    between "$(($(seconds "$(leases "$job" '.[0].start')") - booted))" -2 90
    equal "$(job "$job" PriorityLong)" 0
}

@test "the GPUs of a hidden cloud node are not given away unseen" {
    printf '%s\n' SuspendProgram=/bin/true ResumeProgram=/bin/true SuspendTime=3600 \
        'NodeName=c1 State=CLOUD Gres=gpu:cloudy:4' 'PartitionName=cloud Nodes=c1' >>/etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld && catch_up
    job=$(submit alice -p cloud --gres=gpu:cloudy:4 -t 600)
    if [[ $(sinfo --version) == *22.05* ]]; then
        await_reason "$job" '^OnDemandAdmissionPaused: Slurm hides'
        has "$(gpuresv doctor || true)" hidden_nodes PrivateData=cloud
        echo PrivateData=cloud >>/etc/slurm/slurm.conf
        scontrol reconfigure
    fi
    await_state "$job" CONFIGURING
    equal "$(leases "$job" length)" 1
}
