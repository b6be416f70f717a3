"""The annotations that keep a gang within one domain of a node label."""

from collections.abc import Mapping

from scheduler.kube import keys
from scheduler.model.gang import Locality

_KUEUE = "kueue.x-k8s.io/"
_KEYS = (
    (keys.REQUIRED_TOPOLOGY, True),
    (f"{_KUEUE}podset-required-topology", True),
    (keys.PREFERRED_TOPOLOGY, False),
    (f"{_KUEUE}podset-preferred-topology", False),
)
# Longer than any label key, so that what is cut off still matches no node.
_MAX_LENGTH = 320


def read_localities(
    annotations: Mapping[str, str], labels: Mapping[str, str]
) -> tuple[Locality, ...]:
    """Ours hold for the whole gang. Kueue's hold for the pods of one pod set."""
    found = []
    for annotation, is_required in _KEYS:
        if key := annotations.get(annotation, "").strip()[:_MAX_LENGTH]:
            name = annotations.get(f"{_KUEUE}podset-group-name") or labels.get(f"{_KUEUE}podset")
            pod_set = (name or "")[:_MAX_LENGTH] if annotation.startswith(_KUEUE) else None
            found.append(Locality(key, is_required, pod_set))
    return tuple(found)
