#!/usr/bin/env bats
# GPU jobs start in the order that the site's priorities give them.
# sandbox: --accounting

load helpers

multifactor() {
    printf '%s\n' PriorityType=priority/multifactor PriorityWeightQOS=100000 PriorityWeightJobSize=700 \
        PriorityWeightTRES=gres/gpu=500 "$@" >>/etc/slurm/slurm.conf
    sacctmgr -i add qos deadline priority=1000
    sacctmgr -i add qos low priority=0
    sacctmgr -i modify qos normal set priority=100
    sacctmgr -i modify user alice,bob,carol set qos=normal,low,deadline defaultqos=normal
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
}

# enter NAME USER OPTION...: a job that needs all of h1, and notes its name when it runs.
enter() { submit "$2" --gres=gpu:large:2 -t 5 -o /dev/null -J "$1" "${@:3}" --wrap "echo $1 >>order"; }

block_h1() {
    install -m 666 /dev/null order
    blocker=$(start alice --gres=gpu:large:2 -t 5)
}

# run_in NAME...: lets the jobs run, and expects this order.
run_in() {
    scancel "$blocker"
    eventually 60 awk "END { exit NR < $# }" order
    equal "$(xargs <order)" "$*"
}

six_priorities() {
    multifactor 'PartitionName=hi Nodes=h1 PriorityTier=10'
    block_h1
    enter low bob --qos=low
    enter nice bob --nice=5000
    enter normal carol
    enter deadline alice --qos=deadline
    enter tier bob -p hi
    scontrol update job "$(enter raised alice)" priority=99999999
}

@test "six jobs start by tier, an operator's priority, QOS and nice" {
    six_priorities
    eventually all_have_reasons
    catch_up
    run_in tier raised deadline normal nice low
}

@test "an array of several partitions and QOS is asked about, changed and split safely" {
    multifactor 'PartitionName=hi Nodes=h1 PriorityTier=10'
    block_h1
    # Slurm 22.05 takes only one QOS.
    if [[ $(sinfo --version) == *22.05* ]]; then few=normal more=deadline; else few=normal,low more=normal,low,deadline; fi
    array=$(enter task bob --qos "$few" --array=1-3)
    wide=$(enter wide bob --qos "$few" -p gpu,hi)
    eventually all_have_reasons
    bob scontrol update job "$wide" qos="$more"
    catch_up
    run_in wide task task task
    eventually jobs_are 0
    scontrol ping
}

@test "stock Slurm starts those six in the same order" {
    gpuresv admin disable
    six_priorities
    run_in tier raised deadline normal nice low
}

@test "nice and an operator's priority count where the oldest job goes first" {
    block_h1
    enter nice bob --nice=10
    last=$(enter last bob)
    enter old carol
    enter young alice
    array=$(enter raised alice --array=1-2)
    refused 1 'held|denied' alice scontrol update job "$array" priority=7
    scontrol update job "$array" priority=7
    scontrol update job "$last" priority=1
    catch_up
    run_in raised raised old young nice last
}

queue() { "$1" gpuresv queue --json | jq -c "$2"; }

@test "gpuresv queue lists the jobs in order, with the figures that sprio gives them" {
    multifactor
    block_h1
    normal=$(enter normal bob --nice=30)
    urgent=$(enter urgent carol --qos=deadline)
    await_reason "$normal" '^WaitingInQueue: position 2'
    has "$(bob gpuresv why "$normal")" 'higher priority come first.*lower --nice moves it up'
    equal "$(queue bob '[.order, .waiting, (.jobs[] | .job, .user, .factors.qos, .nice)]')" \
        "[\"priority\",2,\"$urgent\",\"carol\",100000,0,\"$normal\",\"bob\",10000,30]"
    has "$(bob gpuresv queue --limit 1)" 'JOB +USER +PRIORITY +NICE +JOBSIZE +QOS +TRES +START +REASON' "$urgent +carol .* 20[0-9-]+ .*OnDemandLeaseDenied" '1 more wait'
    refused 2 'at most 10000' bob gpuresv queue --limit 10001
    equal "$(gpuresv queue --user bob --json | jq -r '.jobs[].job')" "$normal"

    asked=$(queue bob '[.jobs[].priority]')
    gpuresv admin disable
    is_as_sprio() { equal "[$(sprio -h -S -y -o %Y | xargs | tr ' ' ,)]" "$asked"; }
    eventually is_as_sprio
}

@test "gpuresv queue obeys PrivateData" {
    multifactor PrivateData=jobs
    sandbox-ctl stop gpuresvd && sandbox-ctl start gpuresvd
    block_h1
    enter other carol
    own=$(enter own bob)
    await_reason "$own" '^WaitingInQueue'
    equal "$(queue bob '[.waiting, .jobs[].job]')" "[1,\"$own\"]"
    equal "$(gpuresv queue --json | jq .waiting)" 2
}
