#!/usr/bin/env bats
# Who is stopped, when and how.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers

stopped_jobs() { gpuresv events --json | jq -r '[.[] | select(.code == "Preempted") | .job] | sort_by(tonumber) | join(" ")'; }

# large_overstayer USER GPUS OPTION...: prints the number of a job on large GPUs, once it overstays.
large_overstayer() {
    local job
    job=$(class=large overstayer "$@") && eventually is_overstaying "$job" >&2 && echo "$job"
}

# saver SECONDS: writes `saver.sh NAME`, which needs that much of its grace to leave the file saved-NAME.
# Its handler interrupts `wait` and starts no program, so that a busy host adds as little as possible to those seconds.
saver() {
    mkfifo -m 666 silent
    script saver.sh <<EOF
trap 'read -rt $1 <>silent; echo \$EPOCHSECONDS >"saved-\$1"; exit 0' TERM
sleep 900 &
echo "\$GPURESV_RESERVATION" >"ready-\$1"
wait
EOF
}

@test "of three overstayers of a workspace with 2 guaranteed GPUs, at most one is stopped" {
    configure <<<$'default_workspace = "others"\n[workspace.others]\n[workspace.lab]\nmembers = ["alice"]\nguaranteed_gpus = { medium = 2 }'
    booking=$(book alice 3 now+2 10s --workspace lab)
    for _ in 1 2 3; do start alice -A lab --gres=gpu:medium:1 --reservation "$booking"; done
    eventually bash -c 'test "$(gpuresv events --json | jq "map(select(.code == \"OverstayRelinked\")) | length")" = 2'

    book bob 4 asap 10m
    book carol 2 asap 10m
    refused 1 'no room' bob gpuresv book --class medium --gpus 1 --start now+60 --duration 1m
    start bob --gres=gpu:medium:4 -t 5
    start carol --gres=gpu:medium:2 -t 5
    submit bob --gres=gpu:medium:1 -t 5
    submit bob --gres=gpu:medium:4 -N2 -t 5
    throughout 8 jobs_are 2 -u alice -t running
    has "$(stopped_jobs)" '^[0-9]+$'
}

@test "with the rest of the class booked out, members still get their guaranteed GPUs, and the pool pays" {
    configure <<<$'default_workspace = "others"\nbest_effort = true\n[workspace.others]\n[workspace.lab]\nmembers = ["alice"]\nguaranteed_gpus = { medium = 2 }'
    book bob 4 now 1h
    book bob 2 now 1h
    start bob --gres=gpu:medium:4 -t 60
    start bob --gres=gpu:medium:2 -t 60
    lease=$(submit carol --gres=gpu:medium:1 -t 5)
    await_reason "$lease" ^OnDemandLeaseDenied
    idler=$(start carol --gres=gpu:medium:2 --gpuresv-best-effort --no-requeue)

    job=$(start alice -A lab --gres=gpu:medium:2 -t 30)
    in_state "$idler" PREEMPTED
    in_state "$lease" PENDING
    eventually has_event "$job" RuntimeGuaranteed 'standing booking'
    equal "$(gpuresv balance --user alice --workspace lab --json | jq -r '.[0] | "\(.member.spent) \(.pool.spent * 100 | round)"')" '0 100'
}

@test "when overstayers fill two nodes and a 4-GPU booking opens, only one node's jobs are stopped" {
    first=$(book alice 4 now 12s)
    for _ in 1 2 3 4; do older+=("$(start alice --gres=gpu:medium:1 --reservation "$first" --no-requeue)"); done
    eventually is_overstaying "${older[0]}"
    second=$(book carol 4 now+2 8s)
    for _ in 1 2; do younger+=("$(start carol --gres=gpu:medium:2 --reservation "$second" --no-requeue)"); done
    eventually is_overstaying "${younger[0]}"

    booking=$(book bob 4 now+10 10m)
    job=$(start bob --gres=gpu:medium:4 -t 5)
    opens=$(seconds "$(reservation "$booking" start)")
    between "$(started_at "$job")" "$opens" $((opens + 2))
    # Those with the least work to lose.
    equal "$(stopped_jobs)" "${younger[*]}"
    jobs_are 4 -u alice -t running
}

@test "nobody is stopped if that would not let the job start" {
    victim=$(large_overstayer alice 1)
    start carol --gres=gpu:large:1 -t 60
    job=$(submit bob --gres=gpu:large:2 -t 5)
    await_reason "$job" ^OnDemandLeaseDenied
    throughout 10 undisturbed "$victim"
    no_event "$victim" TerminationWarning
}

@test "best-effort jobs go first, and only as many as it takes" {
    configure <<<'best_effort = true'
    keeper=$(large_overstayer alice 1)
    idler=$(start carol --gres=gpu:large:1 --gpuresv-best-effort --no-requeue)
    start bob --gres=gpu:large:1 -t 5 --reservation "$(book bob 1 asap 10m --class large)"
    equal "$(stopped_jobs)" "$idler"
    undisturbed "$keeper"
}

@test "a booking whose owner never submits stops nobody, and the warning is withdrawn after it" {
    job=$(large_overstayer alice 2 --wrap 'while :; do cp -f "$GPURESV_STATUS_FILE" status; sleep 0.2; done')
    book bob 2 now+8 5s --class large
    eventually has_event "$job" TerminationWarning
    eventually has_event "$job" WarningWithdrawn
    eventually file_has "slurm-$job.out" WarningWithdrawn
    eventually file_has status '"warning": null'
    undisturbed "$job"
    equal "$(stopped_jobs)" ''
}

@test "a booking moves to free GPUs instead of stopping anyone" {
    blocker=$(start carol --gres=gpu:medium:4 -t 60)
    victim=$(overstayer alice 4)
    eventually is_overstaying "$victim"
    booking=$(book bob 4 now+12 10m)
    job=$(submit bob --gres=gpu:medium:4 -t 5)
    eventually has_event "$victim" TerminationWarning
    scancel "$blocker"
    await_state "$job" RUNNING
    equal "$(job "$job" NodeList)" "$(reservation "$booking" 'nodes[0]')"
    undisturbed "$victim"
    has_event "$victim" WarningWithdrawn
}

@test "a booking that could not be cleared in time is refused, with a start that works" {
    configure <<<'notice = "10m"'
    job=$(large_overstayer alice 2)
    run bob gpuresv book --class large --gpus 2 --start now+60 --duration 1h --json
    has "$(jq -r .detail <<<"$output")" 'running jobs must be given notice first'
    start=$(jq -r .not_before <<<"$output")
    between "$(seconds "$start")" $(($(now) + 600)) $(($(now) + 730))
    book bob 2 "$start" 1h --class large
    undisturbed "$job"
}

@test "a waiting lease reclaims only from jobs that chose to overstay" {
    configure <<<'default_runtime = "2s"'
    unwilling=$(start alice --gres=gpu:large:1)
    willing=$(large_overstayer carol 1)
    start bob --gres=gpu:large:1 -t 5
    equal "$(stopped_jobs)" "$willing"
    second=$(submit bob --gres=gpu:large:1 -t 5)
    scancel "$willing"
    throughout 9 undisturbed "$unwilling"
    in_state "$second" PENDING
    no_event "$unwilling" TerminationWarning
}

@test "a script that checkpoints in an srun step gets the whole grace and resumes, and its dependant waits" {
    configure <<<'grace = "6s"'
    saver 4
    script train.sh <<'EOF'
[ -e saved-step ] && { echo resumed; exit 0; }
echo first attempt
trap 'echo shell got TERM' TERM
srun saver.sh step &
wait
exit 0
EOF
    book alice 2 now+4 4s --class large --name run
    job=$(start alice --gres=gpu:large:2 --reservation run train.sh)
    dependant=$(submit alice -d "afterok:$job" --wrap 'cat saved-step')
    eventually test -e ready-step
    eventually is_overstaying "$job"
    rival=$(start bob --gres=gpu:large:2 -t 5)
    [[ -s saved-step ]]
    was_requeued "$job"
    throughout 4 in_state "$dependant" PENDING

    scancel "$rival"
    book alice 2 asap 10m --class large --name run
    await_state "$job" COMPLETED
    file_has "slurm-$job.out" 'first attempt.*Preempted: .*shell got TERM.*resumed'
    await_state "$dependant" COMPLETED
}

@test "a command in a script without a trap gets the whole grace, and the script goes no further" {
    saver 2
    job=$(large_overstayer alice 2 --no-requeue --wrap './saver.sh command; touch went-on')
    eventually test -e ready-command
    start bob --gres=gpu:large:2 -t 5
    in_state "$job" PREEMPTED
    [[ -s saved-command ]]
    [[ ! -e went-on ]]
}

@test "a job's own --signal comes early, and one that requeues itself keeps its age and is not stopped again" {
    configure <<<'notice = "6s"'
    script train.sh <<'EOF'
echo "attempt ${SLURM_RESTART_COUNT:-0}"
trap 'date +%s >signalled; scontrol requeue "$SLURM_JOB_ID"' USR1
while :; do sleep 0.1; done
EOF
    job=$(class=large overstayer alice 2 --signal=B:USR1@4 train.sh)
    eventually is_overstaying "$job"
    booking=$(book bob 2 now+14 10m --class large)
    booked=$(submit bob --gres=gpu:large:2 -t 5)
    later=$(submit carol --gres=gpu:large:2 -t 5)
    eventually was_requeued "$job"
    opens=$(seconds "$(reservation "$booking" start)")
    between "$(<signalled)" $((opens - 7)) $((opens - 6))

    eventually alice scontrol update job "$job" reservation= timelimit=5
    await_state "$booked" RUNNING
    await_reason "$later" '^WaitingInQueue: position 2'
    bob gpuresv cancel "$booking"
    scancel "$booked"
    await_state "$job" RUNNING
    throughout 6 in_state "$job" RUNNING
    was_requeued "$job" 1
    file_has "slurm-$job.out" 'attempt 0.*attempt 1'
}

@test "SIGTERM is not sent inside a guarantee that runs right up to the next booking" {
    own=$(book alice 2 now 10s --class large)
    ends=$(reservation "$own" end)
    booking=$(book bob 2 "$ends" 10m --class large)
    victim=$(start alice --gres=gpu:large:2 --reservation "$own" --no-requeue \
        --wrap 'trap "date +%s >>signals" TERM; while :; do sleep 0.1; done')
    job=$(start bob --gres=gpu:large:2 -t 5)
    between "$(head -n 1 signals)" "$(seconds "$ends")" $(($(seconds "$ends") + 1))
    between "$(started_at "$job")" $(($(seconds "$ends") + 3)) $(($(seconds "$ends") + 5))
    has_event "$victim" TerminationWarning
    equal "$(why "$job" reservation)" "$booking"
}

@test "srun and salloc jobs are warned at their terminal and end PREEMPTED" {
    booking=$(book alice 2 now+2 8s --class large)
    log=srun.log in_background as-user alice srun --gres=gpu:large:1 --reservation "$booking" bash -c 'trap "exit 0" TERM; sleep 900 & wait'
    eventually jobs_are 1 -t running
    log=salloc.log in_background as-user alice salloc --gres=gpu:large:1 --reservation "$booking" sleep 60
    eventually is_overstaying 2
    start bob --gres=gpu:large:2 -t 5
    for file in srun.log salloc.log; do eventually file_has "$file" 'TerminationWarning: ' 'Preempted: '; done
    in_state 1 PREEMPTED
    in_state 2 PREEMPTED
}

@test "a job on two nodes is stopped on both" {
    saver 1
    booking=$(book alice 8 now+4 4s)
    job=$(start alice --gres=gpu:medium:4 -N2 --reservation "$booking" --no-requeue \
        --wrap 'srun bash -c "exec ./saver.sh \$SLURMD_NODENAME"')
    eventually test -e ready-g1 -a -e ready-g2
    eventually is_overstaying "$job"
    start bob --gres=gpu:medium:1 -t 5
    await_state "$job" PREEMPTED
    equal "$(echo saved-*)" 'saved-g1 saved-g2'
}

@test "--gpuresv-no-overstay is enforced by the node, with the daemon dead" {
    booking=$(book alice 1 now 8s)
    job=$(start alice -G1 --reservation "$booking" --gpuresv-no-overstay --wrap 'trap "date +%s >term; exit 0" TERM; sleep 900 & wait')
    eventually has_event "$job" TerminationWarning 'will be stopped at .*--gpuresv-no-overstay'
    ends=$(seconds "$(reservation "$booking" end)")
    sandbox-ctl kill gpuresvd
    await_state "$job" PREEMPTED
    between "$(<term)" "$ends" $((ends + 1))
    sandbox-ctl start gpuresvd
    eventually has_event "$job" Preempted 'end of its guarantee'
}

@test "headroom is kept free by reclaiming from overstayers" {
    first=$(overstayer alice 4)
    eventually is_overstaying "$first"
    second=$(overstayer alice 2 --no-requeue)
    start bob --gres=gpu:medium:1 -t 5
    eventually is_overstaying "$second"
    configure <<<'headroom_percent = 25'
    await_state "$second" PREEMPTED
    has_event "$second" TerminationWarning headroom
    has_event "$second" Preempted 'for headroom'
    undisturbed "$first"
}

@test "notify_command gets warnings and stops as JSON" {
    configure <<<'notify_command = "cat >>/run/sandbox/work/notified"'
    job=$(large_overstayer alice 2)
    start bob --gres=gpu:large:2 -t 5
    eventually file_has notified ReservationEnded
    equal "$(jq -r '"\(.user) \(.job) \(.code)"' notified | paste -sd ,)" "alice $job TerminationWarning,alice $job Preempted,alice $job ReservationEnded"
}

@test "an idle booking is released only once someone waits, after a warning, unless it is kept" {
    configure <<<$'no_show = "4s"\nidle_release = "4s"\nundo_window = "0s"\n[workspace.default]\nmanagers = ["carol"]'
    idle=$(book alice 2 now 4h --class large)
    kept=$(book carol 8 now 4h --keep)
    throughout 6 reservation_is "$idle" state open

    medium=$(submit bob --gres=gpu:medium:1 -t 5)
    job=$(submit bob --gres=gpu:large:1 -t 5)
    eventually booking_event "$idle" NoShow 'someone else waits' 'charged as if you had cancelled'
    await_state "$job" RUNNING
    warned=$(gpuresv events --json | jq '[.[] | select(.code == "NoShow") | .time | fromdate] | min')
    between "$(started_at "$job")" $((warned + 3)) "$(now)"
    equal "$(reservation "$idle" state) $(reservation "$idle" 'cost | round')" 'no_show 4'
    equal "$(reservation "$kept" state) $(job "$medium" State)" 'open PENDING'
    equal "$(gpuresv usage --user alice --json | jq '.[0].no_shows')" 1
}

@test "nobody is stopped for a job whose partition is down" {
    victim=$(class=large overstayer alice 2)
    eventually is_overstaying "$victim"
    scontrol update partition=gpu state=down
    catch_up
    job=$(submit bob --gres=gpu:large:2 -t 5)
    await_reason "$job" '^PartitionDown$'
    throughout 10 undisturbed "$victim"
    scontrol update partition=gpu state=up
    await_state "$job" RUNNING
}

@test "a step with no GPU is signalled in the grace, and one that ignores it does not hold up a booking" {
    saver 2
    script deaf.sh <<<'trap "" TERM; touch ready-deaf; sleep 900'
    own=$(book alice 8 now 1h)
    in_background as-user alice salloc --gres=gpu:medium:2 -N2 -t 5 bash -c \
        'srun -N1 -w g1 --overlap --gres=none --export=NONE saver.sh salloc & srun -N1 -w g2 --overlap --gres=none deaf.sh'
    eventually test -s ready-salloc -a -e ready-deaf
    batch=$(start alice --gres=gpu:medium:2 -N2 -t 5 --no-requeue --wrap 'trap wait TERM; srun -N1 -w g2 --gres=none saver.sh sbatch & wait')
    eventually test -s ready-sbatch
    equal "$(<ready-salloc) $(<ready-sbatch)" "$own $own"

    alice gpuresv cancel "$own"
    cancelled=$(now)
    job=$(start bob --gres=gpu:medium:4 -N2 -t 5)
    between "$(started_at "$job")" "$cancelled" $((cancelled + 15))
    between "$(<saved-salloc)" "$cancelled" "$(seconds "$(job 1 EndTime)")"
    between "$(<saved-sbatch)" "$cancelled" "$(seconds "$(job "$batch" EndTime)")"
    equal "$(job 1 State) $(job "$batch" State)" 'PREEMPTED PREEMPTED'
}

@test "the script and the CPU component of a heterogeneous job are told of its reservation, and get its grace" {
    saver 2
    script outer.sh <<'EOF'
trap 'touch script-signalled; wait; exit 0' TERM
cp "$GPURESV_STATUS_FILE" status
srun --het-group=0 saver.sh first &
srun --het-group=1,2 bash -c 'exec ./saver.sh "$SLURMD_NODENAME"' &
wait
EOF
    booking=$(book alice 2 now 1h --class large)
    job=$(submit alice --no-requeue -t 10 -w g1 : --gres=gpu:large:2 -t 10 : -t 10 -w g2 outer.sh)
    eventually 90 test -s ready-first -a -s ready-h1 -a -s ready-g2
    equal "$(jq .reservation status) $(cat ready-* | xargs)" "$booking $booking $booking $booking"

    alice gpuresv cancel "$booking"
    has_ended() { equal "$(squeue -h --states=all -j "$job" -O State | xargs)" 'PREEMPTED PREEMPTED PREEMPTED'; }
    eventually has_ended
    equal "$(echo script-* saved-*)" 'script-signalled saved-first saved-g2 saved-h1'
    file_has "slurm-$job.out" 'gpuresv: ReservationCancelled'
}

@test "jobs that never passed the gate cost slurmctld no call from their nodes, even if a GPU job submitted them" {
    job_reads() { sdiag | sed -n 's/.*REQUEST_JOB_INFO_SINGLE .*count:\([0-9]*\).*/\1/p'; }
    submit alice -G1 -t 5 --wrap 'printenv SLURM_GPURESV_FOLLOWED >inherited'
    eventually test -s inherited
    eventually jobs_are 0
    export SLURM_GPURESV_FOLLOWED
    SLURM_GPURESV_FOLLOWED=$(<inherited)
    before=$(job_reads)
    between "$before" 1 10
    alice sbatch --wrap 'srun touch plain'
    script both.sh <<<'srun --het-group=0,1 touch heterogeneous'
    alice sbatch -n1 -w g1 : -n1 -w g2 both.sh
    alice salloc srun true
    eventually 90 test -e plain -a -e heterogeneous
    equal "$(job_reads)" "$before"
}

@test "--gpuresv-no-overstay ends an salloc that runs no step, with the daemon dead, but not inside an extension" {
    booking=$(book alice 1 now 25s)
    alice salloc -G1 -t 60 --reservation "$booking" --gpuresv-no-overstay --no-shell
    eventually 10 has_limit 1 1:00
    alice gpuresv extend "$booking" --by 30m
    eventually has_limit 1 31:00
    alice scontrol update job 1 timelimit=40

    alice salloc -G1 -t 60 --reservation "$(book alice 1 now 20s)" --gpuresv-no-overstay --no-shell
    eventually 10 has_limit 2 1:00
    sandbox-ctl kill gpuresvd
    await_state 2 TIMEOUT 100
    in_state 1 RUNNING
}

@test "a stop spares a stranger that has come to have the id of a task that ended" {
    script task.sh <<<'((SLURM_PROCID == 0)) && exec sleep 900; echo $$ >ended'
    booking=$(book alice 2 now 1h --class large)
    job=$(start alice --gres=gpu:large:2 -n2 --no-requeue --wrap 'srun task.sh')
    eventually test -s ended
    # The sandbox has process ids of its own.
    take_id() {
        echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
        setsid sleep 900 </dev/null &>/dev/null 3>&- 4>&- &
        equal $! "$1"
    }
    eventually take_id "$(<ended)"
    alice gpuresv cancel "$booking"
    await_state "$job" PREEMPTED
    equal "$(<"/proc/$(<ended)/comm")" sleep
}
