#!/usr/bin/env bats
# Arrays, heterogeneous jobs, dependencies, holds and requeues.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers

@test "each array task is admitted by itself, within the array's throttle" {
    job=$(submit alice -G1 -t 5 --array=1-7%3 --wrap 'until [ -e go ]; do sleep 0.2; done; echo "$GPURESV_RESERVATION"')
    eventually jobs_are 3 -t running
    await_reason "${job}_7" '^JobArrayTaskLimit$'
    throughout 2 jobs_are 3 -t running
    equal "$(gpuresv list --json | jq -r 'map(.job) | join(" ")')" "${job}_1 ${job}_2 ${job}_3"
    touch go
    eventually jobs_are 0
    equal "$(cat "slurm-${job}"_*.out | sort -u | wc -l)" 7
}

@test "a heterogeneous job starts whole, with a lease for each component" {
    blocker=$(start bob --gres=gpu:large:2 -t 5)
    script both.sh <<<'sleep 900'
    job=$(submit alice -t 5 --gres=gpu:medium:2 : --gres=gpu:large:1 : -c 2 both.sh)
    await_reason $((job + 1)) ^OnDemandLeaseDenied
    eventually has_event "$job" WaitingInQueue 'another one cannot start yet'
    equal "$(why "$job+1" code) $(gpuresv list --user alice --all --json | jq length)" 'OnDemandLeaseDenied 0'

    scancel "$blocker"
    await_state $((job + 1)) RUNNING 90
    eventually has_event "$((job + 1))" RuntimeGuaranteed
    equal "$(gpuresv list --user alice --json | jq -r 'map("\(.gpus) \(.class)") | join(", ")')" '2 medium, 1 large'
}

@test "a dependent job gets nothing yet, and starts as soon as its dependency is met" {
    first=$(start alice -G1 -t 5 --wrap 'until [ -e go ]; do sleep 0.1; done')
    second=$(submit alice -G1 -t 5 -d "afterok:$first")
    never=$(submit alice -G1 -t 5 -d "afternotok:$first")
    await_reason "$second" '^Dependency$'
    has "$(why "$second" message)" "depends on has not finished \(afterok:$first"
    equal "$(leases "$second" length)" 0
    touch go
    await_state "$second" RUNNING 8
    await_reason "$never" '^DependencyNeverSatisfied$'
    equal "$(why "$never" waiting_helps)" false
}

@test "singleton jobs take turns" {
    first=$(start alice -G1 -t 5 -J one -d singleton)
    second=$(submit alice -G1 -t 5 -J one -d singleton)
    await_reason "$second" '^Dependency$'
    scancel "$first"
    await_state "$second" RUNNING 8
}

@test "a job with --begin gets nothing until then" {
    begins=$(($(now) + 12))
    job=$(submit alice -G1 -t 5 --begin="$(date -d "@$begins" +%FT%T)")
    await_reason "$job" '^BeginTime$'
    equal "$(leases "$job" length)" 0
    await_state "$job" RUNNING
    between "$(started_at "$job")" "$begins" $((begins + 2))
}

@test "holds of the owner and of an administrator work as in Slurm" {
    job=$(submit alice -G1 -t 5 --hold)
    catch_up
    throughout 2 shows "$job" '^JobHeldUser$'
    scontrol hold "$job"
    await_reason "$job" '^JobHeldAdmin$'
    refused 1 denied alice scontrol release "$job"
    scontrol uhold "$job"
    await_reason "$job" '^JobHeldUser$'
    refused 1 . bob scontrol release "$job"
    equal "$(leases "$job" length)" 0
    alice scontrol release "$job"
    await_state "$job" RUNNING
}

@test "holding and releasing an array reaches all its waiting tasks" {
    blocker=$(start bob --gres=gpu:large:2 -t 5)
    job=$(submit alice --gres=gpu:large:1 -t 5 --array=1-4 --wrap true)
    alice scontrol update job "${job}_2" comment=split
    alice scontrol hold "$job"
    scancel "$blocker"
    await_reason "${job}_2" '^JobHeldUser$'
    throughout 3 jobs_are 4 -u alice -t pending
    alice scontrol release "$job"
    eventually jobs_are 0
}

@test "--test-only leaves no trace, and --immediate needs a time" {
    has "$(alice sbatch --test-only -G1 --wrap true 2>&1)" 'to start at'
    refused 1 RequestInfeasible alice sbatch --test-only --gres=gpu:9 --wrap true
    equal "$(count_jobs) $(gpuresv list --all --json | jq length)" '0 0'
    refused 1 'Write --immediate=10' alice srun --immediate -G1 true
    alice srun --immediate=10 -G1 true

    start bob --gres=gpu:large:2 -t 5
    run ! alice srun --immediate=2 --gres=gpu:large:1 true
    eventually jobs_are 1
}

@test "a requeued job is admitted afresh, with the request that its owner made" {
    job=$(start alice --gpus=6 -N1-2 --time-min=2 -t 5 --wrap 'touch "attempt-${SLURM_RESTART_COUNT:-0}"; exec sleep 900')
    blocker=$(submit bob --gres=gpu:medium:4 -t 5 --hold)
    alice scontrol requeuehold "$job"
    await_reason "$job" '^JobHeldUser$'
    eventually bash -c "scontrol show job $job | grep 'ReqNodeList=(null)'"
    has "$(scontrol show job "$job")" 'TimeMin=00:02:00' 'TresPerJob=gres.gpu:6'
    lacks "$(scontrol show job "$job")" 'TresPerNode=gres'
    equal "$(leases "$job" 'map(.state) | join(" ")')" ended

    bob scontrol release "$blocker"
    await_state "$blocker" RUNNING
    alice scontrol release "$job"
    await_reason "$job" ^OnDemandLeaseDenied
    scancel "$blocker"
    await_state "$job" RUNNING
    # A job that is requeued as it is launched can miss its SIGTERM, and then holds its GPUs through KillWait.
    eventually test -e attempt-1
    alice scontrol requeue "$job"
    eventually test -e attempt-2
    # Slurm records the requeue as a new submission, and alone would keep the job waiting for two minutes from then.
    between $(($(started_at "$job") - $(seconds "$(job "$job" SubmitTime)"))) 12 15
    equal "$(leases "$job" 'map(.state) | join(" ")')" 'ended ended open'
}

@test "a job that is requeued after it ended, or by a node's failure, passes the gate again" {
    done=$(submit alice --gres=gpu:large:1 -t 5 --wrap true)
    await_state "$done" COMPLETED
    book bob 2 now 1h --class large
    alice scontrol requeue "$done"
    alice scontrol update job "$done" starttime=now
    await_reason "$done" ^OnDemandLeaseDenied

    job=$(start alice --gres=gpu:medium:4 -t 5)
    node=$(job "$job" NodeList)
    scontrol update nodename="$node" state=down reason=test
    eventually was_requeued "$job"
    await_state "$job" RUNNING 60
    lacks "$(job "$job" NodeList)" "$node"
    equal "$(leases "$job" 'map(.state) | join(" ")')" 'ended open'
}

@test "a named booking is waited for however far off, and an administrator's reservation is left to Slurm" {
    booking=$(book alice 1 now+2days 1h --name thesis)
    for name in thesis "$booking"; do
        await_reason "$(submit alice -G1 --reservation "$name")" "^WaitingForReservation: booking $booking "
    done
    start alice -G1 -t 5

    scontrol create reservation reservationname=vip users=bob nodes=h1 starttime=now duration=60
    job=$(start bob --gres=gpu:large:2 -t 5 --reservation vip)
    lacks "$(scontrol show job "$job")" AdminComment
    equal "$(leases "$job" length)" 0
    refused 1 . bob scontrol update job "$job" reservation=
}

@test "jobs that were there before gpuresv are taken over" {
    sandbox-ctl stop gpuresvd
    sed -i 's/^JobSubmitPlugins/#&/' /etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    running=$(start alice --gres=gpu:large:2 -t 30)
    first=$(submit bob --gres=gpu:large:2 -t 5)
    second=$(submit carol --gres=gpu:large:2 -t 5)
    sed -i 's/^#JobSubmitPlugins/JobSubmitPlugins/' /etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld && sandbox-ctl start gpuresvd

    await_reason "$first" ^OnDemandLeaseDenied
    await_reason "$second" '^WaitingInQueue: position 2'
    equal "$(leases "$running" '.[0] | "\(.cost) \(.end | fromdate)"')" "0 $(seconds "$(job "$running" EndTime)")"
    scancel "$running"
    await_state "$first" RUNNING
}

@test "the components of a heterogeneous job get nodes of their own, or are told that they cannot" {
    job=$(submit alice -t 5 --gres=gpu:medium:1 : --gres=gpu:medium:2)
    stuck=$(submit bob -t 5 --gres=gpu:large:1 : --gres=gpu:large:1)
    is_hopeless() { equal "$(why "$1" code): $(why "$1" waiting_helps)" 'NoMatchingNode: false'; }
    eventually is_hopeless "$stuck+1"
    await_state "$job" RUNNING 90
    equal "$(squeue -h -u alice -o %N | sort | xargs)" 'g1 g2'
    eventually has_event "$job" RuntimeGuaranteed ' for (5m|4m59s)\.'
}

@test "overstayers are stopped for a heterogeneous job only once all its components can start" {
    drain g2
    first=$(overstayer bob 4 --no-requeue)
    guaranteed=$(start carol --gres=gpu:large:1 -t 5)
    second=$(class=large overstayer bob 1 --no-requeue)
    eventually is_overstaying "$second"
    job=$(submit alice -t 5 --gres=gpu:medium:4 : --gres=gpu:large:2)
    await_reason $((job + 1)) ^OnDemandLeaseDenied
    throughout 8 undisturbed "$first"

    scancel "$guaranteed"
    await_state $((job + 1)) RUNNING 90
    in_state "$first" PREEMPTED
    in_state "$second" PREEMPTED
}
