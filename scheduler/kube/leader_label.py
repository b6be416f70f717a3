"""Labels this replica's pod while it leads, so that a Service can select the leader."""

import asyncio
import logging
from collections.abc import Callable

from scheduler.kube.api import Api, pod_path
from scheduler.kube.polling import until

logger = logging.getLogger(__name__)

LABEL = "fairlead/leader"
_REFUSED_SECONDS = 30.0


async def keep_label(api: Api, namespace: str, pod: str, is_leader: Callable[[], bool]) -> None:
    """The first write also clears what an earlier container of this pod has left."""
    shown: bool | None = None
    while True:
        wanted = is_leader()
        # Through the status, which needs no right to change the spec of pods.
        patch = {"metadata": {"labels": {LABEL: "true" if wanted else None}}}
        reply = await api.call("label", "PATCH", f"{pod_path(namespace, pod)}/status", patch)
        if reply.ok:
            shown = wanted
            await until(lambda: is_leader() != shown)  # noqa: B023 (called before the next turn)
        elif reply.is_transient:
            await asyncio.sleep(reply.retry_after)
        else:
            logger.warning("Cannot label pod %s: %s", pod, reply.message)
            await asyncio.sleep(_REFUSED_SECONDS)
