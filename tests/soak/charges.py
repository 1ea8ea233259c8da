"""Compares what the ledger charged with what Slurm ran, for each user and second."""

import json
from collections import Counter, defaultdict
from itertools import groupby
from typing import Iterator

from evidence import UNSAVED_SECONDS, Attempt, Evidence, Reservation, seconds

Finding = tuple[str, str]
# GPUs by second.
Timeline = Counter[int]
# While nothing changes, the daemon decides again after at most this many seconds.
LONGEST_PASS_INTERVAL = 21
# In slurm.conf, and a second for Slurm to hear of it.
KILL_WAIT = 3 + 1
# Between two looks at a job that has been released.
LONGEST_POLL = 3
# The faults during which the daemon sees nothing of a job that starts.
BLINDING = ("kill gpuresvd", "stop gpuresvd", "freeze gpuresvd", "kill munged")


def add(timeline: Timeline, start: int, end: int, gpus: int) -> None:
    timeline.update(dict.fromkeys(range(start, end), gpus))


def compare(subject: str, charged: float, due: float) -> Iterator[Finding]:
    if charged != due:
        yield "double charge" if charged > due else "missing charge", f"{subject} cost {charged} GPU-seconds, not {due}"


def excess(verdict: str, subject: str, more: Timeline, less: Timeline) -> Iterator[Finding]:
    for _, stretch in groupby(enumerate(sorted((more - less).items())), lambda item: (item[1][0] - item[0], item[1][1])):
        (second, gpus), *rest = (item for _, item in stretch)
        yield verdict, f"{subject}, {gpus} GPUs for {len(rest) + 1} s from {second}"


def follows_forgotten_end(evidence: Evidence, reservation: Reservation) -> bool:
    """A slurmctld that has forgotten a job's end shows it as running again, and that costs nothing."""
    return not reservation.entries and any(evidence.forgetting(attempt.end) for attempt in evidence.attempts
                                           if attempt.job == reservation.job and attempt.end <= reservation.start)


def check_price(evidence: Evidence, reservation: Reservation) -> Iterator[Finding]:
    start, end = reservation.start, reservation.held_until
    lost = sum(gpus * max(0, min(until, end) - max(since, start)) for since, until, gpus in reservation.losses)
    is_free = reservation.kind == "best-effort" or follows_forgotten_end(evidence, reservation)
    due = 0 if is_free else reservation.gpus * (end - start) - lost
    yield from compare(str(reservation), reservation.paid("penalty", "overstay"), due)
    # Cancelling costs at most the unused time less half of the whole.
    most = reservation.gpus * max(0, reservation.end - end - (reservation.end - start) // 2)
    if (penalty := reservation.paid() - reservation.paid("penalty")) > (most if reservation.kind == "booking" else 0):
        yield "double charge", f"{reservation} has a penalty of {penalty} GPU-seconds"


def later_endings(evidence: Evidence, attempt: Attempt) -> list[Attempt]:
    return [other for other in evidence.endings
            if (other.name, other.record) == (attempt.name, attempt.record) and other.start > attempt.start]


def cleared_at(evidence: Evidence, attempt: Attempt) -> int:
    """A requeued attempt holds its GPUs until it is cleared away. Slurm mostly logs that as the next one's submission.

    Until then the daemon has only its own clock to go by, which may tick between its look at the job and its decision.
    """
    later = later_endings(evidence, attempt)
    if later and later[0].submitted == attempt.submitted:
        return max(attempt.end, min(later[0].start, attempt.end + KILL_WAIT))
    if not later and attempt.state == "PENDING":
        # It was cancelled meanwhile, and a fault can hold the clearing up.
        return max([attempt.end, *(int(fault["ended"]) for fault in evidence.faults_during(attempt.end, attempt.end + 1))]) + KILL_WAIT
    return max([attempt.end, *(other.submitted + 1 for other in later[:1])])


def moved_at(evidence: Evidence, attempt: Attempt) -> int:
    """By the same tick, a job can be moved into a booking just after its end. Its lease is charged up to the move."""
    moved = any(job == attempt.job and when == attempt.end + 1 for job, when, _ in evidence.relinks)
    return attempt.end + moved


def released_at(evidence: Evidence, attempt: Attempt) -> int:
    """Slurm keeps no start of a requeued attempt, so one that the daemon missed is charged from when it last saw it wait."""
    blind = [int(fault["began"]) - 1 for fault in evidence.faults(*BLINDING)
             if fault["began"] <= attempt.start + 1 and attempt.end <= evidence.end_of_outage(fault, *BLINDING) + 1]
    missed = (blind or attempt.end <= attempt.start + 1) and later_endings(evidence, attempt)
    return min([attempt.start, *blind]) - LONGEST_POLL if missed else attempt.start


def surely_seen_until(evidence: Evidence, attempt: Attempt) -> int:
    """Slurm does not always show when it requeued a job. That is then charged for as long as the daemon saw it run."""
    if evidence.forgetting(attempt.start):
        return attempt.start
    later = later_endings(evidence, attempt)
    # Slurm 22.05 leaves the requeue unfinished then.
    lost_node = attempt.state != "NODE_FAIL" and any(
        fault["node"] in attempt.nodes
        for fault in evidence.faults_during(attempt.end, attempt.end + KILL_WAIT, "crash node", "down node"))
    if not later or (later[0].submitted > attempt.submitted and not lost_node):
        return attempt.end
    return attempt.start if evidence.faults_during(attempt.end - 2, attempt.end + 2) else attempt.end - LONGEST_PASS_INTERVAL


def spans_run(evidence: Evidence) -> Iterator[tuple[Attempt, int, int]]:
    """Each attempt, up to when it must be charged, and up to when it may be."""
    logged = defaultdict(list)
    for attempt in evidence.attempts:
        logged[attempt.name, attempt.record, attempt.start].append(attempt)
    for first, *again in logged.values():
        last = [first, *again][-1]
        yield first, surely_seen_until(evidence, first), max(cleared_at(evidence, last), moved_at(evidence, last))


def spans_forgotten(evidence: Evidence) -> Iterator[tuple[set[str], int, int, int]]:
    """Attempts that ran, but whose start Slurm forgot: who may be charged, from when, until when and for what."""
    for story in evidence.stories:
        if (kill := evidence.forgetting_launch(story)) and not evidence.attempts_of(story):
            # An srun that never returned is not in the journal.
            numbers = {story.record, *(deed["out"] for deed in evidence.deeds("sbatch") if deed["name"] == story.name)}
            users = {deed["user"] for deed in evidence.deeds("sbatch", "srun") if deed["name"] == story.name}
            own = [one for one in evidence.reservations.values() if one.job.split("_")[0] in numbers]
            yield ((users or {one.user for one in own}) | {f"job {one.job}" for one in own}, int(kill["began"]) - UNSAVED_SECONDS,
                   max(story.last_word, int(kill["ended"])) + UNSAVED_SECONDS, int(story.name.split(":")[2]))


def check(evidence: Evidence) -> Iterator[Finding]:
    must: dict[str, Timeline] = defaultdict(Counter)
    may: dict[str, Timeline] = defaultdict(Counter)
    paid: dict[str, Timeline] = defaultdict(Counter)
    for attempt, least, most in spans_run(evidence):
        add(must[attempt.user], attempt.start, least, attempt.gpus)
        for subject in attempt.user, f"job {attempt.job}":
            add(may[subject], released_at(evidence, attempt), most, attempt.gpus)
    for subjects, start, end, gpus in spans_forgotten(evidence):
        for subject in subjects:
            add(may[subject], start, end, gpus)

    booked: dict[str, Timeline] = defaultdict(Counter)
    for reservation in evidence.reservations.values():
        yield from check_price(evidence, reservation)
        if reservation.kind == "booking":
            add(booked[reservation.user], reservation.start, reservation.held_until, reservation.gpus)
        elif reservation.kind == "best-effort" or not follows_forgotten_end(evidence, reservation):
            for subject in reservation.user, f"job {reservation.job}":
                add(paid[subject], reservation.start, reservation.held_until, reservation.gpus)
    for number, entries in evidence.entries_of_nothing.items():
        yield "double charge", f"there is no reservation {number}, but it has the entries {entries}"

    in_bookings: dict[str, Timeline] = defaultdict(Counter)
    overstayed: Counter[str] = Counter()
    for kind, user, start, end, gpus in evidence.uses:
        if kind in ("booking", "overstay"):
            add(paid[user], start, end, gpus)
        if kind == "booking":
            add(in_bookings[user], start, end, gpus)
        if kind == "overstay":
            overstayed[user] += gpus * (end - start)

    for subject in sorted(paid):
        yield from excess("double charge", f"{subject} paid for what did not run", paid[subject], may[subject])
    for user in sorted(must):
        yield from excess("missing charge", f"{user} did not pay for what ran", must[user], paid[user])
        yield from excess("missing charge", f"{user} ran in no booking", in_bookings[user], booked[user])
        own = [one for one in evidence.reservations.values() if one.user == user]
        yield from compare(f"{user}'s overstay", sum(one.paid() - one.paid("overstay") for one in own), overstayed[user])


def check_acknowledged(evidence: Evidence) -> Iterator[Finding]:
    names = Counter(one.name for one in evidence.reservations.values() if one.name)
    yield from (("double charge", f"{name} was booked {count} times") for name, count in names.items() if count > 1)
    for deed in evidence.deeds("book", "extend", "cancel"):
        if not deed["ok"]:
            continue
        answer = json.loads(deed["out"])
        kept = evidence.reservations.get(answer["id"])
        if (not kept or kept.name != answer["name"] or kept.end < seconds(answer["end"])
                or (deed["what"] == "cancel" and kept.state != "cancelled")):
            yield "lost change", f"{deed['what']} answered {answer}, but the ledger has {kept}"
