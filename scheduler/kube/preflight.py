"""Fails at once, and clearly, on the commonest mistakes of a first start."""

import asyncio
from typing import Any

from scheduler.kube.api import Api
from scheduler.kube.connection import ClusterError

# One lost request must not cost a restart and its back-off.
_TRIES, _PAUSE_SECONDS = 4, 0.3


async def check_access(
    api: Api, server: str, namespace: str, owner: str | None
) -> list[dict[str, str]]:
    """Returns the owner references for what we create."""

    async def read(path: str) -> Any:
        for tries_left in reversed(range(_TRIES)):
            reply = await api.call("start", "GET", path)
            if not (reply.is_transient and tries_left):
                break
            await asyncio.sleep(_PAUSE_SECONDS)
        if not reply.ok:
            raise ClusterError(f"Cannot use {server}: {reply.message}")
        return reply.json()

    base = f"/api/v1/namespaces/{namespace}"
    # A list, because the chart does not let us get a namespace.
    named = f"/api/v1/namespaces?limit=1&fieldSelector=metadata.name%3D{namespace}"
    if not (await read(named))["items"]:
        raise ClusterError(
            f"Namespace {namespace} does not exist on {server}. "
            "Create it, or name another with --namespace."
        )
    await read(f"{base}/configmaps?limit=1")
    if not owner:
        return []
    uid = (await read(f"{base}/serviceaccounts/{owner}"))["metadata"]["uid"]
    return [{"apiVersion": "v1", "kind": "ServiceAccount", "name": owner, "uid": uid}]
