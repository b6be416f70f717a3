"""What queues and users have used over time.

A meter is replaced only when its rate changes, and is read at any later time by a formula. So
time costs nothing as it passes, and a copy of the table of meters is a snapshot.
"""

from collections.abc import Iterable, Mapping
from heapq import nlargest
from typing import Annotated

from msgspec import Meta, Struct

# The path of a queue, and a user in it or `WHOLE_QUEUE`.
Subject = tuple[str, str]
WHOLE_QUEUE = ""
# Meters of users and dynamic queues that have nothing running. The lightest go first.
MAX_IDLE = 2000
_IDLE_AFTER_PRUNING = MAX_IDLE * 9 // 10
# How fast an idle meter loses its claim to be kept, if it has no half-life.
_FADING_SECONDS = 7 * 86400.0

# The bounds are checked when a saved history is read, and keep all sums finite.
_Number = Annotated[float, Meta(ge=0, le=1e40)]
Amounts = Mapping[str, _Number]
NOTHING: Amounts = {}


class Meter(Struct, frozen=True, gc=False):
    since: _Number
    at: _Number
    # What has been in use from `at` on.
    rate: Amounts
    # Amounts times seconds, from `since` to `at`.
    total: Amounts
    # Zero where no order depends on `mean`, which is then empty.
    half_life: _Number
    # The average use up to `at`, in which a moment's weight halves with each half-life of age.
    mean: Amounts

    def total_at(self, now: float) -> Amounts:
        total, elapsed = dict(self.total), now - self.at
        if elapsed > 0:
            for name, amount in self.rate.items():
                total[name] = total.get(name, 0) + amount * elapsed
        return total

    def mean_at(self, now: float) -> Amounts:
        if not self.half_life or now <= self.at:
            return self.mean
        kept = 0.5 ** ((now - self.at) / self.half_life)
        mean = {name: amount * kept for name, amount in self.mean.items()}
        for name, amount in self.rate.items():
            mean[name] = mean.get(name, 0) + amount * (1 - kept)
        return mean

    def turned(self, now: float, rate: Amounts, half_life: float) -> "Meter":
        """The meter that goes on from here at another rate."""
        mean = self.mean_at(now) if half_life else NOTHING
        return Meter(self.since, now, rate, self.total_at(now), half_life, mean)


Meters = dict[Subject, Meter]


class History:
    def __init__(self) -> None:
        self.now = 0.0
        self.meters: Meters = {}
        self._idle: dict[Subject, None] = {}

    def past(self, subject: Subject) -> Amounts:
        meter = self.meters.get(subject)
        return meter.mean_at(self.now) if meter else NOTHING

    def put(self, subject: Subject, meter: Meter, is_permanent: bool) -> None:
        self.meters[subject] = meter
        if meter.rate or is_permanent:
            self._idle.pop(subject, None)
        else:
            self._idle[subject] = None

    def prune(self) -> None:
        if len(self._idle) > MAX_IDLE:
            kept = dict.fromkeys(heaviest(self.meters, self._idle, _IDLE_AFTER_PRUNING, self.now))
            for subject in self._idle.keys() - kept.keys():
                del self.meters[subject]
            self._idle = kept


def heaviest(meters: Meters, among: Iterable[Subject], number: int, now: float) -> list[Subject]:
    """By their part in all use, so that a crowd of brief users cannot erase a heavy one's past."""
    root = meters.get(("root", WHOLE_QUEUE))
    in_all = root.total_at(now) if root else NOTHING

    def weight(subject: Subject) -> float:
        meter = meters[subject]
        parts = [n / in_all[name] for name, n in meter.total_at(now).items() if in_all.get(name)]
        idle_for = 0 if meter.rate else max(0, now - meter.at)
        fading: float = 0.5 ** (idle_for / (meter.half_life or _FADING_SECONDS))
        return max(parts, default=0) * fading

    return nlargest(number, among, key=weight)
