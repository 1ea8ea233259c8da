"""What the soak did and was answered, one JSON object a line, in the working folder."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

Answer = subprocess.CompletedProcess[str]


def run(*command: str) -> Answer:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def write(what: str, began: float, **details: Any) -> None:
    with open("journal", "a", encoding="utf-8") as journal:
        journal.write(json.dumps({"what": what, "began": began, "ended": time.time(), **details}) + "\n")


def read(folder: Path = Path()) -> list[Any]:
    """But for a line that is still being written."""
    with open(folder / "journal", encoding="utf-8") as journal:
        return [json.loads(line) for line in journal if line.endswith("\n")]


def act(what: str, user: str, *command: str, **details: Any) -> Answer:
    began = time.time()
    answer = run("as-user", user, *command)
    write(what, began, user=user, command=command, ok=answer.returncode == 0, out=answer.stdout.strip(),
          error=answer.stderr.strip()[-300:], **details)
    return answer
