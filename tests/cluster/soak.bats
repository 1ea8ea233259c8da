#!/usr/bin/env bats
# A short soak, and proof that its checker can fail. tests/soak/run makes the long one.
# sandbox: --config ../soak/gpuresv.toml --slurm-conf ../soak/slurm.conf
# shellcheck disable=SC2154 # The helpers set `built`.

load helpers

soak=$BATS_TEST_DIRNAME/../soak
evidence=evidence

judge() { "$soak/collect" "$evidence" && "$soak/check.py" "$evidence"; }
verdicts() { judge | sed -n 's/^\([a-z ]*\): .*/\1/p' | sort -u | paste -sd ,; }
tamper() { as-user slurm sqlite3 /run/sandbox/state/gpuresv/ledger.db "$1"; }

begin_records() {
    cp "$soak/job" .
    install -m 666 /dev/null diary
    touch journal
}

# act WHAT DETAILS COMMAND...: alice runs the command, and the soak's journal has it with those details, which are JSON.
act() {
    PYTHONPATH=$soak /usr/bin/python3 -B -c 'import json, journal, sys
sys.exit(journal.act(sys.argv[1], "alice", *sys.argv[3:], **json.loads(sys.argv[2])).returncode)' "$@"
}

@test "a minute of work and faults breaks no guarantee, charges once and leaves nothing behind" {
    # Kept, for when it fails.
    evidence=$built/soak-evidence
    "$soak/drive.py" 60 1
    run judge
    has "$output" 'Faults: 12 ' 'Attempts: [1-9][0-9]' 'Findings: 0$'
}

@test "the soak's checker finds each kind of fault" {
    begin_records
    await_state "$(submit alice -J 1:plain:1 -G1 -t 1 --wrap './job 2 dies')" COMPLETED
    equal "$(verdicts)" ''

    sandbox-ctl stop gpuresvd
    tamper "INSERT INTO entries SELECT NULL, time, 1, workspace, uid, user, period, member, pool, what, actor FROM entries LIMIT 1"
    equal "$(verdicts)" 'double charge'
    tamper 'DROP TRIGGER entries_are_not_deleted; DELETE FROM entries'
    equal "$(verdicts)" 'missing charge'
    # Now the ledger agrees with itself, and only Slurm's record shows what is wrong.
    tamper 'CREATE TABLE kept AS SELECT * FROM reservations; DELETE FROM reservations'
    has "$(judge)" 'missing charge: alice did not pay for what ran' 'Findings: 1$'
    tamper "INSERT INTO reservations SELECT * FROM kept;
        UPDATE reservations SET body = json_set(body, '$.span.end', start + 60);
        INSERT INTO entries SELECT NULL, 0, 1, '', 0, '', 0, 60000, 60000, 'leased', ''"
    has "$(judge)" 'double charge: job 1 paid for what did not run' 'Findings: 2$'

    rm /run/sandbox/state/gpuresv/ledger.db* diary
    install -m 666 /dev/null diary
    : >jobcomp
    sandbox-ctl start gpuresvd
    job=$(start bob -J 2:plain:1 -G1 -t 1 --wrap 'exec ./job 50 dies')
    eventually grep promised diary
    scancel "$job"
    eventually jobs_are 0
    equal "$(verdicts)" 'broken guarantee'

    sandbox-ctl stop gpuresvd
    submit carol -J 3:plain:1 -G1 -t 1
    for name in fence_g1 guard_61001; do
        scontrol create reservation reservationname=gpuresv_$name users=root nodes=g1 starttime=now+1day duration=1 flags=overlap
    done
    equal "$(verdicts)" 'broken guarantee,leftover fence,leftover guard,stranded job'
}

@test "the soak's checker finds a false success, also where the stop is excused" {
    begin_records
    job=$(start alice -J 1:plain:1 -G1 -t 1 --wrap 'exec ./job 50 saves')
    eventually grep promised diary
    # gpuresv knows nothing of this signal, so the job's exit code of 0 stands.
    act scancel "{\"name\": \"1:plain:1\", \"job\": \"$job\"}" scancel --batch --signal=TERM "$job"
    await_state "$job" COMPLETED
    equal "$(verdicts)" 'false success'
    : >journal
    equal "$(verdicts)" 'broken guarantee,false success'
}

@test "the soak's checker finds a booking, an extension and a cancel that the ledger has lost" {
    begin_records
    touch jobcomp
    act book '{}' gpuresv book --json --name slot1 --class medium --start now+2days --duration 1h
    act extend '{"id": 1}' gpuresv extend 1 --json --by 1h
    act cancel '{"id": 1}' gpuresv cancel 1 --json
    equal "$(verdicts)" ''

    lost() { judge | sed -n 's/^lost change: \([a-z]*\) .*/\1/p' | xargs; }
    sandbox-ctl stop gpuresvd
    tamper 'CREATE TABLE kept AS SELECT body FROM reservations'
    tamper "UPDATE reservations SET body = json_set(body, '$.state', 1)"
    equal "$(lost)" cancel
    tamper "UPDATE reservations SET body = json_set((SELECT body FROM kept), '$.span.end', start + 3600)"
    equal "$(lost)" 'extend cancel'
    tamper 'DELETE FROM reservations'
    equal "$(lost)" 'book extend cancel'
}

@test "each excuse of the soak's checker holds just inside its limits, not outside them, and hides no false success" {
    "$soak/excuses.py"
}
