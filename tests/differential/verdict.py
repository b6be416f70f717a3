"""What a scheduler says about one pod."""

import re
from collections import Counter
from typing import NamedTuple

_LEAD = " nodes are available: "
_OTHER = "node(s) had other obstacles"
_BOUND = (
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
)
_UNBOUND = (
    "node(s) didn't find available persistent volumes to bind",
    "node(s) did not have enough free storage",
)
# Fairlead also names the taint and the claim. It does not name the pod, as equal pods share a text.
_DETAILS = (
    (r"taint \{.*\}", "taint(s)"),
    (r"(immediate PersistentVolumeClaims) \(.*\)", r"\1"),
    (r"created for pod \S+", "created for this pod"),
)


class Verdict(NamedTuple):
    nodes: frozenset[str]
    # The number of nodes under each cause. A cause that lies with the pod has None.
    causes: dict[str, int | None]


def causes_in(message):
    listing = message.partition(_LEAD)[2].partition(". ")[0].removesuffix(".")
    if not listing[:1].isdigit():
        return {listing or message: None}
    entries = (entry.partition(" ") for entry in listing.split(", "))
    return {cause: int(count) for count, _, cause in entries}


def differences(ours, theirs):
    """Between Fairlead's verdict and kube-scheduler's, in words. Empty if they agree."""
    if ours.nodes != theirs.nodes:
        return f"Fairlead admits {sorted(ours.nodes)}, kube-scheduler {sorted(theirs.nodes)}"
    if not _same_causes(_without_detail(ours.causes), _without_detail(theirs.causes)):
        return f"Fairlead counts {ours.causes}, kube-scheduler {theirs.causes}"
    return ""


def _without_detail(causes):
    plain = Counter()
    for cause, count in causes.items():
        for pattern, replacement in _DETAILS:
            cause = re.sub(pattern, replacement, cause)
        plain[cause] += count or 1
    return plain


def _same_causes(ours, theirs):
    missing, surplus = theirs - ours, ours - theirs
    # Fairlead lists only so many causes, and sums up the rest.
    unlisted = surplus.pop(_OTHER, 0)
    # kube-scheduler counts a node twice if it fails both a bound claim and an unbound one.
    twice = sum(missing[cause] for cause in _UNBOUND)
    twice = min(twice, sum(theirs[cause] for cause in _BOUND))
    return not surplus and missing.total() - twice <= unlisted <= missing.total()
