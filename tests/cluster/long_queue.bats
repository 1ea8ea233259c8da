#!/usr/bin/env bats
# A queue so long that the daemon reads only the jobs of the users whom it hears of.
# shellcheck disable=SC2154 # helpers.bash sets `built`.

load helpers

# flood < LINES: see tests/bench/flood.cpp.
flood() { timeout 120 "$built/../bench/flood" submit; }
# calls NAME: how often slurmctld has been called so.
calls() { sdiag | sed -nE "s/.*REQUEST_$1 .* count:([0-9]+) .*/\1/p" | grep . || echo 0; }

# bob's jobs want all of g1 and g2, which two of them have.
setup() {
    yes "$(id -u bob) gpu gres:gpu:medium:4 1 100 60" | head -n 700 | flood
    eventually jobs_are 2 -t running
    eventually 120 all_have_reasons
}

@test "others' jobs are started, changed, stopped and charged as ever" {
    before=$(calls JOB_USER_INFO)
    victim=$(class=large overstayer carol 2 -t 30)
    booking=$(book alice 2 now+14 10m --class large)
    job=$(submit alice --gres=gpu:large:2 --reservation "$booking" -t 5 --hold --wrap true)
    alice scontrol release "$job"
    await_reason "$job" '^WaitingForRe(servation|claim)'
    await_state "$job" COMPLETED
    has_event "$victim" Preempted
    was_requeued "$victim"
    scancel "$victim"

    array=$(submit carol --gres=gpu:medium:1 -t 5 --array=1-3 --wrap true)
    await_reason "$array" '^WaitingInQueue: beyond position 100'
    between "$(calls JOB_USER_INFO)" $((before + 1)) 9999
    scancel --user bob --state pending && scancel --user bob
    eventually jobs_are 0
    for task in 1 2 3; do eventually eval "equal \"\$(leases ${array}_$task 'map(.state) | join(\" \")')\" ended"; done
}

@test "jobs with the same reason get it in one call, and only once" {
    written() { curl --noproxy '*' -sf "$GPURESV_URL/metrics" | sed -n 's/^gpuresv_reasons_written_total //p'; }
    catch_up
    reasons=$(written) updates=$(calls UPDATE_JOB)
    kill -STOP "$(sandbox-ctl pid gpuresvd)"
    yes "$(id -u carol) gpu gres:gpu:medium:4 1 100 60" | head -n 120 | flood
    kill -CONT "$(sandbox-ctl pid gpuresvd)"
    eventually all_have_reasons
    catch_up
    equal "$(squeue -h -u carol -o %r | uniq -c | xargs)" '120 WaitingInQueue: beyond position 100 in line for medium GPUs'
    # The estimates of the first twenty in line may move meanwhile.
    between $(($(written) - reasons)) 120 140
    between $(($(calls UPDATE_JOB) - updates)) 3 23
}

@test "a job of which nothing tells is noticed by its node's count of CPUs" {
    coproc timeout 60 "$built/observe_twice"
    exec {said}<&"${COPROC[0]}"
    read -r -u "$said" before
    carol salloc --no-shell -w h1 -t 5
    echo >&"${COPROC[1]}"
    read -r -u "$said" after
    equal "$before $after" "ungated: ungated: $(squeue -h -u carol -o %i)"
}

@test "no job is missed when more users submit at once than the daemon can be told of" {
    kill -STOP "$(sandbox-ctl pid gpuresvd)"
    for _ in {1..8}; do printf '%s gpu gres:gpu:medium:1 1 100 5\n' "$(id -u nobody)" "$(id -u carol)"; done | flood
    job=$(submit alice --gres=gpu:large:1 -t 5)
    kill -CONT "$(sandbox-ctl pid gpuresvd)"
    await_state "$job" RUNNING
    eventually all_have_reasons
}

@test "a user's questions and changes have only that user's jobs read" {
    job=$(submit alice --gres=gpu:medium:1 -t 5)
    asks_are_read_alone() {
        local before
        before=$(calls JOB_USER_INFO)
        for _ in {1..10}; do
            has "$(alice gpuresv why "$job")" ^WaitingInQueue || return
            alice gpuresv book --class large --start now+1day --duration 1h --dry-run || return
        done
        # The whole queue is due now and then in any case.
        between $(($(calls JOB_USER_INFO) - before)) 10 9999
    }
    # Just after the flood, every pass still reads all jobs, because wake-ups may have been lost.
    eventually asks_are_read_alone
}
