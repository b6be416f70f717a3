"""A priority queue whose items can be moved and removed."""

from collections.abc import Hashable
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any, TypeVar

T = TypeVar("T", bound=Hashable)
Key = tuple[Any, ...]


class Heap(dict[T, Key]):
    """Maps each item to its entry, which is its key followed by the item's id and the item.

    Items with equal keys come in no set order. Being a dict keeps size, truth and iteration at C
    speed; change it only through `put` and `discard`.
    """

    __slots__ = ("_entries",)

    def __init__(self) -> None:
        # Replaced entries stay here until they surface or outnumber the live ones.
        self._entries: list[Key] = []

    def put(self, item: T, key: Key) -> None:
        entries = self._entries
        old = self.get(item)
        # The id keeps items from being compared, as when a new one has a removed one's key.
        self[item] = entry = key + (id(item), item)  # noqa: RUF005 (twice as fast)
        if old is None:
            heappush(entries, entry)
        elif old is entries[0]:
            heapreplace(entries, entry)
        else:
            heappush(entries, entry)
            self._compact()

    def discard(self, item: T) -> None:
        entry = self.pop(item, None)
        if entry is None:
            return
        if entry is self._entries[0]:
            heappop(self._entries)
        self._compact()

    def first(self) -> T:
        entries = self._entries
        # Without replaced entries there is nothing to check.
        item: T = entries[0][-1] if len(entries) == len(self) else self.first_entry()[-1]
        return item

    def first_entry(self) -> Key:
        entries = self._entries
        while self.get(entries[0][-1]) is not entries[0]:
            heappop(entries)
        return entries[0]

    def _compact(self) -> None:
        if len(self._entries) > 2 * len(self):
            self._entries = list(self.values())
            heapify(self._entries)
