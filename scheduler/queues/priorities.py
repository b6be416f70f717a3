"""The highest of a changing collection of priorities."""


class Priorities:
    __slots__ = ("_counts", "size", "top")

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self.size = 0
        self.top: int | None = None

    def add(self, priority: int) -> bool:
        """Returns whether the top changed."""
        self.size += 1
        self._counts[priority] = self._counts.get(priority, 0) + 1
        if self.top is None or priority > self.top:
            self.top = priority
            return True
        return False

    def remove(self, priority: int) -> bool:
        """Returns whether the top changed."""
        self.size -= 1
        if left := self._counts[priority] - 1:
            self._counts[priority] = left
            return False
        del self._counts[priority]
        if priority != self.top:
            return False
        self.top = max(self._counts) if self._counts else None
        return True
