"""What the soak's users do. Each action draws from dice of its own, so that timing does not change the next one."""

import json
import shlex
import time
from random import Random
from typing import Any, Callable

import journal

USERS = ("alice", "bob", "carol")
# More would only make the end of the run longer.
LONGEST_QUEUE = 8


def queue(*options: str) -> list[list[str]]:
    return [line.split() for line in journal.run("squeue", "-hr", "-o", "%i %u %j", *options).stdout.splitlines()]


def bookings() -> list[Any]:
    listed = journal.run("gpuresv", "list", "--json")
    return [one for one in json.loads(listed.stdout) if one["kind"] == "booking"] if listed.returncode == 0 else []


def change(booking: Any, what: str, *options: str) -> None:
    journal.act(what, booking["user"], "gpuresv", what, str(booking["id"]), "--json", *options, id=booking["id"])


def submit(dice: Random, serial: int, user: str, kind: str, gpus: int, seconds: int, options: str) -> None:
    """A job's name tells the checker how many GPUs it has and on what terms."""
    name = f"{serial}:{kind}:{gpus}"
    words = [f"--job-name={name}", *shlex.split(options)]
    if kind in ("best-effort", "no-overstay"):
        words.append(f"--gpuresv-{kind}")
    habit = dice.choice(("dies", "saves", "ignores", "requeues"))
    if dice.random() < 0.2 and "--array" not in options and "--no-requeue" not in options:
        journal.act("srun", user, "srun", "--quiet", *words, "./job", str(seconds), habit, name=name)
    else:
        journal.act("sbatch", user, "sbatch", "--parsable", "--output=/dev/null", *words, "./job", str(seconds), habit,
                    name=name)


def lease(dice: Random, serial: int) -> None:
    gpu_class = dice.choice(("medium", "medium", "medium", "large"))
    nodes = 2 if gpu_class == "medium" and dice.random() < 0.1 else 1
    each = dice.choice((1, 1, 1, 2, 2, 4 if gpu_class == "medium" else 2))
    kind, seconds, options = dice.choices((
        ("plain", dice.randint(0, 15), "--time=1"),
        ("plain", dice.randint(1, 6), f"--time=1 --array=1-{dice.randint(2, 4)}"),
        ("plain", dice.randint(62, 80), "--time-min=1 --time=3"),
        ("best-effort", dice.randint(5, 30), "--time=2"),
    ), weights=(14, 3, 1, 2))[0]
    if len(queue("-t", "pending")) < LONGEST_QUEUE:
        submit(dice, serial, dice.choice(USERS), kind, nodes * each, seconds,
               f"{options} --nodes={nodes} --gres=gpu:{gpu_class}:{each}")


def cpu_job(dice: Random, serial: int) -> None:
    if len(queue("-t", "pending")) < LONGEST_QUEUE:
        submit(dice, serial, dice.choice(USERS), "plain", 0, dice.randint(1, 15),
               f"--time=1 --no-requeue --cpus-per-task={dice.choice((1, 2, 4, 8))}")


def book(dice: Random, serial: int) -> None:
    user, gpu_class, gpus = dice.choice(USERS), dice.choice(("medium", "medium", "large")), dice.randint(1, 2)
    name, seconds = f"slot{serial}", dice.randint(6, 25)
    start = dice.choice(("asap", "asap", f"now+{dice.randint(2, 25)}"))
    if journal.act("book", user, "gpuresv", "book", "--json", "--name", name, "--class", gpu_class, "--gpus", str(gpus),
                   "--start", start, "--duration", f"{seconds}s", name=name).returncode != 0:
        return
    if dice.random() < 0.85 and len(queue("-t", "pending")) < 2 * LONGEST_QUEUE:
        # Half of these want more time than the booking has, and overstay.
        submit(dice, serial, user, dice.choice(("plain", "plain", "plain", "no-overstay")), gpus,
               dice.randint(2, 2 * seconds + 5), f"--time=3 --gres=gpu:{gpu_class}:{gpus} --reservation={name}")


def change_booking(dice: Random, _serial: int) -> None:
    if live := bookings():
        change(dice.choice(live), *dice.choice((["cancel"], ["extend", "--by", f"{dice.randint(3, 15)}s"])))


def change_job(dice: Random, _serial: int) -> None:
    what = dice.choice(("scancel", "requeue", "extend_job"))
    if jobs := [job for job in queue("-t", "pending,running" if what == "scancel" else "running")
                if not job[2].endswith(":0")]:
        job, user, name = dice.choice(jobs)
        command = {"scancel": ["scancel", job],
                   "requeue": ["scontrol", "requeue", job],
                   "extend_job": ["gpuresv", "extend", "--json", "--job", job, "--by", f"{dice.randint(3, 15)}s"]}[what]
        journal.act(what, user, *command, name=name, job=job)


def heed_reasons() -> None:
    """Owners act on the jobs that say that waiting will not help."""
    for line in journal.run("squeue", "-h", "-t", "pending", "-o", "%i %u %j %r").stdout.splitlines():
        job, user, name, reason = line.split(" ", 3)
        if reason.startswith("NoReservation"):
            journal.act("give_up", user, "scancel", job, name=name, job=job)
        elif reason.endswith(" requeued held"):
            journal.act("release", user, "scontrol", "release", job)


def cancel_orphans() -> None:
    """If slurmctld has missed or forgotten the end of an srun, its job would stay until its time limit."""
    ended = {deed["name"] for deed in journal.read() if deed["what"] == "srun"}
    for job, user, name in queue("-t", "running"):
        if name in ended:
            journal.act("scancel", user, "scancel", job, name=name, job=job)


ACTIONS: dict[Callable[[Random, int], None], int] = {lease: 8, book: 3, change_job: 3, change_booking: 2, cpu_job: 2}


def schedule(dice: Random, seconds: int, launch: Callable[..., None]) -> None:
    ends, serial = time.monotonic() + seconds, 0
    while time.monotonic() < ends:
        serial += 1
        launch(dice.choices(list(ACTIONS), list(ACTIONS.values()))[0], Random(dice.random()), serial)
        if serial % 5 == 0:
            launch(heed_reasons)
        time.sleep(dice.expovariate(1.2))
