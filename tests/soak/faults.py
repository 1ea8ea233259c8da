"""What the soak does to the cluster. Every fault is mended after a few seconds, and several can be in force at once."""

import contextlib
import os
import signal
import threading
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from random import Random
from typing import Callable

import journal

NODES = ("g1", "g2", "h1")
DAEMONS = ("munged", "slurmctld", *(f"slurmd-{node}" for node in NODES), "gpuresvd")
# One fault at a time has each daemon.
turns: dict[str, threading.Lock] = defaultdict(threading.Lock)


def process_of(daemon: str) -> int:
    return int(Path("/run/sandbox/pid", daemon).read_text(encoding="ascii"))


def start(daemon: str) -> None:
    # It fails while a daemon that this one needs is down.
    for _ in range(10):
        if journal.run("sandbox-ctl", "start", daemon).returncode == 0:
            return
        time.sleep(1)


def note_if_dead(daemon: str) -> None:
    if not Path(f"/proc/{process_of(daemon)}/exe").exists():
        journal.write("found_dead", time.time(), daemon=daemon)
        start(daemon)


def restart(how: str, daemon: str, longest: int, dice: Random) -> None:
    daemon = daemon.format(dice.choice(NODES))
    with turns[daemon]:
        note_if_dead(daemon)
        began = time.time()
        journal.run("sandbox-ctl", how, daemon)
        time.sleep(dice.uniform(0, longest))
        start(daemon)
        journal.write("fault", began, kind=f"{how} {daemon.split('-')[0]}", daemon=daemon)


def freeze(dice: Random) -> None:
    with turns["gpuresvd"]:
        note_if_dead("gpuresvd")
        began = time.time()
        os.kill(process_of("gpuresvd"), signal.SIGSTOP)
        time.sleep(dice.uniform(1, 8))
        os.kill(process_of("gpuresvd"), signal.SIGCONT)
        journal.write("fault", began, kind="freeze gpuresvd")


def reconfigure(_dice: Random) -> None:
    with turns["slurmctld"], turns["gpuresvd"]:
        began = time.time()
        journal.run("scontrol", "reconfigure")
        journal.run("sandbox-ctl", "reload", "gpuresvd")
        journal.write("fault", began, kind="reconfigure")


def kill_work_on(node: str) -> None:
    """The node's slurmstepds have its log open, and their tasks have its name in their environment."""
    log = Path(f"/run/sandbox/log/slurmstepd-{node}.log")
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (f"SLURMD_NODENAME={node}".encode() in (process / "environ").read_bytes().split(b"\0")
                    or any(link.readlink() == log for link in (process / "fd").iterdir())):
                os.kill(int(process.name), signal.SIGKILL)


def lose_node(kind: str, dice: Random) -> None:
    node = dice.choice(NODES)
    daemon = f"slurmd-{node}"
    with turns[daemon]:
        note_if_dead(daemon)
        began = time.time()
        if kind == "crash":
            journal.run("sandbox-ctl", "kill", daemon)
            kill_work_on(node)
        journal.run("scontrol", "update", f"nodename={node}", f"state={'drain' if kind == 'drain' else 'down'}",
                    "reason=soak")
        time.sleep(dice.uniform(1, 8))
        start(daemon)
        journal.run("scontrol", "update", f"nodename={node}", "state=resume")
        journal.write("fault", began, kind=f"{kind} node", node=node)


def resume_nodes() -> None:
    """As an administrator would: Slurm takes a node out by itself when a launch on it fails."""
    for line in journal.run("sinfo", "-hRN", "-o", "%N %E").stdout.splitlines():
        node, reason = line.split(" ", 1)
        if not turns[f"slurmd-{node}"].locked():
            journal.act("resume", "root", "scontrol", "update", f"nodename={node}", "state=resume", reason=reason)


FAULTS: list[Callable[[Random], None]] = [
    partial(restart, "kill", "gpuresvd", 2),
    partial(restart, "kill", "gpuresvd", 15),
    partial(restart, "stop", "gpuresvd", 5),
    partial(restart, "kill", "slurmctld", 6),
    partial(restart, "stop", "slurmctld", 6),
    partial(restart, "kill", "slurmd-{}", 6),
    partial(restart, "kill", "munged", 4),
    partial(lose_node, "crash"),
    partial(lose_node, "down"),
    partial(lose_node, "drain"),
    freeze,
    reconfigure,
]


def schedule(dice: Random, seconds: int, launch: Callable[..., None]) -> None:
    """Dealt like cards, so that even a short run has every fault."""
    rounds = max(1, seconds // (7 * len(FAULTS)))
    deck = [fault for _ in range(rounds) for fault in dice.sample(FAULTS, len(FAULTS))]
    began = time.monotonic()
    for fault, moment in zip(deck, sorted(dice.uniform(3, seconds - 3) for _ in deck)):
        time.sleep(max(0, began + moment - time.monotonic()))
        launch(fault, Random(dice.random()))
        launch(resume_nodes)
