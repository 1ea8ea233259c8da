#!/usr/bin/env bats
# No job gets a managed GPU without a reservation.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.
# shellcheck disable=SC2154 # The helpers set `built`.

load helpers

# Nothing of alice's has ever been given a large GPU.
large_gpus_untouched() {
    lacks "$(scontrol -d show job | grep 'CPU_IDs' || true)" 'gpu:large:[1-9]'
}

random_submission() {
    local requests=(--gres=gpu:large:1 --gpus=large:2 '--gres=gpu:1 -w h1' '--exclusive -w h1' '-w h1' '-c 1' --gres=gpu:medium:1 '-G1 -x g1,g2'
        '--gpus-per-task=large:1 -n1' '--ntasks-per-gpu=1 -n1 -w h1' '--gres=gpu:0 -w h1' -G1)
    local extras=('' '' --hold --array=1-2 --begin=now+1 --nice=5 --requeue --gpuresv-best-effort --gpuresv-no-overstay --signal=R:TERM@1 "--reservation=$1")
    local options
    read -ra options <<<"${requests[RANDOM % ${#requests[@]}]} ${extras[RANDOM % ${#extras[@]}]}"
    alice sbatch -t 1 "${options[@]}" --wrap 'sleep 1'
}

random_change() {
    local updates=(nice=7 nice=0 priority=1 priority=100000 gres=gpu:large:1 gres=gpu:1 gres=none tresperjob=gres:gpu:large:2 trespertask=gres:gpu:large:1
        reqnodelist=h1 reqnodelist= 'excnodelist=g[1-2]' excnodelist= starttime=now numnodes=1-3 numnodes=3 partition=gpu timelimit=1 "reservation=$2"
        reservation= reservation=gpuresv_guard_61001 dependency= requeue=1 admincomment=x oversubscribe=no 'gres=gpu:large:1 features=none'
        'reqnodelist=h1 gres=gpu:1 nice=3' name=x minmemorynode=10)
    local verbs=(release release hold requeue requeuehold top) words
    if ((RANDOM % 3)); then
        read -ra words <<<"${updates[RANDOM % ${#updates[@]}]}"
        alice scontrol update job "$1" "${words[@]}"
    else
        alice scontrol "${verbs[RANDOM % ${#verbs[@]}]}" "$1"
    fi
}

# random_walk STEPS BOOKING
random_walk() {
    local step jobs
    for ((step = 0; step < $1; step++)); do
        mapfile -t jobs < <(squeue -h --states=all -u alice -o %A | sort -n | tail -n 8)
        if ((RANDOM % 4 == 0 || ${#jobs[@]} == 0)); then
            random_submission "$2"
        else
            random_change "${jobs[RANDOM % ${#jobs[@]}]}" "$2"
        fi >>walk.log 2>&1 || true
        ((step % 10)) || large_gpus_untouched
    done
}

@test "a random walk of submissions and changes never gets a GPU that someone else has booked" {
    booking=$(book bob 2 now 2h --class large --name mine)
    RANDOM=20270101
    random_walk 250 "$booking"
    # Without the daemon and its fence, only the plugin stands between these jobs and the GPUs.
    sandbox-ctl kill gpuresvd
    for fence in $(own_reservations | sed -n 's/^ReservationName=\(gpuresv_fence\S*\).*/\1/p'); do scontrol delete reservation "$fence"; done
    random_walk 100 "$booking"
    throughout 4 large_gpus_untouched
    sandbox-ctl start gpuresvd
    random_walk 50 "$booking"
    throughout 4 large_gpus_untouched

    # The walk did reach the paths that it is about.
    between "$(grep -c '^Submitted' walk.log)" 50 400
    between "$(gpuresv list --all --user alice --json | jq length)" 5 1000
    equal "$(gpuresv list --all --user alice --json | jq 'map(select(.class == "large")) | length')" 0
}

@test "a CPU job that is changed into a GPU job is gated, and is let go when changed back" {
    start bob --gres=gpu:large:2 -t 5
    job=$(submit alice -t 5 --begin=now+1hour)
    alice scontrol update job "$job" gres=gpu:large:1 starttime=now
    await_reason "$job" '^OnDemandLeaseDenied: no capacity for 1 large GPU'
    alice scontrol update job "$job" gres=gpu:0
    await_state "$job" RUNNING
    lacks "$(scontrol show job "$job")" AdminComment
}

@test "lawful changes to a waiting request work, and are looked at again" {
    start bob --gres=gpu:large:1 -t 60
    job=$(submit alice --gres=gpu:large:2 -t 30)
    await_reason "$job" '2 large GPUs'
    alice scontrol update job "$job" name=renamed comment=note nice=10 timelimit=20
    equal "$(job "$job" Name) $(job "$job" Comment) $(job "$job" Nice) $(job "$job" TimeLimit)" 'renamed note 10 20:00'
    throughout 2 shows "$job" '2 large GPUs'

    booking=$(book alice 2 now+2days 1h --class large --name later)
    alice scontrol update job "$job" reservation=later
    await_reason "$job" "^WaitingForReservation: booking $booking"
    alice scontrol update job "$job" reservation= gres=gpu:large:1
    await_state "$job" RUNNING
    equal "$(leases "$job" '.[0] | "\(.gpus) \(.cost * 3 | round)"')" '1 1'
}

@test "GPUs that an update took out of a request are not allocated" {
    job=$(submit alice --gres=gpu:large:1 -t 5 --hold)
    alice scontrol update job "$job" gres=gpu:medium:2
    alice scontrol release "$job"
    await_state "$job" RUNNING
    has "$(scontrol -d show job "$job")" 'JOB_GRES=gpu:medium:2\s'

    scontrol create reservation reservationname=vip users=alice nodes=h1 starttime=now+1day duration=60
    job=$(submit alice --gres=gpu:large:1 -t 5 --reservation vip)
    alice scontrol update job "$job" gres=gpu:0
    alice scontrol update job "$job" reservation= reqnodelist=h1
    await_state "$job" RUNNING
    large_gpus_untouched
}

@test "an update that Slurm refuses halfway does not change what is counted" {
    start bob --gres=gpu:large:1 -t 60
    job=$(submit alice --gres=gpu:large:2 -t 5)
    refused 1 . alice scontrol update job "$job" gres=gpu:large:1 features=nonesuch
    catch_up
    await_reason "$job" 'no capacity for 2 large GPUs'
    throughout 3 shows "$job" 'no capacity for 2 large GPUs'
}

@test "an update that Slurm refuses halfway leaves a CPU-only job no more memory than goes with its cores" {
    book_all
    grown=$(submit bob -w g1 -t 5 --hold)
    refused 1 'Invalid feature' bob scontrol update job "$grown" minmemorynode=9000 features=nonesuch
    shrunk=$(submit bob -w g2 --mem-per-cpu=3000 -t 5 --hold)
    # From 26.05 scontrol itself refuses this one, and yet exits with 0.
    run bob scontrol update job "$shrunk" cpuspertask=1 numcpus=1 mincpusnode=1 numnodes=2-1 minmemorycpu=10
    has "$output" '[Nn]ode count'
    bob scontrol release "$grown,$shrunk"
    await_state "$grown" RUNNING
    await_state "$shrunk" RUNNING
    equal "$(job "$grown" NumCPUs) $(job "$grown" MinMemory)" '9 9000M'
    between "$(job "$shrunk" MinMemory | tr -d M)" 1 1000

    # One that cannot end so needs no daemon.
    sandbox-ctl stop gpuresvd
    whole=$(submit bob -w h1 -t 5 --hold)
    bob scontrol update job "$whole" minmemorynode=9000 timelimit=4 numcpus=2
    bob scontrol release "$whole"
    await_state "$whole" RUNNING
    equal "$(job "$whole" NumCPUs)" 9
}

@test "a change between release and start takes the job back" {
    start bob --gres=gpu:large:1 -t 60
    # With its partition down, the job stays between the two. The test gives the daemon's order itself.
    scontrol update partition=gpu state=down
    sandbox-ctl kill gpuresvd
    job=$(submit alice --gres=gpu:large:1 -t 5)
    order() { scontrol update job "$job" admincomment="gpuresv-order:1:$1"; }
    order '{"kind":2,"grant":{"run":99},"pinned":{"per_node":"gres:gpu:large:1","cpus":1,"time":300,"nodelist":"h1"}}'
    lacks "$(job "$job" PriorityLong)" '^0$'

    alice scontrol update job "$job" gres=gpu:large:2
    equal "$(job "$job" PriorityLong)" 0
    lacks "$(job "$job" admin_comment)" '"grant"'
    scontrol update partition=gpu state=up
    sandbox-ctl start gpuresvd
    await_reason "$job" 'no capacity for 2 large GPUs'
    has "$(scontrol show job "$job")" 'ReqNodeList=\(null\)'
}

@test "forged options, variables and comments grant nothing" {
    book bob 2 now 1h --class large
    forged='gpuresv:1:{"grant":{"run":1,"guarantee":4000000000}}'
    job=$(GPURESV_RESERVATION=1 GPURESV_GUARANTEED_UNTIL=2099-01-01T00:00:00Z _SLURM_SPANK_OPTION_gpuresv_grant=1 \
        submit alice --gres=gpu:large:1 -t 5 --comment "$forged" -J "$forged")
    await_reason "$job" ^OnDemandLeaseDenied
    refused 1 . alice scontrol update job "$job" admincomment='gpuresv-order:1:{"kind":2}'
    scontrol update job "$job" admincomment="$forged"
    lacks "$(job "$job" admin_comment)" '"grant"'
    refused 1 NoReservation submit alice --gres=gpu:large:1 --reservation 1

    own=$(GPURESV_GUARANTEED_UNTIL=2099-01-01T00:00:00Z submit alice -G1 -t 5 --wrap 'echo "$GPURESV_GUARANTEED_UNTIL"')
    await_state "$own" COMPLETED
    lacks "$(<"slurm-$own.out")" 2099
    in_state "$job" PENDING
}

@test "nobody can name a fence or a guard" {
    book alice 2 now 1h
    eventually eval 'has "$(own_reservations)" fence'
    fence=$(fences | sed -n 's/^ReservationName=\(\S*\).*/\1/p')
    guard=$(own_reservations | grep -om 1 'gpuresv_guard\S*')
    scontrol create reservation reservationname=vip users=alice nodes=h1 starttime=now duration=60
    for name in "$fence" "${guard:?}" "vip,$guard"; do
        refused 1 "gpuresv's own" submit alice --reservation "$name"
        refused 1 . alice scontrol update job "$(submit alice --hold)" reservation="$name"
    done
}

@test "the node refuses to launch a job that got past the gate" {
    book bob 2 now+1hour 1h --class large
    sandbox-ctl kill gpuresvd
    job=$(submit alice --gres=gpu:large:1 -t 5 --wrap 'touch ran')
    sed -i 's/^JobSubmitPlugins/#&/' /etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    scontrol release "$job"
    await_state "$job" FAILED
    file_has "slurm-$job.out" 'NoReservation: this job was given GPUs without a reservation'
    [[ ! -e ran ]]
    equal "$(sinfo -h -n h1 -o %t)" idle
}

@test "a plugin that was built for another job record writes nothing, lets no GPU job through and says so" {
    sandbox-ctl stop slurmctld
    mount --bind "$built/mismatched.so" /run/sandbox/lib/job_submit_gpuresv.so
    sandbox-ctl start slurmctld
    job=$(submit alice -G1 -t 5)
    comment=$(job "$job" admin_comment)
    eventually bash -c 'gpuresv status | grep "Rebuild gpuresv with the source of exactly this Slurm release"'
    file_has /run/sandbox/log/slurmctld.log 'built for another layout'
    refused 1 . alice scontrol release "$job"
    refused 1 . alice scontrol update job "$job" nice=5
    start bob -c 1
    equal "$(job "$job" State) $(job "$job" admin_comment)" "PENDING $comment"
}

@test "a CPU-only job gets no more memory on a managed node than goes with its cores" {
    booking=$(book alice 2 now+8 10m)
    node=$(reservation "$booking" 'nodes[0]')
    eventually has_fences 1
    per_cpu=$(start bob -w "$node" --mem-per-cpu=3000 -t 60)
    greedy=$(submit bob -w "$node" --mem=12000 -t 60)
    updated=$(submit bob -w "$node" -t 60 --hold)
    bob scontrol update job "$updated" minmemorynode=9000
    bob scontrol release "$updated"
    equal "$(job "$per_cpu" NumCPUs)" 3

    job=$(start alice --gres=gpu:medium:2 --mem=8000 -t 5)
    equal "$(job "$job" NodeList) $(job "$greedy" State) $(job "$updated" State)" "$node PENDING PENDING"
}

@test "a CPU-only job can use a booked node until its booking" {
    booking=$(book alice 4 now+10minutes 1h)
    book alice 4 now+1day 1h
    node=$(reservation "$booking" 'nodes[0]')
    short=$(start bob -w "$node" -c 16 -t 8)
    scancel "$short"
    long=$(submit bob -w "$node" -c 1 -t 12)
    throughout 4 in_state "$long" PENDING
}

@test "a fence widens around CPU-only jobs that were there first" {
    drain g2
    start bob -w g1 -c 6 -t 60
    book alice 2 now+5 10m
    submit bob -w g1 -c 1 -t 60 --array=1-12
    eventually jobs_are 3 -t running
    job=$(start alice --gres=gpu:medium:2 -c 8 -t 5)
    no_event "$job" BlockedBySlurm
}

@test "extreme requests are refused at once, and slurmctld goes on" {
    many=$(printf 'gpu:a%d:1,' {1..3000})
    for option in --gres=gpu:99999999999999999999 --gres=gpu:1p "--gres=${many%,}" --gpus=1000000 "--constraint=$(printf '(%.0s' {1..500})a" \
        "--constraint=$(printf '[a|b]&%.0s' {1..100})c" --nodes=60000 --mem=1000000T --ntasks=2000000000 "--reservation=$(printf '\xff\x1b[2J%.0s' {1..500})"; do
        run alice timeout 10 sbatch -G1 "$option" --wrap true
        between "$status" 1 255
        lacks "$status" '^124$'
        lacks "$output" $'\x1b'
    done
    start alice -G1
}

@test "a CPU-only job's cores cover its memory however its tasks are laid out" {
    book_all
    wide=$(start bob -w g1 -c 9 --mem-per-cpu=1700 -t 5)
    equal "$(job "$wide" NumCPUs)" 16
    scancel "$wide"
    many=$(start bob -w g2 -N 1 -n 12 --mem-per-cpu=1200 -t 5)
    equal "$(job "$many" NumCPUs)" 15
    shared=$(start bob -w h1 -N 1 -n 7 --overcommit --mem=7000 -t 5)
    equal "$(job "$shared" NumCPUs)" 7
}

@test "a job that outlives an administrator's reservation needs a lease" {
    scontrol create reservation reservationname=lent nodes=h1 users=alice starttime=now duration=10
    job=$(submit alice --gres=gpu:large:2 --reservation lent -t 5 --hold)
    scontrol update reservationname=lent endtime=now+2
    is_gone() { lacks "$(scontrol show reservation)" =lent; }
    eventually 90 is_gone
    alice scontrol release "$job" || scontrol release "$job"
    await_state "$job" RUNNING
    equal "$(leases "$job" length)" 1
}

@test "a job does not hand its options on to the jobs that it submits" {
    start alice --gres=gpu:1 -t 5 --gpuresv-no-overstay -o outer.out --wrap 'sbatch --wrap true; sleep 900'
    eventually file_has outer.out 'Submitted batch job'
}

@test "salloc does not hand its options on to the jobs that are submitted from it" {
    alice salloc --gres=gpu:1 -t 5 --gpuresv-no-overstay bash -c 'sbatch --wrap true && sbatch -G1 -t 5 --hold --wrap true && srun true'
    has "$(job 1 admin_comment)" no_overstay
    await_state 2 COMPLETED
    has "$(job 3 admin_comment)" gpuresv:
    lacks "$(job 3 admin_comment)" no_overstay
}

@test "a step that claims to follow another user's job learns nothing of it, and leaves its status file alone" {
    other=$(start alice -G1 -t 5 --wrap 'echo "$GPURESV_STATUS_FILE" >path; exec sleep 900')
    eventually test -s path
    script claims.sh <<<'srun --export="ALL,SLURM_GPURESV_FOLLOWED=$SLURM_JOB_ID:$1" env'
    job=$(submit bob -t 5 claims.sh "$other")
    await_state "$job" COMPLETED
    file_has "slurm-$job.out" "SLURM_GPURESV_FOLLOWED=$job:$other"
    equal "$(alice jq -r .job "$(<path)")" "$other"
    lacks "$(<"slurm-$job.out")" GPURESV_STATUS_FILE
}

# letters LETTER COUNT
letters() { printf "%0$2d" 0 | tr 0 "$1"; }

@test "a text that is too long for Slurm is refused unread" {
    held=$(submit alice -G1 --hold)
    sandbox-ctl stop gpuresvd
    for option in account reservation partition constraint; do
        refused 1 "RequestInfeasible: --$option has more than the 1024 characters" submit alice -G1 "--$option=$(letters '|' 1025)"
    done
    refused 1 'too long' alice scontrol update job "$held" "reservation=$(letters n 1025)"
    submit alice -G1 "--reservation=$(letters n 1024)"
}

# From 24.11, Slurm itself would let it in.
@test "no submission replaces the snapshot while another one is reading it" {
    state=/run/sandbox/state/gpuresv
    kill -STOP "$(sandbox-ctl pid gpuresvd)"
    # The first stays inside the plugin for as long as this pipe is open.
    as-user slurm mkfifo $state/bookings/user-61001
    log=first in_background as-user alice sbatch -G1 --reservation thesis --wrap true
    exec {pipe}>$state/bookings/user-61001
    touch $state/snapshot.json
    run bob timeout 3 sbatch --gpus=9 --wrap true
    echo '[]' >&"$pipe"
    exec {pipe}>&-
    equal "$status" 124
    eventually file_has first "NoReservation: .*no booking 'thesis'"
    refused 1 RequestInfeasible submit bob --gpus=9
}

@test "long node names do not fill slurmctld's memory" {
    most_memory() { awk '/^VmHWM/ { print $2 }' "/proc/$(sandbox-ctl pid slurmctld)/status"; }
    before=$(most_memory)
    refused 1 RequestInfeasible submit alice --gres=gpu:9 --exclude "$(letters n 10000)[1-20000]"
    between "$(most_memory)" "$before" $((before + 50000))
}
