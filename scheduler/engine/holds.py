"""Pods that belong to no queue yet, each waiting for the things that could change that."""

from collections.abc import Hashable

from msgspec import Struct

from scheduler.model.refusal import Refusal
from scheduler.queues.app import Ask


class Hold(Struct, frozen=True):
    refusal: Refusal
    # Namespace names, (namespace, app id) pairs and queue paths. A new config wakes every hold.
    wake_on: tuple[Hashable, ...] = ()


class Holds:
    def __init__(self) -> None:
        self.held: dict[Ask, Hold] = {}
        self._waiting_on: dict[Hashable, dict[Ask, None]] = {}
        self.woken: dict[Ask, None] = {}

    def add(self, ask: Ask, hold: Hold) -> None:
        self.held[ask] = hold
        for subject in hold.wake_on:
            self._waiting_on.setdefault(subject, {})[ask] = None

    def discard(self, ask: Ask) -> None:
        self.woken.pop(ask, None)
        hold = self.held.pop(ask, None)
        for subject in set(hold.wake_on) if hold else ():
            del self._waiting_on[subject][ask]
            if not self._waiting_on[subject]:
                del self._waiting_on[subject]

    def wake(self, subject: Hashable) -> None:
        if subject in self._waiting_on:
            self.woken.update(self._waiting_on[subject])

    def wake_all(self) -> None:
        self.woken.update(dict.fromkeys(self.held))
