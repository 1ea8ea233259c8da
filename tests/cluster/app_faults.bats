#!/usr/bin/env bats
# A reservation app as the ledger, while it fails.
# shellcheck disable=SC2016 # eval expands these.

load helpers
load app

# An overstayer that a booked job is about to need, a job in its booking and one on a lease.
fill_cluster() {
    start_app
    use_app
    overstayer=$(start alice --gres=gpu:large:2 --reservation "$(at_app book alice 2 now 9s --class large)" --no-requeue)
    guaranteed=$(start bob --gres=gpu:medium:2 --reservation "$(at_app book bob 2 now 1h)")
    leased=$(start carol --gres=gpu:medium:1 -t 60)
    ending=$(start carol --gres=gpu:medium:1 -t 60)
    eventually is_overstaying "$overstayer"
    book_at_app bob 2 now+3 1h --class large
}

# weathers PATTERN MEND...: with the app failing, as `why` and `status` must say, until the command mends it.
weathers() {
    eventually status_has "$1"
    scancel "$ending"
    booked=$(submit bob --gres=gpu:large:2 -t 5)
    waiting=$(submit alice --gres=gpu:medium:1 -t 5)
    await_reason "$booked" '^ServiceUnavailable: the reservation app '
    await_reason "$waiting" '^ServiceUnavailable: the reservation app '
    has "$(why "$waiting" message)" "$1" safe
    all_run_on() { undisturbed "$overstayer" && undisturbed "$guaranteed" && undisturbed "$leased"; }
    # Longer than notice and grace.
    throughout 8 all_run_on
    no_event "$overstayer" Preempted

    "${@:2}"
    await_state "$waiting" RUNNING
    await_state "$booked" RUNNING
    await_state "$overstayer" PREEMPTED
    undisturbed "$guaranteed"
    undisturbed "$leased"
    app_leases_are "$waiting" active
    app_leases_are "$leased" active
    eventually app_leases_are "$ending" pod-terminated
    eventually eval 'lacks "$(gpuresv status)" "reservation app"'
}

@test "a slow app stops nobody" {
    fill_cluster
    put fault slow
    weathers 'no answer \(Timeout' rm fault
}

@test "an app that is down stops nobody" {
    fill_cluster
    use_app 'url = "http://127.0.0.1:6831"'
    kill_app_daemon
    weathers "no answer \(Could.*connect" start_app_daemon
}

@test "an app that answers errors stops nobody" {
    fill_cluster
    put fault error
    weathers 'HTTP status 502' rm fault
}

@test "an app that answers malformed JSON stops nobody" {
    fill_cluster
    put fault garbage
    weathers 'is not JSON' rm fault
}

@test "a malformed row stops nobody" {
    fill_cluster
    put patch.json '{"2": {"status": null}}'
    weathers 'malformed \(status is required' rm patch.json
}

@test "an answer that breaks off stops nobody" {
    fill_cluster
    put fault cut
    weathers 'no answer \(Transferred a partial file' rm fault
}

@test "half a list stops nobody" {
    fill_cluster
    put fault 'half ^GET /api/reservations'
    weathers 'list of reservations is incomplete' rm fault
}

@test "a list whose second page fails stops nobody" {
    fill_cluster
    put padding 1000
    put fault 'error offset=1000'
    weathers 'HTTP status 502' rm fault padding
}

@test "a lease whose answer is lost is charged once, also across a crash" {
    start_app
    use_app
    put fault 'lost ^POST /api/reservations$'
    job=$(submit alice -G1 -t 30)
    eventually called '^POST /api/reservations$' 3
    await_reason "$job" '^ServiceUnavailable: the reservation app '
    sandbox-ctl kill gpuresvd
    rm fault
    sandbox-ctl start gpuresvd
    await_state "$job" RUNNING
    app_leases_are "$job" active
    equal "$(calls '^POST /api/reservations$' 'map(.idempotency_key) | unique | length')" 1

    scontrol requeue "$job"
    eventually 60 app_leases_are "$job" 'pod-terminated active'
}

@test "a lease whose answer is lost and whose job is gone is given back" {
    start_app
    use_app
    put fault 'lost ^POST /api/reservations$'
    job=$(submit alice -G1 -t 30)
    eventually app_leases_are "$job" active
    scancel "$job"
    eventually 60 app_leases_are "$job" controller-revoked
}

@test "a job gets no second lease while its first cannot be cancelled" {
    start_app
    use_app
    job=$(start alice -G1 -t 30)
    put fault 'error /cancel'
    scontrol requeue "$job"
    eventually 60 shows "$job" '^ServiceUnavailable: the reservation app '
    app_leases_are "$job" active
    start bob -G1 -t 5
    rm fault
    await_state "$job" RUNNING
    app_leases_are "$job" 'pod-terminated active'
}

@test "no lease is taken while the local ledger cannot be written" {
    start_app
    sandbox-ctl stop gpuresvd
    state=/run/sandbox/state/gpuresv
    mount -t tmpfs -o size=2m,mode=700,uid=slurm tmpfs $state
    sandbox-ctl start gpuresvd
    use_app
    book_at_app bob 1 now+1day 1h
    cat /dev/zero >$state/filler || true

    job=$(submit alice -G1 -t 30)
    await_reason "$job" '^ServiceUnavailable: the ledger cannot be written'
    await_polls 4
    # The one that could not be stored.
    equal "$(app_leases "$job" length)" 1
    rm $state/filler
    await_state "$job" RUNNING
    equal "$(app_leases "$job" 'map(select(.status == "active")) | length')" 1
}

@test "a known booking starts on free GPUs while the app is down" {
    start_app
    use_app
    booking=$(book_at_app alice 2 now+6 10m)
    put fault error
    eventually status_has 'HTTP status 502'
    equal "$(why "$(start alice --gres=gpu:medium:2 -t 5)" reservation)" "$booking"
}

@test "the app's certificate is verified, and a wrong or missing key is named" {
    install -d -o slurm tls
    as-user slurm openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=app \
        -addext subjectAltName=DNS:localhost -keyout tls/key -out tls/certificate 2>/dev/null
    start_app "[web]"$'\n'"certificate = '$PWD/tls/certificate'"$'\n'"private_key = '$PWD/tls/key'"
    use_app 'url = "https://localhost:6822"'
    job=$(submit alice -G1 -t 5)
    await_reason "$job" '^ServiceUnavailable: the reservation app '
    eventually status_has 'certificate'
    use_app 'url = "https://127.0.0.1:6822"' "ca_file = '$PWD/tls/certificate'"
    eventually status_has 'certificate'

    mv /etc/slurm/app.key right.key
    use_app 'url = "https://localhost:6822"' "ca_file = '$PWD/tls/certificate'"
    eventually status_has 'key_file /etc/slurm/app.key is not there'
    echo gpures_wrong >/etc/slurm/app.key
    eventually status_has 'does not accept the key'
    in_state "$job" PENDING
    mv right.key /etc/slurm/app.key
    await_state "$job" RUNNING
}
