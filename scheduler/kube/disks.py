"""The volume sources that pods and persistent volumes share."""

from collections.abc import Iterator

from msgspec import field

from scheduler.kube.json_struct import Json
from scheduler.model.shape import Disk, Token

# The CSI drivers that have taken over from the plugins in Kubernetes' own tree.
EBS, GCE, AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
CINDER, VSPHERE, PORTWORX = "cinder.csi.openstack.org", "csi.vsphere.vmware.com", "pxd.portworx.com"
DRIVER_OF_PLUGIN = {
    "kubernetes.io/aws-ebs": EBS,
    "kubernetes.io/gce-pd": GCE,
    "kubernetes.io/azure-disk": AZURE,
    "kubernetes.io/cinder": CINDER,
    "kubernetes.io/vsphere-volume": VSPHERE,
    "kubernetes.io/portworx-volume": PORTWORX,
}


class Source(Json, frozen=True):
    """The fields of every kind of source that name its disk."""

    volume_id: str = field(name="volumeID", default="")
    disk_uri: str = field(name="diskURI", default="")
    pd_name: str = ""
    volume_path: str = ""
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
    vsphere_volume: Source | None = None
    portworx_volume: Source | None = None
    iscsi: Source | None = None
    rbd: Source | None = None

    def migrated_disk(self) -> Disk | None:
        for driver, source in (
            (EBS, self.aws_elastic_block_store),
            (GCE, self.gce_persistent_disk),
            (AZURE, self.azure_disk),
            (CINDER, self.cinder),
            (VSPHERE, self.vsphere_volume),
            (PORTWORX, self.portworx_volume),
        ):
            if source:
                return (
                    driver,
                    source.volume_id or source.pd_name or source.disk_uri or source.volume_path,
                )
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
