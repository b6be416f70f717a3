"""The cluster's storage objects, reduced to what scheduling reads."""

from collections.abc import Mapping

from msgspec import Struct

from scheduler.model.labels import Labels, NodeTerm, Requirement
from scheduler.model.shape import Disk


class StorageObject(Struct, frozen=True, gc=False):
    # namespace/name for the kinds that have a namespace.
    name: str


class VolumeClaim(StorageObject, frozen=True):
    uid: str = ""
    version: str = ""
    storage_class: str = ""
    size: int = 0
    access_modes: frozenset[str] = frozenset()
    # The volume mode and the attributes class, which a volume must equal.
    flavour: tuple[str, str] = ("Filesystem", "")
    selector: tuple[Requirement, ...] = ()
    volume: str = ""
    is_bound: bool = False
    selected_node: str = ""
    controller: str = ""
    # Set if no pod can use it, as in "is being deleted".
    fault: str = ""


class Volume(StorageObject, frozen=True):
    version: str = ""
    storage_class: str = ""
    size: int = 0
    access_modes: frozenset[str] = frozenset()
    flavour: tuple[str, str] = ("Filesystem", "")
    labels: Labels = {}
    node_terms: tuple[NodeTerm, ...] | None = None
    # Its zone and region labels, as the nodes that they admit.
    zone_terms: tuple[NodeTerm, ...] | None = None
    disk: Disk | None = None
    # The plugin that names its disk, if that is one which a CSI driver has replaced.
    plugin: str = ""
    # Once it is bound, these hold in place of `node_terms` on nodes that have made that change.
    migrated_terms: tuple[NodeTerm, ...] | None = None
    claim: str = ""
    claim_uid: str = ""
    is_available: bool = True
    is_deleting: bool = False

    def is_meant_for(self, claim: VolumeClaim) -> bool:
        return self.claim == claim.name and self.claim_uid in ("", claim.uid)


class StorageClass(StorageObject, frozen=True):
    # Empty if the class provisions nothing.
    provisioner: str = ""
    # The CSI driver that its volumes count against.
    driver: str = ""
    waits_for_consumer: bool = False
    node_terms: tuple[NodeTerm, ...] | None = None


class Driver(StorageObject, frozen=True):
    reports_capacity: bool = False


class AttachLimits(StorageObject, frozen=True):
    """Of the node with this name, by driver."""

    limits: Mapping[str, int] = {}
    migrated_plugins: frozenset[str] = frozenset()


class Capacity(StorageObject, frozen=True):
    storage_class: str = ""
    node_terms: tuple[NodeTerm, ...] = ()
    largest_volume: int = 0


class Attachment(StorageObject, frozen=True):
    node: str = ""
    volume: str = ""


class VolumePlan(Struct, frozen=True, gc=False):
    """How an unbound claim gets its volume: an existing one, or else a new one for the node."""

    claim: VolumeClaim
    volume: Volume | None
