"""What a stream of GPU jobs costs slurmctld, with or without gpuresv."""

import re
import time
from pathlib import Path

from inside import Samples, jobs, run, sbatch, wait_until

# Backfill pauses after each job, so that a cycle takes seconds, as it does on a large cluster.
SLOW_BACKFILL = """SchedulerParameters=bf_continue,bf_interval=2,bf_yield_interval=1,bf_yield_sleep=300000
DebugFlags=Backfill
NodeName=c1 Port=7009
PartitionName=cpu Nodes=c1
"""


def calls(name: str) -> int:
    """`name` matches kinds of call or users, which sdiag lists alike."""
    return sum(map(int, re.findall(rf"(?m)^\s*(?:{name})\s.*count:(\d+)", run("sdiag"))))


def finished_backfill_cycles() -> int:
    log = Path("/run/sandbox/log/slurmctld.log").read_text()
    return log.count("completed testing") - log.count("system state changed, breaking out")


def counts() -> dict[str, int]:
    return {"calls": calls("slurm"), "writes": calls(r"REQUEST_\w+_RESERVATION"), "cycles": finished_backfill_cycles()}


def stream() -> Samples:
    """One short GPU job a second, while jobs without GPUs wait for another node."""
    count = 60
    for _ in range(7):
        sbatch("--partition=cpu", "--cpus-per-task=12", "--time=60", "--wrap=sleep 3600", user="bob")
    time.sleep(5)
    before = counts()
    for _ in range(count):
        time.sleep(max(0, 1 - sbatch("--gres=gpu:1", "--wrap=true")))
    added = {name: value - before[name] for name, value in counts().items()}
    wait_until(lambda: not jobs("--user=alice"))
    return {"calls": [added["calls"] / count], "writes": [added["writes"]], "cycles": [added["cycles"]]}


def at_rest() -> Samples:
    seconds = 60
    time.sleep(10)
    before = calls("slurm")
    time.sleep(seconds)
    return {"calls": [(calls("slurm") - before) * 60 / seconds]}
