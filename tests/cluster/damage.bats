#!/usr/bin/env bats
# Full and read-only disks, damaged files, and clocks that jump: a clear error, and nothing acknowledged is lost.
# shellcheck disable=SC2016 # jq and inner shells expand these.

load helpers
load guides

state=/run/sandbox/state/gpuresv
ledger=$state/ledger.db

# Makes a booking and starts a job, for `nothing_is_lost` to find again.
promise_things() {
    booking=$(book alice 1 now+10minutes 1h --name thesis)
    running=$(start bob -G1 -t 30)
    eventually has_event "$running" RuntimeGuaranteed
    promised=$(gpuresv list --all --json | jq -c 'map({id, state, start, "end": .end, cost})')
}

nothing_is_lost() {
    equal "$(gpuresv list --all --json | jq -c '.[:2] | map({id, state, start, "end": .end, cost})')" "$promised"
    undisturbed "$running"
    equal "$(gpuresv events --job "$running" --json | jq -r 'map(.code) | join(" ")')" RuntimeGuaranteed
}

has_problem() { has "$(gpuresv status)" "Problem with $1"; }
has_no_problem() { lacks "$(gpuresv status)" "Problem with ($1)"; }
refuses_to_start() { refused 1 "$1" as-user slurm timeout 30 gpuresvd; }

# on_small_disk FOLDER
on_small_disk() {
    sandbox-ctl stop gpuresvd
    mount -t tmpfs -o size=2m,mode=700,uid=slurm tmpfs "$1"
    sandbox-ctl start gpuresvd
}

# fill FILE
fill() { refused 1 'No space left' dd if=/dev/zero of="$1" bs=4k; }

# overwrite FILE OFFSET: four kilobytes of it.
overwrite() { yes damage | dd of="$1" bs=4k seek="$2" count=1 oflag=seek_bytes iflag=fullblock conv=notrunc status=none; }

# with_own_clock DAEMON: restarts it with a clock that `step_clock` moves.
with_own_clock() {
    sandbox-ctl stop "$1"
    step_clock +0
    mkdir shim
    script "shim/${1%-*}" <<EOF
LD_PRELOAD='$(faketime -m now printenv LD_PRELOAD)' FAKETIME_TIMESTAMP_FILE=$PWD/clock FAKETIME_NO_CACHE=1 \
    FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 exec $(command -v "${1%-*}") "\$@"
EOF
    PATH=$PWD/shim:$PATH sandbox-ctl start "$1"
}

step_clock() { echo "$1" >clock.new && mv clock.new clock; }

@test "a full disk refuses every change, also after a kill, and a job that ends meanwhile pays what it ran" {
    on_small_disk $state
    promise_things
    short=$(start carol -G1 -t 30)
    eventually has_event "$short" RuntimeGuaranteed
    fill $state/filler

    refused 3 'ledger cannot be written.*disk is full' alice gpuresv extend "$booking" --by 1h
    refused 3 'ledger cannot be written.*disk is full' alice gpuresv cancel "$booking"
    scancel "$short"
    waiting=$(submit carol -G1 -t 5)
    sandbox-ctl kill gpuresvd
    sandbox-ctl start gpuresvd
    await_reason "$waiting" '^ServiceUnavailable: the ledger cannot be written'
    eventually past $(($(seconds "$(job "$short" EndTime)") + 3))

    rm $state/filler
    await_state "$waiting" RUNNING
    nothing_is_lost
    equal "$(leases "$short" '.[0].end | fromdate')" "$(seconds "$(job "$short" EndTime)")"
    eventually has_no_problem 'ledger|snapshot'
}

@test "a booking that the ledger took but the snapshot had no room for can be named" {
    on_small_disk $state/bookings
    # The daemon clears stray files away, but this one takes its room for as long as it is open.
    exec {filler}>$state/bookings/filler
    cat /dev/zero >&"$filler" || true
    book alice 1 now 1h --name thesis
    has_problem 'snapshot.*bookings/user-61001: No space left'
    start alice -G1 -t 5 --reservation thesis
    exec {filler}>&-
    eventually has_no_problem snapshot
    refused 1 NoReservation submit alice -G1 --reservation other
}

@test "a node whose /run is full still stops a job on time" {
    mkdir -p /run/gpuresv
    mount -t tmpfs -o size=4k,nr_inodes=1 tmpfs /run/gpuresv
    job=$(start alice -G1 --reservation "$(book alice 1 now 8s)" --gpuresv-no-overstay --wrap 'touch began; exec sleep 900')
    eventually test -e began
    sandbox-ctl kill gpuresvd
    await_state "$job" PREEMPTED
    has "$(cat /run/sandbox/log/slurmstepd-*.log)" 'gpuresv: cannot .* /run/gpuresv/.*No space left'
}

@test "a ledger that cannot be written is named, and is not called damaged" {
    promise_things
    sandbox-ctl kill gpuresvd
    for file in $ledger $ledger-wal $ledger-shm; do
        chmod 400 "$file"
        refuses_to_start "cannot write the ledger $file: Permission denied$"
        chmod 600 "$file"
    done
    mount --bind -o ro $state $state
    refuses_to_start "$state.*: Read-only file system$"
    waiting=$(submit carol -G1 -t 5)
    umount $state
    sandbox-ctl start gpuresvd
    await_state "$waiting" RUNNING
    nothing_is_lost
}

@test "the daemon starts on no damaged ledger, and a backup brings all back" {
    promise_things
    gpuresv admin backup backup.db
    sandbox-ctl kill gpuresvd
    mkdir whole
    cp -p $ledger* whole
    last_page() { as-user slurm sqlite3 $ledger 'SELECT (max(rootpage) - 1) * 4096 FROM sqlite_schema'; }
    for harm in ': >$ledger' 'rm $ledger' 'rm $ledger-wal' 'truncate -s 9000 $ledger-wal' 'overwrite $ledger-wal 5000' \
        'overwrite $ledger 0' 'overwrite $ledger "$(last_page)"' 'last_page; truncate -s 9000 $ledger' \
        'as-user slurm sqlite3 $ledger "UPDATE runs SET body = substr(body, 2)"'; do
        echo "after $harm"
        rm -f $ledger*
        cp -p whole/* $state
        eval "$harm"
        refuses_to_start "the ledger is damaged: .*Move all of $ledger\* away, and copy a backup to $ledger"
    done

    waiting=$(submit carol -G1 -t 5)
    mv $ledger* whole
    install -o slurm -m 600 backup.db $ledger
    sandbox-ctl start gpuresvd
    await_state "$waiting" RUNNING
    nothing_is_lost
}

@test "a backup that is restored by hand takes nothing from the files that the old ledger has left" {
    systemctl() { sandbox-ctl "$@"; }
    export -f systemctl
    promise_things
    gpuresv admin backup ledger.backup
    # The first release's backups say in their header that they keep a log.
    cp ledger.backup first.backup && sqlite3 first.backup 'PRAGMA journal_mode = WAL'
    book_and_kill() { later=$(book carol 1 now+1day 1h) && sandbox-ctl kill gpuresvd; }
    copy() { install -o slurm -m 600 "$1" $ledger; }
    is_restored() {
        sandbox-ctl start gpuresvd
        nothing_is_lost
        equal "$(gpuresv list --all --json | jq length)" 2
    }

    book_and_kill
    examples "$BATS_TEST_DIRNAME/../../docs/administration.md" 'Restore by hand' | bash -e
    is_restored
    lost=$later
    book_and_kill
    ((later > lost))

    rm $ledger-progress && copy ledger.backup
    is_restored
    test -s $ledger-wal.before-restore

    book_and_kill
    copy first.backup
    refuses_to_start "If you copied a backup there, move $ledger-wal away"
    mv $ledger-wal .
    is_restored

    # A ledger that the command has restored is still told from a backup.
    gpuresv admin restore first.backup
    as-user slurm sqlite3 $ledger 'PRAGMA wal_checkpoint(TRUNCATE)'
    book_and_kill
    rm $ledger-wal
    refuses_to_start 'its latest changes are missing'
    copy first.backup
    is_restored
}

@test "a ledger of the first release keeps what is in its log" {
    promise_things
    gpuresv admin backup first.db
    sandbox-ctl kill gpuresvd
    rm $ledger*
    install -o slurm -m 600 first.db $ledger
    as-user slurm sqlite3 $ledger 'PRAGMA journal_mode = WAL' '.dbconfig no_ckpt_on_close on' 'UPDATE state SET reservation = 40'
    printf '%20d\n' 40 | as-user slurm tee $ledger-progress
    sandbox-ctl start gpuresvd
    nothing_is_lost
    equal "$(book carol 1 now+1day 1h)" 41
}

@test "settings that are too deep or too large are refused by every reader, and the old ones stay" {
    configure <<<'default_runtime = "7m"'
    key=$(printf 'a.%.0s' {1..100000})a
    brackets=$(printf '[%.0s' {1..2040})
    for text in "$key = 1" "[$key]" "a = { $key = 1 }" "a = $brackets" too-large; do
        echo "$text" >/etc/slurm/gpuresv.toml
        error='gpuresv.toml:1: there are more than 16'
        [[ $text != too-large ]] || { truncate -s 100G /etc/slurm/gpuresv.toml && error='larger than 8 MiB'; }
        refused 1 "$error" gpuresvd --check
        refused 1 "$error" gpuresv doctor
        sandbox-ctl reload gpuresvd
        eventually has_problem "configuration: .*$error.*old settings stay"
        job=$(start alice -G1)
        file_has /run/sandbox/log/slurmctld.log "$error"
        eventually has_event "$job" RuntimeGuaranteed 'for 7m'
    done

    # slurmctld also parses the JSON in a job's comment, and jansson allows it about this deep.
    for mark in gpuresv gpuresv-asked gpuresv-order; do
        run scontrol update job="$job" AdminComment="$mark:1:$brackets${brackets//[/]}"
        undisturbed "$job"
    done
}

@test "a ledger that is damaged under the daemon makes no backup, and a restore mends it" {
    promise_things
    gpuresv admin backup backup.db
    cp backup.db good.db
    as-user slurm sqlite3 $ledger 'PRAGMA wal_checkpoint(TRUNCATE)'
    overwrite $ledger "$(as-user slurm sqlite3 $ledger "SELECT (rootpage - 1) * 4096 FROM sqlite_schema WHERE name = 'entries'")"

    refused 3 'ledger cannot be written.*malformed' alice gpuresv book --class medium --duration 1h
    refused 3 'ledger is damaged, so no backup was made' gpuresv admin backup backup.db
    cmp backup.db good.db
    gpuresv admin restore backup.db
    start carol -G1 -t 5
    nothing_is_lost
}

@test "a damaged snapshot refuses no job, and is written again" {
    promise_things
    for file in $state/snapshot.json $state/bookings/user-61001; do
        cp "$file" whole
        kill -STOP "$(sandbox-ctl pid gpuresvd)"
        overwrite "$file" 50
        waiting=$(submit alice -G1 -t 5 --reservation thesis)
        start carol -t 5
        file_has /run/sandbox/log/slurmctld.log "gpuresv: $file is not used until gpuresvd writes it again"
        kill -CONT "$(sandbox-ctl pid gpuresvd)"
        await_reason "$waiting" ^WaitingForReservation
        eventually cmp "$file" whole
        rm "$file"
        eventually cmp "$file" whole
    done
    nothing_is_lost
}

@test "a clock that jumps and is set right again ends nothing and charges nothing" {
    with_own_clock gpuresvd
    promise_things
    for jump in '+365d forward' '-2h back'; do
        step_clock "${jump% *}"
        eventually has_problem "clock: .*jumped ${jump#* } by .*reload gpuresvd if it is right"
        refused 3 "clock has jumped ${jump#* }.*Nothing was changed" alice gpuresv cancel "$booking"
        has "$(curl --noproxy '*' -s "$GPURESV_URL/health")" '"healthy":false'
        waiting=$(submit carol -G1 -t 5)
        await_reason "$waiting" "^ServiceUnavailable: the controller's clock"
        equal "$(why "$waiting" code) $(why "$waiting" waiting_helps)" 'ServiceUnavailable true'
        step_clock +0
        await_state "$waiting" RUNNING
        has_no_problem clock
        nothing_is_lost
    done
}

@test "a clock that stays where it jumped is trusted after as long again, or on a reload" {
    with_own_clock gpuresvd
    promise_things
    step_clock +8
    eventually grep 'clock has jumped forward' /run/sandbox/log/gpuresvd.log
    start carol -G1 -t 5
    nothing_is_lost

    step_clock +2h
    eventually has_problem clock
    sandbox-ctl reload gpuresvd
    eventually has_no_problem clock
    book carol 1 now+1day 1h

    # A restart does not hide a clock that went back.
    sandbox-ctl kill gpuresvd
    sandbox-ctl start gpuresvd
    refused 3 'clock is behind the ledger' alice gpuresv book --class medium --duration 1h
    sandbox-ctl reload gpuresvd
    eventually book alice 1 now+2days 1h
}

@test "a node's clock that jumps forward does not end a guarantee" {
    with_own_clock slurmd-h1
    job=$(start alice --gres=gpu:large:1 --reservation "$(book alice 1 now 1m --class large)" --gpuresv-no-overstay \
        --wrap 'touch began; exec sleep 900')
    eventually test -e began
    step_clock +2m
    # Longer than the node sleeps between two looks at its clock.
    throughout 14 undisturbed "$job"
}
