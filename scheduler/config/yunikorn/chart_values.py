"""The differences in the values of YuniKorn's Helm chart."""

from collections.abc import Iterator

from scheduler.config.document import Document
from scheduler.config.problems import Problem
from scheduler.config.yunikorn.difference import Difference, mapping_at, text_at
from scheduler.config.yunikorn.keys import FILTERING, OPT_IN, compare_key

_NO_SUCH_VALUE = "has no such value in its chart"
_NAMESPACE_LISTS = ("processNamespaces", "bypassNamespaces", "labelNamespaces", "noLabelNamespaces")


def _moved(what: str, to: str) -> Difference:
    return Difference(f"takes {what} from here", _NO_SUCH_VALUE, f"move it to {to}")


def _gone(what: str) -> Difference:
    return Difference(f"sets up {what} with this", _NO_SUCH_VALUE)


_VALUES = {
    "yunikornDefaults": _moved("its ConfigMap's keys", "`settings`"),
    "configuration": _moved("the queue file", "`queues`"),
    "placeHolderImage": _moved("the placeholders' image", "service.placeholderImage in `settings`"),
    "schedulerSecurityContext": _moved("its container's security context", "`securityContext`"),
    "embedAdmissionController": Difference(
        "sets schedulerName in all namespaces if this is true, and checks no identity if not",
        f"{_NO_SUCH_VALUE}: it checks identities, and sets schedulerName where asked to",
        f"{OPT_IN}, or for false set admissionPolicy.enabled to false",
    ),
    "serviceAccount": _gone("its service account"),
    "service": _gone("its Service"),
    "hostNetwork": _gone("its network"),
    **dict.fromkeys(
        ("admissionController", "admissionPodSecurityContext", "admissionContainerSecurityContext"),
        _gone("its admission controller"),
    ),
    **dict.fromkeys(
        ("enableWebService", "web", "webSecurityContext", "ingress"), _gone("its web UI")
    ),
    **dict.fromkeys(("goGC", "goMemoryLimitPercentage", "goMemoryLimit"), _gone("the Go runtime")),
}
_IMAGE = Difference(
    "runs its own image from here", "would try to run the same one", "name Fairlead's image"
)

YUNIKORN_VALUES = tuple(_VALUES)


def compare_values(doc: Document) -> Iterator[Problem]:
    for key, difference in _VALUES.items():
        value, line = doc.find((key,))
        if value:
            yield difference.on_line(line, key)
    for key in ("repository", "tag"):
        text = text_at(doc, ("image", key))
        if "yunikorn" in text or text.startswith("scheduler-"):
            yield _IMAGE.on_line(doc.find(("image", key))[1], f"image.{key}")
    for key in mapping_at(doc, ("admissionController",)):
        at = ("admissionController", key)
        if key in _NAMESPACE_LISTS and (found := compare_key(FILTERING + key, text_at(doc, at))):
            yield found.on_line(doc.find(at)[1], ".".join(at))
