#!/usr/bin/env bats
# A change does no more than was agreed to: no higher price, no other booking or job, and nothing twice.

load helpers
load http

everything() { gpuresv list --all --json | jq -c 'map([.id, .user, .state, .end, .cost])'; }
jobs_in() { jq -c '[.stops, .shortened_jobs, .waiting_jobs] | map(map(tonumber))'; }

@test "cancel --series takes only this booking and the later ones, and names the jobs that it affects" {
    equal "$(book alice 2 now 1h --repeat daily --until now+3days --name s)" 1
    next=$(book alice 2 "$(reservation 1 end)" 1h)
    running=$(start alice -G2 --reservation s -t 120)
    equal "$(why "$running" guaranteed_until)" "$(reservation "$next" end)"
    behind=$(submit alice -G2 --reservation s -t 5)
    by_number=$(submit alice -G1 --reservation 4 -t 5 --hold)
    by_begin=$(submit alice -G1 --reservation s -t 5 --begin now+2days)
    submit bob -G1 -t 5 --hold

    equal "$(alice gpuresv cancel 1 --series --dry-run --json | jobs_in)" "[[$running],[],[$behind,$by_number,$by_begin]]"
    equal "$(alice gpuresv cancel "$next" --dry-run --json | jobs_in)" "[[],[$running],[]]"
    gets 409 "jobs_changed.*Job $running" as alice POST /api/v1/reservations/1/cancel '{"stops": []}'
    said=$(alice gpuresv cancel 3 --series)
    has "$said" "$(date -ud "$(reservation 4 start)" +%F)" 'Cancelled 2 bookings' "waiting jobs lose their booking: $by_number, $by_begin\.$"
    lacks "$said" stopped
    equal "$(gpuresv list --json | jq -c 'map(.id)')" "[1,2,$next]"
    undisturbed "$running"
    has "$(alice gpuresv cancel 1)" "are stopped unless another booking can take them: $running" "booking: $behind\.$"
}

@test "each change with a price is refused above --max-price, and adopt asks again" {
    configure <<<$'undo_window = "0s"\n[workspace.default]\nteam_mode = true'
    job=$(start alice -G1 --time-min=5 -t 5:00:00)
    booking=$(book alice 1 now+1hour 4h)
    # costs PRICE USER WORD...
    costs() {
        before=$(everything)
        equal "$(as-user "$2" gpuresv "${@:3}" --dry-run --json | jq -c '[.price, .max_price]')" "[$1,$1]"
        refused 1 "price_too_high.*now $1 SU.*at most $(($1 - 1)).999 SU" as-user "$2" gpuresv "${@:3}" --json --max-price "$(($1 - 1)).999"
        equal "$(everything)" "$before"
        equal "$(as-user "$2" gpuresv "${@:3}" --json --max-price "$1" | jq .price)" "$1"
    }
    costs 3 alice book --class medium --start 'tomorrow 09:00' --duration 1h --repeat daily --until now+3days
    costs 2 alice extend "$booking" --by 2h
    costs 1 alice extend --job "$job" --by 1h
    costs 6 bob adopt "$booking" --yes
    costs 3 bob cancel "$booking"
    for amount in -1 nan inf 1e999 six ''; do
        refused 2 'max-price' alice gpuresv book --class medium --duration 1h --max-price "$amount"
    done

    booking=$(book alice 1 now+5days 8h)
    answer_twice() {
        eventually file_has asked 'remaining 8 SU' >&2 && alice gpuresv extend "$booking" --by 32h >&2 && printf 'y\nn\n'
    }
    answer_twice | { bob gpuresv adopt "$booking" 2>asked || echo "status $?" >>asked; }
    file_has asked 'The price is now 40 SU.*remaining 40 SU.*Nothing was changed.*status 1'
    reservation_is "$booking" user alice
}

@test "a dry run's max_price allows for a price that rises with the clock" {
    # Only the present hour and the next are cheap, so a booking of two hours from now reaches ever further past them.
    hour=$(date -u +%-H)
    configure <<EOF
undo_window = "0s"
[class.medium]
off_peak = [{ hours = "$hour-$(((hour + 2) % 24))", multiplier = 0.5 }]
EOF
    nearing=$(book alice 1 now+23hours 8h --class large)
    for change in 'book --class medium --duration 2h' "cancel $nearing"; do
        read -ra words <<<"$change"
        read -r price most < <(alice gpuresv "${words[@]}" --dry-run --json | jq -r '"\(.price) \(.max_price)"')
        eventually refused 1 'price is now' alice gpuresv "${words[@]}" --dry-run --max-price "$price"
        alice gpuresv "${words[@]}" --json --max-price "$most" | jq -e ".price > $price and $most < $price + 0.02"
    done
}

@test "a change that is sent again under its idempotency key is made once, also after a restart" {
    configure <<<$'undo_window = "0s"\n[workspace.default]\nteam_mode = true'
    job=$(start alice -G1 --time-min=5 -t 5:00:00)
    changes=('alice book --class medium --start now+1hour --duration 4h' 'alice extend 2 --by 1h' "alice extend --job $job --by 10m"
        'bob adopt 2 --yes' 'bob cancel 2' 'root admin waive 2' 'root maintenance add --start now+9days --duration 1h')
    send_all() {
        for index in "${!changes[@]}"; do
            read -ra words <<<"${changes[index]}"
            as-user "${words[0]}" gpuresv "${words[@]:1}" --json --idempotency-key "key $index"
        done
    }
    send_all >first
    before=$(everything)
    sandbox-ctl kill gpuresvd
    sandbox-ctl start gpuresvd
    send_all >second
    equal "$(jq -cS . second)" "$(jq -cS '. + {repeated: true}' first)"
    equal "$(everything) $(gpuresv maintenance --json | jq length)" "$before 1"

    hour='{"class": "large", "duration": "1h", "idempotency_key": "key 0"}'
    gets 409 idempotency_key_used as alice POST /api/v1/reservations "$hour"
    seq 3 | xargs -P 3 -I{} as-user carol gpuresv book --class large --duration 1h --idempotency-key 'key 0'
    gets 200 '"repeated":true' as carol POST /api/v1/reservations "$hour"
    equal "$(carol gpuresv list --user carol --json | jq length)" 1
    refused 2 'idempotency-key.*128' alice gpuresv cancel 2 --idempotency-key "$(printf %0129d 0)"
    all_as_described
}

@test "the command sends a change again when its answer is lost, and it is made once" {
    # Port 6898 passes requests on to the daemon, and drops the first answer.
    in_background /usr/bin/python3 -c '
import http.server, itertools, pathlib, sys, urllib.request
count = itertools.count()
class Relay(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = urllib.request.Request(sys.argv[1] + self.path, self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
        answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        if next(count) > 0:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.headers.as_bytes() + answer.read())
server = http.server.HTTPServer(("127.0.0.1", 6898), Relay)
pathlib.Path("listening").touch()
server.serve_forever()' "$GPURESV_URL"
    eventually test -e listening
    equal "$(GPURESV_URL=http://127.0.0.1:6898 alice gpuresv book --class medium --duration 1h --json | jq -c '[.id, .repeated]')" '[1,true]'
    equal "$(gpuresv list --json | jq length)" 1
}
