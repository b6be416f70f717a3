"""Who waits for what."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Subscriptions(Generic[T]):
    def __init__(self) -> None:
        self.subjects_of: dict[T, frozenset[Hashable]] = {}
        self._waiting_on: dict[Hashable, dict[T, None]] = {}
        # Stays here until discarded or added again.
        self.woken: dict[T, None] = {}

    def add(self, waiter: T, subjects: Iterable[Hashable]) -> None:
        self.discard(waiter)
        self.subjects_of[waiter] = distinct = frozenset(subjects)
        for subject in distinct:
            self._waiting_on.setdefault(subject, {})[waiter] = None

    def discard(self, waiter: T) -> None:
        self.woken.pop(waiter, None)
        for subject in self.subjects_of.pop(waiter, ()):
            waiters = self._waiting_on.get(subject)
            if waiters is not None:
                waiters.pop(waiter, None)
                if not waiters:
                    del self._waiting_on[subject]

    def wake(self, subject: Hashable) -> None:
        # Taken, so that a subject that changes a thousand times costs its waiters only once.
        if waiters := self._waiting_on.pop(subject, None):
            self.woken.update(waiters)

    def waiting_on(self, subject: Hashable) -> list[T]:
        return list(self._waiting_on.get(subject, ()))

    def wake_all(self) -> None:
        self.woken.update(dict.fromkeys(self.subjects_of))
