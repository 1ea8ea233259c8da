#!/usr/bin/env bats
# Backing out: `gpuresv admin disable` and `enable`.
# shellcheck disable=SC2154 # helpers.bash sets `built`.

load helpers
load rollout

# Slurm schedules when something changes, and otherwise only once a minute. So a test lets a requeued job's rest pass
# before it makes the change that is to start the job.
await_begin_time() { eventually past $(($(seconds "$(job "$1" EligibleTime)") + 1)); }

@test "without the daemon, it lifts only gpuresv's holds, restores the jobs and deletes the fences" {
    echo 'NodeName=c1 Port=7004
PartitionName=mixed Nodes=c1,g1' | sed '1s/$/ NodeHostname=sandbox NodeAddr=127.0.0.1/' >>/etc/slurm/slurm.conf
    restart_slurmctld && catch_up
    book_all
    running=$(start alice --gres=gpu:large:2 --time-min=5 -t 30)
    requeued=$(start alice -G2 --time-min=5 -t 30)
    first=$(submit bob --gres=gpu:large:2 -t 5)
    second=$(submit carol --gres=gpu:large:2 -t 5 --array=1-3)
    by_owner=$(submit alice -G1 -t 5 --hold)
    by_root=$(submit alice --gres=gpu:large:2 -t 5)
    scontrol hold "$by_root"
    scontrol update job "$first" admincomment='ticket 42'
    greedy=(--hold -t 5 -n2 --mem-per-cpu=3000)
    widened=$(submit bob "${greedy[@]}")
    steered=$(submit bob -p mixed --mem=9000 -t 5 --hold)
    has "$(as_submitted "$widened") $(as_submitted "$steered")" CPUs/Task=3 ExcNodeList=g1
    await_reason "$second" '^WaitingInQueue'
    sandbox-ctl kill gpuresvd
    scontrol requeue "$requeued"
    scontrol update partition=gpu state=down

    refused 1 'Only root and slurm' alice gpuresv admin disable
    has "$(gpuresv admin disable)" 'gave 8 jobs back to Slurm and deleted 1[1-9] reservations'
    nothing_left_behind
    untouched "$running" "$requeued" "$first" "$second"
    equal "$(job "$first" admin_comment)" 'ticket 42'
    equal "$(job "$by_owner" Reason) $(job "$by_root" Reason)" 'JobHeldUser JobHeldAdmin'
    has "$(as_submitted "$running")" 'ReqNodeList=\(null\)' 'TimeLimit=00:30:00 TimeMin=00:05:00'
    equal "$(as_submitted "$requeued")" "$(as_submitted "$(submit alice -G2 --time-min=5 -t 30 --hold)")"
    equal "$(as_submitted "$widened")" "$(as_submitted "$(submit bob "${greedy[@]}")")"
    equal "$(as_submitted "$steered")" "$(as_submitted "$(submit bob -p mixed --mem=9000 -t 5 --hold)")"
    equal "$(gpuresv admin disable --json | jq -c '[.jobs, .reservations, .narrowed]')" '[0,0,[]]'

    scontrol update partition=gpu state=up
    alice scontrol release "$by_owner"
    bob scontrol release "$widened"
    refused 1 . alice scontrol release "$by_root"
    undisturbed "$running"
    await_begin_time "$requeued"
    scancel "$running"
    for job in "$requeued" "$first" "$by_owner" "$widened"; do await_state "$job" RUNNING; done
    equal "$(job "$widened" NumCPUs) $(job "$second" State)" '2 PENDING'
}

@test "it stays disabled through restarts and beside a running daemon, until it is enabled" {
    booking=$(book alice 2 now+1day 2h --name thesis)
    running=$(start bob --gres=gpu:large:2 -t 30)
    waiting=$(submit carol --gres=gpu:large:2 -t 5)
    await_reason "$waiting" ^OnDemand
    gpuresv admin disable
    eventually mode_is disabled
    equal "$(reservation "$booking" state) $(reservation "$booking" cost)" 'degraded 0'
    equal "$(leases "$running" '.[0].state')" ended
    refused 1 'turned off' book alice 1 now 1h
    has "$(faults)" disabled

    sandbox-ctl stop gpuresvd && restart_slurmctld && sandbox-ctl start gpuresvd
    equal "$(alice srun -G1 -t 1 --reservation thesis printenv CUDA_VISIBLE_DEVICES)" 0
    late=$(submit alice --gres=gpu:large:2 -t 5)
    catch_up
    untouched "$running" "$waiting" "$late"
    nothing_left_behind

    gpuresv admin enable
    await_reason "$waiting" ^OnDemandLeaseDenied
    await_reason "$late" '^WaitingInQueue: position 2'
    equal "$(leases "$running" '.[-1] | "\(.cost) \(.end | fromdate)"')" "0 $(seconds "$(job "$running" EndTime)")"
    equal "$(reservation "$booking" cost)" 4
    has "$(own_reservations)" fence
    undisturbed "$running"
}

@test "jobs that are released, behind a guard, heterogeneous or on their way back to the queue are freed too" {
    book alice 1 now+1day 1h --class large
    slow=$(start bob -w g1 --gres=gpu:medium:4 -t 5 --wrap 'trap "sleep 4; exit" TERM; touch deaf; while :; do sleep 0.2; done')
    pair=$(alice sbatch --parsable --begin now+1hour --wrap true -G1 -t 5 : -G1 -t 5)
    sandbox-ctl kill gpuresvd
    released=$(submit alice --gres=gpu:large:1 -t 5)
    plain=$(as_submitted "$released" | sed 's/ AdminComment=[^ ]*//')
    scontrol update partition=gpu state=down
    scontrol create reservation reservationname=gpuresv_guard_61001 users=alice nodes=all starttime=now+400days duration=1 flags=flex,overlap
    scontrol update job "$released" admincomment='gpuresv-order:1:{"kind":2,"guard":"gpuresv_guard_61001","grant":{"run":99},"pinned":{"per_node":"gres:gpu:large:1","cpus":1,"time":120,"nodelist":"h1"}}'
    has "$(as_submitted "$released")" TimeLimit=00:02:00 ReqNodeList=h1 Reservation=gpuresv_guard

    eventually test -e deaf
    scontrol requeue "$slow"
    gpuresv admin disable
    untouched "$slow" "$released" "$pair+0" "$pair+1"
    equal "$(as_submitted "$released")" "$plain"
    nothing_left_behind
    await_begin_time "$slow"
    scontrol update partition=gpu state=up
    for job in "$slow" "$released"; do await_state "$job" RUNNING; done
}

@test "no stop that is pending is carried out, and a job that has left on its signal is requeued" {
    configure <<<'grace = "20s"'
    script deaf.sh <<<'trap "touch deaf" TERM; while :; do sleep 0.2; done'
    script saver.sh <<EOF
[[ -z \$SLURM_RESTART_COUNT ]] || exec sleep 900
trap 'touch saving; $(until_file saved); exit 0' TERM
while :; do sleep 0.2; done
EOF
    booking=$(book alice 8 now 10s)
    deaf=$(start alice --gres=gpu:medium:4 -t 30 --reservation "$booking" deaf.sh)
    saver=$(start alice --gres=gpu:medium:4 -t 30 --reservation "$booking" saver.sh)
    submit bob -N2 --gres=gpu:medium:4 -t 5
    eventually test -e deaf -a -e saving
    booking=$(book carol 2 now 12s --class large)
    bounded=$(start carol --gres=gpu:large:2 -t 30 --reservation "$booking" --gpuresv-no-overstay)
    sandbox-ctl kill gpuresvd
    gpuresv admin disable

    touch saved
    eventually was_requeued "$saver"
    untouched "$saver"
    both_run() { undisturbed "$deaf" && undisturbed "$bounded"; }
    throughout 23 both_run
    for job in "$deaf" "$bounded"; do file_has "slurm-$job.out" 'TerminationWarning.*WarningWithdrawn'; done
}

@test "with the plugin gone or of another layout, it still frees the jobs, and the daemon sends no order" {
    running=$(start alice --gres=gpu:large:2 -t 30)
    first=$(submit bob --gres=gpu:large:2 -t 5)
    held=$(submit bob -G1 -t 5 --hold)
    await_reason "$first" ^OnDemand
    unplug
    eventually status_has_faults 'job_submit_loaded spank_loaded cgroups'
    plain=$(submit carol --gres=gpu:large:2 -t 5)
    catch_up
    untouched "$plain"
    has "$(gpuresv admin disable)" 'gave 3 jobs' "keep some of .* for them: $running\\.\$"
    untouched "$running" "$first"
    equal "$(job "$held" Reason)" JobHeldUser

    gpuresv admin enable
    mount --bind "$built/mismatched.so" /run/sandbox/lib/job_submit_gpuresv.so
    plug_in
    stuck=$(submit alice -G1 -t 5)
    gpuresv admin disable
    await_state "$stuck" RUNNING
    undisturbed "$running"
}

@test "a suspended job still leaves its cores to others, also after a restart" {
    job=$(start alice --gres=gpu:large:1 -c 16 --mem=100 -t 30)
    eventually has_event "$job" RuntimeGuaranteed
    scontrol suspend "$job"
    gpuresv admin disable
    restart_slurmctld
    equal "$(job "$job" State) $(job "$job" PriorityLong)" 'SUSPENDED 0'
    await_state "$(submit bob -w h1 -c 16 --mem=1 -t 5 --wrap true)" COMPLETED
    scontrol resume "$job"
    untouched "$job"
}

@test "a job whose prolog is running still starts no step before that has ended" {
    script prolog <<<'cd /run/sandbox/work; touch preparing; until test -e prepared; do sleep 0.1; done'
    printf '%s\n' "Prolog=$PWD/prolog" PrologFlags=Alloc >>/etc/slurm/slurm.conf
    sandbox-ctl stop slurmd-h1 && restart_slurmctld
    log=salloc.log in_background as-user alice salloc --gres=gpu:large:1 -t 5 touch ran
    eventually test -e preparing
    eventually has_event 1 RuntimeGuaranteed
    gpuresv admin disable
    throughout 6 test ! -e ran
    shows 1 '^Prolog$'
    touch prepared
    eventually test -e ran
}
