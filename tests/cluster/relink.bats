#!/usr/bin/env bats
# Guarantees that grow, and jobs that move from one reservation to another.
# shellcheck disable=SC2016 # Job scripts are expanded by the job.

load helpers

@test "a runtime that reaches past a booking gets a lease for the rest, or starts anyway and says so" {
    booking=$(book alice 1 now 10m --class large)
    job=$(start alice --gres=gpu:large:1 -t 30)
    equal "$(leases "$job" '.[0].start')" "$(reservation "$booking" end)"
    # The runtime counts from the job's release, however late Slurm then starts it. Slurm records that as its eligible time.
    released=$(seconds "$(job "$job" EligibleTime)")
    between "$(seconds "$(why "$job" guaranteed_until)")" $((released + 1799)) $((released + 1800))
    scancel "$job"
    eventually eval 'equal "$(leases "$job" ".[0].cost")" 0'

    book bob 2 "$(reservation "$booking" end)" 1h --class large
    job=$(start alice --gres=gpu:large:1 -t 30)
    equal "$(why "$job" guaranteed_until) $(leases "$job" length)" "$(reservation "$booking" end) 0"
    has_event "$job" RuntimeGuaranteed 'less than its runtime'
}

@test "a guarantee grows when its owner books or extends the time that follows" {
    start bob --gres=gpu:medium:3 -t 5
    first=$(book alice 2 now 10m)
    job=$(start alice --gres=gpu:medium:2 --reservation "$first" --wrap 'while :; do cp -f "$GPURESV_STATUS_FILE" status; sleep 0.2; done')
    second=$(book alice 2 "$(reservation "$first" end)" 1h)
    equal "$(why "$job" guaranteed_until)" "$(reservation "$second" end)"
    alice gpuresv extend "$second" --by 30m
    eventually file_has status "\"guaranteed_until\": \"$(reservation "$second" end)\""

    alice gpuresv cancel "$second"
    equal "$(why "$job" guaranteed_until)" "$(reservation "$first" end)"
    undisturbed "$job"
}

@test "a job moves into a booking that opens over its lease, and pays for the lease only around it" {
    job=$(start alice --gres=gpu:medium:4 -t 60)
    guarantee=$(why "$job" guaranteed_until)
    booking=$(book alice 4 now+8 30m)
    lacks "$(reservation "$booking" 'nodes[0]')" "$(job "$job" NodeList)"
    eventually has_event "$job" ReservationRelinked "from lease [0-9]+ to booking $booking" 'opened over the lease'
    equal "$(reservation "$booking" 'nodes[0]') $(why "$job" guaranteed_until)" "$(job "$job" NodeList) $guarantee"
    equal "$(leases "$job" 'map(.cost) | add * 100 | round')" 200
}

@test "a job stays as it was if the booking does not fit on its nodes" {
    drain g2
    job=$(start alice --gres=gpu:medium:1 -t 60)
    start bob --gres=gpu:medium:3 -t 60
    resume g2
    eventually book alice 2 now 1h
    catch_up
    no_event "$job" ReservationRelinked
    equal "$(leases "$job" 'map(.state) | join(" ")')" open
}

@test "an overstayer moves into a new booking of its owner, and has paid for its overstay" {
    configure <<<$'notice = "10m"\noverstay_rate = 2\n[class.large]\nrate = 3600'
    first=$(book alice 2 now+4 4s --class large)
    job=$(start alice --gres=gpu:large:2 --reservation "$first")
    eventually past $(($(seconds "$(reservation "$first" end)") + 2))
    second=$(book alice 2 now 1h --class large)
    has_event "$job" OverstayRelinked "from booking $first to booking $second, after overstaying by [0-9]+s"
    overstayed=$(event "$job" OverstayRelinked | sed -E 's/.*overstaying by ([0-9]+)s.*/\1/')
    reservation_is "$first" 'entries[-1] | "\(.what) \(.amount)"' "overstay $((overstayed * 4))"
}

@test "when its booking is cancelled a job moves to another, and with none it is stopped" {
    first=$(book alice 1 now 1h --class large)
    job=$(start alice --gres=gpu:large:1 --reservation "$first" --no-requeue)
    second=$(book alice 1 now 1h --class large)
    alice gpuresv cancel "$first"
    has_event "$job" ReservationRelinked "from booking $first to booking $second"
    undisturbed "$job"

    alice gpuresv cancel "$second"
    await_state "$job" PREEMPTED
    has_event "$job" ReservationCancelled "because booking $second was cancelled"
    file_has "slurm-$job.out" ReservationCancelled
}

@test "extend --job lifts a warning where the calendar has room, and changes nothing where not" {
    configure <<<$'notice = "40s"\nwarning_lead = "2m"'
    booking=$(book alice 2 now+2 8s --class large)
    first=$(start alice --gres=gpu:large:1 --reservation "$booking")
    second=$(start alice --gres=gpu:large:1 --reservation "$booking")
    eventually is_overstaying "$second"
    book bob 1 now+80 1h --class large
    has_event "$first" TerminationWarning

    refused 1 'no running GPU job' bob gpuresv extend --job "$first" --by 1h
    has "$(alice gpuresv extend --job "$first" --by 1h)" 'It costs 1 SU'
    has_event "$first" WarningWithdrawn
    spent=$(alice gpuresv balance --json | jq '.[0].member.spent')
    refused 1 'promised to others from 20.* The most is 1m' alice gpuresv extend --job "$second" --by 1h
    equal "$(alice gpuresv balance --json | jq '.[0].member.spent') $(why "$second" code)" "$spent TerminationWarning"
}

@test "unstarted bookings are repacked, so that what fits by count is accepted" {
    book alice 2 'tomorrow 10:00' 2h
    filler=$(book alice 2 'tomorrow 10:00' 2h)
    book bob 2 'tomorrow 10:00' 2h
    alice gpuresv cancel "$filler"
    whole=$(book carol 4 'tomorrow 11:00' 2h)
    equal "$(reservation "$whole" 'nodes | length') $(gpuresv list --json | jq '[.[] | select(.gpus == 2) | .nodes[0]] | unique | length')" '1 1'
}

@test "a booking on several nodes starts its job in that shape" {
    booking=$(alice gpuresv book --class medium --nodes 2 --gpus-per-node 2 --cpus 10 --mem 12G --start now+4 --duration 1h --json | jq .id)
    submit bob --array 1-40 -c 1 -t 60
    job=$(start alice --gpus=medium:4 -c 10 --mem=12G -t 5)
    equal "$(job "$job" NodeList) $(why "$job" reservation)" "g[1-2] $booking"
    has "$(scontrol -d show job "$job")" 'JOB_GRES=gpu:medium:4' NumCPUs=20
}

@test "a job that gives up a node keeps its guarantee and pays for the rest" {
    job=$(start alice --gres=gpu:medium:4 -N 2 -t 30)
    eventually has_event "$job" RuntimeGuaranteed
    until=$(leases "$job" '.[0].end')
    alice scontrol update job="$job" numnodes=1
    is_continued() { equal "$(leases "$job" 'sort_by(.id | tonumber) | map(.state) | .[0], length' | xargs)" 'ended 2'; }
    eventually is_continued
    equal "$(leases "$job" 'max_by(.id | tonumber) | .end')" "$until"
    equal "$(leases "$job" 'map(.cost) | add | round')" 2
}

@test "a stopped heterogeneous job whose script has no GPU does not look as if it had succeeded" {
    script task.sh <<<'trap "exit 0" TERM; touch ready; sleep 900 & wait'
    script outer.sh <<<'srun --het-group=1 task.sh'
    booking=$(book alice 2 now 1h --class large)
    job=$(submit alice --no-requeue -t 10 -n 1 -w g1 : --gres=gpu:large:2 -t 10 outer.sh)
    eventually 90 test -e ready
    alice gpuresv cancel "$booking"
    has_ended() { equal "$(squeue -h --states=all -j "$job" -O State | xargs)" 'PREEMPTED PREEMPTED'; }
    eventually has_ended
}
