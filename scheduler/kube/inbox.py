"""Collects events on the event loop and hands them to the scheduling thread in batches."""

import asyncio

from scheduler.engine.thread import EngineThread
from scheduler.model.events import Event


class Inbox:
    def __init__(self, engine: EngineThread) -> None:
        self._engine = engine
        self._loop = asyncio.get_running_loop()
        self._batch: list[Event] = []

    def post(self, event: Event) -> None:
        if not self._batch:
            self._loop.call_soon(self.flush)
        self._batch.append(event)

    def flush(self) -> None:
        if self._batch:
            batch, self._batch = self._batch, []
            self._engine.post(batch)
