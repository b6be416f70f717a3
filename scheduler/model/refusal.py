"""Why a pod waits. One value serves its condition, its event and the metrics."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from scheduler.model.account import Account, Holder
from scheduler.model.resources import PODS, format_amount, roundest_between

# Stands in for a resource name where the limit is `maxapplications`.
APPS = "maxapplications"

# What follows this in a message is a reading of the moment, and no part of the cause.
_READING = " The pod asks for "
_NODES = " nodes are available: "


class Why(StrEnum):
    """The reason of the pod's `PodScheduled=False` condition."""

    # The only reason that makes autoscalers add nodes.
    NO_NODE = "Unschedulable"
    QUEUE_MAX = "QueueMax"
    USER_LIMIT = "UserLimit"
    GROUP_LIMIT = "GroupLimit"
    MAX_APPLICATIONS = "MaxApplications"
    QUOTA_SPOKEN_FOR = "QuotaSpokenFor"
    NO_QUEUE = "NoQueue"
    NO_NAMESPACE = "NoNamespace"
    NO_CONFIG = "NoConfig"
    UNSUPPORTED = "Unsupported"
    INVALID = "InvalidAnnotation"
    WAITING_FOR_VOLUMES = "WaitingForVolumes"
    BIND_REFUSED = "BindRefused"
    BIND_DELAYED = "BindDelayed"


class Refusal(Struct, frozen=True, gc=False):
    why: Why
    message: str

    def is_shown_by(self, reason: str, message: str) -> bool:
        """Whether an earlier text still names this cause, whatever its counts were."""
        return reason == self.why and _same_cause(message, self.message)


class Shortage(Struct, frozen=True, gc=False):
    """An account that lacks one resource, or a slot for one more app."""

    account: Account
    resource: str
    asked: int

    def persists(self) -> bool:
        account = self.account
        if self.resource == APPS:
            return 0 < account.max_apps <= len(account.apps)
        limit = account.max.get(self.resource)
        return limit is not None and account.used.get(self.resource, 0) + self.asked > limit

    def simplified(self) -> "Shortage":
        """A lesser shortage that also holds now, and that many asks have in common."""
        account, name = self.account, self.resource
        if name == APPS:
            return self
        left = account.max[name] - account.used.get(name, 0)
        return Shortage(account, name, roundest_between(left, self.asked))

    def refusal(self) -> Refusal:
        account = self.account
        if self.resource == APPS:
            return Refusal(Why.MAX_APPLICATIONS, f"{account} is at its {self._limit()}.")
        why = {Holder.USER: Why.USER_LIMIT, Holder.GROUP: Why.GROUP_LIMIT}.get(account.holder)
        if self.asked > account.max[self.resource]:
            cause = f"{account} can never hold this pod within its {self._limit()}."
        else:
            cause = f"{account} has too little left of its {self._limit()}."
        return Refusal(why or Why.QUEUE_MAX, cause + self._reading())

    def spoken_for(self) -> Refusal:
        """For a pod that lacks a node, and would lack quota once those ahead of it had one."""
        return Refusal(
            Why.QUOTA_SPOKEN_FOR,
            f"No node fits, and none is requested for this pod. {self.account} has a "
            f"{self._limit()}, and pods that wait ahead take the rest of it.{self._reading()}",
        )

    def _limit(self) -> str:
        if self.resource == APPS:
            return f"{APPS} of {self.account.max_apps}"
        word = "max" if self.account.holder is Holder.QUEUE else "limit"
        amount = format_amount(self.resource, self.account.max[self.resource])
        return f"{word} of {amount} {self.resource}"

    def _reading(self) -> str:
        name = self.resource
        if name == APPS:
            return ""
        left = format_amount(name, max(0, self.account.max[name] - self.account.used.get(name, 0)))
        return f"{_READING}{format_amount(name, self.asked)} {name}, with {left} left."


def lack_of(resource: str) -> str:
    """kube-scheduler's words for a node that is short of a resource."""
    return "Too many pods" if resource == PODS else f"Insufficient {resource}"


def no_node(
    total: int, causes: Mapping[str, int], short: Iterable[tuple[str, int, int]]
) -> Refusal:
    """`short` lists (resource, asked, the most that an otherwise suitable node has free)."""
    entries = sorted(f"{count} {cause}" for cause, count in causes.items())
    message = f"0/{total}{_NODES}{', '.join(entries) or 'the cluster has no nodes'}."
    readings = [
        f"{format_amount(name, asked)} {name}, "
        f"with at most {format_amount(name, free)} free on a node"
        for name, asked, free in short
        if name != PODS
    ]
    if readings:
        message += f"{_READING}{', and for '.join(readings)}."
    return Refusal(Why.NO_NODE, message)


def no_node_for(total: int, obstacle: str) -> Refusal:
    """For a cause that lies with the pod, whatever the nodes."""
    return Refusal(Why.NO_NODE, f"0/{total}{_NODES}{obstacle}.")


@lru_cache(maxsize=1024)
def _same_cause(old: str, new: str) -> bool:
    old, new = old.partition(_READING)[0], new.partition(_READING)[0]
    if not (_NODES in old and _NODES in new):
        return old == new
    old_causes, new_causes = _node_causes(old), _node_causes(new)
    # On a busy cluster, causes come and go with every pod and node. While the lack of room that
    # the pod shows still holds, further causes are not worth a write to every waiting pod.
    lacks_room = any(cause.startswith((lack_of(PODS), lack_of(""))) for cause in old_causes)
    return old_causes <= new_causes if lacks_room else old_causes == new_causes


def _node_causes(message: str) -> set[str]:
    entries = message.partition(_NODES)[2].removesuffix(".").split(", ")
    return {entry.partition(" ")[2] for entry in entries}
