"""What every trial needs inside its sandbox."""

import os
import pwd
import select
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

# Lists of samples by name. Times are in seconds.
Samples = dict[str, list[float]]

SANDBOX = Path("/run/sandbox")
SLURM_CONF = Path("/etc/slurm/slurm.conf")
HAS_GPURESV = shutil.which("gpuresv") is not None


def run(*command: str | Path, given: str | None = None) -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_as(user: str, *command: str) -> float:
    """Returns how long it took. It is spawned directly, so that little but the command itself is timed."""
    uid = pwd.getpwnam(user).pw_uid
    program = shutil.which(command[0]) or command[0]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    os.setresgid(uid, uid, 0)
    os.setresuid(uid, uid, 0)
    try:
        begun = time.perf_counter()
        status = os.waitpid(os.posix_spawn(program, command, os.environ, file_actions=quiet), 0)[1]
        took = time.perf_counter() - begun
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
    if status != 0:
        raise RuntimeError(f"{' '.join(command)} failed")
    return took


def sbatch(*options: str, user: str = "alice") -> float:
    return run_as(user, "sbatch", "--quiet", "--output=/dev/null", "--time=1", *options)


def wait_until(holds: Callable[[], bool], pause: float = 0.02, patience: float = 120) -> None:
    deadline = time.monotonic() + patience
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {patience} s")
        time.sleep(pause)


def jobs(*options: str) -> list[str]:
    return run("squeue", "--noheader", "--format=%i", *options).splitlines()


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))


def pid_of(daemon: str) -> int:
    return int(run("sandbox-ctl", "pid", daemon))


def idle_cpu(seconds: float) -> Samples:
    """The share of one core that each daemon takes."""
    # Linux's number for the CPU clock of a process, as clock_getcpuclockid gives it.
    clocks = {daemon: ~pid_of(daemon) << 3 | 2 for daemon in ("gpuresvd", "slurmctld")}
    before = {daemon: time.clock_gettime(clock) for daemon, clock in clocks.items()}
    time.sleep(seconds)
    return {f"cpu of {name}": [(time.clock_gettime(clock) - before[name]) / seconds] for name, clock in clocks.items()}


class Starts:
    """The script job.sh, whose first instruction writes the time into a pipe, so that nothing polls."""

    def __init__(self) -> None:
        os.mkfifo("started")
        os.chmod("started", 0o666)
        self.pipe = open("started", "r+b", buffering=0)
        Path("job.sh").write_text('#!/bin/bash\necho "$EPOCHREALTIME" >started\n')
        os.chmod("job.sh", 0o755)

    def next(self) -> float:
        if not select.select([self.pipe], [], [], 120)[0]:
            raise TimeoutError("no job started")
        return float(self.pipe.readline())

    def after(self, launch: Callable[[], object]) -> float:
        begun = time.time()
        launch()
        return self.next() - begun
