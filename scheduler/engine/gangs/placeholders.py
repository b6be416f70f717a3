"""The placeholder pods that YuniKorn has left. They are evicted, and holds take their place.

Until it has gone, one takes room on its node like another scheduler's pod. It is never bound, and
never charged to a queue.
"""

from collections import Counter

from scheduler.engine.timers import Timers
from scheduler.model.effects import Effect, Evict, Victim
from scheduler.model.eviction import Motive
from scheduler.model.gang import GangKey
from scheduler.model.objects import Pod

_RETRY_SECONDS = 30.0
_NOTE = "It is a placeholder of YuniKorn's, and Fairlead holds a gang's room without them."


class Placeholders:
    def __init__(self, timers: Timers, effects: list[Effect]) -> None:
        self._timers = timers
        self._effects = effects
        self.pods: dict[str, Pod] = {}
        self._roles: dict[GangKey, Counter[str]] = {}
        self._due: dict[str, None] = {}

    def see(self, pod: Pod) -> None:
        assert pod.placeholder
        self.forget(pod.uid)
        self.pods[pod.uid] = pod
        # One without a node has no room to pass on, and anyone may create it.
        if pod.node:
            self._roles.setdefault(pod.placeholder.gang, Counter())[pod.placeholder.role] += 1
        if not pod.terminating:
            self._evict_soon(pod.uid)

    def forget(self, uid: str) -> None:
        pod = self.pods.pop(uid, None)
        if pod is None:
            return
        self._due.pop(uid, None)
        self._timers.cancel(self._evict_soon, uid)
        if pod.placeholder and pod.node:
            self._roles[pod.placeholder.gang] -= Counter([pod.placeholder.role])
            if not self._roles[pod.placeholder.gang]:
                del self._roles[pod.placeholder.gang]

    def roles_of(self, gang: GangKey) -> dict[str, int]:
        return dict(self._roles.get(gang, {}))

    def evict_due(self) -> None:
        """Call it after the gangs' review, so that their holds come first."""
        for uid in self._due:
            self._effects.append(Evict((Victim(self.pods[uid], Motive.PLACEHOLDER, _NOTE),)))
            self._timers.call_later(_RETRY_SECONDS, self._evict_soon, uid)
        self._due.clear()

    def _evict_soon(self, uid: str) -> None:
        self._due[uid] = None
