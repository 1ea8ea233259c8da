"""Runs one workload inside a sandbox, and prints what became of it as JSON: play.py SITE SEED JOBS

Jobs run until they are told to end. One ends at a time, and only once Slurm has nothing more to start. So the record
does not depend on how fast either side is.
"""

import json
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from sites import SITES, Job, Site

# By what is compared, its value. Each key begins with the name under which the manual would list a difference.
Record = dict[str, str]

HAS_GPURESV = shutil.which("gpuresv") is not None
SCRIPT = """#!/bin/bash
env >env-$SLURM_JOB_ID
scontrol -d show job $SLURM_JOB_ID >allocation-$SLURM_JOB_ID
until [ -e end-$SLURM_JOB_ID ]; do sleep 0.1; done
"""
TIMES_AND_IDS = {"SLURM_TASK_PID", "SLURM_JOB_START_TIME", "SLURM_JOB_END_TIME"}
SACCT_FIELDS = ("State", "Account", "QOS", "Partition", "AllocTRES", "ReqTRES", "NodeList", "Timelimit", "Priority",
                "Reservation")


def run(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(run("squeue", "--states=all", "--format=%i %P %T %N %r"))
        time.sleep(0.2)


def set_up(site: Site) -> None:
    for arguments in site.accounts:
        run("sacctmgr", "-i", *arguments.split())
    Path("/etc/slurm/topology.conf").write_text("\n".join(site.topology) + "\n")
    with open("/etc/slurm/slurm.conf", "a") as conf:
        conf.writelines(line + "\n" for line in site.slurm_conf if not line.startswith("NodeName"))
        conf.write("SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1\n")
    for daemon in ("slurmctld", *(path.name for path in Path("/run/sandbox/pid").glob("slurmd-??"))):
        run("sandbox-ctl", "stop", daemon)
    run("sandbox-ctl", "start", "slurmctld")
    run("sandbox-ctl", "start", "slurmd")
    if HAS_GPURESV:
        run("sandbox-ctl", "stop", "gpuresvd")
        run("sandbox-ctl", "start", "gpuresvd")
    Path("job.sh").write_text(SCRIPT)


def states() -> dict[str, str]:
    return dict(line.split() for line in run("squeue", "--noheader", "--format=%i %T").splitlines())


def running() -> list[str]:
    return sorted((job for job, state in states().items() if state == "RUNNING"), key=int)


def settle() -> None:
    """Until two rounds of Slurm's scheduler, and a pass of the daemon before each, have changed nothing."""

    def cycles() -> int:
        return int(re.findall(r"Total cycles:\s*(\d+)", run("sdiag"))[0])

    def is_calm() -> bool:
        before = states()
        for _ in range(2):
            if HAS_GPURESV:
                run("gpuresv", "maintenance")
            seen = cycles()
            wait_until(lambda: cycles() > seen)
        return states() == before and "COMPLETING" not in before.values() and all(
            Path(f"allocation-{job}").exists() for job in running())

    wait_until(is_calm)


def submit(jobs: list[Job]) -> None:
    """All at once, as far as the scheduler can tell."""
    partitions = run("sinfo", "--noheader", "--format=%R").split()
    for partition in partitions:
        run("scontrol", "update", f"partition={partition}", "state=down")
    for user, options in jobs:
        run("as-user", user, "sbatch", "--quiet", "--output=/dev/null", "--time=30", *options, "job.sh")
    # The highest tier first, or a lower one would have its nodes for a moment.
    for partition in run("sinfo", "--noheader", "--sort=-p", "--format=%R").split():
        run("scontrol", "update", f"partition={partition}", "state=up")


def play(waves: list[list[Job]]) -> Record:
    """The next wave comes when one job of the last has ended."""
    record: Record = {}
    while waves or running():
        if waves:
            submit(waves.pop(0))
            settle()
        record[f"start order, round {len(record) + 1}"] = " ".join(running())
        for job in running()[:1]:
            Path(f"end-{job}").touch()
            wait_until(lambda: job not in states())
            settle()
    for line in run("squeue", "--noheader", "--format=%i %r").splitlines():
        record[f"Reason, job {line.split()[0]}"] = line.split(maxsplit=1)[1]
    return record


def what_jobs_saw() -> Record:
    record = {}
    for path in Path().glob("env-*"):
        job = path.name.removeprefix("env-")
        for name, value in re.findall(r"(?m)^((?:SLURM|CUDA)_\w+)=(.*)", path.read_text()):
            if name not in TIMES_AND_IDS:
                record[f"{name}, job {job}"] = value
        allocation = Path(f"allocation-{job}").read_text()
        record[f"allocation, job {job}"] = " ".join(re.findall(r"\b(?:Nodes|NumCPUs|Mem|GRES)=\S+", allocation))
    return record


def sacct(*fields: str) -> list[list[str]]:
    lines = run("sacct", "-aXnP", "--starttime=now-1hour", "--format=" + ",".join(("JobID", *fields))).splitlines()
    return [line.split("|") for line in lines]


def accounting(count: int) -> Record:
    wait_until(lambda: sorted(state for _, state in sacct("State") if state in ("PENDING", "RUNNING")) ==
               sorted(states().values()) and len(sacct()) == count)
    # Slurm 22.05 enters new jobs every five seconds, and gpuresv's plugin corrects them within another.
    time.sleep(2)
    record: Record = {}
    for job, *values in sacct(*SACCT_FIELDS):
        if values[0] != "PENDING":
            record |= {f"{field}, in sacct, job {job}": value for field, value in zip(SACCT_FIELDS, values)}
    for job, submitted, eligible in sacct("Submit", "Eligible"):
        wait = None if eligible == "Unknown" else datetime.fromisoformat(eligible) - datetime.fromisoformat(submitted)
        record[f"Eligible, in sacct, job {job}"] = "never" if wait is None else str(wait.seconds < 2)
    return record


def shares() -> Record:
    """Jobs run for different times on the two sides, so each user's usage is compared with that side's own sacct."""
    spent: dict[str, int] = {}
    for _, user, account, seconds in sacct("User", "Account", "CPUTimeRAW"):
        spent[f"{user} in {account}"] = spent.get(f"{user} in {account}", 0) + int(seconds)
    record = {}
    for line in run("sshare", "-anP", "--format=User,Account,NormShares,RawUsage").splitlines():
        user, account, share, usage = (cell.strip() for cell in line.split("|"))
        expected = spent.get(f"{user} in {account}", 0)
        if user:
            matches = abs(int(usage) - expected) <= 2 + expected // 20
            record[f"sshare, {user} in {account}"] = f"{share}, {'as in sacct' if matches else f'{usage} of {expected}'}"
    return record


def main(name: str, seed: str, count: int) -> Record:
    site = SITES[name]
    dice = random.Random(seed)
    jobs = [site.job(dice, number < count // 2) for number in range(count)]
    set_up(site)
    record = {f"submission, job {number}": " ".join([user, *options]) for number, (user, options) in enumerate(jobs, 1)}
    return record | play([jobs[:count // 2], jobs[count // 2:]]) | what_jobs_saw() | accounting(count) | shares()


print(json.dumps(main(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
