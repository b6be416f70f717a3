"""Lists and watches a kind whose definition may be absent, and may come and go.

kopf cannot: it ends when a watched kind vanishes, and finds new ones only by watching every
custom resource definition of the cluster.
"""

import asyncio
import logging
from typing import Any

from scheduler.kube.adapter import LINE, PAGE
from scheduler.kube.api import Api
from scheduler.kube.mirror import Mirror
from scheduler.kube.nesting import decode

logger = logging.getLogger(__name__)

_ABSENT_SECONDS = 3.0
_RELIST_SECONDS = 0.5


async def follow(api: Api, path: str, mirror: Mirror[Any, Any]) -> None:
    """A failure counts as a complete list, so that it holds up only the pods of these groups."""
    last_status = 404
    while True:
        reply = await api.call("groups", "GET", path, expect=404)
        if reply.ok:
            page = decode(PAGE, reply.body)
            version = page.metadata["resourceVersion"]
            mirror.add_page(page.items or ())
            mirror.end_list(version, is_current=True)
            async for line in api.watch(f"{path}?watch=true&resourceVersion={version}"):
                event = decode(LINE, line)
                if event.type == "ERROR":
                    break
                mirror.update(event.object, event.type == "DELETED")
        elif reply.status == 404 or not mirror.is_complete:
            mirror.end_list("0", is_current=True)
        if not reply.ok and reply.status not in (404, last_status):
            logger.warning("Cannot list %s: %s", path, reply.message)
        last_status = reply.status
        await asyncio.sleep(_RELIST_SECONDS if reply.ok else _ABSENT_SECONDS)
