"""What a pod asks of its node and its neighbours, and what it means for them."""

from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from scheduler.kube.affinity import NO_AFFINITIES, read_affinities, read_spreads, weigh_spreads
from scheduler.kube.rule_limits import MAX_TOLERATIONS, MAX_VOLUMES, Weight, above
from scheduler.kube.schema import PodJson
from scheduler.kube.text_cache import SHORT_TEXT
from scheduler.model.shape import (
    Constraints,
    Disk,
    Mount,
    Needs,
    Preferences,
    Presence,
    Spread,
    Token,
)

T = TypeVar("T")

_EVERY_ADDRESS = "0.0.0.0"
_NO_PREFERENCES = Preferences()
_MAX_SHARED_ITEMS = 64


def _itself(value: T) -> T:
    return value


# Equal pods share one object, which saves memory and makes comparing them instant.
shared = _itself if TYPE_CHECKING else lru_cache(maxsize=8192)(_itself)


class PodRules:
    def __init__(self, pod: PodJson) -> None:
        self._pod = pod
        spec, namespace = pod.spec, pod.metadata.namespace
        self._affinities = (
            read_affinities(bytes(spec.affinity), namespace) if spec.affinity else NO_AFFINITIES
        )
        self._held: list[Token] = []
        self._ports: list[Token] = []
        self._exclusive_disks: list[Token] = []
        self._disks: list[Disk] = []
        self._mounts: list[Mount] = []
        self._read_ports()
        self._read_volumes()

    def weight(self) -> Weight:
        spec, weight = self._pod.spec, self._affinities.weight
        if text := spec.topology_spread_constraints:
            weight += weigh_spreads(bytes(text), self._pod.metadata.namespace)
        if spec.node_selector:
            weight += Weight(node_labels=frozenset(spec.node_selector))
        return weight

    def excess(self) -> str:
        """Which limit its rules are beyond, if any."""
        spec = self._pod.spec
        return (
            above(len(spec.tolerations), MAX_TOLERATIONS, "tolerations")
            or above(len(spec.volumes), MAX_VOLUMES, "volumes")
            or self.weight().excess()
        )

    def shared(self, value: T, more_items: int = 0) -> T:
        """What is made from a large pod stays out of the cache, where it would outlive the pod."""
        spec = self._pod.spec
        length = len(spec.affinity) + len(spec.topology_spread_constraints)
        items = len(spec.tolerations) + len(spec.node_selector) + len(spec.volumes)
        is_small = (
            length <= SHORT_TEXT and items + len(self._held) + more_items <= _MAX_SHARED_ITEMS
        )
        return shared(value) if is_small else value

    def presence(self) -> Presence | None:
        stances = self._affinities.lasting
        if not (stances or self._held or self._disks or self._mounts):
            return None
        claims = tuple(dict.fromkeys(mount.claim for mount in self._mounts))
        return self.shared(Presence(stances, tuple(self._held), tuple(self._disks), claims))

    def constraints(self) -> Constraints:
        spec = self._pod.spec
        selector = tuple(sorted(spec.node_selector.items()))
        return Constraints(selector, self._affinities.node_terms, spec.tolerations)

    def needs_and_preferences(self) -> tuple[Needs | None, Preferences | None]:
        meta, affinities = self._pod.metadata, self._affinities
        text = self._pod.spec.topology_spread_constraints
        if affinities is NO_AFFINITIES and not (text or self._held or self._disks or self._mounts):
            return None, None
        hard: list[Spread] = []
        soft: list[Spread] = []
        for spread, is_hard in (
            read_spreads(bytes(text), meta.namespace, meta.labels) if text else ()
        ):
            (hard if is_hard else soft).append(spread)
        needs = Needs(
            meta.namespace,
            tuple(self._ports),
            tuple(self._exclusive_disks),
            tuple(self._disks),
            tuple(dict.fromkeys(self._mounts)),
            tuple(hard),
            affinities.required_for(meta.labels),
            affinities.forbidding,
        )
        wishes = Preferences(affinities.preferred_node_terms, affinities.preferred, tuple(soft))
        return (
            None if needs == Needs(meta.namespace) else needs,
            None if wishes == _NO_PREFERENCES else self.shared(wishes),
        )

    def _read_ports(self) -> None:
        spec = self._pod.spec
        sidecars = [each for each in spec.init_containers if each.restart_policy == "Always"]
        for container in (*spec.containers, *sidecars):
            for port in container.ports:
                if port.host_port > 0:
                    number = ("port", port.protocol or "TCP", port.host_port)
                    address = port.host_ip or _EVERY_ADDRESS
                    self._held += [number, (*number, address)]
                    if address == _EVERY_ADDRESS:
                        self._ports.append(number)
                    else:
                        self._ports += [(*number, address), (*number, _EVERY_ADDRESS)]

    def _read_volumes(self) -> None:
        meta = self._pod.metadata
        for volume in self._pod.spec.volumes:
            if claim := volume.persistent_volume_claim:
                self._mounts.append(Mount(f"{meta.namespace}/{claim.claim_name}"))
            elif volume.ephemeral:
                self._mounts.append(Mount(f"{meta.namespace}/{meta.name}-{volume.name}", meta.uid))
            elif disk := volume.migrated_disk():
                self._disks.append(disk)
            for token, writes in volume.exclusive_disks():
                written = (*token, "written")
                self._held += [token, written] if writes else [token]
                self._exclusive_disks.append(token if writes else written)
