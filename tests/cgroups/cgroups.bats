#!/usr/bin/env bats
# Stops under proctrack/cgroup, where Slurm tracks every process of a job.
# shellcheck disable=SC2034 # The helpers use `patience`.

load ../cluster/helpers

# An emulated machine is slow.
patience=180

@test "a trainer that has left its parent and its session saves, and so does one in an srun step" {
    has "$(scontrol show config)" 'ProctrackType *= proctrack/cgroup'
    configure <<<'grace = "150s"'
    cp "$BATS_TEST_DIRNAME/../cluster/trainer.py" .
    booking=$(book alice 2 now 1h)
    submit alice -G1 --no-requeue -o detached.out --wrap 'setsid --fork ./trainer.py detached; sleep 900'
    submit alice -G1 --no-requeue -o step.out --wrap 'srun ./trainer.py step | tee log'
    eventually test -e ready-detached -a -e ready-step
    alice gpuresv cancel "$booking"
    eventually 120 jobs_are 2 -t preempted
    file_has detached.out 'detached saved'
    file_has log 'step saved'
    run ! pgrep -u alice
}
