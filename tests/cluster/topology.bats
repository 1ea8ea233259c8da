#!/usr/bin/env bats
# Jobs and bookings of several nodes get nodes that Slurm lets one job span.
# sandbox: --slurm-conf topology.conf

load helpers
load site

# switches PLUGIN LINE...
switches() { printf '%s\n' "${@:2}" >/etc/slurm/topology.conf && with_site "TopologyPlugin=topology/$1"; }
nodes_of() { equal "$(job "$1" NodeList)" "$2"; }
wide() { "$1" alice -p all --gres=gpu:medium:4 -t 30 "${@:2}"; }

@test "two fabrics: jobs and bookings stay within one, and what no fabric holds is refused" {
    switches tree 'SwitchName=a Nodes=g1,g3,g5,h1' 'SwitchName=b Nodes=g2,g4'
    nodes_of "$(wide start -N2)" 'g[2,4]'
    scancel -u alice && eventually jobs_are 0
    nodes_of "$(wide start -N3)" 'g[1,3,5]'
    booking=$(book bob 8 now 1h)
    nodes_of "$(start bob -p all -N2 --gres=gpu:medium:4 --reservation "$booking")" 'g[2,4]'
    refused 1 'must also share a switch' bob gpuresv book --class medium --gpus 16 --start now+1day --duration 1h
    await_reason "$(wide submit -N4)" '^NoMatchingNode: too few of the nodes that suit it share a switch'
}

@test "a job prefers one leaf, holds out for its --switches, and then spans two" {
    switches tree 'SwitchName=a Nodes=g1,g2,h1' 'SwitchName=b Nodes=g3,g4,g5' 'SwitchName=top Switches=a,b'
    wide start -w g1
    pair=$(wide start -N2)
    has "$(job "$pair" NodeList)" '^g\[[345][-,][345]\]$'
    patient=$(wide submit -N2 --switches=1@0:08)
    throughout 4 in_state "$patient" PENDING
    await_state "$patient" RUNNING
    has "$(job "$patient" NodeList)" '^g\[2'
}

@test "--contiguous gets neighbours in Slurm's table of nodes" {
    wide start -w g2
    nodes_of "$(wide start -N2 --contiguous)" 'g[3-4]'
    apart=$(wide submit -N2 --contiguous)
    await_reason "$apart" ^OnDemandLeaseDenied
    no_event "$apart" BlockedBySlurm
}

@test "under topology/block a job lies in one block of the smallest size that holds it" {
    # Slurm 22.05 has no blocks, and its leaves without a top behave alike.
    if [[ $(sinfo --version) == *22.05* ]]; then
        switches tree 'SwitchName=a Nodes=g1,g3' 'SwitchName=b Nodes=g2,g4' 'SwitchName=c Nodes=g5,h1'
    else
        switches block 'BlockName=a Nodes=g1,g3' 'BlockName=b Nodes=g2,g4' 'BlockName=c Nodes=g5,h1' BlockSizes=2,4
        job=$(wide start -N3)
        lacks "$(job "$job" NodeList)" 5
        scancel "$job" && eventually jobs_are 0
    fi
    wide start -w g1
    blocker=$(wide start -w g4)
    job=$(wide submit -N2)
    await_reason "$job" ^OnDemandLeaseDenied
    scancel "$blocker"
    await_state "$job" RUNNING
    nodes_of "$job" 'g[2,4]'
    no_event "$job" BlockedBySlurm
}

@test "under LLN a job gets the least loaded node" {
    scontrol update partition=all lln=yes
    catch_up
    for _ in 1 2 3; do start alice -p all -G1 -t 5; done
    equal "$(squeue -h -o %N | sort -u | wc -l)" 3
}
