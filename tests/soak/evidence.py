"""Reads the folder that `collect` wrote. Nothing here or in the checks uses gpuresv's code."""

import json
import re
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import journal

# slurmctld saves its jobs every five seconds, so when it is killed it forgets what happened just before.
UNSAVED_SECONDS = 7


def seconds(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())


@dataclass
class Attempt:
    """A line of Slurm's job completion log."""

    record: str
    job: str
    name: str
    user: str
    state: str
    nodes: set[str]
    submitted: int
    start: int
    end: int

    @property
    def kind(self) -> str:
        return self.name.split(":")[1]

    @property
    def gpus(self) -> int:
        return int(self.name.split(":")[2])

    def __str__(self) -> str:
        return f"job {self.job} ({self.name}, {self.user}, {self.state}, {self.start} to {self.end})"


@dataclass
class Story:
    """What the tasks of one attempt wrote into the diary."""

    name: str
    record: str
    began: int
    last_word: int = 0
    nodes: set[str] = field(default_factory=set)
    # When each guarantee was read, its end, and the reservation that the job was in.
    promises: list[tuple[int, int, int]] = field(default_factory=list)
    watched: bool = True
    signalled: int | None = None
    finished: bool = False


@dataclass
class Reservation:
    id: int
    kind: str
    state: str
    user: str
    name: str
    job: str
    gpus: int
    start: int
    end: int
    closed: int | None
    losses: list[tuple[int, int, int]]
    # What for, and how much in GPU-seconds.
    entries: list[tuple[str, float]]

    def paid(self, *but: str) -> float:
        return sum(amount for what, amount in self.entries if what not in but)

    @property
    def held_until(self) -> int:
        return max(self.start, min(self.end, self.closed or self.end))

    def __str__(self) -> str:
        return f"{self.kind} {self.id} ({self.user}, {self.job or self.name}, {self.gpus} GPUs, {self.start} to {self.held_until})"


def job_name(number: int, task: int | None) -> str:
    return str(number) if task is None else f"{number}_{task}"


def node_names(ranges: str) -> set[str]:
    return {letter + number for letter, numbers in re.findall(r"([gh])\[?([\d,-]+)", ranges)
            for number in re.findall(r"\d", numbers)}


def read_attempt(line: str) -> Attempt:
    said = dict(re.findall(r"(\w+)=(\S*)", line))
    job = f"{said['ArrayJobId']}_{said['ArrayTaskId']}" if "ArrayTaskId" in said else said["JobId"]
    end = seconds(said["EndTime"])
    return Attempt(said["JobId"], job, said["Name"], said["UserId"].split("(")[0], said["JobState"],
                   node_names(said["NodeList"]), seconds(said["SubmitTime"]),
                   end if said["StartTime"] == "Unknown" else seconds(said["StartTime"]), end)


def read_stories(lines: list[str]) -> list[Story]:
    stories: list[Story] = []
    current: dict[tuple[str, ...], Story] = {}
    for line in lines:
        name, record, restarts, all_nodes, node, when, what, *rest = line.split()
        story = current.get((name, record, restarts, all_nodes))
        # A slurmctld that has forgotten a start launches the same attempt again.
        if not story or (what == "began" and node in story.nodes):
            story = current[name, record, restarts, all_nodes] = Story(name, record, int(when))
            stories.append(story)
        story.last_word = int(when)
        if what == "began":
            story.nodes.add(node)
            story.watched &= rest != ["none"]
        elif what == "promised":
            story.promises.append((int(when), seconds(rest[0]), int(rest[1])))
        elif what == "term":
            story.signalled = story.signalled or int(when)
        else:
            story.finished = True
    return stories


def read_reservation(body: Any, entries: list[tuple[str, float]]) -> Reservation:
    job = body.get("job", {})
    return Reservation(
        body["id"], ("booking", "lease", "best-effort")[body.get("kind", 0)],
        ("live", "ended", "cancelled", "no_show")[body.get("state", 0)], body["payer"]["user"], body.get("name", ""),
        "_".join(str(job[part]) for part in ("number", "task") if part in job),
        sum(entry["count"] for entry in body["gpus"]), body["span"]["start"], body["span"]["end"], body.get("closed"),
        [(loss["span"]["start"], loss["span"]["end"], loss["gpus"]) for loss in body.get("losses", [])], entries)


class Evidence:
    def __init__(self, folder: Path) -> None:
        def lines(name: str) -> list[str]:
            return (folder / name).read_text(encoding="utf-8").splitlines()

        self.journal = journal.read(folder)
        self.endings = [read_attempt(line) for line in lines("jobcomp")]
        self.attempts = [attempt for attempt in self.endings if attempt.nodes]
        self.stories = read_stories(lines("diary"))
        self.queue = lines("queue")
        self.slurm_reservations = re.findall(r"ReservationName=(\S+)", "\n".join(lines("reservations")))

        ledger = sqlite3.connect(folder / "ledger.db")
        self.integrity = ledger.execute("PRAGMA integrity_check").fetchone()[0]
        entries: dict[int, list[tuple[str, float]]] = defaultdict(list)
        # At the default rate, a GPU costs 1,000 parts a second.
        for number, what, amount in ledger.execute("SELECT reservation, what, pool / 1000.0 FROM entries"):
            entries[number].append((what, amount))
        self.reservations = {number: read_reservation(json.loads(body), entries.pop(number, []))
                             for number, body in ledger.execute("SELECT id, body FROM reservations")}
        self.entries_of_nothing = dict(entries)
        self.uses: list[tuple[str, str, int, int, int]] = [
            (("booking", "lease", "overstay", "best-effort")[kind], user, start, end, gpus)
            for kind, user, start, end, gpus in ledger.execute("SELECT kind, user, start, end, gpus FROM uses")]
        self.runs: list[str] = [body for body, in ledger.execute("SELECT body FROM runs")]
        # When a job was moved, and into which booking.
        self.relinks: list[tuple[str, int, int]] = [
            (job_name(job, task), when, int(booking)) for job, task, when, message in ledger.execute(
                "SELECT job, task, time, message FROM events WHERE code LIKE '%Relinked'")
            for booking in re.findall(r"to booking (\d+)", message)]

    def deeds(self, *what: str) -> list[Any]:
        return [deed for deed in self.journal if deed["what"] in what]

    def faults(self, *kinds: str) -> list[Any]:
        return [fault for fault in self.deeds("fault") if fault["kind"] in kinds]

    def faults_during(self, start: float, end: float, *kinds: str) -> list[Any]:
        """Of those kinds, or of any."""
        return [fault for fault in (self.faults(*kinds) if kinds else self.deeds("fault"))
                if fault["began"] <= end and start <= fault["ended"]]

    def may_have_worked(self, deed: Any) -> bool:
        """During a fault, a command can take effect and lose its answer."""
        return bool(deed["ok"] or self.faults_during(deed["began"], deed["ended"]))

    def forgetting(self, moment: float) -> Any:
        """The kill of slurmctld that may have undone what happened at that moment, or None."""
        return next((kill for kill in self.faults("kill slurmctld")
                     if kill["began"] - UNSAVED_SECONDS <= moment <= kill["began"] + 2), None)

    def forgetting_launch(self, story: Story) -> Any:
        """The same for a launch. The node asks slurmctld for the grant, so the script may begin only once that is back."""
        return self.forgetting(story.began) or next(
            (kill for kill in self.faults("kill slurmctld")
             if kill["began"] <= story.began <= self.end_of_outage(kill, "kill slurmctld", "stop slurmctld") + 2), None)

    def end_of_outage(self, first: Any, *kinds: str) -> float:
        """A daemon may be taken down again, by one of those faults, as soon as it is back."""
        end: float = first["ended"]
        for fault in sorted(self.faults(*kinds), key=lambda fault: float(fault["began"])):
            if first["began"] <= fault["began"] <= end + 2:
                end = max(end, fault["ended"])
        return end

    def attempts_of(self, story: Story) -> list[Attempt]:
        """None if Slurm forgot its start, and two if Slurm forgot its first end."""
        earlier = [attempt for attempt in self.attempts
                   if (attempt.name, attempt.record) == (story.name, story.record) and attempt.start <= story.began]
        latest = max((attempt.start for attempt in earlier), default=0)
        if any((other.name, other.record) == (story.name, story.record) and latest <= other.began < story.began
               for other in self.stories):
            return []
        return [attempt for attempt in earlier if attempt.start == latest]
