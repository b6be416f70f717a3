"""The last hour of each queue's usage and demand, and the last day of the cluster's totals."""

import asyncio
import time
from array import array
from collections import deque
from heapq import nsmallest
from itertools import count

from aiohttp import web

from scheduler.engine.engine import Engine
from scheduler.engine.views import Pending, allocated
from scheduler.model.resources import PODS
from scheduler.web.calls import Asker

EVERY_SECONDS = 10
POINTS = 360
MINUTES = 1440
# Those nearest the root. Each takes about 10 kB.
MAX_QUEUES = 2000

# By queue, the used and the pending amounts.
_Reading = dict[str, tuple[dict[str, int], dict[str, int]]]
# By resource. A series may have begun later than the times have.
Series = dict[str, "array[float]"]


class Samples:
    def __init__(self, ask: Asker) -> None:
        self._ask = ask
        self.times: deque[float] = deque(maxlen=POINTS)
        self.by_queue: dict[str, tuple[Series, Series]] = {}
        # For each minute its time, the running apps and their pods.
        self.totals: deque[tuple[float, int, int]] = deque(maxlen=MINUTES)

    async def run(self) -> None:
        # Until then the cluster would seem empty.
        while not await self._ask(lambda engine: engine.has_listed):
            await asyncio.sleep(0.2)
        for turn in count():
            if turn * EVERY_SECONDS % 60 == 0:
                self.totals.append((time.time(), *await self._ask(running_totals)))
            self.add(time.time(), await self._ask(_read))
            await asyncio.sleep(EVERY_SECONDS)

    def add(self, at: float, reading: _Reading) -> None:
        self.times.append(at)
        self.by_queue = {path: self.by_queue.get(path) or ({}, {}) for path in reading}
        for path, both in reading.items():
            for series, amounts in zip(self.by_queue[path], both, strict=True):
                _extend(series, amounts)


SAMPLES = web.AppKey("samples", Samples)


def running_totals(engine: Engine) -> tuple[int, int]:
    """The apps that run, and their pods."""
    root, holds = engine.tree.root.account, engine.holds.by_uid
    pods = allocated(root, engine.ledger).get(PODS, 0) - sum(map(engine.ledger.stays, holds))
    return len(root.apps), pods


def _read(engine: Engine) -> _Reading:
    queues = nsmallest(MAX_QUEUES, engine.tree.queues.values(), key=lambda q: len(q.lineage))
    known, pending = engine.nodes.capacity, Pending(engine)
    return {
        # Pods may ask for resources of any name, and must not add series.
        queue.path: (
            dict(queue.account.used),
            {n: a for n, a in pending.of(queue).items() if n in known},
        )
        for queue in queues
    }


def _extend(series: Series, amounts: dict[str, int]) -> None:
    for name in {*series, *amounts}:
        values = series.setdefault(name, array("f"))
        values.append(amounts.get(name, 0))
        del values[:-POINTS]
        if not (values[-1] or any(values)):
            del series[name]
