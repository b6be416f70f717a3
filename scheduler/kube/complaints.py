"""Keeps an outage, which fails every request alike, down to a few lines of log."""

import logging
import time
from collections import Counter
from collections.abc import Hashable

_QUIET_SECONDS = 60.0


class Complaints:
    def __init__(self, logger: logging.Logger, level: int = logging.WARNING) -> None:
        self._logger = logger
        self._level = level
        self._quiet_until: dict[Hashable, float] = {}
        self._unsaid: Counter[Hashable] = Counter()

    def add(self, cause: Hashable, text: str, error: Exception | None = None) -> None:
        """Logs one line a minute for each cause. Causes are kept for ever, so they must be few."""
        now = time.monotonic()
        if now < self._quiet_until.get(cause, 0.0):
            self._unsaid[cause] += 1
            return
        self._quiet_until[cause] = now + _QUIET_SECONDS
        if unsaid := self._unsaid.pop(cause, 0):
            text += f" ({unsaid} more since the last such line)"
        self._logger.log(self._level, "%s", text, exc_info=error)
