#!/usr/bin/env bats
# sandbox: --slurm-conf node.conf
# Nothing that a job does blocks its stop or drains its node, and no task is launched unchecked.
# shellcheck disable=SC2016,SC2154 # Job scripts are expanded by the job, and the helpers set `built`.

load helpers

no_node_is_drained() { lacks "$(sinfo -hN -o '%N %T %E')" drain; }

@test "a job whose output is a full pipe is warned and stopped all the same" {
    configure <<<'grace = "6s"'
    alice mkfifo pipe
    in_background bash -c 'exec 7<>pipe; sleep 900'
    victim=$(class=large overstayer alice 2 --no-requeue -o pipe \
        --wrap 'trap "touch saved; exit" TERM; yes & touch ready; wait')
    eventually test -e ready
    eventually is_overstaying "$victim"
    start bob --gres=gpu:large:2 -t 5
    [[ -e saved ]]
    in_state "$victim" PREEMPTED
    no_node_is_drained
}

@test "a job that is cancelled during a long grace leaves its nodes, and drains none" {
    configure <<<'grace = "200s"'
    booking=$(book alice 8 now 1h)
    in_background as-user alice srun -N2 --gres=gpu:medium:1 -t 30 \
        bash -c 'trap "touch left-$SLURMD_NODENAME; exit" TERM; touch ready-$SLURMD_NODENAME; sleep 900 & wait'
    eventually test -e ready-g1 -a -e ready-g2
    # Its shell dies of SIGTERM, and Slurm loses sight of what that leaves behind.
    batch=$(start alice -G1 -t 30 --wrap 'bash -c "trap \"touch left-script\" TERM; touch ready; while :; do sleep 0.1; done"; true')
    eventually test -e ready
    alice gpuresv cancel "$booking"
    eventually test -e left-g1 -a -e left-g2 -a -e left-script
    scancel 1 "$batch"
    eventually jobs_are 0
    no_node_is_drained
    run ! pgrep -u alice
}

@test "a node that cannot read a job's grant launches nothing, and the job runs when it can" {
    sandbox-ctl stop slurmd-h1
    LD_PRELOAD=$built/refuse_reads.so sandbox-ctl start slurmd-h1
    touch refuse-reads
    job=$(submit alice --gres=gpu:large:1 -t 5 --wrap 'echo "attempt $SLURM_RESTART_COUNT in $GPURESV_RESERVATION" >>ran')
    eventually file_has "slurm-$job.out" 'ServiceUnavailable: this node could not read'
    [[ ! -e ran ]]
    rm refuse-reads
    await_state "$job" COMPLETED
    file_has ran '^attempt [1-9] in [0-9]+$'
    no_node_is_drained
}

@test "a step whose node has a damaged copy of the grant asks slurmctld, and is stopped like any other" {
    booking=$(book alice 1 now 1h)
    script step.sh <<<'trap "touch saved; exit" TERM; echo "$GPURESV_RESERVATION" >ready; sleep 900 & wait'
    job=$(start alice -G1 --no-requeue \
        --wrap 'until test -e go; do sleep 0.1; done; env -u GPURESV_RESERVATION srun step.sh')
    eventually test -s "/run/gpuresv/$job.grant"
    echo '{' >"/run/gpuresv/$job.grant"
    touch go
    eventually test -s ready
    equal "$(<ready)" "$booking"
    alice gpuresv cancel "$booking"
    await_state "$job" PREEMPTED
    [[ -e saved ]]
}
