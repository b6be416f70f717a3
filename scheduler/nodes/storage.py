"""The storage objects in force, and the choices of ours that the API does not show yet."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from scheduler.model.storage import (
    AttachLimits,
    Attachment,
    Capacity,
    Driver,
    StorageClass,
    StorageObject,
    Volume,
    VolumeClaim,
    VolumePlan,
)
from scheduler.nodes.attach_limits import Attachments
from scheduler.nodes.failure import Change
from scheduler.nodes.table import NodeTable
from scheduler.nodes.volume_supply import Supply


class Storage:
    def __init__(self, table: NodeTable, announce: Callable[[Hashable], None]) -> None:
        self._announce = announce
        self.claims: dict[str, VolumeClaim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.drivers: dict[str, Driver] = {}
        self._objects: dict[type, dict[str, Any]] = {
            VolumeClaim: self.claims,
            Volume: self.volumes,
            StorageClass: self.classes,
            Driver: self.drivers,
            AttachLimits: {},
            Capacity: {},
            Attachment: {},
        }
        self.supply = Supply(table)
        self.attachments = Attachments(table, self.claims, self.volumes, self.classes, announce)
        # By claim: the volume or the node that placed pods have chosen for it.
        self.promised: dict[str, tuple[VolumePlan, str]] = {}
        self._promises: Counter[str] = Counter()
        self._promised_volumes: set[str] = set()

    def change(self, kind: type, name: str, new: StorageObject | None) -> None:
        old = self._objects[kind].pop(name, None)
        if new is not None:
            self._objects[kind][name] = new
        match new or old:
            case VolumeClaim():
                self._changed((Change.CLAIM, name))
            case Volume():
                self._offer(name, withdrawn=old)
                self._changed((Change.VOLUME, name))
            case StorageClass():
                self._changed((Change.STORAGE_CLASS, name))
            case Driver():
                self._announce((Change.DRIVER, name))
            case AttachLimits():
                self.attachments.set_limits(
                    name, new.limits if isinstance(new, AttachLimits) else {}
                )
                plugins = new.migrated_plugins if isinstance(new, AttachLimits) else frozenset()
                for plugin in self.supply.set_migrated(name, plugins):
                    self._announce((Change.DRIVER, plugin))
            case Capacity() as capacity:
                self.supply.replace_capacity(old, new if isinstance(new, Capacity) else None)
                self._announce((Change.MORE, capacity.storage_class))
            case Attachment():
                for attachment, step in ((old, -1), (new, 1)):
                    if isinstance(attachment, Attachment):
                        self.attachments.count_attachment(attachment, step)

    def promise(self, plan: VolumePlan, node: str) -> None:
        claim = plan.claim.name
        self._promises[claim] += 1
        if claim not in self.promised:
            self.promised[claim] = (plan, node)
            if plan.volume:
                self._promised_volumes.add(plan.volume.name)
                # One that is set aside already must stay the choice of the claim's other pods.
                if not plan.volume.claim:
                    self.supply.withdraw(plan.volume)
            self._announce((Change.CLAIM, claim))

    def end_promise(self, claim: str) -> None:
        self._promises[claim] -= 1
        if self._promises[claim]:
            return
        del self._promises[claim]
        plan, _ = self.promised.pop(claim)
        if plan.volume:
            self._promised_volumes.discard(plan.volume.name)
            self._offer(plan.volume.name, withdrawn=self.volumes.get(plan.volume.name))
        self._announce((Change.CLAIM, claim))

    def _offer(self, name: str, withdrawn: Volume | None) -> None:
        if withdrawn:
            self.supply.withdraw(withdrawn)
            if withdrawn.claim:
                self._announce((Change.CLAIM, withdrawn.claim))
        volume = self.volumes.get(name)
        if volume is None or volume.is_deleting:
            return
        if volume.claim:
            self.supply.offer(volume)
            self._announce((Change.CLAIM, volume.claim))
        elif volume.is_available and name not in self._promised_volumes:
            self.supply.offer(volume)
            self._announce((Change.MORE, volume.storage_class))

    def _changed(self, subject: Hashable) -> None:
        self.attachments.reconsider(subject)
        self._announce(subject)
