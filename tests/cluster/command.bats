#!/usr/bin/env bats
# The gpuresv command, with slips as people make them and a daemon that is out of reach.

load helpers

hour=(gpuresv book --class medium --duration 1h)

@test "an option that would be misread is refused, and changes nothing" {
    series=$(book alice 1 'tomorrow 09:00' 1h --repeat daily --until now+3days)
    before=$(gpuresv list --all --json)
    refused 2 '--name needs a value, not .--dry-run.' alice "${hour[@]}" --name --dry-run
    refused 2 '--team takes no value' alice "${hour[@]}" --team=false
    refused 2 '--series takes no value' alice gpuresv cancel "$series" --series=no
    equal "$(gpuresv list --all --json)" "$before"
    refused 2 '--name is empty' gpuresv maintenance add --start now+1day --duration 1h --name ''
}

@test "a slip is answered with what was read, or with what to write" {
    refused 2 "'--time' is not understood. Did you mean '--duration'" alice gpuresv book --time=1h
    refused 2 "'--account' is not understood. Did you mean '--workspace'" alice gpuresv list --account lab
    refused 2 "'2h' is not understood. See --help.*gpuresv extend thesis --by 2h" alice gpuresv extend 1 2h

    day=$(date -d '3 days' +%F)
    refused 2 "The end, .* 17:00 .*, does not lie after the start, $day 09:00" alice gpuresv book --start "$day 09:00" --end 17:00
    refused 2 'The end, .*, does not lie after the start' alice gpuresv book --start now-30 --end now-10
    refused 2 'Give --end or --duration, not both' alice "${hour[@]}" --end now+2hours
    refused 2 '--start asap needs --duration' alice gpuresv book --start asap --end now+2hours
    refused 2 "The end, .*, does not lie after the start, $day 00:00" alice gpuresv usage --start "$day"

    array=$(submit alice -G1 --time-min=1 -t 60 --array 1-2)
    eventually jobs_are 2 -t running
    scontrol requeuehold "${array}_2"
    refused 2 "is an array. Name one task, as in ${array}_1" alice gpuresv extend --job "$array" --by 1m
    for task in "${array}_1" "$(job "${array}_1" JobId)"; do
        equal "$(alice gpuresv extend --job "$task" --by 1m --dry-run --json | jq -r .job)" "${array}_1"
    done

    book alice 1 now 1h --name thesis
    alice gpuresv cancel thesis
    refused 1 "no booking called 'thesis'.*gpuresv list --all" alice gpuresv show thesis
}

@test "a change is said to be in doubt only if it was sent" {
    # Port 6898 hangs up after the request. Port 6899 has a full backlog, and so is as silent as a host that is down.
    in_background /usr/bin/python3 -c '
import pathlib, socket
rude, full = socket.create_server(("127.0.0.1", 6898)), socket.create_server(("127.0.0.1", 6899), backlog=0)
filler = socket.create_connection(full.getsockname())
pathlib.Path("listening").touch()
while True:
    with rude.accept()[0] as client:
        client.recv(9999)'
    eventually test -e listening
    GPURESV_URL=http://127.0.0.1:6898 refused 3 'The change may have been made' alice "${hour[@]}"
    GPURESV_URL=http://127.0.0.1:6899 refused 3 'does not answer .*Timeout.*are safe' alice "${hour[@]}"
    GPURESV_URL=http://127.0.0.1:6821x refused 3 'does not answer .*are safe' alice "${hour[@]}"
}
