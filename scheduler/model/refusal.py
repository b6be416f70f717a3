"""Why a pod waits. One value serves its condition, its event and the metrics."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from scheduler.model.account import Account, Holder
from scheduler.model.resources import PODS, format_amount, roundest_between

# Stands in for a resource name where the limit is `maxapplications`.
APPS = "maxapplications"

# What follows this in a message is a reading of the moment, and no part of the cause.
_READING = re.compile(" The (?:pod asks for|gang asks for|gang has) ")
_GANG = re.compile(r"^Gang .* starts only when all its \d+ members fit\. ")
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
    WAITING_FOR_GANG = "WaitingForGang"
    WAITING_FOR_VICTIMS = "WaitingForVictims"
    BIND_REFUSED = "BindRefused"
    BIND_DELAYED = "BindDelayed"


class Refusal(Struct, frozen=True, gc=False):
    why: Why
    message: str
    # No node would help, so the pod takes no part of the quota that decides who asks for nodes.
    lies_with_pod: bool = False

    @property
    def cause(self) -> tuple[str, str]:
        """Equal for refusals that differ only in their counts, or in the name of their gang."""
        text = _GANG.sub("", _READING.split(self.message)[0])
        return self.why, ", ".join(sorted(_node_causes(text))) if _NODES in text else text

    def is_shown_by(self, reason: str, message: str) -> bool:
        """Whether an earlier text still names this cause, whatever its counts were."""
        return reason == self.why and _same_cause(message, self.message)


class Shortage(Struct, frozen=True):
    """An account that lacks one resource, or a slot for one more app."""

    account: Account
    resource: str
    asked: int

    @property
    def is_for_ever(self) -> bool:
        """Whether the ask exceeds the limit all by itself."""
        account = self.account
        return self.asked > (
            account.max_apps if self.resource == APPS else account.max[self.resource]
        )

    def persists(self) -> bool:
        account = self.account
        if self.resource == APPS:
            return 0 < account.max_apps < len(account.apps) + self.asked
        return self.resource in account.max and self.asked > account.open(self.resource)

    def simplified(self) -> "Shortage":
        """A lesser shortage that also holds now, and that many asks have in common."""
        account, name = self.account, self.resource
        if name == APPS:
            return self
        return Shortage(account, name, roundest_between(account.open(name), self.asked))

    def refusal(self, asker: str = "pod") -> Refusal:
        account = self.account
        if self.resource == APPS:
            return Refusal(Why.MAX_APPLICATIONS, f"{account} is at its {self._limit()}.")
        why = {Holder.USER: Why.USER_LIMIT, Holder.GROUP: Why.GROUP_LIMIT}.get(account.holder)
        if self.is_for_ever:
            cause = f"{account} can never hold this {asker} within its {self._limit()}."
        else:
            cause = f"{account} has too little left of its {self._limit()}."
        return Refusal(why or Why.QUEUE_MAX, cause + self._reading(asker))

    def spoken_for(self, asker: str = "pod") -> Refusal:
        """For a pod that lacks a node, and would lack quota once those ahead of it had one."""
        return Refusal(
            Why.QUOTA_SPOKEN_FOR,
            f"No node fits, and none is requested for this {asker}. {self.account} has a "
            f"{self._limit()}, and pods that wait ahead take the rest of it."
            f"{self._reading(asker)}",
        )

    def reserved(self, asker: str = "pod") -> Refusal:
        """For a pod that would fit, were the rest of the quota not withheld."""
        account = self.account
        text = f"{account} keeps the rest of its {self._limit()} for {account.withheld_for}."
        return Refusal(Why.QUOTA_SPOKEN_FOR, text + self._reading(asker))

    def _limit(self) -> str:
        if self.resource == APPS:
            return f"{APPS} of {self.account.max_apps}"
        word = "max" if self.account.holder is Holder.QUEUE else "limit"
        amount = format_amount(self.resource, self.account.max[self.resource])
        return f"{word} of {amount} {self.resource}"

    def _reading(self, asker: str) -> str:
        name = self.resource
        if name == APPS:
            return ""
        left = format_amount(name, max(0, self.account.max[name] - self.account.used.get(name, 0)))
        return f" The {asker} asks for {format_amount(name, self.asked)} {name}, with {left} left."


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
        message += f" The pod asks for {', and for '.join(readings)}."
    return Refusal(Why.NO_NODE, message)


def no_node_for(total: int, obstacle: str) -> Refusal:
    """For a cause that lies with the pod, whatever the nodes."""
    return Refusal(Why.NO_NODE, f"0/{total}{_NODES}{obstacle}.", lies_with_pod=True)


def too_few_places(request: Iterable[tuple[str, int]], count: int, places: int) -> Refusal:
    size = " and ".join(f"{format_amount(name, n)} {name}" for name, n in request if name != PODS)
    pods = f"{count} pods of {size}" if size else f"{count} pods"
    text = f"The nodes have too little room. The gang asks for {pods}, with room for {places}."
    return Refusal(Why.NO_NODE, text)


def no_domain(key: str) -> Refusal:
    return Refusal(Why.NO_NODE, f"No single domain of the node label {key} has room for them.")


def within_gang(name: str, members: int, lack: Refusal) -> Refusal:
    text = f"Gang {name} starts only when all its {members} members fit. {lack.message}"
    return Refusal(lack.why, text, lack.lies_with_pod)


@lru_cache(maxsize=1024)
def _same_cause(old: str, new: str) -> bool:
    old, new = _READING.split(old)[0], _READING.split(new)[0]
    if not (_NODES in old and _NODES in new) or old.startswith("Gang") != new.startswith("Gang"):
        return old == new
    old_causes, new_causes = _node_causes(old), _node_causes(new)
    # On a busy cluster, causes come and go with every pod and node. While the lack of room that
    # the pod shows still holds, further causes are not worth a write to every waiting pod.
    lacks_room = any(cause.startswith((lack_of(PODS), lack_of(""))) for cause in old_causes)
    return old_causes <= new_causes if lacks_room else old_causes == new_causes


def _node_causes(message: str) -> set[str]:
    entries = message.partition(_NODES)[2].removesuffix(".").split(", ")
    return {entry.partition(" ")[2] for entry in entries}
