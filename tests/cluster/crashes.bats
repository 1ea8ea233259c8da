#!/usr/bin/env bats
# The daemon is killed at each step of a fence change, a guarded start and a stop.
# shellcheck disable=SC2016 # jq and inner shells expand these.
# shellcheck disable=SC2154 # The helpers set `built`.

load helpers

# Restarts the daemon so that it kills itself after each call that changes anything in Slurm, and so takes exactly one
# step in each life. Its lives are counted in the file `lives`.
die_at_every_step() {
    sandbox-ctl stop gpuresvd
    cp "$built/die_after_call.so" die.so
    script supervise.sh <<'EOF'
while [[ ! -e enough ]]; do
    as-user slurm env LD_PRELOAD="$PWD/die.so" gpuresvd 2>>/run/sandbox/log/gpuresvd.log &
    echo $! >/run/sandbox/pid/gpuresvd
    wait $! || echo >>lives
done
touch supervised
EOF
    in_background ./supervise.sh
}

live_normally() {
    touch enough
    eventually bash -c 'sandbox-ctl stop gpuresvd; test -e supervised'
    sandbox-ctl start gpuresvd
}

# release_and_die JOB: the daemon, which is stopped, gives one order in each life, and has no life after the release.
release_and_die() {
    cp "$built/die_after_call.so" die.so
    for _ in {1..10}; do
        as-user slurm env LD_PRELOAD="$PWD/die.so" timeout 20 gpuresvd || true
        [[ $(job "$1" admin_comment) != *'"grant"'* ]] || break
    done
}

# Every reservation's cost is the sum of its entries, and none was charged twice.
books_balance() {
    local id
    for id in $(gpuresv list --all --json | jq '.[].id'); do
        reservation_is "$id" 'entries | map(select(.what == "booked" or .what == "leased")) | length <= 1' true
        reservation_is "$id" 'cost as $cost | .entries | map(select(.what != "overstay") | .amount) | (add // 0) - $cost | fabs < 0.00001' true
    done
}

@test "through fence changes and guarded starts no job dies, and nothing is left behind" {
    drain g2
    booking=$(book alice 2 now+6 10m)
    submit carol --array 1-20 -c 2 -t 60 -w g1
    die_at_every_step
    booked=$(submit alice --gres=gpu:medium:2 -c 8 -t 5)
    scancel -u carol
    leased=$(start bob --gres=gpu:medium:2 -t 5)
    await_state "$booked" RUNNING
    eventually bash -c '! squeue -h -o %v | grep gpuresv_guard'
    undisturbed "$leased"
    scancel "$leased"
    eventually bash -c 'test "$(scontrol -o show reservation | grep fence | grep -o "CoreCnt=[0-9]*")" = CoreCnt=8'
    between "$(wc -l <lives)" 10 60

    live_normally
    undisturbed "$booked"
    equal "$(leases "$leased" length) $(job "$booked" Reservation)" '1 (null)'
    scancel "$booked"
    alice gpuresv cancel "$booking"
    eventually only_guards_are_left
    books_balance
}

@test "through a stop the victim is warned once, keeps its notice and grace, and nothing is left behind" {
    script deaf.sh <<'EOF'
trap 'signalled=yes; echo $EPOCHSECONDS >>term' TERM
while :; do
    moment=$EPOCHSECONDS
    [[ $signalled ]] || echo "$moment" >>unsignalled
    sleep 0.1
done
EOF
    victim=$(class=large overstayer alice 2 --no-requeue deaf.sh)
    eventually test -e unsignalled
    eventually is_overstaying "$victim"
    die_at_every_step
    job=$(submit bob --gres=gpu:large:2 -t 5)
    await_state "$job" RUNNING
    in_state "$victim" PREEMPTED
    between "$(wc -l <lives)" 4 60

    live_normally
    equal "$(gpuresv events --job "$victim" --json | jq -r 'map(.code) | join(" ")')" 'RuntimeGuaranteed TerminationWarning Preempted'
    warned=$(gpuresv events --job "$victim" --json | jq '.[1].time | fromdate')
    # A daemon that keeps dying may be late, but never early.
    between "$(head -n 1 term)" $((warned + 3)) "$(now)"
    stopped=$(gpuresv events --job "$victim" --json | jq '.[2].time | fromdate')
    between "$(seconds "$(job "$victim" EndTime)")" $((stopped + 3)) "$(now)"
    # A handler can read the clock in the second after its signal, so the grace counts from the job's last look before it.
    between "$(seconds "$(job "$victim" EndTime)")" $(($(tail -n 1 unsignalled) + 3)) "$(now)"
    eventually only_guards_are_left
    books_balance
}

@test "a stop that has begun is finished by the node, with the daemon dead" {
    configure <<<'grace = "10s"'
    victim=$(class=large overstayer alice 2 \
        --wrap 'trap "touch term" TERM; while :; do sleep 0.1; done')
    job=$(submit bob --gres=gpu:large:2 -t 5)
    eventually test -e term
    sandbox-ctl kill gpuresvd
    eventually was_requeued "$victim"
    throughout 3 jobs_are 0 -t running
    sandbox-ctl start gpuresvd
    await_state "$job" RUNNING
    books_balance
}

@test "a job that is stopped while slurmctld is down does not look as if it had succeeded" {
    script saves.sh <<<'trap "touch saved; exit 0" TERM; touch ready; sleep 900 & wait'
    booking=$(book alice 1 now 10s)
    job=$(start alice --gres=gpu:medium:1 --reservation "$booking" --gpuresv-no-overstay --no-requeue saves.sh)
    eventually test -e ready
    sandbox-ctl stop gpuresvd
    sandbox-ctl stop slurmctld
    eventually 60 test -e saved
    # Longer than libslurm tries a call by itself.
    eventually 60 past $(($(now) + 40))
    sandbox-ctl start slurmctld
    await_state "$job" PREEMPTED 60
}

@test "with slurmctld down, --gpuresv-no-overstay still signals and kills on time" {
    # The handler interrupts `wait` and starts no program, so it reads the clock as the signal comes.
    script deaf.sh <<<'trap "echo \$EPOCHSECONDS >term" TERM; while :; do echo $EPOCHSECONDS >>alive; sleep 0.1 & wait $!; done'
    booking=$(book alice 1 now 12s)
    ends=$(seconds "$(reservation "$booking" end)")
    start alice --gres=gpu:medium:1 --reservation "$booking" --gpuresv-no-overstay deaf.sh
    eventually test -e alive
    sandbox-ctl kill gpuresvd
    sandbox-ctl kill slurmctld
    eventually past $((ends + 12))
    # The node gives slurmctld two seconds before each signal. libslurm by itself would try for ten.
    between "$(<term)" "$ends" $((ends + 4))
    between "$(tail -n 1 alive)" $((ends + 2)) $((ends + 8))
}

@test "a job that is released just before maintenance gets its time limit back, though the daemon dies at once" {
    scontrol update partition=gpu defaulttime=90
    scontrol create reservation reservationname=works users=root flags=maint nodes=all starttime=now+30minutes duration=10
    sandbox-ctl stop gpuresvd
    job=$(submit alice -G1 --time-min=5)
    release_and_die "$job"
    await_state "$job" RUNNING
    eventually 10 has_limit "$job" 1:30:00
    # Its first update would have held the job.
    lacks "$(job "$job" PriorityLong)" '^0$'
}

@test "a job that ran unseen is charged, though slurmctld has been restarted since" {
    sandbox-ctl stop gpuresvd
    job=$(submit alice -G1 -t 5 --wrap 'sleep 2')
    release_and_die "$job"
    await_state "$job" COMPLETED
    sandbox-ctl stop slurmctld
    sandbox-ctl start slurmctld
    sandbox-ctl start gpuresvd
    catch_up
    ran=$(($(seconds "$(job "$job" EndTime)") - $(started_at "$job")))
    has_paid() { equal "$(leases "$job" 'map(.state, (.cost * 3600 | round)) | join(" ")')" "ended $ran"; }
    eventually has_paid
}

@test "a job that Slurm holds after a failed launch says so, and pays nothing for the wait" {
    script prolog <<<'test -e /run/sandbox/work/mended'
    echo "Prolog=$PWD/prolog" >>/etc/slurm/slurm.conf
    sandbox-ctl stop slurmd-h1
    sandbox-ctl start slurmd-h1
    job=$(submit alice --gres=gpu:large:1 -t 5)
    eventually was_requeued "$job"
    eventually bash -c "scontrol show job $job | grep 'ReqNodeList=(null)'"
    catch_up
    shows "$job" '^launch failed requeued held$'
    has "$(why "$job" message)" 'could not launch it.*scontrol release'
    equal "$(leases "$job" 'map(select(.state == "open")) | length')" 0

    touch mended
    resume h1
    alice scontrol release "$job"
    await_state "$job" RUNNING
}

@test "a job whose start a killed slurmctld forgot runs again, on a node that stays in service" {
    sandbox-ctl stop gpuresvd
    job=$(submit alice --gres=gpu:large:1 -t 5 --wrap 'date +%s >>began; exec sleep 900')
    sandbox-ctl stop slurmctld
    cp -p /run/sandbox/state/job_state before
    sandbox-ctl start slurmctld
    sandbox-ctl start gpuresvd
    eventually test -s began
    eventually has_event "$job" RuntimeGuaranteed
    sandbox-ctl kill slurmctld
    cp -p before /run/sandbox/state/job_state
    restarted=$(now)
    sandbox-ctl start slurmctld

    eventually awk 'END { exit NR != 2 }' began
    # Slurm kills the first one as its node registers. A launch just then would fail, or drain the node.
    between "$(tail -n 1 began)" $((restarted + 5)) "$(now)"
    undisturbed "$job"
    equal "$(sinfo -h -n h1 -o %T) $(leases "$job" 'map(.state) | join(" ")')" 'mixed ended open'
    books_balance
}

@test "the kill that Slurm sends to a failed node does not hit the next attempt there" {
    job=$(start alice --gres=gpu:large:1 -t 5 --wrap 'date +%s >>began; exec sleep 900')
    eventually test -s began
    sandbox-ctl kill slurmd-h1
    pkill -KILL slurmstepd
    failed=$(now)
    scontrol update nodename=h1 state=down reason=test
    throughout 2 in_state "$job" PENDING
    sandbox-ctl start slurmd-h1
    resume h1
    eventually awk 'END { exit NR != 2 }' began
    between "$(tail -n 1 began)" $((failed + 11)) "$(now)"
    throughout 2 in_state "$job" RUNNING
    was_requeued "$job"
}

@test "with munged down, a job that is stopped does not look as if it had succeeded" {
    script saves.sh <<<'trap "touch saved; exit 0" TERM; touch ready; sleep 900 & wait'
    job=$(start alice --gres=gpu:medium:1 --reservation "$(book alice 1 now 10s)" --gpuresv-no-overstay saves.sh)
    eventually test -e ready
    sandbox-ctl kill gpuresvd
    sandbox-ctl kill munged
    eventually test -e saved
    # Longer than libslurm tries a call by itself.
    eventually past $(($(now) + 12))
    sandbox-ctl start munged
    await_state "$job" PREEMPTED 60
}

@test "a job that is launched while slurmctld does not answer still gets its guarantee and its status file" {
    script prolog <<<'cd /run/sandbox/work; touch launching; until test -e go; do sleep 0.1; done'
    printf '%s\n' "Prolog=$PWD/prolog" MessageTimeout=2 >>/etc/slurm/slurm.conf
    sandbox-ctl stop slurmd-h1
    sandbox-ctl start slurmd-h1
    job=$(submit alice --gres=gpu:large:1 -t 5 --wrap 'cp "$GPURESV_STATUS_FILE" status; touch began; exec sleep 900')
    eventually test -e launching
    kill -STOP "$(sandbox-ctl pid slurmctld)"
    touch go
    eventually 60 grep -q 'gpuresv: cannot read job' /run/sandbox/log/slurmstepd-h1.log
    kill -CONT "$(sandbox-ctl pid slurmctld)"
    eventually test -e began
    equal "$(jq -r .state status)" guaranteed
    undisturbed "$job"
}

@test "a frozen daemon holds up none of 2,000 submissions, harms no job, and resumes" {
    running=$(start alice -G1 -t 5 --wrap 'while :; do touch alive; sleep 0.2; done')
    kill -STOP "$(sandbox-ctl pid gpuresvd)"
    first=$(submit alice --gres=gpu:large:1 -t 5 --wrap true)
    # The socket that wakes the daemon takes ten of these, or 512 under systemd.
    yes "$(id -u bob) gpu gres:gpu:medium:4 1 100 5" | head -n 2000 | timeout 120 "$built/../bench/flood" submit
    last=$(alice timeout 20 sbatch --parsable --gres=gpu:large:1 -t 5 --wrap true)
    await_state "$(submit carol -t 5 -w h1 --wrap true)" COMPLETED
    jobs_are 2002 -t pending
    rm alive
    eventually test -e alive

    kill -CONT "$(sandbox-ctl pid gpuresvd)"
    await_state "$first" COMPLETED 60
    await_state "$last" COMPLETED 60
    eventually 60 jobs_are 1 -u bob -t running
    undisturbed "$running"
}
