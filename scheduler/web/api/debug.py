"""The threads' stacks, and all the state in one reply."""

import logging
import sys
import threading
import time
import traceback
from functools import partial
from typing import Any

from aiohttp import web
from pydantic import TypeAdapter

from scheduler.model.reply import Reply
from scheduler.web.api import partition
from scheduler.web.api.apps import AppInfo, describe_app
from scheduler.web.api.config import RuleInfo, describe_config, describe_rules, file_in_force
from scheduler.web.api.config_file import SchedulerConfig
from scheduler.web.api.events import STREAMS
from scheduler.web.api.nodes import NodeInfo, describe_node, pool
from scheduler.web.api.queues import QueueInfo, describe_tree
from scheduler.web.api.units import nanoseconds
from scheduler.web.calls import PARTITION, TEXT, Call, Parameters, encode, route
from scheduler.web.listing import in_slices, write_list
from scheduler.web.sending import Sender, whole


class PartitionRules(Reply):
    partition_name: str
    rules: list[RuleInfo]


class PartitionNodes(Reply):
    partition_name: str
    nodes_info: list[NodeInfo]


class StreamInfo(Reply):
    host: str
    created_at: int


class _Summary(Reply):
    timestamp: int
    partitions: list[partition.PartitionInfo]
    app_history: list[partition.AppsSample]
    cluster_info: list[partition.ClusterInfo]
    container_history: list[partition.ContainersSample]
    queues: list[QueueInfo]
    rm_diagnostics: dict[str, Any]
    log_level: str
    config: SchedulerConfig
    placement_rules: list[PartitionRules]
    event_streams: list[StreamInfo]


class StateDump(_Summary):
    applications: list[AppInfo]
    nodes: list[PartitionNodes]


_SUMMARY = TypeAdapter(_Summary)


@route("/stack", None, needs_leader=False, media=(), status=301)
@route("/fullstatedump", None, needs_leader=False, media=(), status=301)
async def moved(call: Call, _: Parameters) -> object:
    """Redirects to the same name under /debug."""
    return web.Response(status=301, headers={"Location": f"/debug/{call.request.rel_url.name}"})


@route("/debug/stack", str, needs_leader=False, media=(TEXT,), base="")
async def stack(call: Call, _: Parameters) -> object:
    """What each thread is doing. It answers even if the scheduling thread is stuck."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    stacks = (
        f"Thread {names.get(number, number)}:\n{''.join(traceback.format_stack(frame))}"
        for number, frame in sys._current_frames().items()
    )
    return whole(call.request, "\n".join(stacks).encode(), f"{TEXT}; charset=UTF-8")


@route("/debug/fullstatedump", StateDump, base="")
async def state_dump(call: Call, given: Parameters) -> object:
    """Everything. Scheduling goes on meanwhile, so the parts are of different moments."""
    summary = await encode(_SUMMARY, await _summarise(call, given))
    async with Sender(call.request) as sender:
        await sender.write(summary[:-1] + b',"applications":')
        apps = await call.ask(lambda engine: list(engine.apps.by_id.values()))
        await write_list(sender, AppInfo, in_slices(call, apps, partial(describe_app, pods=True)))
        await sender.write(f',"nodes":[{{"partitionName":"{PARTITION}","nodesInfo":'.encode())
        hosts = (await call.ask(pool)).values()
        await write_list(
            sender, NodeInfo, in_slices(call, hosts, partial(describe_node, pods=True))
        )
        await sender.write(b"}]}")
    return sender.response


async def _summarise(call: Call, given: Parameters) -> dict[str, Any]:
    file, streams = await file_in_force(call), call.request.config_dict[STREAMS].open
    return {
        "timestamp": time.time_ns(),
        "partitions": await partition.partitions(call, given),
        "app_history": await partition.app_history(call, given),
        "cluster_info": await partition.clusters(call, given),
        "container_history": await partition.container_history(call, given),
        "queues": [await call.ask(describe_tree) | {"partition": PARTITION}],
        "rm_diagnostics": call.replica.status().model_dump(by_alias=True),
        "log_level": logging.getLevelName(logging.getLogger(__name__).getEffectiveLevel()).lower(),
        "config": await describe_config(call, file),
        "placement_rules": [{"partition_name": PARTITION, "rules": describe_rules(file)}],
        "event_streams": [{"host": h, "created_at": nanoseconds(at)} for h, at in streams.values()],
    }
