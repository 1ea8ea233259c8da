"""The sites that are compared, and the jobs that each one's users submit.

Within a site, jobs have one time limit and compete for whole nodes or equal parts of one. Stock Slurm's order and nodes
then follow from the site's policy alone, and not from when its backfill happens to run.
"""

import random
from collections.abc import Callable
from typing import NamedTuple


class Job(NamedTuple):
    user: str
    options: list[str]


class Site(NamedTuple):
    slurm_conf: list[str]
    # Makes a job, given whether it is of the first or the second half of the workload.
    job: Callable[[random.Random, bool], Job]
    # Arguments of sacctmgr.
    accounts: list[str] = []
    topology: list[str] = []


def nodes(*weights: int, hardware: str = "") -> list[str]:
    """The nodes a1, a2 and so on."""
    return [f"NodeName=a{number} Port={7010 + number} Gres=gpu:fast:4 Weight={weight} {hardware}"
            for number, weight in enumerate(weights, 1)]


def job(dice: random.Random, *choices: str | tuple[str, ...], users: tuple[str, ...] = ("alice", "bob", "carol")) -> Job:
    """Takes each plain option, and one of each tuple."""
    chosen = [one if isinstance(one, str) else dice.choice(one) for one in choices]
    return Job(dice.choice(users), " ".join(chosen).split())


MULTIFACTOR = ["PriorityType=priority/multifactor", "PriorityWeightAge=0"]
WHOLE_NODE = ("--gres=gpu:4", "-N1 --gpus=4", "-N1 -n2 --gpus-per-task=2", "--gpus-per-node=fast:4 -c3")

SITES = {
    "multifactor": Site(
        [*MULTIFACTOR, "PriorityWeightQOS=100000", "PriorityWeightFairshare=5000", *nodes(20, 10),
         "PartitionName=main Nodes=a[1-2]"],
        lambda dice, _: job(dice, "-p main", WHOLE_NODE, ("", "--qos=low", "--qos=deadline"), ("", "", "--nice=3000")),
        ["add qos deadline priority=1000", "add qos low priority=10", "modify qos normal set priority=100",
         "modify user alice,bob,carol set qos=normal,low,deadline defaultqos=normal",
         "modify user bob set fairshare=30", "modify user carol set fairshare=5"],
    ),
    "condo": Site(
        [*MULTIFACTOR, "PreemptType=preempt/partition_prio", "PreemptMode=CANCEL", *nodes(10, 20, 30),
         "PartitionName=scavenger Nodes=a[1-3] PriorityTier=1",
         "PartitionName=owner Nodes=a2 PriorityTier=10 PreemptMode=OFF AllowAccounts=smith"],
        lambda dice, first: job(dice, "-p scavenger", WHOLE_NODE, users=("bob", "carol"))
        if first or dice.random() < 0.4 else job(dice, "-p owner -A smith", WHOLE_NODE, users=("alice",)),
        ["add account smith", "add user alice account=smith"],
    ),
    "overlapping": Site(
        [*MULTIFACTOR, *nodes(10, 20, 30), "PartitionName=wide Nodes=a[1-3] QOS=capped",
         "PartitionName=urgent Nodes=a[2-3] PriorityTier=5 MaxTime=60", "PartitionName=brief Nodes=a1 MaxTime=5"],
        lambda dice, _: job(dice, ("-p wide", "-p wide", "-p urgent", "-p urgent", "-p brief"), "--gres=gpu:4"),
        ["add qos capped MaxTRESPerUser=gres/gpu=4", "modify user carol set MaxJobs=1"],
    ),
    "topology": Site(
        [*MULTIFACTOR, "TopologyPlugin=topology/tree", *nodes(10, 20, 10, 20, 30), "PartitionName=main Nodes=a[1-5]"],
        lambda dice, _: job(dice, "-p main -N2", ("--gres=gpu:4", "--gpus=8", "--gpus-per-node=4 --switches=1")),
        topology=["SwitchName=odd Nodes=a1,a3", "SwitchName=even Nodes=a2,a4", "SwitchName=rest Nodes=a5,g1,g2,h1"],
    ),
    "hyperthreads": Site(
        [*MULTIFACTOR, *nodes(20, 10, hardware="ThreadsPerCore=2 RealMemory=64000"),
         "PartitionName=main Nodes=a[1-2] DefMemPerGPU=3000 DefCpuPerGPU=4 MaxMemPerCPU=2000"],
        lambda dice, _: job(dice, "-p main --gres=gpu:2", ("", "-c3", "-n2 -c2", "--hint=nomultithread"),
                            ("", "--mem=9000", "--mem-per-cpu=500", "--mem-per-gpu=1500")),
    ),
    "mixed": Site(
        [*MULTIFACTOR, *nodes(10, 20), "PartitionName=main Nodes=a[1-2]"],
        lambda dice, _: job(dice, "-p main", ("--gres=gpu:4", "--gres=gpu:4 -c2", "-N1 -n16", "-c16 --mem=12G"),
                            ("", "", "--nice=50")),
    ),
}
