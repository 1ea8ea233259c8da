#!/usr/bin/python3 -B
"""Inside a sandbox: runs users and faults side by side, then lets the cluster finish its work undisturbed.

Usage: drive.py SECONDS SEED
"""

import os
import shutil
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any, Callable

import faults
import journal
import users

# How long the cluster may go without any job ending before what is left counts as stranded. Slurm itself takes up to
# two minutes to repeat a message that was lost.
PATIENCE = 150


def settle(deeds: list[Future[None]]) -> None:
    """Jobs end as soon as they see the file `closing`, and owners cancel the bookings that no job is in."""
    Path("closing").touch()
    left, deadline = None, time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        idle = all(deed.done() for deed in deeds)
        faults.resume_nodes()
        users.heed_reasons()
        users.cancel_orphans()
        jobs, bookings = users.queue(), users.bookings()
        if idle and not jobs and not bookings:
            return
        for booking in bookings:
            if not jobs or booking["state"] != "open":
                users.change(booking, "cancel")
        if jobs != left:
            left, deadline = jobs, time.monotonic() + PATIENCE
        time.sleep(0.5)


def main(seconds: int, seed: str) -> None:
    shutil.copy(Path(__file__).with_name("job"), "job")
    Path("diary").touch()
    Path("diary").chmod(0o666)
    # A waiting srun keeps its thread.
    pool = ThreadPoolExecutor(max_workers=500)
    deeds: list[Future[None]] = []
    harms: list[Future[None]] = []

    def launcher(futures: list[Future[None]]) -> Callable[..., None]:
        def launch(*work: Any) -> None:
            futures.append(pool.submit(*work))
        return launch

    dealing = pool.submit(faults.schedule, Random(f"faults {seed}"), seconds, launcher(harms))
    users.schedule(Random(f"users {seed}"), seconds, launcher(deeds))
    dealing.result()
    for harm in harms:
        harm.result()
    for daemon in faults.DAEMONS:
        faults.note_if_dead(daemon)
    settle(deeds)
    for deed in deeds:
        if deed.done():
            deed.result()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
    # A stranded srun must not keep the checker from seeing it.
    os._exit(0)
