"""Labels this replica's pod while it leads, so that a Service can select the leader."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from scheduler.kube.api import Api, Reply, pod_path
from scheduler.kube.polling import until

logger = logging.getLogger(__name__)

LABEL = "fairlead/leader"
_REFUSED_SECONDS = 30.0
_REMOVAL_SECONDS = 1.0


async def keep_label(api: Api, namespace: str, pod: str, is_leader: Callable[[], bool]) -> None:
    """The first write also clears what an earlier container of this pod has left."""
    shown: bool | None = None
    while True:
        wanted = is_leader()
        reply = await _write(api, namespace, pod, wanted)
        if reply.ok:
            shown = wanted
            await until(lambda: is_leader() != shown)  # noqa: B023 (called before the next turn)
        elif reply.is_transient:
            await asyncio.sleep(reply.retry_after)
        else:
            logger.warning("Cannot label pod %s: %s", pod, reply.message)
            await asyncio.sleep(_REFUSED_SECONDS)


async def remove_label(api: Api, namespace: str, pod: str, keeper: asyncio.Task[None]) -> None:
    """On the way out: the pod outlives this process, and would draw the next leader's callers."""
    keeper.cancel()
    with suppress(TimeoutError):
        await asyncio.wait_for(_write(api, namespace, pod, False), _REMOVAL_SECONDS)


async def _write(api: Api, namespace: str, pod: str, is_leader: bool) -> Reply:
    # Through the status, which needs no right to change the spec of pods.
    patch = {"metadata": {"labels": {LABEL: "true" if is_leader else None}}}
    return await api.call("label", "PATCH", f"{pod_path(namespace, pod)}/status", patch)
