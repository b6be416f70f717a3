"""Has a ConfigMap judged in another process, since a large one holds the GIL for seconds."""

import asyncio
import logging
import sys
from collections.abc import Sequence

import msgspec

from scheduler.kube import state
from scheduler.kube.admission import config_check
from scheduler.kube.admission.config_check import Change, Finding
from scheduler.kube.api import Api
from scheduler.kube.connection import ClusterError
from scheduler.kube.schema import ConfigMapJson

logger = logging.getLogger(__name__)

# Less than the API server waits, so that the sender hears why nothing was checked.
_PATIENCE_SECONDS = 25


class ConfigGuard:
    def __init__(self, api: Api, namespace: str, names: Sequence[str]) -> None:
        self._api = api
        self._path = f"/api/v1/namespaces/{namespace}/configmaps"
        self._names = names
        # One at a time bounds the memory.
        self._turn = asyncio.Lock()

    async def check(self, proposed: ConfigMapJson) -> Finding:
        """What cannot be checked passes, because the scheduler checks it again."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._turn:
                stored = await self._read_stored()
                return await judge_apart(
                    Change(self._names, stored, proposed.metadata.name, proposed)
                )
        except (ClusterError, OSError) as error:
            cause = str(error) or f"it took more than {_PATIENCE_SECONDS} s"
            warning = f"Fairlead could not check ConfigMap {proposed.metadata.name}: {cause}"
            logger.warning("%s", warning)
            return Finding(warnings=[warning])

    async def _read_stored(self) -> dict[str, ConfigMapJson]:
        stored = {}
        for name in (*self._names, state.NAME):
            reply = await self._api.call("config", "GET", f"{self._path}/{name}", expect=404)
            if reply.ok:
                stored[name] = msgspec.json.decode(reply.body, type=ConfigMapJson)
            elif reply.status != 404:
                raise ClusterError(reply.message)
        return stored


async def judge_apart(change: Change) -> Finding:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", config_check.__name__, stdin=pipe, stdout=pipe
    )
    try:
        answer, _ = await process.communicate(msgspec.json.encode(change))
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise ClusterError(f"the validator ended with status {process.returncode}")
    return msgspec.json.decode(answer, type=Finding)
