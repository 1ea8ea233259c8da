#!/usr/bin/env bats
# The built-in ledger as a reservation app: service keys, and what a controller does with one.

load helpers
load http

setup() {
    key=$(new_key controller --scope read_write)
    classes=$(with "$key" GET /api/gpu-classes)
    medium=$(jq '.[] | select(.label_value == "medium") | .id' <<<"$classes")
    large=$(jq '.[] | select(.label_value == "large") | .id' <<<"$classes")
}

# ask KEY USER CLASS GPUS SECONDS [JQ FILTER]
ask() {
    jq -cn "{on_demand: true, idempotency_key: \"$1\", pod_uid: \"$1\", username: \"$2\", group_name: \"default\",
        gpu_class_id: $3, gpu_count: $4, duration_seconds: $5} | ${6:-.}"
}
lease() { with "$key" POST /api/reservations "$(ask "$@")"; }
give_back() { with "$key" POST "/api/reservations/$1/cancel" "{\"reason\": \"$2\"}"; }
rows() { with "$key" GET "/api/reservations?$1" | jq -r "${2:-map(.id) | join(\" \")}"; }
free_now() { gpuresv avail --class "$1" --json | jq '.[0].timeline[0].free'; }
entries() { reservation "$1" 'entries | map(.what) | join(" ")'; }

@test "a key is shown once, stored as a hash, bound to its scope and dead once revoked" {
    reader=$(new_key 'a/b <i>')
    has "$reader" '^gpures_[0-9a-f]{64}$'
    has "$(gpuresv admin key list)" "a/b <i> +${reader:0:15} +read_only"
    refused 1 'already a key' gpuresv admin key create controller
    refused 2 'not read_only or read_write' gpuresv admin key create other --scope admin
    refused 1 'Only root' alice gpuresv admin key create mine
    refused 1 'Only root' alice gpuresv admin key list
    refused 1 'Only root' alice gpuresv admin key revoke controller
    refused 1 "Did you mean 'controller'" gpuresv admin key revoke controler

    gets 200 '^200 \[\]' with "$reader" GET /api/reservations
    gets 403 read_only with "$reader" POST /api/reservations "$(ask a alice "$medium" 1 60)"
    gets 401 'needs a service key' http GET /api/reservations
    gets 401 'needs a service key' as root GET /api/reservations
    gets 401 unknown with "${reader}0" GET /api/reservations
    gets 401 unknown with "$(printf %s "$reader" | sha256sum | cut -c 1-64)" GET /api/reservations
    gets 401 MUNGE with "$key" GET /api/v1/reservations

    gpuresv admin backup before
    run ! grep -rqF "${reader:15}" before /run/sandbox/{state,log}
    gpuresv admin key revoke 'a/b <i>'
    gets 401 revoked with "$reader" GET /api/reservations
    gpuresv admin restore before
    sandbox-ctl kill gpuresvd
    sandbox-ctl start gpuresvd
    gets 401 revoked with "$reader" GET /api/reservations
    gets 200 . with "$key" GET /api/reservations
    all_as_described
}

@test "a lease holds its GPUs, is charged once however often it is asked for, and costs only the time used" {
    repeats=()
    for try in 1 2 3 4 5 6; do
        (mkdir "$try" && cd "$try" && lease pod alice "$large" 2 3600) &
        repeats+=($!)
    done
    wait "${repeats[@]}"
    equal "$(sort ./?/status | paste -sd ' ') $(jq .id ./?/answer | sort -u)" '200 200 200 200 200 201 1'
    sandbox-ctl kill gpuresvd
    sandbox-ctl start gpuresvd
    gets 200 '"id":1,"kind":"on_demand","status":"active".*"su_cost_user":2,' lease pod alice "$large" 2 3600
    equal "$(entries 1) $(free_now large)" 'leased 0'
    gets 409 '"capacity_physical","retryable":true}' lease other bob "$large" 1 60
    refused 1 'no room' bob gpuresv book --class large --duration 10m
    job=$(submit bob --gres=gpu:large:1 -t 5)
    await_reason "$job" ^OnDemandLeaseDenied

    gets 200 '"status":"cancelled".*"cancel_reason":"pod-terminated"' give_back 1 pod-terminated
    await_state "$job" RUNNING
    gets 200 '"cancel_reason":"pod-terminated"' give_back 1 superseded
    gets 200 '"id":1,.*"status":"cancelled"' lease pod alice "$large" 2 3600
    equal "$(entries 1) $(reservation 1 'cost < 0.05')" 'leased refund true'
    gets 403 "own cluster" give_back "$(leases "$job" '.[0].id')" pod-terminated

    id=$(lease third alice "$medium" 1 36000 | jq .id)
    configure <<<'undo_window = "0s"'
    equal "$(alice gpuresv cancel "$id" --json | jq -c '[.state, .penalty]')" '["cancelled",0]'
    all_as_described
}

@test "a lease ends on time, and GPUs that are free on different nodes serve one" {
    book alice 6 now 10m --nodes 2
    row=$(lease pod bob "$medium" 2 60)
    answered 201
    id=$(jq .id <<<"$row")
    equal "$(free_now medium)" 0
    eventually 70 reservation_is "$id" state ended
    end=$(seconds "$(jq -r .end_utc <<<"$row")")
    # The row says when the daemon ended it, however long this test took to notice.
    between "$(seconds "$(rows status=all ".[] | select(.id == $id) | .updated_at")")" "$end" $((end + 5))
    catch_up
    equal "$(free_now medium) $(entries "$id") $(gpuresv usage --user bob --json | jq '.[0].leased_hours')" '2 leased 0.0333'
    gets 200 '"status":"cancelled"' give_back "$id" pod-terminated
    equal "$(entries "$id")" leased
}

@test "a denial names its gate and whether waiting helps, and a wrong request its field" {
    configure <<'EOF'
[class.large]
max_gpus = 1
[workspace.default]
members = ["alice"]
member_budget = 10
max_lease = "20h"
EOF
    gets 409 '"not_a_member","retryable":false' lease a bob "$medium" 1 60
    gets 409 '"gpu_count_over_class_cap","retryable":false' lease a alice "$large" 2 60
    gets 409 '"duration_over_group_ceiling","retryable":false' lease a alice "$medium" 1 90000
    gets 409 '"capacity_physical","retryable":false' lease a alice "$medium" 9 60
    gets 201 '"notes":"é <b>"' lease a alice "$medium" 1 28800 '.notes = "é <b>"'
    gets 409 '"su_budget_member","retryable":true,"not_before":"20' lease b alice "$medium" 1 28800
    file_has headers 'Retry-After: [0-9]+'
    gets 404 'no user' lease b nobody-at-all "$medium" 1 60
    gets 404 'no workspace' lease b alice "$medium" 1 60 '.group_name = "lab"'
    gets 404 'no GPU class' lease b alice 7 1 60
    gets 422 duration_seconds lease b alice "$medium" 1 59
    gets 422 gpu_count lease b alice "$medium" 0 60
    gets 422 'idempotency_key is required' lease b alice "$medium" 1 60 'del(.idempotency_key)'
    gets 422 'one of on_demand' lease b alice "$medium" 1 60 '.on_demand = false'
    gets 422 'Expected an object' with "$key" POST /api/reservations '[]'
    gets 422 reason give_back 1 bored
    gets 404 'no reservation' give_back 99 no-show
    equal "$(rows status=all)" 1
    all_as_described
}

@test "the list filters and pages, and shows an extension as a later end" {
    configure <<<'timezone = "Asia/Tokyo"'
    day=$(TZ=Asia/Tokyo date -d '+3 days' +%F)
    late=$(book alice 2 "$day 23:00" 2h --name thesis)
    early=$(book bob 1 "$day 08:00" 1h --class large)
    gone=$(book bob 1 "$day 09:00" 1h)
    bob gpuresv cancel "$gone"
    stub=$(lease stub carol "$medium" 1 0 '.on_demand = false | .best_effort = true' | jq .id)
    answered 201 '"kind":"best_effort","status":"active".*"su_cost_user":0'

    equal "$(rows '')/$(rows status=cancelled)/$(rows status=all)" "$early $late/$gone/$early $gone $late"
    equal "$(rows include_best_effort=True)/$(rows status=recent)" "$stub $early $late/$early $late"
    equal "$(rows 'limit=1')/$(rows 'limit=1&offset=1')/$(rows 'limit=1&offset=2')" "$early/$late/"
    equal "$(rows "date_start=$(date -d "$day +1 day" +%F)")/$(rows "date_end=$(date -d "$day -1 day" +%F)")" "$late/"
    equal "$(rows username=bob)/$(rows "gpu_class_id=$medium")/$(rows gpu_class_name=large)" "$early/$late/$early"
    equal "$(rows "group_id=$(rows '' '.[0].group_id')")/$(rows "user_id=$(id -u alice)")" "$early $late/$late"
    equal "$(rows created_after=2001-01-01T00:00:00.5Z)/$(rows created_before=2001-01-01T00:00:00Z)" "$early $late/"
    equal "$(rows "username=x'%20OR%201--")" ''
    gets 422 limit with "$key" GET '/api/reservations?limit=1001'
    gets 422 date_start with "$key" GET '/api/reservations?date_start=2027-02-30'

    alice gpuresv extend "$late" --by 1h
    equal "$(rows username=alice '.[] | [.id, .name, .start_dt, .start_utc, .end_utc, .su_cost_user] | join(" ")')" \
        "$late thesis ${day}T23:00:00 ${day}T14:00:00Z ${day}T17:00:00Z 6"
    gets 403 'not started' give_back "$late" no-show
    all_as_described
}

@test "while a controller is at work only it releases a no-show" {
    configure <<<$'no_show = "1s"\nundo_window = "0s"'
    first=$(book alice 1 now 4h --class large)
    second=$(book alice 1 now 4h --class large)
    job=$(submit bob --gres=gpu:large:2 -t 5)
    await_reason "$job" ^OnDemandLeaseDenied
    throughout 7 reservation_is "$first" state open

    gets 200 '"status":"cancelled".*"cancel_reason":"no-show"' give_back "$first" no-show
    equal "$(reservation "$first" state) $(entries "$first")" 'no_show booked refund penalty'
    booking_event "$first" NoShow 'released by the cluster'
    gpuresv admin key revoke controller
    eventually reservation_is "$second" state no_show
    await_state "$job" RUNNING
}

@test "a key cannot stop the ledger's own jobs" {
    booking=$(book alice 1 now 1h)
    job=$(start alice --gres=gpu:medium:1 -t 5)
    gets 409 in_use give_back "$booking" no-show
    undisturbed "$job"
}

@test "an overstay is recorded once and free, and the selections rank without changing anything" {
    id=$(lease held alice "$medium" 4 600 | jq .id)
    stub=$(lease stub alice "$medium" 1 0 '.on_demand = false | .best_effort = true' | jq .id)
    booking=$(book carol 1 now 1h --class large)
    report=$(jq -cn 'now | floor | {pod_uid: "held", gpu_count: 2, start_utc: (. - 1800 | todate), end_utc: todate, end_reason: "preempted"}')
    gets 200 '"duration_seconds":1800' with "$key" POST "/api/reservations/$id/overstay" "$report"
    gets 200 '"gpu_count":2' with "$key" POST "/api/reservations/$id/overstay" "${report/:2,/:3,}"
    gets 404 . with "$key" POST /api/reservations/99/overstay "$report"
    gets 422 end_utc with "$key" POST "/api/reservations/$id/overstay" "$(jq -c '.end_utc = .start_utc' <<<"$report")"
    equal "$(gpuresv usage --user alice --json | jq '.[0].overstay_hours + 0') $(entries "$id")" '1 leased'

    candidates=$({
        ask free bob "$medium" 1 0 '.best_effort = true'
        ask young bob "$medium" 3 600 '.pod_created_at = "2027-01-01T10:00:00Z"'
        ask old bob "$medium" 3 600 '.pod_created_at = "2027-01-01T09:00:00Z"'
        ask wide bob "$medium" 8 600
        ask stranger nobody-at-all "$medium" 1 600
        ask held alice "$medium" 4 600
    } | jq -cs '{candidates: .}')
    equal "$(with "$key" POST /api/reservations/ondemand-admission "$candidates" | jq -c '[.granted_pod_uids, (.withheld[] | .pod_uid, .code)]')" \
        '[["old","free","stranger","held"],"young","outranked","wide","capacity_physical"]'
    equal "$(gpuresv list --all --json | jq length)" 3

    candidates=$(jq -cn "{needed_by_class: {medium: 2}, candidates: [[\"b\", $booking], [\"x\", 99], [\"l\", $id], [\"e\", $stub]] |
        map({pod_uid: .[0], reservation_id: .[1], gpu_class: \"medium\", gpu_count: 1})}")
    gets 200 '\["e","l"\]' with "$key" POST /api/reservations/preemption-victims "$candidates"
    all_as_described
}
