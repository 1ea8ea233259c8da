#!/usr/bin/env bats
# The examples in contrib/examples. JupyterHub's is in tests/jupyterhub.

load helpers

@test "the training loop saves when warned and when stopped, and ends as if it had never been requeued" {
    cp "$BATS_TEST_DIRNAME/../../contrib/examples/train.py" .
    steps=1200
    in_background ./train.py --checkpoint unbroken.json --steps $steps
    book alice 2 now+5 3s --class large --name run
    job=$(start alice --gres=gpu:large:2 --output=train.out \
        --reservation run --wrap "PATH=/usr/bin ./train.py --checkpoint run.json --steps $steps")
    eventually file_has train.out 'starting at step 0'
    eventually is_overstaying "$job"

    booking=$(book bob 2 asap 10m --class large)
    other=$(start bob --gres=gpu:large:2 -t 5)
    eventually was_requeued "$job"
    stopped_at=$(jq .step run.json)
    between "$stopped_at" 1 $((steps - 1))
    file_has train.out "saved step [0-9]+: warned.*saved step $stopped_at: SIGTERM"

    scancel "$other"
    bob gpuresv cancel "$booking"
    book alice 2 now 10m --class large --name run
    await_state "$job" COMPLETED 90
    file_has train.out "starting at step $stopped_at"$'\n'"saved step $steps: finished"
    eventually cmp unbroken.json run.json
}

@test "the training loop runs where the status file cannot be reached" {
    cp "$BATS_TEST_DIRNAME/../../contrib/examples/train.py" .
    job=$(submit alice -G1 -t 5 --output=train.out \
        --wrap 'PATH=/usr/bin GPURESV_STATUS_FILE=/elsewhere/status ./train.py --checkpoint run.json --steps 5')
    await_state "$job" COMPLETED
    file_has train.out 'saved step 5: finished'
}
