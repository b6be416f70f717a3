"""What a pod says about its gang, in whichever dialect, and what its bind has recorded."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from scheduler.kube import keys
from scheduler.kube.gangs import pod_groups, task_groups
from scheduler.kube.gangs.locality import read_localities
from scheduler.kube.schema import Metadata
from scheduler.model.gang import MAX_DOMAINS, MAX_RESOURCES, Declaration, Membership, Progress
from scheduler.model.resources import MAX_AMOUNT

_ANY_SIZE = Membership(declaration=Declaration(min_members=1))


def read_membership(pod: Metadata) -> Membership | None:
    if not pod.annotations:
        return pod_groups.read_membership(pod)
    found = task_groups.read_membership(pod.namespace, pod.annotations)
    found = found or pod_groups.read_membership(pod)
    localities = read_localities(pod.annotations, pod.labels)
    # Without a gang, ours still keeps an app together, and Kueue's is for Kueue to act on.
    if localities and (found or any(each.pod_set is None for each in localities)):
        return replace(found or _ANY_SIZE, localities=localities)
    return found


def progress_annotation(progress: Progress) -> dict[str, str]:
    return {keys.RECORDED_GANG: msgspec.json.encode(progress).decode()}


def read_progress(annotations: Mapping[str, str]) -> Progress | None:
    """None unless we could have written it, since whoever owns the pod can edit it."""
    try:
        progress = msgspec.json.decode(annotations[keys.RECORDED_GANG], type=Progress)
    except (KeyError, msgspec.DecodeError, RecursionError):
        return None
    numbers = (
        progress.started,
        progress.step,
        *progress.held.values(),
        *progress.unshaped.values(),
    )
    is_small = len(progress.unshaped) <= 2 * MAX_RESOURCES and len(progress.domains) <= MAX_DOMAINS
    return progress if is_small and all(0 <= number <= MAX_AMOUNT for number in numbers) else None
