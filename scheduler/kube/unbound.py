"""What the writers must know of our unbound pods, beyond what the engine does."""

import time

from msgspec import Struct

from scheduler.kube.schema import Condition, PodJson
from scheduler.model.refusal import Refusal

NO_CONDITION = Condition()


class UnboundPod(Struct, gc=False):
    first_seen: float
    version: str = ""
    condition: Condition = NO_CONDITION
    # The engine's latest word, which the condition should match.
    refusal: Refusal | None = None
    # The API server has taken its bind, which the watch has yet to show.
    is_bound: bool = False


class Unbound(dict[str, UnboundPod]):
    """By UID. A pod leaves when the watch shows it bound or gone."""

    def see(self, pod: PodJson) -> None:
        entry = self.get(pod.metadata.uid)
        if entry is None:
            entry = self[pod.metadata.uid] = UnboundPod(time.monotonic())
        entry.version = pod.metadata.resource_version
        entry.condition = NO_CONDITION
        for condition in pod.status.conditions:
            if condition.type == "PodScheduled":
                entry.condition = condition
