"""Where refused cohorts wait: for each blocker, a sparse copy of the tree of queues and apps.

A lot holds those children of one level that lead to the blocker's cohorts. It is either listed
in the lot above it, or offered to its level, where it competes with what is ready. Opening a
blocker offers only the root's lot, so it costs the same however many cohorts wait.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from scheduler.model.heap import Heap, Key
from scheduler.model.refusal import Shortage
from scheduler.model.shape import Shape

if TYPE_CHECKING:
    from scheduler.queues.app import Cohort

# A limit that is reached, or a shape for which no node will do.
Cause = Shortage | Shape


class Contender:
    """A queue, app or cohort, as it competes with its siblings."""

    __slots__ = ("above", "key", "sorted_in")

    def __init__(self, above: Level | None) -> None:
        self.above = above
        self.key: Key = ()
        self.sorted_in: dict[Lot, None] = {}

    def set_key(self, key: Key) -> None:
        self.key = key
        for lot in list(self.sorted_in) if self.sorted_in else ():
            lot.remove(self)
            lot.add(self)


class Level(Contender):
    """A queue or app, as the place where its children compete."""

    __slots__ = ("offered", "ready")

    def __init__(self, above: Level | None) -> None:
        super().__init__(above)
        self.ready: Heap[Contender] = Heap()
        self.offered: Heap[Lot] = Heap()


class Lot:
    """Sorted only when it is offered, so that keys can change at no cost to the lots that rest."""

    __slots__ = ("blocker", "level", "sorted", "unsorted")

    def __init__(self, blocker: Blocker, level: Level) -> None:
        self.blocker = blocker
        self.level = level
        self.sorted: Heap[Contender] = Heap()
        self.unsorted: dict[Contender, None] = {}

    def add(self, child: Contender) -> None:
        self.unsorted[child] = None
        if self in self.level.offered:
            self.offer()

    def remove(self, child: Contender) -> None:
        self.unsorted.pop(child, None)
        self.sorted.discard(child)
        child.sorted_in.pop(self, None)

    def offer(self) -> None:
        for child in self.unsorted:
            self.sorted.put(child, child.key)
            child.sorted_in[self] = None
        self.unsorted.clear()
        self.level.offered.put(self, self.sorted.first().key)


class Blocker:
    """All that some cohorts were refused for. It opens when none of that may hold any more."""

    __slots__ = ("causes", "cohorts", "lots", "watched")

    def __init__(self, causes: frozenset[Cause]) -> None:
        self.causes = causes
        self.watched: Cause | None = None
        self.cohorts: dict[Cohort, None] = {}
        self.lots: dict[Level, Lot] = {}

    @property
    def is_open(self) -> bool:
        return self.watched is None

    def enlist(self, child: Contender) -> None:
        level = child.above
        if level is None:
            return
        if level not in self.lots:
            self.lots[level] = Lot(self, level)
            self.enlist(level)
        self.lots[level].add(child)

    def delist(self, child: Contender) -> None:
        level = child.above
        if level is None:
            return
        lot = self.lots[level]
        lot.remove(child)
        if lot.sorted or lot.unsorted:
            if lot in level.offered:
                lot.offer()
            return
        del self.lots[level]
        if lot in level.offered:
            level.offered.discard(lot)
        else:
            self.delist(level)
