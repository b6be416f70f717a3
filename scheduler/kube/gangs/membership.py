"""What a pod says about its gang, in whichever dialect, and what its bind has recorded."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from scheduler.kube import keys
from scheduler.kube.gangs import pod_groups, task_groups
from scheduler.kube.gangs.locality import read_locality
from scheduler.kube.schema import Metadata
from scheduler.model.gang import Declaration, Membership, Progress

_ANY_SIZE = Membership(declaration=Declaration(min_members=1))


def read_membership(pod: Metadata) -> Membership | None:
    if not pod.annotations:
        return pod_groups.read_membership(pod)
    found = task_groups.read_membership(pod.namespace, pod.annotations)
    found = found or pod_groups.read_membership(pod)
    locality = read_locality(pod.annotations, pod.labels)
    # Without a gang, ours still keeps an app together, and Kueue's is for Kueue to act on.
    if locality and (found or locality.pod_set is None):
        return replace(found or _ANY_SIZE, locality=locality)
    return found


def progress_annotation(progress: Progress) -> dict[str, str]:
    return {keys.RECORDED_GANG: msgspec.json.encode(progress).decode()}


def read_progress(annotations: Mapping[str, str]) -> Progress | None:
    try:
        return msgspec.json.decode(annotations[keys.RECORDED_GANG], type=Progress)
    except (KeyError, msgspec.DecodeError, RecursionError):
        return None
