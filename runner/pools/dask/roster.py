"""Who is in a Dask cluster, kept up to date on the client's event loop."""

import asyncio
from typing import Any

from rollbook.pools.dask import remote
from rollbook.pools.dask.environment_check import Needs
from rollbook.pools.dask.remote import Unfit

_POLL_SECONDS = 0.5
_SILENCE_SECONDS = 60  # after which the scheduler counts as lost


class Roster:
    """A worker gets no task until it is vetted: one that it cannot unpickle would kill it."""

    def __init__(self, client: Any, needs: Needs) -> None:
        self._client, self._needs = client, needs
        self.threads: dict[str, int] | None = None  # by address; replaced, never changed
        self.verdicts: dict[str, Unfit | None] = {}
        self.names: dict[str, str] = {}

    async def watch(self) -> None:
        """Ends only when the scheduler is lost, or cannot be understood."""
        vetting: dict[str, asyncio.Task[None]] = {}
        try:
            while self._client.status == "running":
                threads = await asyncio.wait_for(self._client.nthreads(), _SILENCE_SECONDS)
                for address in vetting.keys() - threads.keys():
                    vetting.pop(address).cancel()
                    self.verdicts.pop(address, None)
                for address in threads.keys() - vetting.keys():
                    vetting[address] = asyncio.create_task(self._vet(address))
                for task in filter(asyncio.Task.done, vetting.values()):
                    task.result()  # a check that failed must not leave the run waiting
                self.threads = threads
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            for task in vetting.values():
                task.cancel()

    async def _vet(self, address: str) -> None:
        while True:
            try:
                found = await self._client.run(remote.vet, self._needs, workers=[address])
                verdict = found[address]
            except (OSError, KeyError):  # it is leaving, or slow to start
                await asyncio.sleep(_POLL_SECONDS)
                continue
            except Exception as error:
                verdict = Unfit(f"cannot load this version of rollbook ({error})")
            if verdict:
                everyone = await self._client.scheduler.identity()
                self.names[address] = str(everyone["workers"].get(address, {}).get("name", address))
            self.verdicts[address] = verdict
            return

    def label(self, address: str) -> str:
        name = self.names.get(address, address)
        return address if name == address else f"{name!r} at {address}"
