"""JupyterHub settings that run each server as a GPU job, and show the job's gpuresv events while it starts."""

import asyncio
import json
from typing import AsyncIterator

from batchspawner import SlurmSpawner, format_template


class GpuresvSpawner(SlurmSpawner):
    async def progress(self) -> AsyncIterator[dict[str, str]]:
        """JupyterHub shows each message as text on the user's page, and stops asking when the start is over."""
        shown: set[str] = set()
        while True:
            for key, message in await self.job_events():
                if key not in shown:
                    shown.add(key)
                    yield {"message": message}
            await asyncio.sleep(1)

    async def job_events(self) -> list[tuple[str, str]]:
        """Asked as the job's owner, because gpuresv shows events to nobody else."""
        if not self.job_id:
            return []
        as_owner = format_template(self.exec_prefix, **self.get_req_subvars())
        command = await asyncio.create_subprocess_shell(
            f"{as_owner} gpuresv events --json --job {int(self.job_id)}", stdout=asyncio.subprocess.PIPE
        )
        output, _ = await command.communicate()
        if command.returncode != 0:
            return [("unreachable", "gpuresv does not answer. Your job is safe, and goes on when it is back.")]
        return [(str(event["id"]), f"{event['code']}: {event['message']}") for event in json.loads(output)]


c = get_config()  # type: ignore[name-defined]  # JupyterHub defines it.
c.JupyterHub.spawner_class = GpuresvSpawner
c.SlurmSpawner.req_gres = "gpu:1"
# Two hours are guaranteed. After that the server runs on until someone needs its GPU, or for eight hours in all.
c.SlurmSpawner.req_runtime = "8:00:00"
# The hub forgets a server that was stopped, so a requeued job would hold a GPU for nobody.
c.SlurmSpawner.req_options = "--time-min=2:00:00 --no-requeue"
# A job waits up to 30 minutes for a booking that is about to open.
c.SlurmSpawner.start_timeout = 35 * 60
