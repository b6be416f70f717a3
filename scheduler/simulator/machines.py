"""Nodes that are given as `COUNT:RESOURCE=AMOUNT,...`."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from scheduler.config.problems import describe
from scheduler.model.resources import CPU, MEMORY, PODS
from scheduler.simulator.errors import InputError
from scheduler.simulator.files import Item
from scheduler.simulator.traces.cells import checked_amount

MAX_NODES = 50_000
_FORM = re.compile(r"\s*([1-9]\d{0,9})\s*:(.+)")
_SHORT_NAMES = {"gpu": "nvidia.com/gpu", "vcore": CPU}


def node_items(source: str, pools: Iterable[str]) -> Iterator[Item]:
    total = 0
    for index, text in enumerate(pools, 1):
        try:
            number, room = _pool(text)
        except ValueError as error:
            raise InputError(f"{source}: {error}") from None
        if (total := total + number) > MAX_NODES:
            raise InputError(f"{source}: more than {MAX_NODES:,} nodes. Give fewer with --nodes.")
        for serial in range(1, number + 1):
            body = {"metadata": {"name": f"pool-{index}-{serial}"}, "status": {"capacity": room}}
            yield Item(source, "v1", "Node", msgspec.json.encode(body))


def _pool(text: str) -> tuple[int, dict[str, str]]:
    found, room = _FORM.fullmatch(text), {}
    if not found or not all("=" in each for each in found[2].split(",")):
        raise ValueError(f"{describe(text)} is not of the form 32:cpu=16,memory=64Gi,gpu=4")
    for each in found[2].split(","):
        name, _, amount = map(str.strip, each.partition("="))
        name = _SHORT_NAMES.get(name, name)
        if name not in (CPU, MEMORY, PODS) and "/" not in name:
            raise ValueError(f"{describe(name)} is not cpu, memory, gpu, pods or a name with a /")
        checked_amount(name, amount)
        room[name] = amount
    return int(found[1]), room
