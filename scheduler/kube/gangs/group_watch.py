"""Lists and watches a kind whose definition may be absent, and may come and go.

kopf cannot: it ends when a watched kind vanishes, and finds new ones only by watching every
custom resource definition of the cluster.
"""

import asyncio
import logging
import time
from typing import Any

from scheduler.kube.adapter import LINE, PAGE
from scheduler.kube.api import Api
from scheduler.kube.complaints import Complaints
from scheduler.kube.mirror import Mirror
from scheduler.kube.nesting import decode

logger = logging.getLogger(__name__)

_RELIST_SECONDS = 3.0
_RETRY_SECONDS = 0.5
# How long a passing fault may hold up all pods. Without its group, a running gang has no holds.
_PATIENCE_SECONDS = 15.0


async def follow(api: Api, path: str, mirror: Mirror[Any, Any]) -> None:
    """After a lasting failure the last list stands, so only the pods of newer groups wait."""
    complaints, patient_until = Complaints(logger), time.monotonic() + _PATIENCE_SECONDS
    while True:
        asked_at = time.monotonic()
        reply = await api.call("groups", "GET", path, expect=404)
        if reply.ok:
            page = decode(PAGE, reply.body)
            version = page.metadata["resourceVersion"]
            mirror.add_page(page.items or ())
            mirror.end_list(version, is_current=True)
            await _watch_until_broken(api, path, mirror, version)
            patient_until = time.monotonic() + _PATIENCE_SECONDS
        elif reply.status == 404:
            mirror.end_list("0", is_current=True)
        else:
            may_mislead = bool(mirror.values) or not mirror.is_complete
            if may_mislead or not reply.is_transient:
                complaints.add(reply.status, f"Cannot list {path}: {reply.message}")
            if may_mislead and reply.is_transient and asked_at < patient_until:
                mirror.problem = reply.message
                mirror.doubt()
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            mirror.make_do()
        # Also after a watch that was refused, or whole lists would follow each other closely.
        await asyncio.sleep(max(0.0, asked_at + _RELIST_SECONDS - time.monotonic()))


async def _watch_until_broken(api: Api, path: str, mirror: Mirror[Any, Any], version: str) -> None:
    while True:
        asked_at = time.monotonic()
        query = f"watch=true&allowWatchBookmarks=true&resourceVersion={version}"
        async for line in api.watch(f"{path}?{query}"):
            event = decode(LINE, line)
            if event.type == "ERROR":
                return
            if event.type == "BOOKMARK":
                version = decode(PAGE, event.object).metadata["resourceVersion"]
            else:
                version = mirror.update(event.object, event.type == "DELETED") or version
        if time.monotonic() < asked_at + _RELIST_SECONDS:
            return
