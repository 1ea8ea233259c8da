#!/usr/bin/env bats
# A job that is stopped gets a real chance to save its work.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers

# all_save NAME COMMAND...: runs each command as a job, stops them all by cancelling their booking, and expects
# "NAME saved" in each one's output. A command shows that it is ready with the file ready-NAME.
all_save() {
    local booking name names=()
    configure <<<'grace = "40s"'
    cp "$BATS_TEST_DIRNAME/trainer.py" .
    booking=$(book alice 8 now 1h)
    while (($#)); do
        script "$1.sh" <<<"$2"
        submit alice -G1 --reservation "$booking" --no-requeue -o "$1.out" "$1.sh"
        names+=("$1") && shift 2
    done
    for name in "${names[@]}"; do eventually test -e "ready-$name"; done
    alice gpuresv cancel "$booking"
    # Well before the grace is over, so nothing that was spared has held them up.
    eventually 30 jobs_are ${#names[@]} -t preempted
    for name in "${names[@]}"; do file_has "$name.out" "$name saved"; done
}

@test "a trainer keeps its workers and its pipes while it saves, with or without srun" {
    all_save \
        plain './trainer.py plain; touch went-on' \
        exec 'exec ./trainer.py exec' \
        tee './trainer.py tee 2>&1 | tee log | while read -r line; do echo "$line"; done' \
        sort 'yes | ./trainer.py sort | sort' \
        srun 'srun ./trainer.py srun' \
        both 'srun ./trainer.py both | tee log2' \
        inner 'srun bash -c "./trainer.py inner > >(tee log3); touch went-on"' \
        launcher '/usr/bin/python3 -c "import subprocess; subprocess.run([\"./trainer.py\", \"launcher\"]); open(\"went-on\", \"w\")"'
    [[ ! -e went-on ]]
}

@test "a script's trap keeps its tee and its background helpers, and a detached trainer saves" {
    all_save \
        foreground 'exec > >(tee log); trap "sleep 1; echo foreground saved; exit" TERM; sh -c "touch ready-foreground; exec sleep 900"' \
        helper 'sleep 900 & trap "sleep 1; kill -0 $! && echo helper saved; exit" TERM; touch ready-helper; wait' \
        forward './trainer.py forward & trap "kill $!; wait" TERM; wait' \
        setsid 'setsid ./trainer.py setsid & sleep 900' \
        timeout 'timeout --foreground 900 ./trainer.py timeout'
}

@test "a job's own --signal reaches only its tasks, so their workers live" {
    configure <<<'grace = "6s"'
    cp "$BATS_TEST_DIRNAME/trainer.py" .
    booking=$(book alice 2 now 1h)
    step=$(submit alice -G1 --no-requeue --signal=USR2@60 -o step.out --wrap 'srun ./trainer.py step SIGUSR2')
    shell=$(submit alice -G1 --no-requeue --signal=B:USR1@60 -o shell.out --wrap 'exec ./trainer.py shell SIGUSR1')
    eventually test -e ready-step -a -e ready-shell
    alice gpuresv cancel "$booking"
    await_state "$step" PREEMPTED
    await_state "$shell" PREEMPTED
    equal "$(cat step.out shell.out | grep -E 'saved|worker' | xargs)" 'step saved shell saved'
}

# timer.sh NAME: notes when each of the two signals comes, and leaves on the second.
timer() {
    script timer.sh <<'EOF'
trap 'date +%s >>usr1-$1' USR1
trap 'date +%s >term-$1; exit 0' TERM
touch "ready-$1"
while :; do sleep 0.1; done
EOF
}

@test "--signal comes its whole lead before a guarantee ends that another booking follows" {
    configure <<<'notice = "6s"'
    timer
    own=$(book alice 2 now 22s --class large)
    ends=$(seconds "$(reservation "$own" end)")
    book bob 2 "$(reservation "$own" end)" 10m --class large
    job=$(submit bob --gres=gpu:large:2 -t 5)
    submit alice --gres=gpu:large:1 --reservation "$own" --no-requeue --signal=B:USR1@4 timer.sh shell
    submit alice --gres=gpu:large:1 --reservation "$own" --no-requeue --signal=USR1@600 --wrap 'srun timer.sh step'
    await_state "$job" RUNNING
    between "$(<usr1-shell)" $((ends - 4)) $((ends - 3))
    between "$(<usr1-step)" $((ends - 6)) $((ends - 5))
    between "$(<term-shell)" "$ends" $((ends + 1))
    between "$(<term-step)" "$ends" $((ends + 1))
    between "$(started_at "$job")" "$ends" $((ends + 5))
}

@test "under --gpuresv-no-overstay the node sends --signal ahead, with the daemon dead" {
    configure <<<'notice = "6s"'
    timer
    booking=$(book alice 1 now 20s)
    ends=$(seconds "$(reservation "$booking" end)")
    job=$(start alice -G1 --reservation "$booking" --gpuresv-no-overstay --signal=B:USR1@5 timer.sh job)
    eventually test -e ready-job
    sandbox-ctl kill gpuresvd
    await_state "$job" PREEMPTED
    between "$(<usr1-job)" $((ends - 5)) $((ends - 4))
    between "$(<term-job)" "$ends" $((ends + 1))
}

@test "a stop that comes too late for the whole lead of --signal leaves the grace between the two signals" {
    configure <<<$'notice = "8s"\ngrace = "4s"'
    timer
    victim=$(class=large overstayer alice 2 --no-requeue --signal=B:USR1@8 timer.sh job)
    eventually is_overstaying "$victim"
    booking=$(book bob 2 now+14 10m --class large)
    eventually reservation_is "$booking" state open
    [[ ! -e usr1-job ]]
    start bob --gres=gpu:large:2 -t 5
    between $(($(<term-job) - $(<usr1-job))) 3 5
    in_state "$victim" PREEMPTED
}

@test "a job that is reclaimed after its booking goes on with a lease, unless the booking was cancelled" {
    victim=$(class=large overstayer alice 2 -t 60)
    cancelled=$(book carol 1 now 1h)
    unwanted=$(start carol -G1 --reservation "$cancelled")
    carol gpuresv cancel "$cancelled"
    eventually is_overstaying "$victim"
    rival=$(start bob --gres=gpu:large:2 -t 5)
    eventually has_event "$victim" ReservationEnded 'goes on with a lease, which costs extra'
    scancel "$rival"
    await_state "$victim" RUNNING
    was_requeued "$victim"
    eventually has_event "$victim" RuntimeGuaranteed 'by lease'
    await_reason "$unwanted" ^NoReservation
}

@test "a booking is kept for a job that waits for a running dependency or its --begin, but not for a held one" {
    configure <<<'no_show = "3s"'
    first=$(start alice -w h1 --wrap 'until test -e go; do sleep 0.2; done')
    held=$(submit alice --hold)
    dependent=$(book alice 4 now 1h)
    deferred=$(book alice 4 now 1h)
    hopeless=$(book alice 2 now 1h --class large --cpus 2 --mem 2G)
    train=$(submit alice --gres=gpu:medium:4 --reservation "$dependent" -d "afterok:$first")
    submit alice --gres=gpu:medium:4 --reservation "$deferred" --begin now+30minutes
    submit alice --gres=gpu:large:2 --reservation "$hopeless" -d "afterok:$held"
    submit bob --gres=gpu:medium:4 -t 5
    start bob --gres=gpu:large:2 -t 5
    reservation_is "$hopeless" state no_show
    throughout 4 reservation_is "$deferred" state open
    touch go
    await_state "$train" RUNNING
    equal "$(why "$train" reservation)" "$dependent"
}

@test "the grace after --gpuresv-no-overstay or a cancel is charged and shown as overstay" {
    configure <<<$'grace = "6s"\n[class.medium]\nrate = 3600'
    deaf='trap "" TERM; touch ready-$SLURM_JOB_ID; sleep 900'
    ending=$(start alice -G1 --reservation "$(book alice 1 now 10s)" --gpuresv-no-overstay --wrap "$deaf")
    booking=$(book bob 1 now 1h)
    evicted=$(start bob -G1 --no-requeue --wrap "$deaf")
    eventually test -e "ready-$evicted"
    bob gpuresv cancel "$booking"
    pays_for_grace() {
        local ran
        # At 1 SU a second, a booking's cost is the time for which it stood.
        ran=$(($(seconds "$(job "$2" EndTime)") - $(seconds "$(reservation "$3" start)") - $(reservation "$3" cost)))
        between "$ran" 6 20 &&
            equal "$(gpuresv usage --user "$1" --json | jq '.[0].overstay_hours * 3600 | round')" "$ran" &&
            equal "$(reservation "$3" 'entries[] | select(.what == "overstay") | .amount | round')" "$ran"
    }
    await_state "$ending" PREEMPTED
    await_state "$evicted" PREEMPTED
    eventually pays_for_grace alice "$ending" 1
    eventually pays_for_grace bob "$evicted" "$booking"
}
