"""From the JSON of claims, volumes, classes and CSI objects to the engine's values."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from msgspec.structs import replace

from scheduler.kube import keys
from scheduler.kube.disks import DRIVER_OF_PLUGIN, PLUGIN_OF_DRIVER, ZONE_LABEL_OF_DRIVER, Sources
from scheduler.kube.json_struct import Json
from scheduler.kube.pod_size import node_room
from scheduler.kube.schema import Metadata, Object, Quantities, Requirements
from scheduler.kube.selectors import LabelSelector, NodeSelector, requirements_of, terms_of
from scheduler.model import storage
from scheduler.model.labels import ALWAYS, Labels, NodeTerm, Requirement

_OLD, _NEW = "failure-domain.beta.kubernetes.io/", "topology.kubernetes.io/"
_ZONE_LABELS = tuple(prefix + name for prefix in (_OLD, _NEW) for name in ("zone", "region"))
_MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"


class _Phase(Json, frozen=True):
    phase: str = ""


class _ClaimSpec(Json, frozen=True):
    access_modes: frozenset[str] = frozenset()
    resources: Requirements = Requirements()
    selector: LabelSelector | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class ClaimJson(Object, frozen=True):
    spec: _ClaimSpec = _ClaimSpec()
    status: _Phase = _Phase()


class _Csi(Json, frozen=True):
    driver: str
    volume_handle: str


class _VolumeAffinity(Json, frozen=True):
    required: NodeSelector | None = None


class _VolumeSpec(Sources, frozen=True):
    access_modes: frozenset[str] = frozenset()
    capacity: Quantities = {}
    claim_ref: Metadata | None = None
    csi: _Csi | None = None
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class VolumeJson(Object, frozen=True):
    spec: _VolumeSpec = _VolumeSpec()
    status: _Phase = _Phase()


class _TopologyLabel(Json, frozen=True):
    key: str
    values: tuple[str, ...]


class _Topology(Json, frozen=True):
    match_label_expressions: tuple[_TopologyLabel, ...] = ()


class _ClassJson(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[_Topology, ...] = ()


class _DriverSpec(Json, frozen=True):
    storage_capacity: bool = False


class _DriverJson(Object, frozen=True):
    spec: _DriverSpec = _DriverSpec()


class _Allocatable(Json, frozen=True):
    count: int | None = None


class _NodeDriver(Json, frozen=True):
    name: str
    allocatable: _Allocatable = _Allocatable()


class _CsiNodeSpec(Json, frozen=True):
    drivers: tuple[_NodeDriver, ...] | None = None


class _CsiNodeJson(Object, frozen=True):
    spec: _CsiNodeSpec = _CsiNodeSpec()


class _CapacityJson(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str = ""
    maximum_volume_size: str = ""


class _AttachmentSource(Json, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Json, frozen=True):
    node_name: str = ""
    source: _AttachmentSource = _AttachmentSource()


class _AttachmentJson(Object, frozen=True):
    spec: _AttachmentSpec = _AttachmentSpec()


def translate_claim(claim: ClaimJson) -> storage.VolumeClaim:
    meta, spec = claim.metadata, claim.spec
    fault = "is being deleted" if meta.deletion_timestamp else ""
    if claim.status.phase == "Lost":
        fault = f'bound to non-existent persistentvolume "{spec.volume_name}"'
    return storage.VolumeClaim(
        meta.key,
        meta.uid,
        meta.resource_version,
        meta.annotations.get(keys.OLD_STORAGE_CLASS, spec.storage_class_name),
        _bytes(spec.resources.requests.get("storage", "0")),
        spec.access_modes,
        (spec.volume_mode, spec.volume_attributes_class_name),
        requirements_of(spec.selector) if spec.selector else (),
        spec.volume_name,
        is_bound=bool(spec.volume_name) and keys.BIND_COMPLETED in meta.annotations,
        selected_node=meta.annotations.get(keys.SELECTED_NODE, ""),
        controller=next((owner.uid for owner in meta.owner_references if owner.controller), ""),
        fault=fault,
    )


def translate_volume(volume: VolumeJson) -> storage.Volume:
    meta, spec = volume.metadata, volume.spec
    terms = terms_of(spec.node_affinity.required)
    disk = spec.migrated_disk(meta.labels.get(_OLD + "zone") or meta.labels.get(_NEW + "zone", ""))
    zone_label = ZONE_LABEL_OF_DRIVER.get(disk[0]) if disk else None
    return storage.Volume(
        meta.name,
        meta.resource_version,
        meta.annotations.get(keys.OLD_STORAGE_CLASS, spec.storage_class_name),
        _bytes(spec.capacity.get("storage", "0")),
        spec.access_modes,
        (spec.volume_mode, spec.volume_attributes_class_name),
        meta.labels,
        node_terms=terms and tuple(map(_without_fields, terms)),
        zone_terms=_zone_terms(meta.labels),
        disk=(spec.csi.driver, spec.csi.volume_handle) if spec.csi else disk,
        plugin=PLUGIN_OF_DRIVER[disk[0]] if disk else "",
        migrated_terms=_migrated_terms(terms, meta.labels, zone_label) if zone_label else None,
        claim=spec.claim_ref.key if spec.claim_ref else "",
        claim_uid=spec.claim_ref.uid if spec.claim_ref else "",
        is_available=volume.status.phase == "Available",
        is_deleting=meta.deletion_timestamp is not None,
    )


def _translate_class(body: _ClassJson) -> storage.StorageClass:
    terms = tuple(
        NodeTerm(tuple(Requirement(e.key, "In", e.values) for e in each.match_label_expressions))
        for each in body.allowed_topologies
    )
    return storage.StorageClass(
        body.metadata.name,
        "" if body.provisioner == "kubernetes.io/no-provisioner" else body.provisioner,
        DRIVER_OF_PLUGIN.get(body.provisioner, body.provisioner),
        body.volume_binding_mode == "WaitForFirstConsumer",
        terms or None,
    )


def _translate_driver(body: _DriverJson) -> storage.Driver:
    return storage.Driver(body.metadata.name, body.spec.storage_capacity)


def _translate_limits(body: _CsiNodeJson) -> storage.AttachLimits:
    counts = {driver.name: driver.allocatable.count for driver in body.spec.drivers or ()}
    limits = {name: count for name, count in counts.items() if count is not None}
    migrated = body.metadata.annotations.get(_MIGRATED_PLUGINS, "").split(",")
    return storage.AttachLimits(body.metadata.name, limits, frozenset(filter(None, migrated)))


def _translate_capacity(body: _CapacityJson) -> storage.Capacity:
    size = body.maximum_volume_size or body.capacity
    terms = (NodeTerm(requirements_of(body.node_topology) or (ALWAYS,)),)
    largest = _bytes(size) if size else -1
    return storage.Capacity(body.metadata.key, body.storage_class_name, terms, largest)


def _translate_attachment(body: _AttachmentJson) -> storage.Attachment:
    spec = body.spec
    return storage.Attachment(
        body.metadata.name, spec.node_name, spec.source.persistent_volume_name
    )


def _bytes(quantity: str) -> int:
    return node_room({"storage": quantity})["storage"]


def _without_fields(term: NodeTerm) -> NodeTerm:
    """Kubernetes checks a volume's affinity against a node's labels alone."""
    return NodeTerm((*term.match_expressions, ALWAYS)) if term.match_fields else term


def _migrated_terms(
    terms: tuple[NodeTerm, ...] | None, labels: Labels, driver_key: str
) -> tuple[NodeTerm, ...] | None:
    """The volume's affinity, with its zones under the label of the CSI driver."""
    asked = [each for term in terms or () for each in term.match_expressions]
    known = [{each.key for each in asked}, labels]
    prefix = next((p for among in known for p in (_NEW, _OLD) if p + "zone" in among), _NEW)
    zone, listed = prefix + "zone", {each.key for each in asked if each.values}
    renamed = {prefix + "region": _NEW + "region"} if prefix + "region" in listed else {}
    added: tuple[Requirement, ...] = ()
    if zone in listed:
        renamed[zone] = driver_key
    elif zone in labels:
        added = (Requirement(driver_key, "In", tuple(labels[zone].split("__"))),)
    elif terms is None:
        return None

    def migrate(term: NodeTerm) -> NodeTerm:
        kept = (replace(e, key=renamed.get(e.key, e.key)) for e in term.match_expressions)
        return _without_fields(NodeTerm((*kept, *added), term.match_fields))

    return tuple(map(migrate, terms or (NodeTerm(),)))


def _zone_terms(labels: Labels) -> tuple[NodeTerm, ...] | None:
    choices = [list(_ways_to_meet(key, labels[key])) for key in _ZONE_LABELS if key in labels]
    if not any(choices):
        return None
    in_no_zone = NodeTerm(tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS))
    return (in_no_zone, *(NodeTerm(sum(ways, ())) for ways in product(*filter(None, choices))))


def _ways_to_meet(key: str, text: str) -> Iterator[tuple[Requirement, ...]]:
    zones = tuple(text.split("__"))
    # Kubernetes passes over a label that it cannot parse.
    if all(zones):
        yield (Requirement(key, "In", zones),)
        if key.startswith(_OLD):
            yield (
                Requirement(key, "DoesNotExist"),
                Requirement(key.replace(_OLD, _NEW), "In", zones),
            )


class StorageKind(NamedTuple):
    plural: str
    schema: type[Object]
    translate: Callable[[Any], storage.StorageObject]
    value_type: type[storage.StorageObject]


STORAGE_KINDS = (
    StorageKind("persistentvolumeclaims", ClaimJson, translate_claim, storage.VolumeClaim),
    StorageKind("persistentvolumes", VolumeJson, translate_volume, storage.Volume),
    StorageKind("storageclasses", _ClassJson, _translate_class, storage.StorageClass),
    StorageKind("csidrivers", _DriverJson, _translate_driver, storage.Driver),
    StorageKind("csinodes", _CsiNodeJson, _translate_limits, storage.AttachLimits),
    StorageKind("csistoragecapacities", _CapacityJson, _translate_capacity, storage.Capacity),
    StorageKind("volumeattachments", _AttachmentJson, _translate_attachment, storage.Attachment),
)
