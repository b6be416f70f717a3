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
_MAX_KEY_LENGTH = 320


def read_locality(annotations: Mapping[str, str], labels: Mapping[str, str]) -> Locality | None:
    """Ours hold for the whole gang. Kueue's hold for the pods of one pod set."""
    for annotation, is_required in _KEYS:
        if key := annotations.get(annotation, "").strip()[:_MAX_KEY_LENGTH]:
            if not annotation.startswith(_KUEUE):
                return Locality(key, is_required)
            pod_set = annotations.get(f"{_KUEUE}podset-group-name") or labels.get(f"{_KUEUE}podset")
            return Locality(key, is_required, pod_set or "")
    return None
