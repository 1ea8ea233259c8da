#!/usr/bin/env bats
# Each code for a job that waits or is refused, with the facts that it must name.
# shellcheck disable=SC2016 # Inner shells expand these.

load helpers

# [limit=WORD] explained JOB CODE WAITING_HELPS PATTERN...: in the Reason column, in `why` and as an event.
# All in one try, because a job that Slurm blocks shows Slurm's own word for a moment whenever it is tried again.
# Everyone can read the column, so no try may have seen anything private there.
explained() {
    : >columns
    eventually is_explained "$@" && lacks "$(<columns)" '[^ -~]|\||;|alice|bob|carol| SU'
}

is_explained() {
    local column answer
    column=$(job "$1" Reason) &&
        printf '%s.' "$column" >>columns &&
        if [[ -v limit ]]; then equal "$column" "$limit"; else has "$column" "^$2: " && between "${#column}" 20 120; fi &&
        answer=$(as-user "$(job "$1" UserName)" gpuresv why "$1" --json) &&
        equal "$(jq -r '"\(.job) \(.code) \(.waiting_helps)"' <<<"$answer")" "$1 $2 $3" &&
        has "$(jq -r .message <<<"$answer")" "${@:4}" &&
        has_event "$1" "$2" "${@:4}"
}

@test "WaitingForDecision or ServiceUnavailable from the start, and JobHeldUser only if the user holds it" {
    kill -STOP "$(sandbox-ctl pid gpuresvd)"
    held=$(submit alice -G1 -t 5 --hold)
    alice sbatch --test-only -G1 --wrap true
    cpu_only=$(submit alice -t 5 --hold)
    array=$(submit alice -G1 -t 5 --array=1-2)
    pair=$(alice sbatch --parsable --wrap true -G1 -t 5 : -G1 -t 5)
    for job in "$array" "$pair+0" "$pair+1"; do await_reason "$job" '^WaitingForDecision: '; done
    equal "$(job "$held" Reason) $(job "$cpu_only" Reason)" 'JobHeldUser JobHeldUser'

    sandbox-ctl kill gpuresvd
    late=$(submit bob -G1 -t 5)
    await_reason "$late" '^ServiceUnavailable: gpuresv does not answer, this job is safe'
    sandbox-ctl start gpuresvd
    await_state "$late" RUNNING
}

@test "writing first reasons holds up no reconfigure or shutdown, and loses no job" {
    sandbox-ctl kill gpuresvd
    log=numbers in_background as-user alice sh -c 'until [ -e stop ]; do sbatch --parsable -G1 --wrap true 2>/dev/null; done; touch stopped'
    eventually test -s numbers
    scontrol reconfigure
    await_reason "$(submit bob -G1)" ^ServiceUnavailable
    sandbox-ctl stop slurmctld
    touch stop
    lacks "$(</run/sandbox/log/slurmctld.log)" 'Locks left set'
    sandbox-ctl start slurmctld
    eventually test -e stopped
    equal "$(grep -vxFf <(squeue -h -o %i) numbers)" ''
}

@test "WaitingForReservation" {
    booking=$(book alice 2 now+20minutes 1h)
    job=$(submit alice -G1)
    explained "$job" WaitingForReservation true "booking $booking \(2 medium GPUs, 20.* to .* UTC\)"
    equal "$(gpuresv events --job "$job" --json | jq -r 'map(.type) | join(" ")')" Normal
}

@test "ReservationFull" {
    booking=$(book alice 1 now 1h --class large)
    holder=$(start alice --gres=gpu:large:1 -t 5)
    named=$(submit alice --gres=gpu:large:1 -t 5 --reservation "$booking")
    explained "$named" ReservationFull true "booking $booking .*held by job $holder"

    leased=$(start alice --gres=gpu:large:1 -t 5)
    has_event "$leased" ReservationFull "held by job $holder" 'lease instead, which costs extra'
    explained "$(submit alice --gres=gpu:large:1 -t 5)" ReservationFull true 'costs extra' 'no capacity'
    scancel "$holder"
    await_state "$named" RUNNING
}

@test "ReservationTooSmall" {
    booking=$(book alice 1 now 1h --name small)
    refused 1 "ReservationTooSmall: .*asks for 2 GPUs.*booking $booking holds 1 medium GPU" submit alice -G2 --reservation small
    job=$(start alice --gres=gpu:medium:2 -t 5)
    has_event "$job" ReservationTooSmall 'holds 1 medium GPU' 'takes a lease instead'

    booking=$(book bob 1 now 1h --class large)
    book carol 1 now 1h --class large
    explained "$(submit bob -G1 -c 12 --reservation "$booking")" ReservationTooSmall true '8 cores and 8000 MB'
}

@test "OnDemandLeaseDenied" {
    start bob --gres=gpu:large:2 -t 5
    explained "$(submit alice --gres=gpu:large:1 -t 5)" OnDemandLeaseDenied true 'no capacity for 1 large GPU' 'retried by itself'
    job=$(submit alice -G1 -t 8-0)
    explained "$job" OnDemandLeaseDenied false 'longest lease .* is 7d, and this is 8d' '--time-min=7-00:00:00' 'Waiting will not help'
    shows "$job" 'waiting will not help'
}

@test "OnDemandLeaseRejected" {
    configure <<<$'[workspace.lab]\nmembers = ["alice"]\n[workspace.course]\nmembers = ["bob"]'
    booking=$(book alice 1 now+1day 1h --workspace lab)
    explained "$(submit alice -G1 -A lbb)" OnDemandLeaseRejected false "no workspace 'lbb' for user 'alice'" "Did you mean 'lab'" "booking $booking under --account=lab"
    explained "$(submit alice -G1 -A course)" OnDemandLeaseRejected false "'alice' is not a member of workspace 'course'"
}

@test "OnDemandAdmissionPaused" {
    configure <<<'support_contact = "help@example.org"'
    drain 'h1,g2'
    none=$(submit alice --gres=gpu:large:1 -t 5)
    explained "$none" OnDemandAdmissionPaused true 'no node with large GPUs is in service' 'keeps its place' help@example.org
    explained "$(submit alice --gres=gpu:medium:4 -N2 -t 5)" OnDemandAdmissionPaused true 'leaving 4 medium GPUs'
    start alice --gres=gpu:medium:4 -t 5
    resume h1
    await_state "$none" RUNNING
}

@test "UnknownGpuClass, NoGpuRequest and RequestInfeasible" {
    refused 1 "UnknownGpuClass: .*'MEDIUM'; the classes are large, medium. Did you mean 'medium'" submit alice --gres=gpu:MEDIUM:1
    booking=$(book alice 1 now 1h --name thesis)
    refused 1 "NoGpuRequest: .*names booking $booking .*--gres=gpu:1" submit alice --reservation thesis
    refused 1 'NoGpuRequest: .*--gpuresv-no-overstay' submit alice --gpuresv-no-overstay
    refused 1 'NoGpuRequest: .*--gpuresv-best-effort' alice srun --gpuresv-best-effort true
    refused 1 'RequestInfeasible: .*5 medium GPUs on a node, and the most is 4' submit alice --gres=gpu:medium:5
    refused 1 'RequestInfeasible: .*9 GPUs, and the most is 8' submit alice --gpus=9
    refused 1 'RequestInfeasible: .*17 CPUs.*the most is 16' submit alice -G1 -c 17 --mem=100
    refused 1 'RequestInfeasible: .*memory.*the most is 16000 MB' submit alice -G1 --mem=999G
    refused 1 'RequestInfeasible: .*3 nodes, and the most is 2' submit alice --gres=gpu:medium:1 -N3
    equal "$(count_jobs)" 0
}

@test "parts of GPUs are refused, with what to write instead" {
    sed -i 's/^GresTypes=gpu/&,shard,mps/' /etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    refused 1 'RequestInfeasible: .*\(shard\).*--gres=gpu:1' submit alice --gres=shard:1
    refused 1 'RequestInfeasible: .*\(mps\).*--gres=gpu:1' submit alice --gres=mps:50
    equal "$(count_jobs)" 0
}

@test "NoReservation" {
    booking=$(book alice 1 now+1day 1h --name thesis)
    refused 1 "NoReservation: .*no booking 'thesys'.*Did you mean 'thesis'.*booking $booking" submit alice -G1 --reservation thesys
    refused 1 "NoReservation: .*another class.*1 medium GPU" submit alice --gres=gpu:large:1 --reservation thesis
    refused 1 "NoReservation: .*no booking '$booking'.*You have no bookings" submit bob -G1 --reservation "$booking"

    job=$(submit alice -G1 --reservation thesis)
    alice gpuresv cancel thesis
    explained "$job" NoReservation false "no booking 'thesis'"
    configure <<<'leases = false'
    job=$(submit bob -G1 -t 5)
    explained "$job" NoReservation false 'Leases are off'
    book bob 1 now 1h
    await_state "$job" RUNNING
}

@test "OptionIgnored" {
    job=$(start alice -G1 -t 5 --gpuresv-best-effort)
    has_event "$job" OptionIgnored '--gpuresv-best-effort is not offered' 'is charged'
    equal "$(leases "$job" '.[0].kind')" lease
}

@test "NoMatchingNode and WaitingForNode" {
    refused 1 "NoMatchingNode: .*--nodelist='h1' leaves no usable node with medium GPUs. Those nodes have 2 large GPUs" submit alice --gres=gpu:medium:1 -w h1
    refused 1 "NoMatchingNode: .*--exclude='g\[1-2\]'" submit alice --gres=gpu:medium:1 -x 'g[1-2]'
    refused 1 "NoMatchingNode: .*--constraint='a100'" submit alice -G1 -C a100

    drain g2
    job=$(submit alice --gres=gpu:medium:4 -w g2 -t 5)
    explained "$job" NoMatchingNode true "--nodelist='g2' allows are out of service"
    resume g2
    await_state "$job" RUNNING
    explained "$(submit bob -G1 -w g2 -t 5)" WaitingForNode true "--nodelist='g2' allows are full, while others are free"
}

@test "WaitingInQueue" {
    start bob --gres=gpu:large:2 -t 5
    for _ in {1..25}; do last=$(submit alice --gres=gpu:large:2 -t 5); done
    explained $((last - 22)) WaitingInQueue true 'position 3 in line for large GPUs' 'should start by 20'
    explained "$last" WaitingInQueue true 'beyond position 20'
    eventually all_have_reasons
}

@test "WaitingForReclaim" {
    configure <<<'notice = "60s"'
    victim=$(class=large overstayer alice 2)
    eventually is_overstaying "$victim"
    job=$(submit bob --gres=gpu:large:1 -t 5)
    explained "$job" WaitingForReclaim true 'being cleared' 'starts by itself by 20'
    between "$(seconds "$(why "$job" estimated_start)")" $(($(now) + 45)) $(($(now) + 64))
}

@test "WaitingForMaintenance" {
    scontrol create reservation reservationname=works users=root flags=maint nodes=all starttime=now+20minutes duration=60
    explained "$(submit alice -G1 -t 30)" WaitingForMaintenance true 'runtime of 30m does not fit before maintenance 20.* to ' '--time=00:19:00'
}

@test "BlockedBySlurm, for a licence" {
    echo 'Licenses=matlab:1' >>/etc/slurm/slurm.conf
    scontrol reconfigure
    holder=$(start bob -L matlab -t 5)
    job=$(submit alice -G1 -L matlab -t 5)
    limit=Licenses explained "$job" BlockedBySlurm true 'licences that it asks for are all in use' 'pays nothing'
    equal "$(leases "$job" length)" 0
    scancel "$holder"
    await_state "$job" RUNNING
}

@test "ServiceUnavailable, when the ledger cannot be written" {
    sandbox-ctl stop gpuresvd
    state=/run/sandbox/state/gpuresv
    mount -t tmpfs -o size=2m,mode=700,uid=slurm tmpfs $state
    sandbox-ctl start gpuresvd
    booking=$(book alice 1 now+1day 1h)
    cat /dev/zero >$state/filler || true

    refused 3 'ledger cannot be written.*disk is full' alice gpuresv book --class medium --duration 1h
    job=$(submit bob -G1 -t 5)
    await_reason "$job" '^ServiceUnavailable: the ledger .*safe'
    equal "$(why "$job" code)" ServiceUnavailable
    has "$(gpuresv status)" 'Problem with ledger'
    rm $state/filler
    await_state "$job" RUNNING
    equal "$(gpuresv list --user alice --json | jq -r 'map(.id) | join(" ")')" "$booking"
}

@test "why explains Slurm's own reasons for any job" {
    start bob -N3 -c 16 -t 5
    first=$(submit alice -N3 -c 16 -t 5)
    second=$(submit alice -c 1 -t 60)
    await_reason "$first" Resources
    await_reason "$second" Priority
    has "$(bob gpuresv why "$first")" '^Resources: .*in use'
    has "$(alice gpuresv why "$second")" '^Priority: .*higher priority come first'
    scancel -u bob -u alice
    drain g1
    third=$(submit alice -w g1)
    eventually 70 shows "$third" 'ReqNodeNotAvail|Nodes required'
    has "$(alice gpuresv why "$third")" '^ReqNodeNotAvail: .*down, drained or reserved'
    refused 1 'knows a job 999' alice gpuresv why 999
}

@test "a waiting srun or salloc prints its reason whenever that changes" {
    blocker=$(start bob --gres=gpu:large:2 -t 5)
    first=$(submit bob --gres=gpu:large:2 -t 5)
    log=srun.log in_background as-user alice srun --gres=gpu:large:1 -t 5 echo srun ran
    eventually file_has srun.log 'gpuresv: WaitingInQueue: .*position 2'
    log=salloc.log in_background as-user alice salloc --gres=gpu:large:1 -t 5 echo salloc ran
    eventually file_has salloc.log 'gpuresv: WaitingInQueue: .*position 3'
    scancel "$first"
    eventually file_has srun.log 'gpuresv: OnDemandLeaseDenied: '
    eventually file_has salloc.log 'position 2'
    scancel "$blocker"
    eventually file_has srun.log 'srun ran'
    eventually file_has salloc.log 'salloc ran'
}

@test "events can be followed, are written only on a change, and outlive their job" {
    booking=$(book alice 1 now+12 10m)
    log=followed in_background as-user alice gpuresv events --follow
    job=$(submit alice -G1 -t 5 --wrap true)
    eventually file_has followed WaitingForReservation
    sandbox-ctl kill gpuresvd && sandbox-ctl start gpuresvd
    eventually file_has followed "job $job  WaitingForReservation: .*job $job  RuntimeGuaranteed: .*booking $booking"
    await_state "$job" COMPLETED
    equal "$(alice gpuresv events --job "$job" --json | jq -r 'map(.code) | join(" ")')" 'WaitingForReservation RuntimeGuaranteed'
    equal "$(why "$job" code) $(bob gpuresv events --json | jq length)" 'Ended 0'

    eventually past $(($(now) + 2))
    configure <<<'event_retention = "1s"'
    eventually bash -c 'test "$(gpuresv events --json | jq length)" = 0'
}
