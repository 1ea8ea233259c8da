"""Trials on a real slurmctld with 1,213 more nodes."""

import itertools
import json
import os
import random
import re
import shutil
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import workload
from inside import HAS_GPURESV, SANDBOX, SLURM_CONF, Samples, Starts
from inside import idle_cpu, jobs, local_time, pid_of, run, run_as, sbatch, wait_until

BOOKINGS_PER_USER = 50
USUALLY_RUNNING = 4000
HERE = Path(__file__).parent


def program(name: str) -> Path:
    return Path(os.environ["GPURESV_BUILD"], "tests/bench", name)


def take_lines(lines: Iterator[str], count: int) -> str:
    return "".join(itertools.islice(lines, count))


def restart_slurm(users: int, settings: str) -> None:
    with open("/etc/passwd", "a") as passwd, open("/etc/group", "a") as group:
        for number in range(users):
            name, uid = workload.user_name(number), workload.FIRST_UID + number
            passwd.write(f"{name}:x:{uid}:{uid}::/:/bin/sh\n")
            group.write(f"{name}:x:{uid}:\n")
    # Without it, glibc looks at the zone's file for each of the thousands of times that a new reservation converts.
    os.environ.setdefault("TZ", ":/etc/localtime")
    run("sandbox-ctl", "stop", "slurmctld")
    with SLURM_CONF.open("a") as conf:
        conf.write(settings)
    run("sandbox-ctl", "start", "slurmctld")
    if HAS_GPURESV:
        run("sandbox-ctl", "stop", "gpuresvd")
        run("sandbox-ctl", "start", "gpuresvd")
        wait_until(lambda: workload.PARTITION in (SANDBOX / "state/gpuresv/snapshot.json").read_text())


def restart_with_stopwatch(users: int) -> None:
    """It times gpuresv's plugin, or else the Lua one."""
    slurms = next(Path("/usr/lib").glob("*/slurm-wlm"))
    timed, home = ("gpuresv", SANDBOX / "lib") if HAS_GPURESV else ("lua", slurms)
    Path("timed.so").symlink_to(home / f"job_submit_{timed}.so")
    shutil.copy(program("job_submit_stopwatch.so"), f"job_submit_{timed}.so")
    shutil.copy(HERE / "job_submit.lua", SLURM_CONF.parent)
    folders = f"{Path.cwd()}:{SANDBOX}/lib:{slurms}"
    SLURM_CONF.write_text(re.sub(r"(?m)^(PluginDir|JobSubmitPlugins)=.*\n", "", SLURM_CONF.read_text()))
    restart_slurm(users, f"{workload.slurm_lines()}PluginDir={folders}\nJobSubmitPlugins={timed}\n")


def laps(name: str) -> list[float]:
    return [int(lap) / 1e9 for lap in Path(name).read_text().split()]


def time_in_job_submit() -> Samples:
    """While a burst of jobs fills the cluster."""
    restart_with_stopwatch(100)
    run(program("flood"), "submit", given=take_lines(workload.jobs(100), 2000))
    return {"time": laps("laps")}


def calls(*names: str) -> int:
    """How often slurmctld has been called so."""
    counts = re.findall(r"(REQUEST_\w+) .* count:(\d+)", run("sdiag"))
    return sum(int(count) for name, count in counts if name in names)


def await_rest() -> None:
    """Until the daemon has given every job a reason, and changed nothing in Slurm for a while."""

    def rests() -> bool:
        changes = ("REQUEST_UPDATE_JOB", "REQUEST_CREATE_RESERVATION", "REQUEST_DELETE_RESERVATION")
        before = calls(*changes)
        # The answer waits for a decision that is being made.
        run("gpuresv", "status")
        time.sleep(2)
        run("gpuresv", "status")
        time.sleep(0.5)
        reasons = run("squeue", "--noheader", "--format=%r")
        return calls(*changes) == before and not any(
            first in reasons for first in ("JobHeldUser", "WaitingForDecision", "ServiceUnavailable"))

    wait_until(rests, patience=900)


def metrics(*names: str) -> list[float]:
    with urllib.request.urlopen(os.environ["GPURESV_URL"] + "/metrics") as answer:
        values = dict(re.findall(r"(?m)^gpuresv_(\w+) (\S+)", answer.read().decode()))
    return [float(values[name]) for name in names]


def passes() -> list[float]:
    """Their number and their seconds."""
    return metrics("pass_seconds_count", "pass_seconds_sum")


def seed_bookings(count: int, users: int) -> None:
    run("sandbox-ctl", "stop", "gpuresvd")
    seeder = shutil.copy(program("seed_ledger"), SANDBOX / "bin")
    offered = take_lines(workload.bookings(users), count * 4)
    run("as-user", "slurm", seeder, SANDBOX / "state", str(count), given=offered)
    run("sandbox-ctl", "start", "gpuresvd")
    await_rest()


def time_commands(users: int) -> Samples:
    run_as("bob", "gpuresv", "book", "--class", "medium", "--start", "now+20days", "--duration", "1h", "--name", "far")
    sbatch("--gres=gpu:medium:1", "--reservation=far", "job.sh", user="bob")
    waiting = jobs("--user=bob")[0]
    samples: Samples = {"book": [], "avail": [], "why": [], "list": []}
    for _ in range(21):
        user = workload.user_name(random.randrange(users))
        start = local_time(time.time() + random.randrange(1, 27 * 24) * 3600)
        gpus = str(random.choice((1, 2, 4)))
        slot = ("--class", "g2", "--gpus", gpus, "--start", start, "--duration", f"{random.randint(1, 12)}h")
        samples["book"].append(run_as(user, "gpuresv", "book", *slot))
        samples["avail"].append(run_as(user, "gpuresv", "avail"))
        samples["why"].append(run_as("bob", "gpuresv", "why", waiting))
        samples["list"].append(run_as(user, "gpuresv", "list"))
        time.sleep(random.uniform(0, 0.2))
    return samples


def booked_start(starts: Starts) -> float:
    return starts.after(lambda: sbatch("--gres=gpu:large:1", "--reservation=open", "job.sh"))


def booked_starts(starts: Starts) -> list[float]:
    """Each comes at a random moment of the passes that follow the end of the last."""
    delays = []
    for _ in range(21):
        delays.append(booked_start(starts))
        time.sleep(random.uniform(0, 1.5))
    return delays


def status() -> dict[str, int]:
    answer = json.loads(run("gpuresv", "status", "--json"))
    return {name: answer[name] for name in ("waiting_jobs", "running_jobs")}


def fill_queue(pending: int, users: int) -> None:
    """The first jobs start, until the cluster is as full as its bookings allow."""
    run("sandbox-ctl", "stop", "gpuresvd")
    lines = workload.jobs(users)
    parts = [take_lines(lines, (pending + USUALLY_RUNNING) // 4) for _ in range(4)]
    with ThreadPoolExecutor(len(parts)) as pool:
        list(pool.map(lambda part: run(program("flood"), "submit", given=part), parts))
    run("sandbox-ctl", "start", "gpuresvd")
    await_rest()
    while (missing := pending - status()["waiting_jobs"]) > 0:
        run(program("flood"), "submit", given=take_lines(lines, missing + 100))
        await_rest()


def time_passes(users: int) -> Samples:
    """Jobs keep coming, and one from the head of the line goes."""

    def reasons() -> set[str]:
        return set(run("squeue", "--noheader", "--states=pending", "--format=%i %r").splitlines())

    written = -1.0
    while written != (now := metrics("reasons_written_total")[0]):
        written, shown = now, reasons()
    count, seconds = passes()
    run("scancel", min(line for line in shown if "position 2 " in line).split()[0])
    lines = itertools.islice(workload.jobs(users), 0, None, 20)
    later_count, later_seconds = count, seconds
    while later_count < count + 10:
        run(program("flood"), "submit", given=next(lines))
        time.sleep(0.4)
        later_count, later_seconds = passes()
    await_rest()
    return {
        "pass": [(later_seconds - seconds) / (later_count - count)],
        "load": [float(run(program("flood"), "load")) for _ in range(7)],
        "written": [metrics("reasons_written_total")[0] - written],
        "changed": [len(reasons() - shown)],
    }


def time_whole_passes(starts: Starts) -> Samples:
    """Nothing tells the daemon of a cancel, so `why` then has it read the whole queue."""
    last = jobs("--states=pending", "--sort=-i")
    samples: Samples = {"whole pass": [], "start in whole pass": []}
    for _ in range(5):
        time.sleep(3)
        count, seconds = passes()
        run("scancel", last.pop(0))
        run("gpuresv", "why", last[0])
        later_count, later_seconds = passes()
        samples["whole pass"].append((later_seconds - seconds) / (later_count - count))
        time.sleep(1)
        run("scancel", last.pop(0))
        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(run, "gpuresv", "why", last[0])
            time.sleep(0.05)
            samples["start in whole pass"].append(booked_start(starts))
            asked.result()
    return samples


def peak_memory() -> Samples:
    samples = {}
    for daemon in ("gpuresvd", "slurmctld"):
        fields = dict(re.findall(r"(Vm\w+):\s+(\d+) kB", Path(f"/proc/{pid_of(daemon)}/status").read_text()))
        samples[f"peak of {daemon}"] = [int(fields["VmHWM"]) * 1024.0]
    return samples


def at_scale(bookings: int, pending: int = 0, idle_seconds: int = 1) -> Samples:
    begun = time.monotonic()

    def progress(what: str) -> None:
        print(f"{time.monotonic() - begun:4.0f} s: {what}", file=sys.stderr, flush=True)

    starts = Starts()
    users = bookings // BOOKINGS_PER_USER
    restart_slurm(users, workload.slurm_lines())
    seed_bookings(bookings, users)
    progress(f"{bookings} bookings are fenced")
    samples = time_commands(users)
    if pending == 0:
        return samples
    run_as("alice", "gpuresv", "book", "--class", "large", "--gpus", "2", "--duration", "8h", "--name", "open")
    samples["start on empty queue"] = booked_starts(starts)
    fill_queue(pending, users)
    progress("{waiting_jobs} jobs wait and {running_jobs} run".format(**status()))
    samples |= time_passes(users)
    samples["start"] = booked_starts(starts)
    samples |= time_whole_passes(starts)
    await_rest()
    # The daemon reads the whole queue once more after its last change.
    time.sleep(idle_seconds / 3)
    return samples | idle_cpu(idle_seconds) | peak_memory()


def by_priority(pending: int) -> Samples:
    """One queue, first under priority/basic and then under priority/multifactor."""
    users = 200
    restart_with_stopwatch(users)
    fill_queue(pending, users)
    samples = {"basic": [time_passes(users)["pass"][0] for _ in range(3)]}
    Path("update-laps").unlink()
    restart_slurm(0, "PriorityType=priority/multifactor\nPriorityWeightAge=1000\nPriorityWeightJobSize=100000\n")
    await_rest()
    samples["multifactor"] = [time_passes(users)["pass"][0] for _ in range(3)]
    return samples | {"update": laps("update-laps")}
