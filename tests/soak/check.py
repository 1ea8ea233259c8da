#!/usr/bin/python3 -B
"""Judges a soak by Slurm's record, the jobs' diary and the ledger. Prints its counts, and each finding.

Usage: check.py FOLDER
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Iterator

import charges
from charges import Finding
from evidence import Attempt, Evidence, Reservation, Story, seconds


def guarantee_of(evidence: Evidence, story: Story, attempt: Attempt, moment: int) -> int:
    """The latest time that the job, or its owner who extended it, had been told by then."""
    def node_knew(deed: Any) -> bool:
        """Under --gpuresv-no-overstay the node stops the job by what it last read from slurmctld."""
        return attempt.kind != "no-overstay" or (deed["ended"] < moment and not evidence.faults_during(
            deed["began"], moment, "kill slurmctld", "stop slurmctld", "kill munged", "kill gpuresvd"))

    extended = [seconds(json.loads(deed["out"])["end"]) for deed in evidence.deeds("extend_job")
                if deed["ok"] and deed["job"] == attempt.job and story.began <= deed["began"] <= attempt.end and node_knew(deed)]
    return max([0, *extended, *(until for when, until, _ in story.promises if when <= moment or attempt.kind != "no-overstay")])


def is_mixed_up(evidence: Evidence, story: Story, attempt: Attempt) -> bool:
    """Whether a killed slurmctld has taken another job with the same number, or the next attempt, for this one."""
    others = [other for other in evidence.stories if other.record == story.record and other is not story]
    return any((other.name != story.name and evidence.forgetting_launch(other) and other.last_word >= attempt.start)
               or (other.began >= attempt.end and evidence.forgetting(attempt.end) and evidence.forgetting_launch(other))
               for other in others)


def is_excused(evidence: Evidence, attempt: Attempt, moment: int) -> bool:
    """Whether its owner, a node's failure or Slurm's own loss of memory may have ended it then."""
    by_owner = [deed for deed in evidence.deeds("scancel", "requeue")
                if (deed["name"], deed["job"]) == (attempt.name, attempt.job)]
    lost_nodes = [fault for fault in evidence.faults("crash node", "down node") if fault["node"] in attempt.nodes]
    promises = [promise for story in evidence.stories if story.name == attempt.name for promise in story.promises]

    def carried_it(booking: Reservation) -> bool:
        """The job was in it, or was to go on in it from the time at which it was stopped."""
        return (any(booking.id == present or (booking.start <= moment and booking.end == until) for _, until, present in promises)
                or any((job, moved_to) == (attempt.job, booking.id) and attempt.start <= when for job, when, moved_to in evidence.relinks))

    cancels = [deed for deed in evidence.deeds("cancel")
               if deed["user"] == attempt.user and carried_it(evidence.reservations[deed["id"]])]
    # A job without GPUs has one minute, which a lost message can use up.
    out_of_time = attempt.gpus == 0 and attempt.state == "TIMEOUT" and moment >= attempt.start + 60
    return out_of_time or any(deed["began"] - 1 <= moment and attempt.start <= deed["ended"]
                              for deed in [*filter(evidence.may_have_worked, by_owner + cancels), *lost_nodes])


def check_guarantees(evidence: Evidence) -> Iterator[Finding]:
    for story in evidence.stories:
        attempts = evidence.attempts_of(story)
        if not attempts:
            if not evidence.forgetting_launch(story):
                yield "broken guarantee", f"Slurm has no record of {story}"
            continue
        attempt = attempts[0]
        if attempt.gpus > 0 and not story.watched:
            yield "broken guarantee", f"{attempt} was told of no reservation"
        if story.finished and not story.signalled:
            continue
        stopped = min(story.signalled or attempt.end, attempt.end)
        # Nothing may ever stop a job that has no GPU.
        guarantee = guarantee_of(evidence, story, attempt, stopped) if attempt.gpus > 0 else attempt.end + 1
        if stopped < guarantee and not is_excused(evidence, attempt, stopped) and not is_mixed_up(evidence, story, attempt):
            yield "broken guarantee", f"{attempt} was stopped at {stopped}, though guaranteed until {guarantee}"


def check_successes(evidence: Evidence) -> Iterator[Finding]:
    """No excuse counts here: whoever stopped a job, it must not look as if it had succeeded."""
    for story in evidence.stories:
        attempts = evidence.attempts_of(story)
        if story.signalled and attempts and attempts[-1].state == "COMPLETED":
            yield "false success", f"{attempts[-1]} was stopped at {story.signalled}"


def check_jobs(evidence: Evidence) -> Iterator[Finding]:
    yield from (("stranded job", line) for line in evidence.queue)
    ended = {attempt.name for attempt in evidence.endings} | {line.split()[1] for line in evidence.queue}
    for deed in evidence.deeds("sbatch"):
        if deed["ok"] and deed["name"] not in ended and not evidence.forgetting(deed["ended"]):
            yield "stranded job", f"job {deed['out']} ({deed['name']}) was accepted and never heard of again"
    for deed in evidence.deeds("give_up"):
        for booking in evidence.reservations.values():
            if booking.name == f"slot{deed['name'].split(':')[0]}" and booking.held_until > deed["ended"] and not booking.closed:
                yield "stranded job", f"{deed['name']} did not find {booking}"


def check_leftovers(evidence: Evidence) -> Iterator[Finding]:
    # One set of guards stays, and their names differ only in the number at the end.
    guards = [name for name in evidence.slurm_reservations if "guard" in name]
    if len({name.rpartition("_")[0] for name in guards}) > 1:
        yield "leftover guard", " ".join(guards)
    yield from (("leftover fence", name) for name in evidence.slurm_reservations if name not in guards)
    yield from (("leftover run", run) for run in evidence.runs)
    yield from (("leftover run", str(one)) for one in evidence.reservations.values() if one.state == "live")
    yield from (("crash", f"{deed['daemon']} was found dead at {deed['began']:.0f}") for deed in evidence.deeds("found_dead"))
    if evidence.integrity != "ok":
        yield "crash", f"the ledger is damaged: {evidence.integrity}"


def findings(evidence: Evidence) -> list[Finding]:
    checks = (check_guarantees, check_successes, charges.check, charges.check_acknowledged, check_jobs, check_leftovers)
    return [finding for check in checks for finding in check(evidence)]


def print_counts(title: str, counts: Counter[str]) -> None:
    print(f"{title}: {counts.total()} ({', '.join(f'{count} {name}' for name, count in sorted(counts.items()))})")


def main(folder: Path) -> int:
    evidence = Evidence(folder)
    print_counts("Faults", Counter(fault["kind"] for fault in evidence.deeds("fault")))
    print_counts("Commands that succeeded", Counter(deed["what"] for deed in evidence.journal if deed.get("ok")))
    print_counts("Attempts", Counter(attempt.state.replace("PENDING", "REQUEUED") for attempt in evidence.attempts))
    print_counts("Reservations", Counter(one.kind for one in evidence.reservations.values()))
    used: Counter[str] = Counter()
    for kind, _, start, end, gpus in evidence.uses:
        used[kind] += gpus * (end - start)
    print_counts("GPU-seconds", used)
    found = findings(evidence)
    for verdict, detail in found:
        print(f"{verdict}: {detail}")
    print(f"Findings: {len(found)}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
