"""Where a pod's claims let it go, and how the unbound ones would get their volumes there."""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from scheduler.model.shape import Mount, Needs
from scheduler.model.storage import Volume, VolumeClaim, VolumePlan
from scheduler.nodes.columns import Mask
from scheduler.nodes.failure import Change, Failure
from scheduler.nodes.storage import Storage
from scheduler.nodes.table import NodeTable

_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_SPACE = "node(s) did not have enough free storage"
_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


class VolumeCheck:
    """The claims of one pod, at one moment."""

    def __init__(self, needs: Needs, storage: Storage, table: NodeTable) -> None:
        self._needs = needs
        self._storage = storage
        self._table = table
        self._bound: list[tuple[Mount, Volume | None]] = []
        self._unbound: list[VolumeClaim] = []
        self._claims: list[VolumeClaim] = []
        self.wake_on: list[Hashable] = []
        # Why no node will do, whatever it offers.
        self.obstacle = next(filter(None, map(self._read, needs.mounts)), "")
        self._unbound.sort(key=lambda claim: claim.size)

    def failures(self, exact_among: Mask | None) -> Iterator[Failure]:
        """Outside `exact_among`, this passes nodes where claims compete for too few volumes."""
        storage, wake_on = self._storage, tuple(self.wake_on)
        for claim in self._claims:
            is_exclusive = "ReadWriteOncePod" in claim.access_modes
            if is_exclusive and storage.attachments.is_mounted(claim.name):
                yield Failure(_IN_USE, self._all_nodes(), ((Change.FEWER, claim.name), *wake_on))
        names = [claim.name for claim in self._claims]
        for failure in storage.attachments.failures(self._needs.disks, names):
            yield Failure(failure.words, failure.barred, failure.wake_on + wake_on)
        for _, volume in self._bound:
            if volume is None:
                yield Failure(_VOLUME_GONE, self._all_nodes(), wake_on)
            elif volume.node_terms is not None or volume.migrated_terms is not None:
                yield Failure(_OUT_OF_REACH, ~storage.supply.reached_by_bound(volume), wake_on)
        yield from self._unbound_failures(exact_among)
        for mount, volume in self._bound:
            if volume and volume.zone_terms is not None and not mount.owner:
                words = "node(s) had no available volume zone"
                yield Failure(words, ~storage.supply.reached(volume.zone_terms), wake_on)

    def unplannable(self, among: Mask) -> Mask:
        """The exact rest of the verdict. It visits nodes one by one, so it is the last resort."""
        barred = np.zeros_like(among)
        for failure in self._unbound_failures(among):
            assert failure.barred is not None
            barred |= failure.barred
        return barred

    def plan(self, row: int) -> tuple[VolumePlan, ...] | None:
        plans = tuple(self._matches(row))
        new = (self._provisioning[plan.claim.name] for plan in plans if plan.volume is None)
        return plans if all(allowed[row] and has_room[row] for allowed, has_room in new) else None

    def _matches(self, row: int) -> Iterator[VolumePlan]:
        """Smallest claim first, each takes the smallest volume that suits, or else a new one."""
        taken: set[str] = set()
        for claim in self._unbound:
            if volume := self._volume_for(claim, row, taken):
                taken.add(volume.name)
            yield VolumePlan(claim, volume)

    def _unbound_failures(self, exact_among: Mask | None) -> Iterator[Failure]:
        """A node counts under the first claim that can neither find a volume nor have one made."""
        wake_on = tuple(self.wake_on)
        unmatched = {claim.name: ~self._may_have_volume(claim) for claim in self._unbound}
        if exact_among is not None:
            doubtful = np.zeros_like(exact_among)
            classes: set[str] = set()
            for claim in self._unbound:
                # Its mask is exact, unless an earlier claim can take its volume.
                if claim.storage_class in classes:
                    allowed, has_room = self._provisioning[claim.name]
                    doubtful |= ~(unmatched[claim.name] | (allowed & has_room))
                classes.add(claim.storage_class)
            for row in (exact_among & doubtful).nonzero()[0].tolist():
                for plan in self._matches(row):
                    unmatched[plan.claim.name][row] = plan.volume is None
        for claim in self._unbound:
            if node := self._chosen_node(claim):
                yield Failure(_NO_VOLUME, ~self._only(node), wake_on)
        for claim in sorted(self._unbound, key=lambda claim: not self._chosen_node(claim)):
            allowed, has_room = self._provisioning[claim.name]
            yield Failure(_NO_VOLUME, unmatched[claim.name] & ~allowed, wake_on)
            yield Failure(_NO_SPACE, unmatched[claim.name] & ~has_room, wake_on)

    def _all_nodes(self) -> Mask:
        return np.ones(self._table.size, dtype=np.bool_)

    def _only(self, node: str) -> Mask:
        mask = np.zeros(self._table.size, dtype=np.bool_)
        if (row := self._table.row_of(node)) is not None:
            mask[row] = True
        return mask

    def _read(self, mount: Mount) -> str:
        storage = self._storage
        self.wake_on.append((Change.CLAIM, mount.claim))
        claim = storage.claims.get(mount.claim)
        title = f'persistentvolumeclaim "{mount.claim.partition("/")[2]}"'
        if claim is None and mount.owner:
            return f"waiting for ephemeral volume controller to create the {title}"
        if claim is None or claim.fault:
            return f"{title} {claim.fault if claim else 'not found'}"
        if mount.owner not in ("", claim.controller):
            return f"PVC {mount.claim} was not created for this pod (pod is not owner)"
        self._claims.append(claim)
        if claim.is_bound:
            self.wake_on.append((Change.VOLUME, claim.volume))
            volume = storage.volumes.get(claim.volume)
            # For an ephemeral volume, kube-scheduler finds that out node by node.
            if volume is None and not mount.owner:
                return f'persistentvolume "{claim.volume}" not found'
            if volume and volume.migrated_terms is not None:
                self.wake_on.append((Change.DRIVER, volume.plugin))
            self._bound.append((mount, volume))
            return ""
        self.wake_on.append((Change.STORAGE_CLASS, claim.storage_class))
        storage_class = storage.classes.get(claim.storage_class)
        if claim.volume or not (storage_class and storage_class.waits_for_consumer):
            return f"pod has unbound immediate PersistentVolumeClaims ({title})"
        self.wake_on += [
            (Change.MORE, storage_class.name),
            (Change.DRIVER, storage_class.provisioner),
        ]
        self._unbound.append(claim)
        return ""

    @cached_property
    def _provisioning(self) -> dict[str, tuple[Mask, Mask]]:
        """By claim: where a new volume is allowed, and where there is room for it."""
        return {claim.name: self._where_to_provision(claim) for claim in self._unbound}

    def _where_to_provision(self, claim: VolumeClaim) -> tuple[Mask, Mask]:
        storage = self._storage
        storage_class, promise = storage.classes[claim.storage_class], self._promised_volume(claim)
        can_provision = bool(storage_class.provisioner) and promise is None
        allowed = storage.supply.reached(storage_class.node_terms if can_provision else ())
        if node := self._chosen_node(claim):
            allowed = allowed & self._only(node)
        driver = storage.drivers.get(storage_class.provisioner)
        if driver and driver.reports_capacity:
            return allowed, storage.supply.largest_new_volume(storage_class.name) >= claim.size
        return allowed, allowed

    def _chosen_node(self, claim: VolumeClaim) -> str:
        plan, node = self._storage.promised.get(claim.name, (None, ""))
        return claim.selected_node or (node if plan and plan.volume is None else "")

    def _promised_volume(self, claim: VolumeClaim) -> Volume | None:
        promise = self._storage.promised.get(claim.name)
        return promise[0].volume if promise else None

    def _own_volume(self, claim: VolumeClaim) -> Volume | None:
        """One that is set aside for the claim. The claim then takes no other that exists."""
        reserved = self._storage.supply.reserved.get(claim.name, {}).values()
        meant = (v for v in reserved if v.is_meant_for(claim) and _can_hold(v, claim))
        return min(meant, key=lambda v: (v.size, v.name), default=self._promised_volume(claim))

    def _may_have_volume(self, claim: VolumeClaim) -> Mask:
        supply = self._storage.supply
        if self._chosen_node(claim):
            return supply.reached(())
        if own := self._own_volume(claim):
            return supply.reached(own.node_terms)
        free = supply.free.get(claim.storage_class)
        return free.nodes_for(claim) if free else supply.reached(())

    def _volume_for(self, claim: VolumeClaim, row: int, taken: set[str]) -> Volume | None:
        supply = self._storage.supply
        if self._chosen_node(claim):
            return None
        if own := self._own_volume(claim):
            return own if supply.reached(own.node_terms)[row] else None
        free = supply.free.get(claim.storage_class)
        return free.smallest(claim, row, taken) if free else None


def _can_hold(volume: Volume, claim: VolumeClaim) -> bool:
    return (
        volume.size >= claim.size
        and volume.flavour == claim.flavour
        and volume.storage_class == claim.storage_class
    )
