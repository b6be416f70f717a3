"""The last hour of each queue's usage and demand, for the dashboard's charts."""

import asyncio
import time
from array import array
from collections import deque
from heapq import nsmallest

from aiohttp import web

from scheduler.engine.engine import Engine
from scheduler.engine.views import Pending
from scheduler.web.calls import Asker

EVERY_SECONDS = 10
POINTS = 360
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

    async def run(self) -> None:
        while True:
            self.add(time.time(), await self._ask(_read))
            await asyncio.sleep(EVERY_SECONDS)

    def add(self, at: float, reading: _Reading) -> None:
        self.times.append(at)
        self.by_queue = {path: self.by_queue.get(path) or ({}, {}) for path in reading}
        for path, both in reading.items():
            for series, amounts in zip(self.by_queue[path], both, strict=True):
                _extend(series, amounts)


SAMPLES = web.AppKey("samples", Samples)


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
