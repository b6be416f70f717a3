"""Collects events on the event loop and hands them to the scheduling thread in batches."""

import asyncio

from scheduler.engine.thread import EngineThread
from scheduler.model.events import BindAnswered, Event, PodSeen

# Far less than the binds in flight take, so the writers never run dry meanwhile.
_UNHURRIED_SECONDS = 0.02


class Inbox:
    def __init__(self, engine: EngineThread) -> None:
        self._engine = engine
        self._loop = asyncio.get_running_loop()
        self._batch: list[Event] = []
        self._is_urgent = False

    def post(self, event: Event) -> None:
        if not self._is_urgent:
            if not _only_confirms(event):
                self._is_urgent = True
                self._loop.call_soon(self._flush)
            elif not self._batch:
                self._loop.call_later(_UNHURRIED_SECONDS, self._flush)
        self._batch.append(event)

    def _flush(self) -> None:
        batch, self._batch, self._is_urgent = self._batch, [], False
        if batch:
            self._engine.post(batch)


def _only_confirms(event: Event) -> bool:
    """News of a pod that we placed can wait for company: waking the thread costs more than it."""
    if isinstance(event, PodSeen):
        return event.pod.record is not None
    return isinstance(event, BindAnswered)
