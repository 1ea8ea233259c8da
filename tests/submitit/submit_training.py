"""Submits a training loop whose checkpoint needs its worker process, and writes what it returns to `result`."""

import multiprocessing
import signal
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import submitit


def count_steps(pipe: Connection) -> None:
    # A forked worker would otherwise inherit submitit's handlers.
    signal.signal(signal.SIGUSR2, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    steps = 0
    while not pipe.poll(0.1):
        steps += 1
    pipe.send(steps)


class Training:
    def __call__(self, step: int) -> str:
        if step > 0:
            return f"resumed at step {step}"
        self.pipe, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=count_steps, args=(theirs,), daemon=True).start()
        time.sleep(900)
        return "never stopped"

    def checkpoint(self, _step: int) -> Any:
        self.pipe.send("stop")
        step = self.pipe.recv()
        Path("saved").write_text(str(step))
        return submitit.helpers.DelayedSubmission(Training(), step)


if __name__ == "__main__":
    executor = submitit.SlurmExecutor("logs")
    executor.update_parameters(time=60, gres="gpu:large:2", additional_parameters={"reservation": "run"})
    job = executor.submit(Training(), 0)
    while not job.paths.result_pickle.exists():
        time.sleep(0.2)
    Path("result").write_text(job.result())
