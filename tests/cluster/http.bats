#!/usr/bin/env bats
# The HTTP interface: its description, who gets in, its limits, and monitoring.

load helpers
load http
load app

# An address of the sandbox's own that is not loopback.
afar=192.0.2.1

metric() { http GET /metrics | awk -v name="gpuresv_$1" '$1 == name { print $2 }'; }
metric_is() { equal "$(metric "$1")" "$2"; }

@test "the OpenAPI file is served, has the daemon's calls, and describes a real answer of each" {
    http GET /openapi.yaml | cmp - "$BATS_TEST_DIRNAME/../../gpuresvd/web/openapi.yaml"
    http GET /api | openapi routes
    configure <<<$'undo_window = "0s"\n[workspace.default]\nteam_mode = true\nmember_budget = 100'
    job=$(start alice --gres=gpu:large:2 --time-min=5 -t 60)

    as alice POST /api/v1/reservations '{"class": "medium", "duration": "4h", "name": "one"}'
    as alice POST /api/v1/reservations '{"class": "medium", "start": "tomorrow 09:00", "duration": "1h", "repeat": "daily", "until": "now+3days"}'
    as alice POST /api/v1/reservations/one/extend '{"by": "1h"}'
    as bob POST /api/v1/reservations/2/adopt '{"dry_run": true}'
    as alice POST "/api/v1/jobs/$job/extend" '{"by": "1m"}'
    await_reason "$(submit bob --gres=gpu:large:1 -t 5)" '^OnDemandLeaseDenied'
    as alice GET /api/v1/queue
    as root POST /api/v1/maintenance '{"start": "now+2minutes", "duration": "1h", "dry_run": true}'
    as root POST /api/v1/maintenance '{"start": "now+9days", "duration": "1h"}'
    as alice POST /api/v1/reservations/2/cancel
    as root POST /api/v1/reservations/2/waive
    for target in 'reservations?all' reservations/2 'availability?gpus=1' 'jobs?workspace=default' "jobs/$job" events \
        'balance?entries' usage status maintenance me; do
        for user in alice bob root; do as "$user" GET "/api/v1/$target"; done
    done
    bearing "$(log_in "$(as alice POST /api/v1/login-links | jq -r '.url | sub(".*="; "")')" | jq -r .token)" POST /api/v1/logout

    key=$(as root POST /api/v1/keys '{"name": "app", "scope": "read_write"}' | jq -r .key)
    class=$(with "$key" GET /api/gpu-classes | jq '.[] | select(.name == "medium") | .id')
    ask="\"username\": \"bob\", \"group_name\": \"default\", \"gpu_class_id\": $class, \"gpu_count\": 1, \"duration_seconds\": 60"
    with "$key" GET "/api/gpu-classes/$class"
    id=$(with "$key" POST /api/reservations "{$ask, \"on_demand\": true, \"idempotency_key\": \"a\"}" | jq .id)
    with "$key" POST "/api/reservations/$id/overstay" \
        '{"pod_uid": "a", "gpu_count": 1, "start_utc": "2027-01-01T09:00:00Z", "end_utc": "2027-01-01T10:00:00+00:00", "end_reason": "deleted"}'
    with "$key" POST "/api/reservations/$id/cancel" '{"reason": "superseded"}'
    with "$key" GET '/api/reservations?status=all'
    with "$key" POST /api/reservations/ondemand-admission "{\"candidates\": [{$ask, \"pod_uid\": \"b\"}]}"
    with "$key" POST /api/reservations/preemption-victims '{"needed_by_class": {}, "candidates": []}'
    as root POST /api/v1/keys/app/revoke
    as root GET /api/v1/keys
    as root GET '/api/v1/report?limit=5'
    as root GET /api/v1/ledger >backup
    as root PUT /api/v1/ledger @backup
    for target in / /main.js /health /metrics /nothing; do http GET "$target" >/dev/null; done
    configure <<<'grace = "3s"'
    start_app
    use_app
    eventually gets 200 applied bearing "$(new_key app --scope read_write)" POST /api/reservations/push '{"reservations": []}'
    openapi coverage <exchanges
}

@test "nobody is logged in by default, and wrong, used, expired and revoked logins are refused" {
    gets 401 unauthenticated http GET /api/v1/me
    gets 401 ended bearing "$(openssl rand -hex 32)" GET /api/v1/me
    gets 401 expired log_in nonsense
    link=$(link_of alice)
    gets 401 ended bearing "$link" GET /api/v1/me
    token=$(log_in "$link" | jq -r .token)
    gets 401 'been used' log_in "$link"
    gets 401 'been used' log_in "$token"
    gets 200 '"user":"alice"' bearing "$token" GET /api/v1/me
    gets 404 'no reservation' bearing "$token" POST "/api/v1/reservations/$(book bob 1 now 1h)/cancel"
    start bob -G1 -t 5
    gets 200 '^200 \[\]' bearing "$token" GET '/api/v1/jobs?workspace=default'
    gets 401 MUNGE bearing "$token" POST /api/v1/login-links
    for target in keys ledger; do gets 401 MUNGE bearing "$(login_of root)" GET "/api/v1/$target"; done

    other=$(login_of alice) bobs=$(login_of bob) link=$(link_of alice)
    bearing "$token" POST /api/v1/logout
    gets 401 ended bearing "$token" GET /api/v1/me
    gets 200 alice bearing "$other" GET /api/v1/me
    alice gpuresv web --logout
    gets 401 ended bearing "$other" GET /api/v1/me
    gets 401 'been used' log_in "$link"
    gets 200 bob bearing "$bobs" GET /api/v1/me
    run ! grep -rqF -e "$bobs" -e "$link" /run/sandbox/{log,state}

    configure <<<$'[web]\nlogin_lifetime = "2s"'
    token=$(login_of alice)
    configure <<<$'[web]\nlink_lifetime = "2s"'
    link=$(link_of alice) stale=$(credential alice GET /api/v1/me '' --ttl 1)
    eventually past $(($(now) + 3))
    gets 401 ended bearing "$token" GET /api/v1/me
    gets 401 expired log_in "$link"
    gets 401 Expired http GET /api/v1/me '' -H "Authorization: MUNGE $stale"
    all_as_described
}

@test "keys and logins travel only over TLS or loopback, and a certificate is renewed by a reload" {
    ip address add "$afar/32" dev lo
    key=$(new_key app) token=$(login_of alice) link=$(link_of alice)
    has "$(alice gpuresv web 2>&1)" 'http://localhost:6821/#login=[0-9a-f]{64}' 'ssh -L 6821:localhost:6821'
    export site=http://$afar:6821
    gets 403 not_confidential with "$key" GET /api/reservations '' -H 'X-Forwarded-Proto: https' -H 'X-Forwarded-For: 127.0.0.1'
    gets 403 not_confidential bearing "$token" GET /api/v1/me
    gets 403 not_confidential log_in "$link"
    gets 200 alice as alice GET /api/v1/me

    certify first | configure
    has "$(alice gpuresv web 2>/dev/null)" '^https://sandbox:6822/#login='
    export site=https://$afar:6822
    gets 401 'been used' log_in "$link" --cacert first.pem
    gets 200 . with "$key" GET /api/reservations '' --cacert first.pem
    gets 200 alice bearing "$token" GET /api/v1/me '' --cacert first.pem
    handshake() { openssl s_client -connect "$afar:6822" -cipher DEFAULT@SECLEVEL=0 "$1" </dev/null; }
    handshake -tls1_2
    run ! handshake -tls1_1

    certify second | configure
    gets 200 healthy http GET /health '' --cacert second.pem
    cp first.key second.key
    sandbox-ctl reload gpuresvd
    eventually file_has /run/sandbox/log/gpuresvd.log 'belong together.*old settings stay'
    gets 200 '"problems":\["configuration"\]' http GET /health '' --cacert second.pem
    configure <<<'leases = true'
    equal "$(ss -Hltn 'sport = 6822')" ''
}

@test "a sign-on proxy is believed only with its secret, and only for the page's own requests" {
    # via SECRET USER [CURL OPTION...]
    via() { http POST /api/v1/reservations '{"class": "medium", "duration": "1h"}' -H "Gpuresv-Proxy-Secret: $1" -H "X-Forwarded-User: $2" "${@:3}"; }
    page=(-H 'Gpuresv-Page: 1')
    gets 401 secret via anything alice "${page[@]}"
    configure < <(echo '[web]' && share_secret)
    gets 401 'no login' via '' alice "${page[@]}"
    gets 401 secret via "$(<secret)0" alice "${page[@]}"
    gets 401 'no user' via "$(<secret)" '' "${page[@]}"
    gets 403 'no account' via "$(<secret)" nobody-at-all "${page[@]}"
    gets 403 'no account' via "$(<secret)" root "${page[@]}" -H 'X-Forwarded-User: alice'
    gets 403 cross_site via "$(<secret)" alice
    gets 403 cross_site via "$(<secret)" alice "${page[@]}" -H 'Sec-Fetch-Site: same-site'
    gets 404 . http OPTIONS /api/v1/reservations '' -H 'Origin: https://example.org' -H 'Access-Control-Request-Method: POST'
    lacks "$(<headers)" Access-Control
    ip address add "$afar/32" dev lo
    site=http://$afar:6821 gets 403 not_confidential via "$(<secret)" alice "${page[@]}"
    equal "$(gpuresv list --all --json | jq length)" 0
    gets 200 '"user":"alice"' via "$(<secret)" alice "${page[@]}" -H 'Authorization: Bearer of-the-proxy'

    echo short >secret
    sandbox-ctl reload gpuresvd
    eventually file_has /run/sandbox/log/gpuresvd.log '32 characters or more'
}

@test "requests are limited in size and rate, and odd ones get a plain refusal" {
    token=$(login_of alice) key=$(new_key app --scope read_write)
    printf '%16385s' '{}' >large
    gets 413 '16384 bytes' bearing "$token" POST /api/v1/logout @large
    gets 413 '16384 bytes' http POST /api/v1/login @large
    gets 413 '16384 bytes' bearing "$token" POST /api/v1/logout @large -H 'Transfer-Encoding: chunked'
    printf '%16384s' '{"class": "medium", "duration": "1h"}' >large
    gets 200 booking bearing "$token" POST /api/v1/reservations @large -H 'Transfer-Encoding: chunked'
    printf '%2000000s' '{}' >large
    gets '[01]00' . bearing "$token" POST /api/v1/logout @large -H 'Transfer-Encoding: chunked'
    printf '%1048577s' '{}' >large
    gets 413 '1048576 bytes' with "$key" POST /api/reservations/ondemand-admission @large
    gets 403 'Only root' as alice PUT /api/v1/ledger @large
    gets 431 . http GET / '' -H "Long: $(printf '%040000d' 0)"
    gets 422 'at most 400 bookings' bearing "$token" POST /api/v1/reservations \
        '{"class": "medium", "duration": "1h", "repeat": "daily", "until": "now+30000days"}'
    gets 422 'Not JSON' bearing "$token" POST /api/v1/reservations "$(printf '[%.0s' {1..9000})"
    gets 422 'no argument' bearing "$token" GET '/api/v1/status?%ff=%ff'
    gets 422 'query or the body, not both' bearing "$token" POST '/api/v1/reservations?dry_run' '{"class": "medium", "duration": "1h"}'
    gets 404 . http GET /..%2f..%2fetc%2fpasswd
    gets 404 . http GET '/%3Cscript%3E'
    file_has headers 'Content-Type: application/json' nosniff "default-src 'none'" "frame-ancestors 'none'"

    # flood TARGET [CURL OPTION...]: prints the headers and the bodies.
    flood() { curl --noproxy '*' -is --parallel "${@:2}" "$GPURESV_URL$1?user=[1-1000]" 2>/dev/null; }
    is_slowed() { flood "$@" >answers && file_has answers '429 Too Many' 'Retry-After: [01]' 'at most 200 requests a second'; }
    eventually is_slowed /api/v1/reservations -H "Authorization: Bearer $token"
    bob gpuresv status
    eventually is_slowed /api/gpu-classes -H "X-API-Key: $key"
    eventually is_slowed /health
    equal "$(flood /icon.svg | grep -c 'HTTP/1.1 200')" 1000
    eventually gets 200 alice bearing "$token" GET /api/v1/me
}

@test "slow clients and floods of bad requests delay neither a booked job nor other users" {
    configure < <(echo '[web]' && share_secret)
    /usr/bin/python3 "$BATS_TEST_DIRNAME/crowd.py" "$GPURESV_URL" "$(login_of bob)" "$(credential bob GET /api/v1/status)" >statuses 3>&- 4>&- &
    crowd=$!
    eventually test -e crowded
    booking=$(book alice 2 now+10 10m)
    job=$(submit alice --gres=gpu:medium:2 -t 5)
    opens=$(seconds "$(reservation "$booking" start)")
    await_state "$job" RUNNING
    between "$(started_at "$job")" "$opens" $((opens + 2))
    touch enough
    wait "$crowd"
    file_has statuses '^200 401 403 413'
}

@test "open pages do not make the daemon ask slurmctld more often" {
    token=$(login_of alice) before=$(metric pass_seconds_count) began=$SECONDS
    for target in me jobs availability reservations maintenance events balance usage; do
        curl --noproxy '*' -sf --rate 100/s -H "Authorization: Bearer $token" "$GPURESV_URL/api/v1/$target#[1-40]" >/dev/null
    done
    between $(($(metric pass_seconds_count) - before)) 0 $((SECONDS - began + 15))
}

@test "status and metrics agree on best-effort jobs and on other controllers' leases" {
    configure <<<'best_effort = true'
    start bob --gres=gpu:medium:1 --gpuresv-best-effort
    key=$(new_key app --scope read_write)
    class=$(with "$key" GET /api/gpu-classes | jq '.[] | select(.name == "medium") | .id')
    gets 201 . with "$key" POST /api/reservations "$(jq -cn "{on_demand: true, idempotency_key: \"a\", username: \"alice\",
        group_name: \"default\", gpu_class_id: $class, gpu_count: 2, duration_seconds: 600}")"
    for count in guaranteed=2 overstaying=0 best_effort=1; do
        metric_is "gpus{class=\"medium\",state=\"${count%=*}\"}" "${count#*=}"
        equal "$(gpuresv status --json | jq ".classes[] | select(.class == \"medium\") | .${count%=*}")" "${count#*=}"
    done
    has "$(gpuresv status)" 'GUARANTEED +OVERSTAYING +BEST-EFFORT' 'medium +8 +8 +2 +0 +1'
}

@test "metrics count GPUs, waits, lateness and preemptions, and health follows slurmctld" {
    gets 200 '"healthy":true' http GET /health
    victim=$(start bob --gres=gpu:medium:4 --reservation "$(book bob 4 now 9s)")
    start carol --gres=gpu:medium:4 -t 30
    drain h1
    eventually metric_is 'gpus{class="medium",state="overstaying"}' 4
    eventually metric_is 'gpus{class="large",state="out_of_service"}' 2
    metric_is 'gpus{class="medium",state="guaranteed"}' 4
    metric_is 'preemptions_total{cause="booking"}' 0

    book alice 3 now+12 10m
    job=$(submit alice --gres=gpu:medium:3 -t 5)
    eventually metric_is 'waiting_jobs{code="WaitingForReservation"}' 1
    await_state "$job" RUNNING
    was_requeued "$victim"
    eventually metric_is booking_lateness_seconds_count 2
    metric_is 'booking_lateness_seconds_bucket{le="15"}' 2
    metric_is 'preemptions_total{cause="booking"}' 1
    metric_is 'booked_gpus{class="medium"}' 3
    metric_is 'gpus{class="medium",state="idle"}' 1
    between "$(metric pass_seconds_count)" 10 100000
    http GET /metrics | /usr/bin/python3 -c '
import sys
from prometheus_client.parser import text_string_to_metric_families as families
assert {family.type for family in families(sys.stdin.read())} == {"counter", "gauge", "histogram"}'
    lacks "$(<answer)" 'alice|bob'

    sandbox-ctl stop slurmctld
    eventually 70 gets 503 '"healthy":false.*"slurm"' http GET /health
    sandbox-ctl start slurmctld
    eventually gets 200 '"healthy":true' http GET /health
    all_as_described
}

@test "health fails while slurmctld has not loaded the plugin, and the metrics name the fault and the mode" {
    gets 200 '"mode":"enforce".*"faults":\["cgroups"\]' http GET /health
    sed -i /^JobSubmitPlugins/d /etc/slurm/slurm.conf
    sandbox-ctl stop slurmctld && sandbox-ctl start slurmctld
    eventually 45 gets 503 '"healthy":false.*"job_submit_loaded"' http GET /health
    has "$(http GET /metrics)" 'gpuresv_healthy 0' 'gpuresv_faults\{code="job_submit_loaded"\} 1' \
        'gpuresv_mode\{mode="enforce"\} 1' 'gpuresv_mode\{mode="observe"\} 0'
}
