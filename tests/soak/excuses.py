#!/usr/bin/python3 -B
"""Tests each of the checker's excuses on made-up evidence, just inside and just outside its limits.

Each function under `@cases` makes the evidence for one excuse. Times are seconds since 1970, to keep them short.
"""

import json
import sqlite3
import sys
import tempfile
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Callable, Iterator

import check
from evidence import Evidence

NAME = "1:plain:1"
BROKEN = ["broken guarantee"]
MISSING = ["missing charge"]
# Once for the job, and once for its owner.
DOUBLE = ["double charge"] * 2


def iso(moment: int) -> str:
    return datetime.fromtimestamp(moment, timezone.utc).isoformat()


class Soak:
    """What `collect` would write, of a soak in which alice has job 1 on g1."""

    def __init__(self) -> None:
        self.lines: dict[str, list[str]] = {name: [] for name in ("journal", "jobcomp", "diary", "queue", "reservations")}
        self.ledger = sqlite3.connect(":memory:", isolation_level=None)
        self.ledger.executescript("""
            CREATE TABLE reservations (id, body); CREATE TABLE entries (reservation, what, pool); CREATE TABLE runs (body);
            CREATE TABLE uses (kind, user, start, end, gpus); CREATE TABLE events (job, task, time, code, message)""")

    def deed(self, what: str, began: int, ended: int, **details: Any) -> None:
        usual = {"ok": True, "user": "alice", "name": NAME, "job": "1", "out": "1"}
        self.lines["journal"].append(json.dumps({"what": what, "began": began, "ended": ended, **usual, **details}))

    def fault(self, kind: str, began: int, ended: int, node: str = "g1") -> None:
        self.deed("fault", began, ended, kind=kind, node=node)

    def kill_slurmctld(self, moment: int) -> None:
        self.fault("kill slurmctld", moment, moment + 5)

    def log(self, start: int, end: int, state: str, submitted: int = 50, name: str = NAME) -> None:
        self.lines["jobcomp"].append(f"JobId=1 UserId=alice(1) Name={name} JobState={state} NodeList=g1 "
                                     f"SubmitTime={iso(submitted)} StartTime={iso(start)} EndTime={iso(end)}")

    def note(self, moment: int, words: str, name: str = NAME, restarts: int = 0) -> None:
        self.lines["diary"].append(f"{name} 1 {restarts} g1 g1 {moment} {words}")

    def reserve(self, number: int, start: int, end: int, paid: bool = True, **members: Any) -> None:
        body = {"id": number, "state": 1, "payer": {"user": "alice"}, "gpus": [{"count": 1}],
                "span": {"start": start, "end": end}, **members}
        self.ledger.execute("INSERT INTO reservations VALUES (?, ?)", (number, json.dumps(body)))
        if paid:
            self.ledger.execute("INSERT INTO entries VALUES (?, 'leased', ?)", (number, 1000 * (end - start)))

    def lease(self, start: int, end: int, paid: bool = True) -> None:
        self.reserve(start, start, end, paid, kind=1, job={"number": 1})

    def move(self, moment: int, booking: int) -> None:
        self.ledger.execute("INSERT INTO events VALUES (1, NULL, ?, 'ReservationRelinked', ?)", (moment, f"to booking {booking}"))

    def stopped_job(self, end: int = 120, guarantee: int = 200, state: str = "CANCELLED", name: str = NAME, within: int = 100) -> None:
        """It starts at 100 in the reservation `within`, gets SIGTERM at `end`, and pays what it should."""
        self.log(100, end, state, name=name)
        self.note(100, f"began {within}", name)
        self.note(100, f"promised {iso(guarantee)} {within}", name)
        self.note(end, "term", name)
        if not name.endswith(":0"):
            self.lease(100, end)

    def next_attempt(self, start: int, submitted: int) -> None:
        self.log(start, start + 10, "COMPLETED", submitted)
        self.lease(start, start + 10)

    def verdicts(self) -> list[str]:
        with tempfile.TemporaryDirectory(dir=".") as name:
            folder = Path(name)
            for file, lines in self.lines.items():
                (folder / file).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            self.ledger.execute("VACUUM INTO ?", (str(folder / "ledger.db"),))
            return sorted(verdict for verdict, _ in check.findings(Evidence(folder)))


Maker = Callable[..., None]
Arguments = dict[str, Any]
# What makes the evidence, its arguments, and the verdicts that are due.
CASES: list[tuple[Maker, Arguments, list[str]]] = []


def cases(verdicts: list[str], inside: list[Arguments], outside: list[Arguments]) -> Callable[[Maker], Maker]:
    """With the arguments of `inside` the checker must find nothing, and with those of `outside` just these verdicts."""
    def register(make: Maker) -> Maker:
        CASES.extend((make, arguments, []) for arguments in inside)
        CASES.extend((make, arguments, verdicts) for arguments in outside)
        return make
    return register


@cases(BROKEN, inside=[{"at": 100}, {"at": 121}, {"what": "requeue"}, {"ok": False, "fault_ends": 119}],
       outside=[{"at": 99}, {"at": 122}, {"job": "2"}, {"ok": False, "fault_ends": 118}])
def owner_ended_the_job(soak: Soak, what: str = "scancel", at: int = 119, job: str = "1", ok: bool = True, fault_ends: int = 60) -> None:
    soak.stopped_job()
    soak.deed(what, at, at, job=job, ok=ok)
    soak.fault("kill munged", 55, fault_ends)


@cases(BROKEN, inside=[{"within": 7}, {"opens": 120, "ends": 200}, {"moved": 100}],
       outside=[{}, {"within": 7, "user": "bob"}, {"within": 7, "at": 122}, {"opens": 121, "ends": 200},
                {"opens": 120, "ends": 201}, {"moved": 99}])
def owner_cancelled_the_booking(soak: Soak, within: int = 100, opens: int = 90, ends: int = 300, moved: int = 60,
                                user: str = "alice", at: int = 121) -> None:
    soak.stopped_job(within=within)
    soak.reserve(7, opens, ends, state=2)
    soak.move(moved, 7)
    soak.deed("cancel", at, at, id=7, user=user, out=json.dumps({"id": 7, "name": "", "end": iso(ends)}))


@cases(BROKEN, inside=[{"at": 100}, {"at": 121}, {"kind": "down node"}],
       outside=[{"at": 99}, {"at": 122}, {"kind": "drain node"}, {"node": "g2"}])
def node_was_lost(soak: Soak, kind: str = "crash node", at: int = 119, node: str = "g1") -> None:
    soak.stopped_job(state="NODE_FAIL")
    soak.fault(kind, at, at, node)


@cases(BROKEN, inside=[{}], outside=[{"end": 159}, {"state": "CANCELLED"}, {"name": NAME}])
def job_without_gpus_ran_out_of_time(soak: Soak, end: int = 160, state: str = "TIMEOUT", name: str = "1:plain:0") -> None:
    soak.stopped_job(end, state=state, name=name)


@cases(BROKEN, inside=[{"outage": (105, 110)}, {"outage": (120, 125)}, {"answered": 120}, {"read": 121},
                       *({"outage": (112, 113), "kind": kind} for kind in ("kill slurmctld", "stop slurmctld", "kill munged"))],
       outside=[{"outage": (105, 109)}, {"outage": (121, 125)}, {"answered": 119}, {"answered": 120, "read": 120},
                {"outage": (112, 113), "kind": "freeze gpuresvd"}, {"outage": (112, 113), "name": NAME}])
def extension_missed_the_node(soak: Soak, outage: tuple[int, int] = (55, 60), kind: str = "kill gpuresvd", answered: int = 111,
                              read: int | None = None, name: str = "1:no-overstay:1") -> None:
    soak.stopped_job(guarantee=120, name=name)
    soak.deed("extend_job", 110, 120 if read else answered, out=json.dumps({"end": iso(130)}))
    soak.fault(kind, *outage)
    if read:
        soak.note(read, f"promised {iso(130)} 100", name)


@cases(BROKEN, inside=[{}], outside=[{"last_word": 99}])
# The other job's launch is then not excused either.
@cases(BROKEN * 2, inside=[], outside=[{"killed": 88}])
def taken_for_another_job(soak: Soak, killed: int = 87, last_word: int = 100) -> None:
    soak.note(80, "began 80", "2:plain:1")
    soak.note(last_word, "finished", "2:plain:1")
    soak.kill_slurmctld(killed)
    soak.stopped_job()


@cases(BROKEN, inside=[{"began": 120}, {"began": 134}], outside=[{"began": 119, "killed": 126}, {"killed": 128}])
@cases(BROKEN * 2, inside=[], outside=[{"began": 135}])
def taken_for_its_next_attempt(soak: Soak, killed: int = 127, began: int = 125) -> None:
    soak.stopped_job()
    soak.note(began, "began 125", restarts=1)
    soak.kill_slurmctld(killed)


@cases(BROKEN, inside=[{"began": 93}, {"began": 107}, {"began": 117, "stopped": 107}],
       outside=[{"began": 92}, {"began": 108}, {"began": 118, "stopped": 107}, {"began": 117, "stopped": 108}])
def launch_was_forgotten(soak: Soak, began: int, stopped: int = 115) -> None:
    soak.note(began, "began 100")
    soak.kill_slurmctld(100)
    if stopped < 115:
        soak.fault("stop slurmctld", stopped, 115)


@cases(["stranded job"], inside=[{"at": 93}, {"at": 102}], outside=[{"at": 92}, {"at": 103}, {"at": 99, "kind": "stop slurmctld"}])
def submission_was_forgotten(soak: Soak, at: int, kind: str = "kill slurmctld") -> None:
    soak.deed("sbatch", at, at)
    soak.fault(kind, 100, 105)


@cases(DOUBLE, inside=[{}, {"last_word": 120, "end": 127}], outside=[{"start": 92}, {"end": 113}, {"last_word": 120, "end": 128}])
def forgotten_launch_was_charged(soak: Soak, start: int = 93, end: int = 112, last_word: int = 98) -> None:
    soak.note(95, "began 93")
    soak.note(last_word, "finished")
    soak.kill_slurmctld(100)
    soak.lease(start, end)


@cases(MISSING, inside=[{"killed": 107}], outside=[{"killed": 108}])
def forgotten_start_was_not_charged(soak: Soak, killed: int) -> None:
    soak.log(100, 120, "COMPLETED")
    soak.kill_slurmctld(killed)


@cases(DOUBLE + MISSING, inside=[{}], outside=[{"killed": 128}, {"start": 119}])
@cases(DOUBLE, inside=[], outside=[{"paid": True}])
def forgotten_end_got_a_free_lease(soak: Soak, killed: int = 127, start: int = 120, paid: bool = False) -> None:
    soak.log(100, 120, "COMPLETED")
    soak.lease(100, 120)
    soak.kill_slurmctld(killed)
    soak.lease(start, start + 1, paid)


@cases(DOUBLE, inside=[{"submitted": 125, "until": 126}, {"until": 124}, {"restart": 122, "until": 122}],
       outside=[{"submitted": 125, "until": 127}, {"until": 125}, {"restart": 122, "until": 123}])
def requeued_attempt_was_cleared_late(soak: Soak, until: int, submitted: int = 50, restart: int = 140) -> None:
    soak.log(100, 120, "PENDING")
    soak.lease(100, until)
    soak.next_attempt(restart, submitted)


@cases(DOUBLE, inside=[{"until": 124}, {"until": 134, "fault": 121}],
       outside=[{"until": 125}, {"until": 135, "fault": 121}, {"until": 125, "fault": 122}, {"until": 121, "state": "CANCELLED"}])
def requeued_attempt_was_cancelled(soak: Soak, until: int, fault: int = 130, state: str = "PENDING") -> None:
    soak.log(100, 120, state)
    soak.lease(100, until)
    soak.fault("kill slurmd", fault, 130)


@cases(DOUBLE, inside=[{}], outside=[{"until": 122}, {"moved": 120}, {"moved": 122}])
def moved_just_after_its_end(soak: Soak, moved: int = 121, until: int = 121) -> None:
    soak.log(100, 120, "COMPLETED")
    soak.lease(100, until)
    soak.move(moved, 7)


@cases(DOUBLE, inside=[{}], outside=[{"since": 96}, {"since": 99, "end": 102}, {"since": 99, "requeued": False}])
def attempt_was_too_short_to_see(soak: Soak, since: int = 97, end: int = 101, requeued: bool = True) -> None:
    soak.log(100, end, "PENDING")
    soak.lease(since, end)
    if requeued:
        soak.next_attempt(140, end)


@cases(DOUBLE, inside=[{"since": 86}, {"outages": [(101, 119)], "since": 97}, {"outages": [(90, 105), (107, 119)]},
                       *({"kind": kind} for kind in ("stop gpuresvd", "freeze gpuresvd", "kill munged"))],
       outside=[{"since": 85}, {"outages": [(102, 119)]}, {"outages": [(90, 118)]}, {"outages": [(90, 105), (108, 119)]},
                {"kind": "kill slurmd"}])
def attempt_ran_while_the_daemon_was_down(soak: Soak, since: int = 99, outages: list[tuple[int, int]] | None = None,
                                          kind: str = "kill gpuresvd") -> None:
    soak.log(100, 120, "PENDING")
    soak.lease(since, 120)
    soak.next_attempt(140, 120)
    for outage in outages or [(90, 119)]:
        soak.fault(kind, *outage)


@cases(MISSING, inside=[{"until": 129}, {"until": 100, "fault": 148}, {"until": 100, "fault": 152},
                        {"until": 129, "submitted": 150, "fault": 154, "kind": "down node"}],
       outside=[{"until": 128}, {"until": 128, "fault": 147}, {"until": 128, "fault": 153}, {"submitted": 150},
                {"submitted": 150, "fault": 155, "kind": "down node"}, {"submitted": 150, "fault": 154},
                {"submitted": 150, "fault": 154, "kind": "down node", "state": "NODE_FAIL"}])
def time_of_a_requeue_was_not_shown(soak: Soak, until: int = 149, submitted: int = 50, fault: int = 60, kind: str = "kill slurmd",
                                    state: str = "PENDING") -> None:
    soak.log(100, 150, state)
    soak.lease(100, until)
    soak.next_attempt(170, submitted)
    soak.fault(kind, fault, fault)


def failures() -> Iterator[str]:
    for make, arguments, due in CASES:
        soak = Soak()
        make(soak, **arguments)
        if (found := soak.verdicts()) != due:
            yield f"{make.__name__} with {arguments}: found {found}, not {due}"
        # Whatever may have stopped the job, it must not end as if it had succeeded.
        for stop in [line.split() for line in soak.lines["diary"] if line.endswith(" term")]:
            soak.log(100, int(stop[-2]), "COMPLETED", name=stop[0])
            if (found := soak.verdicts()) != sorted([*due, "false success"]):
                yield f"{make.__name__} with {arguments}: found {found} when the job ended as COMPLETED"


if __name__ == "__main__":
    wrong = list(failures())
    print(*wrong, f"{len(CASES)} cases, {len(wrong)} wrong", sep="\n")
    sys.exit(1 if wrong else 0)
