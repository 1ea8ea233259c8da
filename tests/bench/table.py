"""Measures gpuresv beside stock Slurm, each trial in a sandbox of its own, and prints a table."""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import controller
import large
import small
from inside import Samples

HERE = Path(__file__).resolve().parent


class Trial(NamedTuple):
    function: Callable[..., Samples]
    stock: bool = False
    # One that mostly sleeps runs beside all others that do. The rest have the machine to themselves.
    sleeps: bool = False
    # The samples of so many sandboxes are pooled.
    copies: int = 1
    numbers: tuple[int, ...] = ()
    slurm_conf: str = ""
    config: str = ""

    def run(self, seed: str) -> Samples:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--stock"] if self.stock else []
            for option, text in (("--slurm-conf", self.slurm_conf), ("--config", self.config)):
                Path(folder, option).write_text(text)
                options += [option, f"{folder}/{option}"]
            trial = [seed, self.function.__module__, self.function.__name__, *map(str, self.numbers)]
            command = [f"{HERE}/../../contrib/sandbox", *options, "python3", "-B", f"{HERE}/trial.py", *trial]
            samples: Samples = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            return samples


class Target(NamedTuple):
    """A bound on gpuresv's figure, given the baseline."""

    text: str
    is_met: Callable[[float, float], bool]
    result: Callable[[float, float], str] = lambda base, ours: f"{ours / base:.2f} times"


def sooner(times: int) -> Target:
    text = f"{times} times sooner"
    return Target(text, lambda base, ours: ours * times <= base, lambda base, ours: f"{base / ours:.1f} times sooner")


def at_most(times: float) -> Target:
    return Target("no more" if times == 1 else f"at most {times} times", lambda base, ours: ours <= base * times)


def at_least(times: float) -> Target:
    return Target(f"at least {times} times", lambda base, ours: ours >= base * times)


A_SECOND = Target("at most 1 s later", lambda base, ours: ours <= base + 1, lambda base, ours: f"{ours - base:+.2f} s")
# The factor to a unit from seconds, bytes or shares.
UNITS = {"ms": 1e3, "µs": 1e6, "MB": 1e-6, "% of a core": 100, "": 1}


def row(title: str, baseline: str, base: float, ours: float, unit: str, target: Target) -> str:
    def figure(value: float) -> str:
        value *= UNITS[unit]
        return f"{value:,.{0 if value >= 100 or not unit else 1 if value >= 1 else 2}f} {unit}".strip()

    met = "yes" if target.is_met(base, ours) else "**no**"
    cells = (title, f"{figure(base)} ({baseline})", figure(ours), target.result(base, ours), target.text, met)
    return f"| {' | '.join(cells)} |"


def percentile(samples: list[float], rank: int) -> float:
    return sorted(samples)[math.ceil(len(samples) * rank / 100) - 1]


def delay_row(title: str, baseline: str, stock: Samples, ours: Samples, target: Target, rank: int = 50) -> str:
    return row(title, baseline, percentile(stock["delay"], rank), percentile(ours["delay"], rank), "ms", target)


def sbatch_rows(stock: Samples, tuned: Samples, ours: Samples, *after_quiet: Samples) -> Iterator[str]:
    for title, sides in (("back to back", (stock, tuned, ours)), ("after a quiet spell", after_quiet)):
        yield delay_row(f"sbatch to first instruction, {title}", "stock", sides[0], sides[2], sooner(10))
        yield delay_row("the same", "stock, `batch_sched_delay=0`", sides[1], sides[2], sooner(2))


def srun_rows(stock: Samples, ours: Samples) -> Iterator[str]:
    yield delay_row("srun to first instruction", "stock", stock, ours, at_most(3))


def opening_rows(title: str, baseline: str, times: int) -> Callable[..., Iterator[str]]:
    def rows(stock: Samples, ours: Samples) -> Iterator[str]:
        yield delay_row(title, baseline, stock, ours, sooner(times))
        yield delay_row("the same, 95th percentile", baseline, stock, ours, sooner(times), 95)

    return rows


def handover_rows(stock: Samples, ours: Samples, stock_jobs: Samples, our_jobs: Samples) -> Iterator[str]:
    yield delay_row("GPU freed to next job running", "stock", stock, ours, sooner(2))
    yield row("short jobs finished a minute", "stock", stock_jobs["rate"][0], our_jobs["rate"][0], "", at_least(2))


def submission_rows(stock: Samples, ours: Samples) -> Iterator[str]:
    for kind, title in (("gpu", "GPU"), ("cpu", "CPU-only")):
        rates = median(stock[kind]), median(ours[kind])
        yield row(f"{title} jobs submitted a second", "stock", *rates, "", at_least(0.9))
    rates = median(ours["gpu"]), median(ours["frozen"])
    yield row("GPU jobs submitted a second, daemon frozen", "daemon running", *rates, "", at_least(0.9))


def job_submit_rows(lua: Samples, ours: Samples) -> Iterator[str]:
    times = percentile(lua["time"], 99), percentile(ours["time"], 99)
    yield row("time inside `job_submit`, 99th percentile", "Lua", *times, "µs", at_most(0.5))


def command_rows(few: Samples, many: Samples) -> Iterator[str]:
    for command in ("book", "avail", "why", "list"):
        title = f"`gpuresv {command}` at 100,000 bookings"
        yield row(title, "at 1,000", median(few[command]), median(many[command]), "ms", at_most(3))


def cpu_row(title: str, samples: Samples) -> str:
    base, ours = samples["cpu of slurmctld"][0], samples["cpu of gpuresvd"][0]
    return row(title, "slurmctld", base, ours, "% of a core", at_most(1))


def queue_rows(samples: Samples) -> Iterator[str]:
    figure = {name: median(values) for name, values in samples.items()}
    for title, name in (("one pass with 50,000 jobs pending", "pass"), ("one that reads them all", "whole pass")):
        yield row(title, "`slurm_load_jobs`", figure["load"], figure[name], "ms", at_most(2))
    yield row("reasons written meanwhile", "reasons that changed", figure["changed"], figure["written"], "", at_most(1))
    for title, rank in (("a booked job's start behind that queue", 50), ("the same, slowest", 100)):
        delays = percentile(samples["start on empty queue"], rank), percentile(samples["start"], rank)
        yield row(title, "empty queue", *delays, "ms", A_SECOND)
    delays = figure["start on empty queue"], figure["start in whole pass"]
    yield row("the same, as a read of the whole queue begins", "empty queue", *delays, "ms", A_SECOND)
    peaks = figure["peak of slurmctld"], figure["peak of gpuresvd"]
    yield row("daemon's peak memory at that scale", "slurmctld", *peaks, "MB", at_most(0.5))
    yield cpu_row("daemon CPU when idle at that scale", samples)


def priority_rows(samples: Samples) -> Iterator[str]:
    times = median(samples["basic"]), median(samples["multifactor"])
    yield row("one pass with 50,000 jobs under multifactor", "`priority/basic`", *times, "ms", at_most(1))
    for title, rank in (("the plugin's time under Slurm's locks meanwhile, 99th percentile", 99), ("the same, slowest", 100)):
        yield row(title, "the bound", 0.01, percentile(samples["update"], rank), "ms", at_most(1))


def controller_rows(stock: Samples, ours: Samples, at_rest: Samples) -> Iterator[str]:
    yield row("calls to slurmctld for each short job", "the bound", 6, ours["calls"][0], "", at_most(1))
    yield row("calls a minute when idle", "the bound", 60, at_rest["calls"][0], "", at_most(1))
    no_more = at_most(1)._replace(result=lambda base, ours: f"{ours - base:+.0f}")
    yield row("reservations written for 60 starts", "stock", stock["writes"][0], ours["writes"][0], "", no_more)
    yield row("backfill cycles finished meanwhile", "stock", stock["cycles"][0], ours["cycles"][0], "", at_least(0.9))


def idle_rows(samples: Samples) -> Iterator[str]:
    yield cpu_row("daemon CPU when idle on three nodes", samples)


def growth_rows(usual: Samples, tenfold: Samples) -> Iterator[str]:
    for title, name, unit in (
        ("one pass", "pass", "ms"),
        ("`gpuresv book`", "book", "ms"),
        ("daemon memory, peak", "peak of gpuresvd", "MB"),
    ):
        baseline = "a tenth of the bookings and queue"
        yield row(f"growth: {title}", baseline, median(usual[name]), median(tenfold[name]), unit, at_most(10))


def sides(function: Callable[..., Samples], copies: int = 1) -> tuple[Trial, Trial]:
    return Trial(function, stock=True, copies=copies), Trial(function, copies=copies)


def asleep(function: Callable[..., Samples], copies: int = 1, slurm_conf: str = "") -> Trial:
    """Stock Slurm, waiting for its timers."""
    return Trial(function, stock=True, sleeps=True, copies=copies, slurm_conf=slurm_conf)


NO_DELAY = "SchedulerParameters=batch_sched_delay=0"
FULL_SCALE = Trial(large.at_scale, numbers=(100_000, 50_000, 60))
# The rows of each measure, and the trials whose samples they take.
MEASURES: dict[str, tuple[Callable[..., Iterator[str]], tuple[Trial, ...]]] = {
    "sbatch": (
        sbatch_rows,
        (
            asleep(small.back_to_back),
            asleep(small.back_to_back, slurm_conf=NO_DELAY),
            Trial(small.back_to_back),
            asleep(small.after_quiet),
            asleep(small.after_quiet, slurm_conf=NO_DELAY),
            Trial(small.after_quiet, sleeps=True),
        ),
    ),
    "srun": (srun_rows, sides(small.srun)),
    "opening": (
        opening_rows("booking opens to job running", "stock reservation", 10),
        (asleep(small.opening, 3), Trial(small.opening, sleeps=True, copies=3)),
    ),
    "overstayer": (
        opening_rows("booking opens over an overstayer to job running", "stock `MaxStartDelay`", 50),
        (
            asleep(small.opening_over_overstayer, 5, small.PREEMPTION),
            Trial(small.opening_over_overstayer, sleeps=True, copies=5, config=small.SHORT_NOTICE),
        ),
    ),
    "handover": (
        handover_rows,
        (asleep(small.handover), Trial(small.handover), asleep(small.short_jobs), Trial(small.short_jobs)),
    ),
    "submissions": (submission_rows, sides(small.submissions, 5)),
    "job_submit": (job_submit_rows, sides(large.time_in_job_submit)),
    "commands": (command_rows, (Trial(large.at_scale, numbers=(1000,)), FULL_SCALE)),
    "queue": (queue_rows, (FULL_SCALE,)),
    "priorities": (priority_rows, (Trial(large.by_priority, numbers=(50_000,)),)),
    "controller": (
        controller_rows,
        (
            Trial(controller.stream, stock=True, sleeps=True, slurm_conf=controller.SLOW_BACKFILL),
            Trial(controller.stream, sleeps=True, slurm_conf=controller.SLOW_BACKFILL),
            Trial(controller.at_rest, sleeps=True),
        ),
    ),
    "idle": (idle_rows, (Trial(small.idle, sleeps=True),)),
    "growth": (growth_rows, (Trial(large.at_scale, numbers=(10_000, 5000)), FULL_SCALE)),
}


def run_all(trials: list[Trial], seed: int) -> dict[Trial, Samples]:
    pooled: dict[Trial, Samples] = defaultdict(lambda: defaultdict(list))

    def run(turn: tuple[int, Trial]) -> None:
        copy, trial = turn
        print(trial.function.__name__, *trial.numbers, "stock" if trial.stock else "gpuresv", file=sys.stderr)
        for name, values in trial.run(f"{seed}-{copy}").items():
            pooled[trial][name] += values

    # The two sides take turns, so that a change in the machine's speed falls on both.
    turns = sorted(
        ((copy, trial) for trial in trials for copy in range(trial.copies)),
        key=lambda turn: (turn[1].function.__name__, turn[0]),
    )
    with ThreadPoolExecutor(len(turns)) as pool:
        sleepers = []
        # One by one and stock Slurm's first, so that their starting does not slow those whose times are short.
        for turn in sorted((turn for turn in turns if turn[1].sleeps), key=lambda turn: not turn[1].stock):
            sleepers.append(pool.submit(run, turn))
            time.sleep(0.7)
        for sleeper in sleepers:
            sleeper.result()
    for turn in turns:
        if not turn[1].sleeps:
            run(turn)
    return pooled


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; all if none is given")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="for the inputs; else a new one")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - set(MEASURES):
        parser.error(f"there is no measure {', '.join(sorted(unknown))}")
    chosen = [MEASURES[name] for name in arguments.measures or MEASURES]
    samples = run_all(list(dict.fromkeys(trial for _, trials in chosen for trial in trials)), arguments.seed)
    print("| Measure | Baseline | gpuresv | Result | Target | Met |\n" + "| --- " * 6 + "|")
    for rows, trials in chosen:
        print(*rows(*(samples[trial] for trial in trials)), sep="\n")
    slurm = subprocess.getoutput("PATH=$PATH:/usr/sbin slurmctld -V").split()[-1]
    print(f"\nSlurm {slurm}, seed {arguments.seed}.")


main()
