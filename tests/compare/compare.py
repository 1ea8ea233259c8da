"""Runs one seeded workload on stock Slurm and on gpuresv, and fails on any difference that docs/slurm.md does not list."""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sites import SITES

TOP = Path(__file__).resolve().parents[2]


def listed_differences() -> set[str]:
    """The names in the first column of the manual's table."""
    section = (TOP / "docs/slurm.md").read_text().split("## Measured differences")[1].split("\n## ")[0]
    return {name for cell in re.findall(r"(?m)^\| (.*?) \|", section) for name in re.findall(r"`(\w+)`", cell)}


def record_of(site: str, seed: int, jobs: int, *options: str) -> dict[str, str]:
    # The sandbox must know the nodes as it starts. The other lines may need accounts, which come later.
    with tempfile.NamedTemporaryFile("w") as conf:
        conf.writelines(line + "\n" for line in SITES[site].slurm_conf if line.startswith("NodeName"))
        conf.write("PartitionName=spare Nodes=ALL RootOnly=YES\n")
        conf.flush()
        command = [str(TOP / "contrib/sandbox"), "--accounting", "--slurm-conf", conf.name, *options,
                   "python3", "-B", str(TOP / "tests/compare/play.py"), site, str(seed), str(jobs)]
        record: dict[str, str] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return record


def compare(site: str, seed: int, jobs: int) -> bool:
    with ThreadPoolExecutor(2) as pool:
        stock, ours = pool.map(lambda options: record_of(site, seed, jobs, *options), (["--stock"], []))
    listed = listed_differences()
    differing = sorted(key for key in stock.keys() | ours.keys() if stock.get(key) != ours.get(key))
    unlisted = [key for key in differing if key.split(",")[0] not in listed]
    known = sorted({key.split(",")[0] for key in differing} & listed)
    lines = [f"{site}, seed {seed}: {len(stock)} values compared, {len(unlisted)} differ that are not listed."
             + (f" Listed: {', '.join(known)}." if known else "")]
    if unlisted:
        lines += [f"  {key}: {value}" for key, value in stock.items() if key.startswith("submission")]
        lines += [f"  {key}: stock {stock.get(key)!r}, gpuresv {ours.get(key)!r}" for key in unlisted]
    print(*lines, sep="\n", flush=True)
    return not unlisted


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/compare/run", description=__doc__)
    parser.add_argument("sites", nargs="*", metavar="SITE", help=f"{', '.join(SITES)}; all if none is given")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="else a new one")
    parser.add_argument("--jobs", type=int, default=16, help="for each site (default: 16)")
    arguments = parser.parse_args()
    if unknown := set(arguments.sites) - set(SITES):
        parser.error(f"there is no site {', '.join(sorted(unknown))}")
    with ThreadPoolExecutor(3) as pool:
        alike = list(pool.map(lambda site: compare(site, arguments.seed, arguments.jobs), arguments.sites or SITES))
    sys.exit(0 if all(alike) else 1)


main()
