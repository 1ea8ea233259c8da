#!/usr/bin/env bats
# What sacct, squeue --start, sbatch --test-only and sreport say of GPU jobs and bookings.
# sandbox: --accounting

load helpers
load site

recorded() { sacct -XnP -S now-1hour -E now -j "$1" -o "$2"; }
is_recorded() { equal "$(recorded "$1" "$2")" "$3"; }
is_listed() { equal "$(sacct -aXnP -S now-1hour -E now --name "$1" -o State)" "$2"; }

@test "sacct lists a waiting job, and records its wait and its priority" {
    sacctmgr -i modify qos normal set priority=100
    with_site PriorityType=priority/multifactor PriorityWeightQOS=7000 SchedulerParameters=bf_interval=1
    first=$(start alice --gres=gpu:large:2 -t 60)
    job=$(submit bob --gres=gpu:large:2 -t 30 -J waits --wrap 'sleep 2')
    dependent=$(submit bob -G1 -t 5 -J depends -d "afterok:$job" --wrap true)
    eventually is_listed waits PENDING
    is_listed depends ''
    eventually past $(($(seconds "$(job "$job" SubmitTime)") + 3))
    scancel "$first"
    await_state "$dependent" COMPLETED
    submitted=$(job "$job" SubmitTime)
    eventually is_recorded "$job" Eligible,Priority,Reason "$submitted|7000|None"
    eventually is_recorded "$first" Priority,Reason '7000|None'
    eventually is_recorded "$dependent" Priority '7000'
    between "$(seconds "$(recorded "$dependent" Eligible)")" "$(seconds "$(job "$job" EndTime)")" "$(now)"
}

@test "squeue --start keeps the expected start through Slurm's backfill" {
    with_site SchedulerParameters=bf_interval=1
    start alice --gres=gpu:large:2 -t 60
    job=$(submit bob --gres=gpu:large:2 -t 30)
    await_reason "$job" 'start by'
    sandbox-ctl stop gpuresvd
    expected=$(job "$job" Reason | sed 's/.*start by //')
    starts_then() { equal "$(seconds "$(squeue -h --start -j "$job" -o %S)")" "$(seconds "$expected")"; }
    cycles() { sdiag | sed -n 's/.*Total cycles: //p' | tail -n 1; }
    has_backfilled() { (($(cycles) > before)); }
    before=$(cycles)
    submit carol -w h1 -c 16 -t 5
    eventually has_backfilled
    eventually starts_then
}

@test "sbatch --test-only gives a booking's owner the booking's start" {
    booking=$(book alice 2 now+1hour 4h --class large)
    eventually has_fences 1
    run -0 alice sbatch --test-only --gres=gpu:large:2 -c 16 -t 120 --reservation "$booking" --wrap true
    has "$output" "to start at $(reservation "$booking" start | tr -d Z)"
    run bob sbatch --test-only --gres=gpu:large:2 -t 120 --wrap true
    lacks "$output" "to start at $(date +%FT%H:%M)"
    jobs_are 0
    equal "$(job "$(submit alice -G1 --hold --wrap 'true --test-only')" Reservation)" '(null)'
}

@test "sreport charges a fence to nobody" {
    booking=$(book alice 4 now 1h)
    eventually has_fences 1
    job=$(start bob --gres=gpu:large:1 -t 5 --wrap 'sleep 3')
    eventually is_recorded "$job" State COMPLETED
    from=$(date -d '1 hour ago' +%FT%H:00) until=$(date -d '2 hours' +%FT%H:00)
    sacctmgr -i rollup "$from" "$until"
    # sreport leaves out the hour that is not over.
    equal "$(faketime -f +3h sreport -nP -t seconds user top start="$from" end="$until" format=login)" bob
}

@test "starting jobs writes no reservation" {
    book carol 2 now+1day 1h --nodes 2
    eventually has_fences 2
    writes() { sdiag | grep -E 'REQUEST_(CREATE|UPDATE|DELETE)_RESERVATION' | grep -oE 'count:[0-9]+' | sort | xargs; }
    before=$(writes)
    for user in alice bob carol; do await_state "$(submit "$user" --gres=gpu:medium:1 -t 5 --wrap true)" COMPLETED; done
    equal "$(writes)" "${before:?}"
}

@test "an idle daemon makes about one call a second" {
    calls() { sdiag | sed -nE 's/^\s*slurm .* count:([0-9]+) .*/\1/p'; }
    # slow_for SECONDS: the calls of the daemon, which runs as slurm, come to no more than one for each second.
    slow_for() {
        local before
        before=$(calls) && sleep "$1" && between $(($(calls) - before)) 1 $(($1 + 2))
    }
    await_state "$(submit alice -G1 -t 5 --wrap true)" COMPLETED
    eventually 90 slow_for 10
}
