#!/usr/bin/python3
"""Usage: trainer.py NAME [SIGNAL]. Saves on the signal, for which it needs two seconds and all its workers."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from multiprocessing.synchronize import Event
from pathlib import Path


def load_data(ready: Event) -> None:
    # As PyTorch's workers do, it catches SIGTERM only to die of it.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    ready.set()
    time.sleep(900)


name = sys.argv[1]
loading = multiprocessing.Event()
loader = multiprocessing.Process(target=load_data, args=(loading,))
loader.start()
helper = subprocess.Popen(["sleep", "900"])
loading.wait()
signals: list[int] = []
signal.signal(signal.Signals[sys.argv[2] if sys.argv[2:] else "SIGTERM"], lambda *_: signals.append(1))
Path(f"ready-{name}").touch()
while not signals:
    time.sleep(0.1)
time.sleep(2)
print(f"{name} saved" if loader.is_alive() and helper.poll() is None else f"{name} lost a worker", flush=True)
# Its workers are left behind, as after a crash.
os._exit(0)
