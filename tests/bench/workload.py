"""A large cluster, and random bookings and jobs for it."""

import random
import time
from collections.abc import Iterator
from typing import NamedTuple

PARTITION = "big"
FIRST_UID = 70000
QUARTER_HOUR = 900


class Model(NamedTuple):
    nodes: int
    gpu_class: str
    gpus: int
    cores: int
    gigabytes: int


# 1,213 nodes with 6,212 GPUs: the numbers of each kind in Alibaba's cluster-trace-gpu-v2023.
MODELS = (
    Model(549, "g2", 8, 96, 384),
    Model(387, "t4", 2, 104, 512),
    Model(107, "p100", 2, 16, 120),
    Model(39, "g3", 8, 128, 768),
    Model(28, "v100m16", 4, 32, 128),
    Model(22, "p100", 2, 64, 256),
    Model(21, "v100m32", 8, 96, 768),
    Model(19, "v100m16", 1, 8, 32),
    Model(17, "t4", 4, 96, 384),
    Model(9, "v100m32", 4, 48, 368),
    Model(7, "v100m16", 8, 64, 256),
    Model(3, "p100", 1, 8, 60),
    Model(2, "p100", 2, 8, 60),
    Model(2, "a10", 1, 128, 1024),
    Model(1, "v100m16", 8, 82, 336),
)
NODES = {f"n{number:04}": model for number, model in enumerate(one for one in MODELS for _ in range(one.nodes))}


def slurm_lines() -> str:
    """They are cloud nodes that never come up, so Slurm starts jobs on them although they have no slurmd."""
    lines = [
        *("PrivateData=cloud", "MaxJobCount=200000", "SlurmdTimeout=0", "DebugFlags=NO_CONF_HASH"),
    ]
    first = 0
    for model in MODELS:
        lines.append(
            f"NodeName=n[{first:04}-{first + model.nodes - 1:04}] State=CLOUD Gres=gpu:{model.gpu_class}:{model.gpus} "
            f"Sockets=2 CoresPerSocket={model.cores // 2} RealMemory={model.gigabytes * 1024}"
        )
        first += model.nodes
    return "\n".join([*lines, f"PartitionName={PARTITION} Nodes=n[0000-{first - 1}]", ""])


def user_name(number: int) -> str:
    return f"user{number}"


def sized_choices() -> Iterator[tuple[str, int]]:
    """A node, by its share of the GPUs, and how many of them to ask for."""
    names = [name for name, model in NODES.items() for _ in range(model.gpus)]
    while True:
        name = random.choice(names)
        yield name, min(NODES[name].gpus, random.choice((1, 1, 1, 1, 1, 1, 2, 2, 4, 8)))


def bookings(users: int) -> Iterator[str]:
    """Lines for seed_ledger: 1 to 12 hours long, from quarter hours within 28 days. Some are open."""
    now = int(time.time()) // QUARTER_HOUR
    for node, gpus in sized_choices():
        user = random.randrange(users)
        start, length = now + random.randrange(-48, 28 * 96), random.randint(4, 48)
        if start + length > now + 2:
            yield f"{FIRST_UID + user} {user_name(user)} {node} {gpus} {start * QUARTER_HOUR} {length * QUARTER_HOUR}\n"


def jobs(users: int) -> Iterator[str]:
    """Lines for flood, in sweeps of 20 like jobs on average. A fifth name no class."""
    for node, gpus in sized_choices():
        model = NODES[node]
        gpu_class = "" if random.random() < 0.2 else f"{model.gpu_class}:"
        cpus = random.randint(1, model.cores * gpus // model.gpus)
        megabytes = 1024 * random.randint(1, model.gigabytes * gpus // model.gpus)
        minutes = 30 * random.randint(1, 96)
        uid = FIRST_UID + random.randrange(users)
        line = f"{uid} {PARTITION} gres:gpu:{gpu_class}{gpus} {cpus} {megabytes} {minutes}\n"
        yield from [line] * (1 + int(random.expovariate(1 / 19.5)))
