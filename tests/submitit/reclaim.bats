#!/usr/bin/env bats

load ../cluster/helpers

@test "submitit saves with its worker before the next booking opens, and resumes on a lease" {
    configure <<<'notice = "10s"'
    cp "$BATS_TEST_DIRNAME/submit_training.py" .
    own=$(book alice 2 now 30s --class large --name run)
    ends=$(reservation "$own" end)
    next=$(book bob 2 "$ends" 10m --class large)
    rival=$(submit bob --gres=gpu:large:2 -t 5)
    in_background as-user alice env PYTHONPATH="${PYTHONPATH:-}" /usr/bin/python3 submit_training.py

    await_state "$rival" RUNNING
    between "$(started_at "$rival")" "$(seconds "$ends")" $(($(seconds "$ends") + 2))
    job=$((rival + 1))
    was_requeued "$job"
    has_event "$job" ReservationEnded
    between "$(stat -c %Y saved)" $(($(seconds "$ends") - 10)) $(($(seconds "$ends") - 7))

    scancel "$rival"
    bob gpuresv cancel "$next"
    await_state "$job" COMPLETED
    between "$(<saved)" 20 300
    eventually file_has result "^resumed at step $(<saved)$"
}
