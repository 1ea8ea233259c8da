#!/usr/bin/env python3
"""A training loop that loses no work when gpuresv stops it, and goes on when it is requeued.

    sbatch --gres=gpu:1 --time-min=60 --time=2-0 train.py --checkpoint run1.json

The model is a straight line, so that it needs no library. Replace State and train_step by your own.
"""

import argparse
import json
import os
import random
import signal
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from types import FrameType
from typing import Optional


@dataclass
class State:
    step: int = 0
    slope: float = 0.0
    offset: float = 0.0


def train_step(state: State) -> None:
    # Seeded by the step, so that a resumed run sees the same data as an unbroken one.
    x = random.Random(state.step).uniform(-1, 1)
    error = state.slope * x + state.offset - (3 * x + 1)
    state.slope -= 0.01 * error * x
    state.offset -= 0.01 * error
    state.step += 1
    time.sleep(0.02)


def save(state: State, path: Path, why: str) -> None:
    """Replaces the checkpoint whole, so that a kill in the middle leaves the last one."""
    draft = path.with_name(path.name + ".new")
    with draft.open("w") as file:
        json.dump(asdict(state), file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    print(f"saved step {state.step}: {why}", flush=True)


def is_warned() -> bool:
    """Whether gpuresv may soon need the GPUs. The file is in the node's memory, so reading it at each step is cheap."""
    try:
        return json.loads(Path(os.environ["GPURESV_STATUS_FILE"]).read_text())["warning"] is not None
    except (KeyError, OSError):
        # It runs outside gpuresv, or in a container that does not have the file. SIGTERM still comes.
        return False


def train(checkpoint: Path, steps: int) -> int:
    stopping = False

    # The handler only takes note: in the middle of a step, the state is not fit to save.
    def on_sigterm(_signal: int, _frame: Optional[FrameType]) -> None:
        nonlocal stopping
        stopping = True

    signal.signal(signal.SIGTERM, on_sigterm)
    state = State(**json.loads(checkpoint.read_text())) if checkpoint.exists() else State()
    print(f"starting at step {state.step}", flush=True)

    warned = False
    while state.step < steps and not stopping:
        train_step(state)
        # The warning leaves minutes, where SIGTERM leaves only the grace, which a large model may outlast.
        was_warned, warned = warned, is_warned()
        if warned and not was_warned:
            save(state, checkpoint, "warned")

    finished = state.step >= steps
    save(state, checkpoint, "finished" if finished else "SIGTERM")
    return 0 if finished else 128 + signal.SIGTERM


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkpoint", type=Path, required=True, help="on a file system that all nodes share")
    parser.add_argument("--steps", type=int, default=100_000)
    arguments = parser.parse_args()
    sys.exit(train(arguments.checkpoint, arguments.steps))
