#!/usr/bin/env bats
# With a real slurmdbd: Slurm's own limits, accounts, operators and records.
# sandbox: --accounting

load helpers
load advice
load rollout

releases_of() { grep -c "release hold on JobId=$1 " /run/sandbox/log/slurmctld.log; }

@test "a job that an association's GPU limit holds is explained, and not released until it can start" {
    sacctmgr -i modify account lab set GrpTRES=gres/gpu=2
    first=$(start alice -G2 -t 5)
    job=$(submit bob -G1 -t 5)
    await_reason "$job" '^AssocGrpGRES$'
    has "$(bob gpuresv why "$job")" '^BlockedBySlurm: .*AssocGrpGRES.*its account has reached a limit on GPUs.*starts when other jobs under that limit end'
    throughout 12 in_state "$job" PENDING
    equal "$(releases_of "$job")" 0
    equal "$(leases "$job" length)" 0

    scancel "$first"
    await_state "$job" RUNNING 10
    equal "$(leases "$job" length)" 1
}

@test "a job of several partitions that a limit holds is taken back and explained, without a busy loop" {
    scontrol create partition=other nodes=g1,g2,h1
    sacctmgr -i modify account lab set GrpTRES=gres/gpu=2
    first=$(start alice -G2 -t 5)
    job=$(submit bob -p gpu,other -G1 -t 5)
    await_reason "$job" '^AssocGrpGRES$'
    throughout 12 in_state "$job" PENDING
    between "$(releases_of "$job")" 1 3
    # While it is being tried, its lease counts.
    owes_nothing() { equal "$(bob gpuresv balance --json | jq '.[0].member.spent')" 0; }
    eventually owes_nothing
    equal "$(leases "$job" 'map(select(.cost > 0 and .state != "open")) | length')" 0

    scancel "$first"
    await_state "$job" RUNNING 10
    equal "$(leases "$job" length)" 1
}

@test "a QOS limit holds a whole array, and nobody is stopped for it" {
    sacctmgr -i modify qos normal set MaxJobsPerUser=1
    start bob -c 1 -t 5
    array=$(submit bob --gres=gpu:large:2 -t 5 --array=1-50)
    await_reason "${array}_50" '^QOSMaxJobsPerUserLimit$'

    overstayer=$(class=large overstayer alice 2)
    eventually is_overstaying "$overstayer"
    throughout 14 undisturbed "$overstayer"
    no_event "$overstayer" TerminationWarning
}

@test "why explains an association's limit on a job that gpuresv does not gate" {
    sacctmgr -i modify account lab set GrpTRES=cpu=2
    start alice -c 2 -t 5
    job=$(submit bob -c 1 -t 5)
    await_reason "$job" AssocGrpCpuLimit
    has "$(bob gpuresv why "$job")" '^AssocGrpCpuLimit: .*its account has reached a limit on CPUs'
}

@test "members and operators come from Slurm's accounts" {
    sacctmgr -i add account physics
    sacctmgr -i add user alice account=physics
    sacctmgr -i modify user carol set AdminLevel=Operator
    eventually bash -c 'scontrol show assoc_mgr flags=users | grep "carol.*AdminLevel=Operator"'
    configure <<<$'default_workspace = "open"\n[workspace.open]\n[workspace.physics]\naccounts = ["physics"]'
    booking=$(book alice 1 now 1h --workspace physics)
    refused 1 'not a member' bob gpuresv book --class medium --duration 1h --workspace physics
    equal "$(why "$(start alice -A physics -G1 -t 5)" reservation)" "$booking"

    # The account that Slurm fills in need not have a workspace, also after an update.
    job=$(submit bob -G1 -t 5 --hold)
    bob scontrol release "$job"
    await_state "$job" RUNNING
    equal "$(leases "$job" '.[0].workspace')" open
    refused 1 'no reservation' bob gpuresv cancel "$booking"
    carol gpuresv cancel "$booking"
}

@test "fair share takes Slurm's own values" {
    printf 'PriorityType=priority/multifactor\nPriorityWeightFairshare=1000\n' >>/etc/slurm/slurm.conf
    sacctmgr -i modify user alice set Fairshare=0
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    eventually bash -c 'sshare -nPa -o user,fairshare | grep "^bob|0*[1-9.]*[1-9]"'
    configure <<<'queue_order = "fairshare"'
    # By gpuresv's own figures bob would be behind.
    book bob 4 now 10h
    start carol --gres=gpu:large:2 -t 5
    older=$(submit alice --gres=gpu:large:2 -t 5)
    submit bob --gres=gpu:large:2 -t 5
    await_reason "$older" '^WaitingInQueue: position 2'
}

@test "a stop is in the job's accounting record" {
    victim=$(class=large overstayer alice 2)
    eventually is_overstaying "$victim"
    start bob --gres=gpu:large:2 -t 5
    eventually bash -c "sacct -nPXD -j $victim -o state,admincomment | grep '^PREEMPTED|.*Preempted: Job $victim was stopped for a waiting lease'"
}

@test "the doctor finds suspension by QOS" {
    in_slurm_conf PreemptType=preempt/qos PreemptMode=SUSPEND,GANG
    mends preemption
}

@test "a job without --time gets a lease no longer than its QOS's MaxWall" {
    sacctmgr -i modify qos normal set MaxWall=10
    has_wall() { has "$(scontrol show assoc_mgr flags=qos)" 'MaxWallPJ=10'; }
    eventually has_wall
    job=$(start alice -G1)
    eventually has_event "$job" RuntimeGuaranteed ' for (10m|9m59s)\.'

    # A longer one is not its runtime, also after an update.
    configure <<<'default_runtime = "5m"'
    job=$(submit alice -G1 --hold)
    alice scontrol release "$job"
    eventually has_event "$job" RuntimeGuaranteed ' for (5m|4m59s)\.'
}

@test "the doctor finds a federation" {
    faults_are cgroups
    sacctmgr -i add federation campus clusters=sandbox
    eventually faults_are 'federation cgroups'
}
