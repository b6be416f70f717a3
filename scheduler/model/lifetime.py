"""What bounds a pod's run."""

import math
from typing import NamedTuple

from msgspec import Struct


class JobKey(NamedTuple):
    namespace: str
    name: str
    uid: str


class Lifetime(Struct, frozen=True, gc=False):
    # `activeDeadlineSeconds`, or 0.
    deadline: int = 0
    grace: int = 30
    # `startTime`, from which the kubelet counts the deadline, or 0.
    started: int = 0
    # Only while the pod waits.
    job: JobKey | None = None

    def end_from(self, earliest_start: float) -> float:
        if not self.deadline:
            return math.inf
        return (self.started or earliest_start) + self.deadline + self.grace


USUAL = Lifetime()
