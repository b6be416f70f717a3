"""The volume sources that pods and persistent volumes share."""

from collections.abc import Iterator

from msgspec import field

from scheduler.kube.json_struct import Json
from scheduler.model.shape import Disk, Token

# The CSI drivers that have taken over from the plugins in Kubernetes' own tree. vSphere's is
# left out, since kube-scheduler counts none of its migrated volumes against a limit.
EBS, GCE, AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
CINDER, PORTWORX = "cinder.csi.openstack.org", "pxd.portworx.com"
DRIVER_OF_PLUGIN = {
    "kubernetes.io/aws-ebs": EBS,
    "kubernetes.io/gce-pd": GCE,
    "kubernetes.io/azure-disk": AZURE,
    "kubernetes.io/cinder": CINDER,
    "kubernetes.io/portworx-volume": PORTWORX,
}
PLUGIN_OF_DRIVER = {driver: plugin for plugin, driver in DRIVER_OF_PLUGIN.items()}
# The node labels in which these drivers look for the zone of a migrated volume.
ZONE_LABEL_OF_DRIVER = {
    EBS: "topology.ebs.csi.aws.com/zone",
    GCE: "topology.gke.io/zone",
    CINDER: "topology.cinder.csi.openstack.org/zone",
}


class Source(Json, frozen=True):
    """The fields of every kind of source that name its disk."""

    volume_id: str = field(name="volumeID", default="")
    disk_uri: str = field(name="diskURI", default="")
    pd_name: str = ""
    iqn: str = ""
    pool: str = ""
    image: str = ""
    monitors: tuple[str, ...] | None = None
    read_only: bool = False


class Sources(Json, frozen=True):
    aws_elastic_block_store: Source | None = None
    gce_persistent_disk: Source | None = None
    azure_disk: Source | None = None
    cinder: Source | None = None
    portworx_volume: Source | None = None
    iscsi: Source | None = None
    rbd: Source | None = None

    def migrated_disk(self, zones: str = "") -> Disk | None:
        """Under the handle that its CSI driver knows. `zones` is a volume's zone label."""
        if source := self.aws_elastic_block_store:
            # It may be written as aws://zone/id.
            return EBS, source.volume_id.rpartition("/")[2]
        if source := self.gce_persistent_disk:
            return GCE, f"projects/UNSPECIFIED/{_gce_location(zones)}/disks/{source.pd_name}"
        if source := self.azure_disk:
            return AZURE, source.disk_uri
        if source := self.cinder:
            return CINDER, source.volume_id
        if source := self.portworx_volume:
            return PORTWORX, source.volume_id
        return None

    def exclusive_disks(self) -> Iterator[tuple[Token, bool]]:
        """Disks that pods on a node may share only to read, and whether this one writes."""
        if source := self.aws_elastic_block_store:
            yield ("ebs", source.volume_id), True
        elif source := self.gce_persistent_disk:
            yield ("gce", source.pd_name), not source.read_only
        elif source := self.iscsi:
            yield ("iscsi", source.iqn), not source.read_only
        elif source := self.rbd:
            for monitor in source.monitors or ():
                yield ("rbd", source.pool, source.image, monitor), not source.read_only


def _gce_location(zones: str) -> str:
    first, several, _ = zones.partition("__")
    return f"regions/{first.rpartition('-')[0]}" if several else f"zones/{first or 'UNSPECIFIED'}"
