"""Calls that are due at a later time."""

import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import Any, TypeVar

from scheduler.model.heap import Heap

T = TypeVar("T", bound=Hashable)


class Timers:
    def __init__(self) -> None:
        self.now = 0.0
        self._calls: Heap[tuple[Callable[[Any], None], Hashable]] = Heap()
        self._serials = count()

    def call_later(self, delay: float, callback: Callable[[T], None], subject: T) -> None:
        """Replaces an earlier timer for the same call."""
        self._calls.put((callback, subject), (self.now + delay, next(self._serials)))

    def cancel(self, callback: Callable[[T], None], subject: T) -> None:
        self._calls.discard((callback, subject))

    def is_set(self, callback: Callable[[T], None], subject: T) -> bool:
        return (callback, subject) in self._calls

    @property
    def next_due(self) -> float:
        due: float = self._calls[self._calls.first()][0] if self._calls else math.inf
        return due

    def run_due(self) -> None:
        while self.next_due <= self.now:
            callback, subject = call = self._calls.first()
            self._calls.discard(call)
            callback(subject)
