"""Nodes, and how full they are."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any, Literal

from pydantic import Field

from scheduler.engine.engine import Engine
from scheduler.engine.ledger import Standing
from scheduler.model.objects import Node
from scheduler.model.reply import Reply
from scheduler.model.resources import canonical_name
from scheduler.nodes.table import Host
from scheduler.web.api.pods import AllocationInfo, Row, as_allocations, placed_row
from scheduler.web.api.units import Amounts, amounts, named, percents
from scheduler.web.calls import (
    CLUSTER_ID,
    IN_PARTITION,
    PARTITION,
    ApiError,
    Call,
    InPartition,
    Parameters,
    route,
)
from scheduler.web.listing import Paging, in_slices, send_list

NodeState = Literal["ready", "tainted", "cordoned"]


class NodeInfo(Reply):
    node_id: str = Field(alias="nodeID")
    attributes: dict[str, str] = {}
    capacity: Amounts = {}
    allocated: Amounts = {}
    occupied: Amounts = Field(default={}, description="By the pods of other schedulers.")
    available: Amounts = {}
    utilized: Amounts = {}
    allocations: list[AllocationInfo] = []
    foreign_allocations: list[AllocationInfo] = []
    schedulable: bool
    is_reserved: bool
    reservations: list[str] = Field(default=[], description="Pods for which room is reserved.")
    # Fairlead's own.
    labels: dict[str, str] = {}
    taints: list[str] = []


class NodeMap(Reply):
    """The lists run side by side, in the order of the names."""

    resource: str
    resources: list[str]
    names: list[str]
    percent: list[int] = Field(description="Of the resource in use, or -1 if the node has none.")
    states: list[NodeState]
    groups: list[str] = Field(description="Each node's value of the label `by`.")
    labels: list[str] = Field(description="The label keys that `by` may name.")


class Bucket(Reply):
    bucket_name: str
    num_of_nodes: int = 0
    node_names: list[str] = []


class Utilization(Reply):
    type: str
    utilization: list[Bucket]


class Utilizations(Reply):
    cluster_id: str
    partition: str
    utilizations: list[Utilization] = []


class _Detail(InPartition):
    pods: bool = Field(default=True, description="false leaves out the allocations.")


class _Nodes(_Detail, Paging):
    pass


class _OneNode(_Detail):
    name: str


class _Map(Parameters):
    resource: str = "vcore"
    by: str = Field(default="", description="A node label.")


@route(f"{IN_PARTITION}/nodes", list[NodeInfo], _Nodes)
async def nodes(call: Call, given: _Nodes) -> object:
    """The nodes that pods may be placed on."""
    return await send_list(call, given, NodeInfo, pool, partial(describe_node, pods=given.pods))


@route(f"{IN_PARTITION}/node/{{name}}", NodeInfo, _OneNode)
async def one_node(call: Call, given: _OneNode) -> object:
    """One node."""

    def question(engine: Engine) -> dict[str, Any]:
        host = engine.nodes.hosts.get(given.name)
        if not (host and host.node and host.node.in_pool):
            raise ApiError(404, "Node not found")
        return describe_node(engine, host, given.pods)

    return await call.ask(question)


@route("/fairlead/node-map", NodeMap, _Map)
async def node_map(call: Call, given: _Map) -> object:
    """One number for each node."""
    name = canonical_name(given.resource)

    def question(engine: Engine) -> dict[str, Any]:
        hosts = [host for _, host in sorted(pool(engine).items())]
        specs = [host.node for host in hosts if host.node]
        return {
            "resource": named(name),
            "resources": sorted(map(named, +engine.nodes.capacity)),
            "names": [host.name for host in hosts],
            "percent": [percent_used(host, name) for host in hosts],
            "states": [_state(node) for node in specs],
            "groups": [node.labels.get(given.by, "") for node in specs] if given.by else [],
            "labels": sorted(set().union(*(node.labels for node in specs))),
        }

    return await call.ask(question)


@route("/scheduler/node-utilizations", list[Utilizations])
async def node_utilizations(call: Call, _: Parameters) -> object:
    """For each resource, the nodes by the share of it that this scheduler's pods have."""
    by_resource: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in range(10)])
    hosts = (await call.ask(pool)).values()
    async for some in in_slices(call, hosts, partial(describe_node, pods=False)):
        for node in some:
            for resource in (name for name, amount in node["capacity"].items() if amount):
                # A bucket includes its upper bound.
                tenth = (node["utilized"].get(resource, 0) - 1) // 10
                by_resource[resource][min(9, max(0, tenth))].append(node["node_id"])
    utilizations = [
        {"type": resource, "utilization": [_bucket(*each) for each in enumerate(buckets)]}
        for resource, buckets in sorted(by_resource.items())
    ]
    return [{"cluster_id": CLUSTER_ID, "partition": PARTITION, "utilizations": utilizations}]


def _bucket(tenth: int, names: list[str]) -> dict[str, Any]:
    name = f"{10 * tenth}-{10 * tenth + 10}%"
    return {"bucket_name": name, "num_of_nodes": len(names), "node_names": names}


def pool(engine: Engine) -> dict[str, Host]:
    return {name: h for name, h in engine.nodes.hosts.items() if h.node and h.node.in_pool}


def percent_used(host: Host, resource: str) -> int:
    capacity = host.max.get(resource)
    return min(100, 100 * host.used.get(resource, 0) // capacity) if capacity else -1


def describe_node(engine: Engine, host: Host, pods: bool) -> dict[str, Any]:
    node = host.node or Node(host.name, {})
    ours, foreign, pledged = [], [], []
    occupied: Counter[str] = Counter()
    for uid in host.occupants:
        grant = engine.ledger.grants[uid]
        if grant.standing is Standing.PLEDGED:
            pledged.append(uid)
        elif not grant.accounts:
            occupied.update(dict(grant.pod.shape.request))
            foreign += [Row(grant.pod, host.name)] if pods else []
        elif pods:
            ask = engine.pods.asks.get(uid) or engine.holds.by_uid[uid]
            ours.append(placed_row(engine, ask, host.name))
    if reservation := engine.book.by_account.get(host):
        pledged += reservation.uids
    used = Counter(host.used) - Counter(engine.ledger.part(host, Standing.PLEDGED))
    capacity, allocated = amounts(host.max), amounts(used - occupied)
    return {
        "node_id": host.name,
        "attributes": {
            "si.io/hostname": host.name,
            "si.io/rackname": "/rack-default",
            "si/node-partition": f"[{CLUSTER_ID}]{PARTITION}",
        },
        "capacity": capacity,
        "allocated": allocated,
        "occupied": amounts(occupied),
        "available": amounts({name: n - used[name] for name, n in host.max.items()}),
        "utilized": percents(allocated, capacity),
        "allocations": as_allocations(ours),
        "foreign_allocations": as_allocations(foreign),
        "schedulable": not node.cordoned,
        "is_reserved": bool(pledged),
        "reservations": pledged,
        "labels": node.labels,
        "taints": [f"{t.key}{'=' * bool(t.value)}{t.value}:{t.effect}" for t in node.taints],
    }


def _state(node: Node) -> NodeState:
    return "cordoned" if node.cordoned else "tainted" if node.taints else "ready"
