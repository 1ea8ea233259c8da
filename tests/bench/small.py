"""Trials on the sandbox's own three nodes, with or without gpuresv."""

import os
import random
import signal
import time
from collections.abc import Callable
from pathlib import Path

from inside import HAS_GPURESV, Samples, Starts, idle_cpu, jobs, local_time, pid_of, run, run_as, sbatch, wait_until

# Both sides signal an overstayer so many seconds before they would end it by force.
GRACE = 10
PREEMPTION = "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
SHORT_NOTICE = f'notice = "1s"\ngrace = "{GRACE}s"\n'


def await_empty_queue() -> None:
    wait_until(lambda: not jobs())


def launches(rounds: int, pause: Callable[[], float], launch: Callable[[], object]) -> Samples:
    starts = Starts()
    delays = []
    for _ in range(rounds):
        await_empty_queue()
        time.sleep(pause())
        delays.append(starts.after(launch))
    return {"delay": delays}


def back_to_back() -> Samples:
    return launches(21, lambda: 0, lambda: sbatch("--gres=gpu:1", "job.sh"))


def after_quiet() -> Samples:
    return launches(15, lambda: random.uniform(4, 5), lambda: sbatch("--gres=gpu:1", "job.sh"))


def srun() -> Samples:
    return launches(61, lambda: 0, lambda: run_as("alice", "srun", "--quiet", "--time=1", "--gres=gpu:1", "job.sh"))


def reserve(user: str, name: str, opens: int, seconds: int, *stock_options: str) -> None:
    """All of node h1."""
    if HAS_GPURESV:
        when = ("--start", local_time(opens), "--duration", f"{seconds}s")
        run_as(user, "gpuresv", "book", "--class", "large", "--gpus", "2", "--name", name, *when)
    else:
        terms = (f"starttime={local_time(opens)}", f"endtime={local_time(opens + seconds)}", *stock_options)
        run("scontrol", "create", "reservation", f"reservationname={name}", f"users={user}", "nodes=h1", *terms)


def start_in_slot(starts: Starts, name: str, opens: int) -> float:
    sbatch("--gres=gpu:large:2", f"--reservation={name}", "job.sh")
    delay = starts.next() - opens
    await_empty_queue()
    if HAS_GPURESV:
        run_as("alice", "gpuresv", "cancel", name)
    else:
        run("scontrol", "delete", "reservation", name)
    return delay


def opening() -> Samples:
    starts = Starts()
    delays = []
    for name in map("slot{}".format, range(14)):
        opens = int(time.time()) + random.randint(3, 5)
        reserve("alice", name, opens, 120)
        delays.append(start_in_slot(starts, name, opens))
    return {"delay": delays}


def opening_over_overstayer() -> Samples:
    """The overstayer ends as soon as it is signalled."""
    starts = Starts()
    Path("overstay.sh").write_text("#!/bin/bash\n./job.sh\nexec sleep 3600\n")
    overstay = ("--gres=gpu:large:2", "--time=60", "--no-requeue")
    delays = []
    for name in map("slot{}".format, range(4)):
        if HAS_GPURESV:
            reserve("bob", f"before-{name}", int(time.time()), 4)
            sbatch(*overstay, f"--reservation=before-{name}", "overstay.sh", user="bob")
            starts.next()
            opens = int(time.time()) + GRACE + random.randint(6, 9)
            reserve("alice", name, opens, 600)
        else:
            # Stock Slurm lets a job run into a reservation that exists, but makes none over a job that runs.
            opens = int(time.time()) + random.randint(6, 9)
            reserve("alice", name, opens, 600, "maxstartdelay=1")
            sbatch(*overstay, f"--signal=RB:TERM@{GRACE}", "overstay.sh", user="bob")
            starts.next()
        delays.append(start_in_slot(starts, name, opens))
    return {"delay": delays}


def handover() -> Samples:
    """Each job needs the whole node and ends at once, so the time between two starts is the handover."""
    starts = Starts()
    for _ in range(22):
        sbatch("--gres=gpu:large:2", "job.sh")
    times = [starts.next() for _ in range(22)]
    return {"delay": [later - earlier for earlier, later in zip(times, times[1:])]}


def short_jobs() -> Samples:
    count = 200
    begun = time.monotonic()
    for _ in range(count):
        sbatch("--gres=gpu:1", "--wrap=true")
    wait_until(lambda: not jobs(), pause=0.1, patience=300)
    return {"rate": [count * 60 / (time.monotonic() - begun)]}


def submissions() -> Samples:
    """The cluster is full, so that both sides queue every job."""
    Starts()
    for node in ("g1", "g2", "h1"):
        sbatch("--time=60", f"--nodelist={node}", "--exclusive", "--gres=gpu:2", "--wrap=sleep 3600", user="bob")
    wait_until(lambda: len(jobs("--states=running")) == 3)
    count = 300
    rates = {}
    for kind in ("cpu", "gpu", "frozen") if HAS_GPURESV else ("cpu", "gpu"):
        options = () if kind == "cpu" else ("--gres=gpu:1",)
        if kind == "frozen":
            os.kill(pid_of("gpuresvd"), signal.SIGSTOP)
        rates[kind] = [count / sum(sbatch(*options, "job.sh") for _ in range(count))]
        run("scancel", "--user=alice")
    return rates


def idle() -> Samples:
    time.sleep(5)
    return idle_cpu(90)
