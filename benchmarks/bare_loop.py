"""Binds pods to nodes chosen beforehand: what the API server allows with no scheduler at all."""

import asyncio
import json
import re
import ssl
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import aiohttp
import uvloop

CONCURRENCY = 64
PODS = "/api/v1/namespaces/default/pods"


async def run(url: str, ca_file: str, token: str, placement: list[list[str]]) -> None:
    requests = iter(
        [(f"{PODS}/{name}/binding", _binding(name, *rest)) for name, *rest in placement]
    )
    async with aiohttp.ClientSession(
        url,
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=ca_file), limit=0),
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        timeout=aiohttp.ClientTimeout(),
        raise_for_status=True,
    ) as session:
        async with session.get(PODS, params={"limit": 1}) as page:
            version = (await page.json())["metadata"]["resourceVersion"]
        # Every scheduler must watch pods, and the server pays for that on each bind.
        binds = (_bind(session, requests) for _ in range(CONCURRENCY))
        await asyncio.gather(_watch(session, version), *binds)


def _binding(name: str, uid: str, node: str) -> bytes:
    body = {"metadata": {"name": name, "uid": uid}, "target": {"kind": "Node", "name": node}}
    return json.dumps({"apiVersion": "v1", "kind": "Binding", **body}).encode()


async def _bind(session: aiohttp.ClientSession, requests: Iterator[tuple[str, bytes]]) -> None:
    for path, body in requests:
        async with session.post(path, data=body) as reply:
            await reply.read()


async def _watch(session: aiohttp.ClientSession, version: str) -> None:
    """The server cuts off a watch that it cannot feed fast enough, so it must be resumed."""
    while True:
        last_chunks: deque[bytes] = deque(maxlen=8)
        async with session.get(PODS, params={"watch": 1, "resourceVersion": version}) as watch:
            async for chunk in watch.content.iter_any():
                last_chunks.append(chunk)
        versions = re.findall(rb'"resourceVersion":"(\d+)"', b"".join(last_chunks))
        if not versions:
            raise ConnectionError("the watch ended, so the remaining binds would be too cheap")
        version = versions[-1].decode()


if __name__ == "__main__":
    uvloop.run(run(**json.loads(Path(sys.argv[1]).read_text())))
