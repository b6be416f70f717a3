"""How many volumes of each CSI driver a node has attached, against its limit."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from scheduler.model.shape import Disk, Presence
from scheduler.model.storage import Attachment, StorageClass, Volume, VolumeClaim
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.columns import Column
from scheduler.nodes.failure import Change, Failure
from scheduler.nodes.table import NodeTable

K = TypeVar("K")
# A claim that pods mount or a volume that is attached. Which disk it stands for can change.
Source = tuple[Change, str]

_UNLIMITED = 2**62


class Attachments:
    def __init__(
        self,
        table: NodeTable,
        claims: Mapping[str, VolumeClaim],
        volumes: Mapping[str, Volume],
        classes: Mapping[str, StorageClass],
        announce: Callable[[Hashable], None],
    ) -> None:
        self._table = table
        self._claims = claims
        self._volumes = volumes
        self._classes = classes
        self._announce = announce
        # All counts are by node name.
        self.users: dict[Source, Counter[str]] = {}
        self._disk_of: dict[Source, Disk | None] = {}
        self._depends: Subscriptions[Source] = Subscriptions()
        self._mounted: dict[Disk, Counter[str]] = {}
        self._mounted_or_attached: dict[Disk, Counter[str]] = {}
        self._used: dict[str, Counter[str]] = {}
        self._limits: dict[str, dict[str, int]] = {}
        # By row, so it is dropped when a node comes or goes.
        self._room: dict[str, Column] = {}

    def nodes_changed(self) -> None:
        self._room.clear()

    def set_limits(self, node: str, limits: Mapping[str, int]) -> None:
        for driver in self._limits.keys() | limits.keys():
            by_node = self._limits.setdefault(driver, {})
            if by_node.pop(node, None) != limits.get(driver):
                self._room.pop(driver, None)
                self._announce((Change.FEWER, driver))
            if driver in limits:
                by_node[node] = limits[driver]
            if not by_node:
                del self._limits[driver]

    def count_pod(self, presence: Presence, node: str, change: int) -> None:
        for disk in presence.disks:
            self._count_disk(disk, node, change, is_mounted=True)
        for claim in presence.claims:
            self._count_source((Change.CLAIM, claim), node, change)
            if change < 0:
                self._announce((Change.FEWER, claim))

    def count_attachment(self, attachment: Attachment, change: int) -> None:
        self._count_source((Change.VOLUME, attachment.volume), attachment.node, change)

    def is_mounted(self, claim: str) -> bool:
        """A pod that has outlived its node mounts nothing."""
        nodes = self.users.get((Change.CLAIM, claim), ())
        return any(self._table.row_of(node) is not None for node in nodes)

    def reconsider(self, subject: Hashable) -> None:
        """A claim, a volume or a class has changed, and may now stand for another disk."""
        self._depends.wake(subject)
        for source in list(self._depends.woken):
            old, new = self._disk_of[source], self._follow(source)
            for node, count in self.users[source].items() if old != new else ():
                for disk, change in ((old, -count), (new, count)):
                    if disk:
                        self._count_disk(disk, node, change, source[0] is Change.CLAIM)

    def failures(self, disks: Iterable[Disk], claims: Iterable[str]) -> Iterator[Failure]:
        by_driver: dict[str, set[Disk]] = {}
        for disk in (*disks, *(self._resolve((Change.CLAIM, claim))[0] for claim in claims)):
            if disk and disk[0] in self._limits:
                by_driver.setdefault(disk[0], set()).add(disk)
        for driver, wanted in by_driver.items():
            room = self._room_of(driver)
            barred = room < len(wanted)
            shared = Counter(node for disk in wanted for node in self._mounted.get(disk, ()))
            for node, count in shared.items():
                if (row := self._table.row_of(node)) is not None:
                    barred[row] = count < len(wanted) and room[row] < len(wanted) - count
            wake_on = ((Change.FEWER, driver), *((Change.MORE, disk) for disk in wanted))
            yield Failure("node(s) exceed max volume count", barred, wake_on)

    def _resolve(self, source: Source) -> tuple[Disk | None, list[Hashable]]:
        """The disk, and the objects on which that answer rests."""
        kind, name = source
        if kind is Change.VOLUME:
            volume = self._volumes.get(name)
            # kube-scheduler counts a migrated volume only while a pod mounts it.
            return volume.disk if volume and not volume.plugin else None, [source]
        claim = self._claims.get(name)
        if claim is None:
            return None, [source]
        rests_on: list[Hashable] = [source, (Change.VOLUME, claim.volume)]
        if volume := self._volumes.get(claim.volume):
            return volume.disk, rests_on
        # A volume that is yet to be made counts already.
        storage_class = self._classes.get(claim.storage_class)
        rests_on.append((Change.STORAGE_CLASS, claim.storage_class))
        return (storage_class.driver, f"claim {name}") if storage_class else None, rests_on

    def _follow(self, source: Source) -> Disk | None:
        disk, rests_on = self._resolve(source)
        self._disk_of[source] = disk
        self._depends.add(source, rests_on)
        return disk

    def _count_source(self, source: Source, node: str, change: int) -> None:
        disk = self._disk_of[source] if source in self.users else self._follow(source)
        _count(self.users, source, node, change)
        if disk:
            self._count_disk(disk, node, change, source[0] is Change.CLAIM)
        if source not in self.users:
            del self._disk_of[source]
            self._depends.discard(source)

    def _count_disk(self, disk: Disk, node: str, change: int, is_mounted: bool) -> None:
        driver = disk[0]
        if is_mounted and _count(self._mounted, disk, node, change) > 0:
            self._announce((Change.MORE, disk))
        if step := _count(self._mounted_or_attached, disk, node, change):
            _count(self._used, driver, node, step)
            if driver in self._room and (row := self._table.row_of(node)) is not None:
                self._room[driver][row] -= step
            if step < 0:
                self._announce((Change.FEWER, driver))

    def _room_of(self, driver: str) -> Column:
        if driver not in self._room:
            room = self._room[driver] = np.full(self._table.size, _UNLIMITED, dtype=np.int64)
            used = self._used.get(driver, Counter())
            for node, limit in self._limits[driver].items():
                if (row := self._table.row_of(node)) is not None:
                    room[row] = limit - used[node]
        return self._room[driver]


def _count(counts: dict[K, Counter[str]], key: K, node: str, change: int) -> int:
    """Returns 1 if the node is new for this key, -1 if it has gone, and else 0."""
    by_node = counts.get(key)
    if by_node is None:
        by_node = counts[key] = Counter()
    by_node[node] += change
    if by_node[node]:
        return int(by_node[node] == change)
    del by_node[node]
    if not by_node:
        del counts[key]
    return -1
