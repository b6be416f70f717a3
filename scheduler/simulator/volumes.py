"""What the volume controller and a provisioner would do for a claim."""

from msgspec.structs import replace

from scheduler.model.events import StorageChanged
from scheduler.model.labels import NodeTerm, Requirement
from scheduler.model.objects import Node
from scheduler.model.storage import StorageClass, Volume, VolumeClaim, VolumePlan

_ZONE = "topology.kubernetes.io/zone"


def bind_claim(
    plan: VolumePlan, storage_class: StorageClass | None, node: Node | None
) -> list[StorageChanged]:
    """A new volume is taken to serve the zone of its node."""
    claim, volume = plan.claim, plan.volume
    if volume is None:
        assert storage_class
        name, zone = f"pvc-{claim.uid}", node.labels.get(_ZONE) if node else None
        in_zone = (NodeTerm((Requirement(_ZONE, "In", (zone,)),)),) if zone else None
        volume = Volume(
            name,
            storage_class=claim.storage_class,
            size=claim.size,
            access_modes=claim.access_modes,
            node_terms=in_zone or storage_class.node_terms,
            disk=(storage_class.driver, name),
        )
    volume = replace(volume, claim=claim.name, claim_uid=claim.uid, is_available=False)
    bound = replace(claim, volume=volume.name, is_bound=True)
    return [
        StorageChanged(Volume, volume.name, volume),
        StorageChanged(VolumeClaim, claim.name, bound),
    ]
