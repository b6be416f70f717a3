"""Judges whether the watch of one kind still keeps its mirror current."""

import time
from collections.abc import Callable

from scheduler.kube.api import SILENCE_SECONDS

# A shorter gap is no worse than a slow watch, and the next watch replays what it has hidden.
GAP_SECONDS = 5
# A watch that ends sooner, with nothing said, is no sign of health.
_BRIEF_SECONDS = 1.0


class Vigil:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._opened_at: float | None = None
        # When a list or a watch last gave a sign of health.
        self._heard_at = 0.0

    def listed(self) -> None:
        self._opened_at = None
        self.heard()

    def opened(self) -> None:
        self._opened_at = self._clock()

    def heard(self) -> None:
        self._heard_at = self._clock()

    def closed(self) -> None:
        if _BRIEF_SECONDS < self._silence() < SILENCE_SECONDS:
            self.heard()
        self._opened_at = None

    def lapse(self) -> str:
        """Why the mirror can no longer be trusted, if so."""
        if self._silence() > SILENCE_SECONDS:
            return f"the watch has been silent for {SILENCE_SECONDS} s"
        # Opening proves nothing yet, or brief watches in a row would hide any gap.
        gap_ends_at = self._clock() if self._opened_at is None else self._opened_at
        if gap_ends_at > self._heard_at + GAP_SECONDS:
            return f"no watch has worked for {GAP_SECONDS} s"
        return ""

    def _silence(self) -> float:
        """Of the watch that is open."""
        if self._opened_at is None:
            return 0.0
        return self._clock() - max(self._opened_at, self._heard_at)
