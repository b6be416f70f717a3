"""Fills etcd with a large cluster, and saves it.

Through the API a running pod takes three writes. So one pod of each kind goes that way, and the
rest are copies of the bytes that the API server stored for it, put straight into etcd.
"""

import asyncio
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from pathlib import Path

import aiohttp

from benchmarks import large_cluster as large
from benchmarks.cluster import NAMESPACES, NODES, install_config, pods_in
from benchmarks.usage import Usage
from scheduler.sandbox.api import Api, Json
from scheduler.sandbox.control_plane import ETCD_CLIENT_URL, ControlPlane

# etcd takes 128 operations and 1.5 MB in one transaction.
BATCH = 100
# Left alone, it grows to twice what it needs, and kube-scheduler needs that memory.
API_SERVER_GIB = 9
REPORT_EVERY = 10_000


def saved_store(folder: Path, nodes: int, running: int) -> Path:
    """The store in `folder`, which is filled first if it is not there."""
    store, note = folder / "etcd", folder / "sizes.json"
    sizes = {"nodes": nodes, "running pods": running}
    if note.exists():
        if (found := json.loads(note.read_text())) != sizes:
            raise SystemExit(f"{folder} holds {found}, not {sizes}. Name another folder.")
        return store
    if store.exists():
        raise SystemExit(f"{store} was not saved completely. Remove it.")
    folder.mkdir(parents=True, exist_ok=True)
    with ControlPlane(api_server_gib=API_SERVER_GIB) as plane:
        install_config(plane.api, large.queues())
        names = large.NAMESPACE_NAMES
        plane.api.create_many(NAMESPACES, ({"metadata": {"name": name}} for name in names))
        plane.api.create_many(f"{NODES}?fieldManager=kubelet", map(large.node, range(nodes)))
        asyncio.run(_fill_pods(plane, nodes, running))
        plane.stop_and_save(store)
    note.write_text(json.dumps(sizes))
    return store


def server_memory(plane: ControlPlane) -> str:
    return ", ".join(
        f"{name} {Usage(plane.pid_of(name)).resident_bytes() / 2**20:,.0f} MiB"
        for name in ("kube-apiserver", "etcd")
    )


async def _fill_pods(plane: ControlPlane, nodes: int, running: int) -> None:
    socket = plane.directory / ETCD_CLIENT_URL.removeprefix("unix://")
    connector, started = aiohttp.UnixConnector(str(socket)), time.monotonic()
    async with aiohttp.ClientSession("http://etcd", connector=connector) as etcd:
        stamps = [await _make_stamp(plane.api, etcd, kind, nodes) for kind in range(large.KINDS)]
        for first in range(0, running, BATCH):
            end, puts = min(running, first + BATCH), []
            for n in range(first, end):
                marks = large.marks_of(n, nodes)
                value = b64encode(stamps[large.kind_of(n)](marks)).decode()
                puts.append({"requestPut": {"key": _key(marks), "value": value}})
            await _call(etcd, "txn", {"success": puts})
            if end % REPORT_EVERY == 0 or end == running:
                seconds = time.monotonic() - started
                print(f"{end:,} pods after {seconds:.0f} s: {server_memory(plane)}", flush=True)


async def _make_stamp(
    api: Api, etcd: aiohttp.ClientSession, kind: int, nodes: int
) -> Callable[[large.Marks], bytes]:
    marks = large.marks_of(kind * large.PODS_PER_APP, nodes)
    pods = pods_in(marks.namespace)
    path = f"{pods}/{marks.name}"
    pod = api.create(
        f"{pods}?fieldManager=kube-controller-manager", large.submitted_pod(kind, marks)
    )
    metadata = {"name": marks.name, "annotations": large.record(kind, marks)}
    api.create(f"{path}/binding", {"metadata": metadata, "target": {"name": marks.node}})
    status = {"status": large.running_status(pod, marks)}
    api.patch(f"{path}/status?fieldManager=kubelet", status, "strategic")
    [stored] = (await _call(etcd, "range", {"key": _key(marks)}))["kvs"]
    api.delete(path)
    return large.stamp(b64decode(stored["value"]), marks._replace(uid=pod["metadata"]["uid"]))


async def _call(etcd: aiohttp.ClientSession, verb: str, body: Json) -> Json:
    async with etcd.post(f"/v3/kv/{verb}", json=body) as reply:
        if not reply.ok:
            raise SystemExit(f"etcd refused a {verb}: {await reply.text()}")
        return await reply.json()


def _key(marks: large.Marks) -> str:
    return b64encode(f"/registry/pods/{marks.namespace}/{marks.name}".encode()).decode()
