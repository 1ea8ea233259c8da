#!/usr/bin/env bats
# Who may share a node: other users, jobs without GPUs, and the users of an administrator's reservation.

load helpers
load site

@test "under ExclusiveUser one user's jobs share a node, and nobody locks a booking's owner out" {
    scontrol create partition=own nodes=h1 exclusiveuser=yes
    catch_up
    first=$(start alice -p own --gres=gpu:large:1 -t 5)
    other=$(submit bob --gres=gpu:large:1 -t 5)
    await_reason "$other" '^OnDemandLeaseDenied: no capacity'
    refused 1 'no room' bob gpuresv book --class large --duration 1h
    start alice -p own --gres=gpu:large:1 -t 1
    no_event "$other" BlockedBySlurm
    scancel -u bob && scancel -u alice && eventually jobs_are 0

    booking=$(book bob 1 now 1h --class large)
    refused 1 'no room' carol gpuresv book --class large --duration 1h
    eventually has_fences 1
    for options in '-p own --gres=gpu:large:1' '-p own -c1' '--gres=gpu:large:1 --exclusive=user'; do
        # shellcheck disable=SC2086 # They are separate words.
        first=$(submit alice $options -t 5)
    done
    await_reason "$first" 'start by'
    start bob -p own --gres=gpu:large:1 --reservation "$booking"
    jobs_are 3 -t pending
}

@test "under ExclusiveUser an overstayer makes way for a booking, though GPUs are free beside it" {
    scontrol update partition=gpu exclusiveuser=yes
    catch_up
    victim=$(class=large overstayer alice 1 --no-requeue)
    eventually is_overstaying "$victim"
    start bob --gres=gpu:large:1 --reservation "$(book bob 1 asap 1h --class large)"
    in_state "$victim" PREEMPTED
    has_event "$victim" TerminationWarning
}

@test "a booking keeps cores on the socket of its GPUs, from jobs without GPUs and from leases" {
    sed -i '/NodeName=h1/s/$/ Cores=8-15/' /etc/slurm/gres.conf
    restart_slurm
    far=$(start carol -w h1 -c 4 -m block:block -t 30)
    booking=$(book bob 1 now 1h --class large)
    eventually has_fences 1
    submit carol -w h1 -c 4 -t 30 --array=1-3
    greedy=$(submit alice --gres=gpu:large:1 -c 8 --mem=100 -t 30)
    await_reason "$greedy" '^OnDemandLeaseDenied'
    scancel "$far"
    job=$(start bob --gres=gpu:large:1 -c 4 --gres-flags=enforce-binding --reservation "$booking" -t 30)
    no_event "$job" BlockedBySlurm
}

@test "a job without GPUs keeps its turn, and only leases that end before it go first" {
    scontrol create partition=shared nodes=g1
    catch_up
    running=$(start bob -p shared -G1 -t 10)
    wide=$(submit alice -p shared -n 16 -t 10)
    await_reason "$wide" Resources
    long=$(submit bob -p shared -G1 -t 30)
    await_reason "$long" '^WaitingInQueue: a job without GPUs comes first'
    overstaying=$(submit bob -p shared -G1 --time-min=1 -t 30)
    short=$(start carol -p shared -G1 -t 2)
    in_state "$overstaying" PENDING
    scancel "$running" "$short"
    await_state "$wide" RUNNING
    scancel "$wide"
    await_state "$long" RUNNING
}

@test "a waiting GPU job keeps its turn against later jobs without GPUs, whatever their memory" {
    running=$(start bob --gres=gpu:large:2 -t 10)
    waiting=$(submit alice --gres=gpu:large:2 --mem=12000 -t 10)
    eventually has_fences 1
    later=$(submit carol -w h1 --mem=12000 -t 60)
    throughout 4 in_state "$later" PENDING
    equal "$(job "$later" NumCPUs)" 1
    scancel "$running"
    await_state "$waiting" RUNNING
}

@test "a job without GPUs is changed only once a node that it could run on is booked" {
    free=$(start bob -c1 --mem=12G -t 5)
    equal "$(job "$free" NumCPUs) $(job "$free" admin_comment)" '1 (null)'
    scancel "$free"
    anywhere=$(submit bob --mem=12000 -t 5 --hold)
    named=$(submit bob -w h1 --mem=12000 -t 5 --hold)
    book alice 1 now+1hour 1h --class large
    is_confined() { equal "$(squeue -h -j "$anywhere" -o %x) $(job "$anywhere" NumCPUs) $(job "$named" MinCpus)" 'h1 1 12'; }
    eventually is_confined
    equal "$(job "$anywhere" Reason)" JobHeldUser
    bob scontrol release "$anywhere"
    await_state "$anywhere" RUNNING
}

@test "a magnetic reservation takes its users' GPU jobs, and no others" {
    scontrol create reservation reservationname=course start=now duration=60 users=alice nodes=h1 flags=magnetic
    outsider=$(submit bob --gres=gpu:large:1 -t 5)
    await_reason "$outsider" ^WaitingForMaintenance
    too_long=$(submit alice --gres=gpu:large:1 -t 90)
    array=$(submit alice --gres=gpu:large:1 -t 5 --array=1-3)
    eventually jobs_are 2 -t running
    equal "$(squeue -h -t running -o '%u %v' | sort -u)" 'alice course'
    scancel "${array}_1"
    await_state "${array}_3" RUNNING
    in_state "$outsider" PENDING
    in_state "$too_long" PENDING
}

@test "a GPU job in a reservation of cores uses those, and takes a lease for its GPUs" {
    scontrol create reservation reservationname=cores start=now duration=60 users=alice nodes=g2 corecnt=14
    job=$(start alice --reservation cores -G1 -c 10 -t 5)
    equal "$(job "$job" NodeList) $(job "$job" Reservation) $(leases "$job" length)" 'g2 cores 1'
    second=$(submit alice --reservation cores -G1 -c 10 -t 5)
    await_reason "$second" '^BlockedBySlurm: the cores'
    start bob -w g2 -G1 -c 2 -t 5
    scancel "$job"
    await_state "$second" RUNNING
    refused 1 . submit bob --reservation cores -G1
}

@test "a raised time limit raises the guarantee as far as there is room, and the administrator is told where not" {
    job=$(start alice --gres=gpu:large:2 -t 10)
    eventually has_event "$job" RuntimeGuaranteed
    booking=$(book bob 2 now+1hour 1h --class large)
    scontrol update job "$job" timelimit=40
    guaranteed_to() { equal "$(seconds "$(why "$job" guaranteed_until)")" "$(seconds "$1")"; }
    eventually guaranteed_to "$(job "$job" EndTime)"
    lacks "$(gpuresv status)" 'was raised'
    scontrol update job "$job" timelimit=120
    eventually guaranteed_to "$(reservation "$booking" start)"
    has_event "$job" RuntimeGuaranteed 'time limit was raised.*promised to others'
    has "$(gpuresv status)" "time limit of job $job was raised"
}
