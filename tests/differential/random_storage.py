"""Random classes, volumes, claims and CSI objects, and the pods' use of them."""

from itertools import count

from tests.differential.dice import HOST, NODE_LABELS, OLD_REGION, OLD_ZONE, REGION, ZONE, ZONES
from tests.differential.random_pods import add_volume, rare_disk

PLAIN, METERED = "plain.example.com", "metered.example.com"
EBS = "ebs.csi.aws.com"
DRIVERS = (
    *(PLAIN, METERED, EBS, "pd.csi.storage.gke.io", "disk.csi.azure.com"),
    *("cinder.csi.openstack.org", "pxd.portworx.com", "csi.vsphere.vmware.com"),
)
PROVISIONERS = {
    "local": "kubernetes.io/no-provisioner",
    "zonal": PLAIN,
    "metered": METERED,
    "legacy": "kubernetes.io/aws-ebs",
    "immediate": PLAIN,
}
SELECTED_NODE = "volume.kubernetes.io/selected-node"
MIGRATED = "storage.alpha.kubernetes.io/migrated-plugins"
OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
# With no controller to remove it, this keeps a deleted object in view.
HOLD = "example.com/hold"
_PLUGINS = ("aws-ebs", "azure-disk", "cinder", "gce-pd", "vsphere-volume")
_VOLUME_LABELS = {"speed": ("fast", "slow")}


class RandomStorage:
    def __init__(self, dice, nodes, add):
        """`add(plural, manifest)` takes each object."""
        self._dice, self._nodes, self._add = dice, nodes, add
        self._serials = count()
        # By namespace: the claims that running pods mount.
        self._in_use = {}
        self._volumes = {}
        self._classes()
        self._drivers()
        for _ in range(dice.randint(8, 16)):
            self._free_volume()
        for _ in range(dice.randint(2, 6)):
            self._attach(self._volume("zonal"), dice.choice(nodes))

    def give_to_resident(self, pod):
        dice, namespace = self._dice, pod["metadata"]["namespace"]
        make = self._bound if dice.chance(0.8) else self._waiting
        claim = make(namespace)
        if dice.chance(0.25):
            claim["spec"]["accessModes"] = ["ReadWriteOncePod"]
        if "volumeName" in claim["spec"] and dice.chance(0.4):
            self._attach(self._volumes[claim["spec"]["volumeName"]], pod["spec"]["nodeName"])
        self._in_use.setdefault(namespace, []).append(claim)
        self._mount(pod, claim, may_be_ephemeral=False)

    def bound_claim(self, dice, pod, nodes):
        self._mount(pod, self._bound(pod["metadata"]["namespace"]))

    def waiting_claims(self, dice, pod, nodes):
        for claim in dice.several(lambda: self._waiting(pod["metadata"]["namespace"]), most=3):
            self._mount(pod, claim)

    def shared_claim(self, dice, pod, nodes):
        if claims := self._in_use.get(pod["metadata"]["namespace"]):
            self._mount(pod, dice.choice(claims), may_be_ephemeral=False)

    def faulty_claim(self, dice, pod, nodes):
        namespace = pod["metadata"]["namespace"]
        claim = self._claim(namespace, "zonal")
        match dice.randrange(7):
            case 0:
                claim = {"metadata": {"name": "absent"}}
            case 1:
                claim["spec"]["storageClassName"] = dice.choice(["immediate", "absent", ""])
            case 2:
                claim["metadata"]["finalizers"] = [HOLD]
            case 3:
                _bind(claim, "absent")
                claim["status"] = {"phase": "Lost"}
            case 4:
                _bind(claim, "absent")
            case 5:
                claim["spec"]["volumeName"] = self._volume("zonal")["metadata"]["name"]
            case 6:
                self._mount_ephemeral(pod, claim)
                claim["metadata"]["ownerReferences"][0]["controller"] = False
                return
        self._mount(pod, claim)

    def _mount(self, pod, claim, may_be_ephemeral=True):
        if (
            may_be_ephemeral
            and "reserved" not in claim["metadata"]["name"]
            and self._dice.chance(0.2)
        ):
            self._mount_ephemeral(pod, claim)
        else:
            add_volume(pod, {"persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}})

    def _mount_ephemeral(self, pod, claim):
        template = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
        volume = add_volume(pod, {"ephemeral": {"volumeClaimTemplate": {"spec": template}}})
        name = pod["metadata"]["name"]
        # The UID is filled in once the pod exists.
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "controller": True}
        claim["metadata"] |= {"name": f"{name}-{volume}", "ownerReferences": [owner]}

    def _classes(self):
        dice = self._dice

        def topology():
            keys = dice.some([ZONE, "rack"], 1, dice.choice([1, 1, 2]))
            labels = [{"key": key, "values": dice.some(NODE_LABELS[key])} for key in keys]
            return {"matchLabelExpressions": labels}

        for name, provisioner in PROVISIONERS.items():
            mode = "Immediate" if name == "immediate" else "WaitForFirstConsumer"
            body = {
                "metadata": {"name": name},
                "provisioner": provisioner,
                "volumeBindingMode": mode,
            }
            if dice.chance(0.8 if name == "zonal" else 0.3):
                # The API server refuses terms that repeat each other.
                terms = {_unordered(term): term for term in dice.several(topology)}
                body["allowedTopologies"] = list(terms.values())
            self._add("storageclasses", body)

    def _drivers(self):
        dice = self._dice
        for name in (PLAIN, METERED):
            spec = {"storageCapacity": name == METERED}
            self._add("csidrivers", {"metadata": {"name": name}, "spec": spec})
        for node in self._nodes:
            drivers = [
                {"name": name, "nodeID": node}
                | dice.maybe(0.7, allocatable={"count": dice.choice([0, 1, 1, 2, 2, 3])})
                for name in DRIVERS
                if dice.chance(0.7)
            ]
            if dice.chance(0.85):
                # Every kubelet lists Portworx. Where one does not, only Fairlead counts its disks.
                plugins = ["portworx-volume", *dice.some(_PLUGINS, 3, 5)]
                migrated = ",".join(f"kubernetes.io/{plugin}" for plugin in plugins)
                meta = {"name": node, "annotations": {MIGRATED: migrated}}
                self._add("csinodes", {"metadata": meta, "spec": {"drivers": drivers}})
        for number in range(dice.randint(3, 6)):
            body = {
                "metadata": {"name": f"room-{number}", "namespace": dice.namespace()},
                "storageClassName": dice.choice(["metered"] * 5 + ["zonal"]),
            }
            body |= dice.maybe(
                0.9, nodeTopology=dice.selector(NODE_LABELS), capacity=f"{dice.randint(0, 9)}Gi"
            )
            body |= dice.maybe(0.4, maximumVolumeSize=f"{dice.randint(0, 6)}Gi")
            self._add("csistoragecapacities", body)

    def _volume(self, storage_class):
        dice, serial = self._dice, next(self._serials)
        # Sizes differ, since kube-scheduler chooses at random among volumes of equal size.
        size = dice.randint(2, 8) * 2**30 + serial
        handle = dice.choice([f"disk-{serial}"] * 5 + ["one"])
        source = dice.choice(
            [
                *[{"csi": {"driver": PLAIN, "volumeHandle": handle}}] * 4,
                {"csi": {"driver": EBS, "volumeHandle": f"vol-{handle}"}},
                {"awsElasticBlockStore": {"volumeID": f"vol-{handle}"}},
                {"gcePersistentDisk": {"pdName": handle}},
                rare_disk(dice, handle),
                {"hostPath": {"path": "/data"}},
            ]
        )
        spec = {
            "storageClassName": storage_class,
            "capacity": {"storage": str(size)},
            "accessModes": ["ReadWriteOnce", *dice.some(["ReadWriteMany"], 0)],
            **source,
        }
        if dice.chance(0.65):
            terms = dice.several(self._volume_term)
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        meta = {"name": f"volume-{serial}", "labels": dice.labels(_VOLUME_LABELS)}
        volume = self._volumes[meta["name"]] = {"metadata": meta, "spec": spec}
        return self._add("persistentvolumes", volume)

    def _volume_term(self):
        if self._dice.chance(0.5):
            return self._dice.node_term(self._nodes)
        if self._dice.chance(0.3):
            known = {ZONE: ZONES, OLD_ZONE: ZONES, OLD_REGION: ("north", "south")}
            return {"matchExpressions": self._dice.several(lambda: self._dice.expression(known))}
        hosts = self._dice.some(self._nodes, 1, 3)
        return {"matchExpressions": [{"key": HOST, "operator": "In", "values": hosts}]}

    def _free_volume(self):
        dice = self._dice
        volume = self._volume(dice.choice(["local"] * 4 + ["zonal", "metered"]))
        self._vary(volume)
        volume["status"] = {"phase": "Available" if dice.chance(0.85) else "Released"}
        volume["metadata"] |= dice.maybe(0.1, finalizers=[HOLD])
        return volume

    def _vary(self, body):
        """What claims and volumes must agree on."""
        dice, spec = self._dice, body["spec"]
        spec |= dice.maybe(0.08, volumeMode="Block", volumeAttributesClassName="gold")
        if "capacity" in spec and "csi" not in spec:
            spec.pop("volumeAttributesClassName", None)
        if dice.chance(0.1):
            body["metadata"]["annotations"] = {OLD_CLASS: spec.pop("storageClassName")}

    def _attach(self, volume, node):
        source = {"persistentVolumeName": volume["metadata"]["name"]}
        driver = volume["spec"].get("csi", {}).get("driver", EBS)
        spec = {"attacher": driver, "nodeName": node, "source": source}
        name = f"attachment-{next(self._serials)}"
        self._add("volumeattachments", {"metadata": {"name": name}, "spec": spec})

    def _claim(self, namespace, storage_class):
        spec = {
            "storageClassName": storage_class,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": f"{self._dice.randint(1, 6)}Gi"}},
        }
        meta = {"name": f"claim-{next(self._serials)}", "namespace": namespace}
        return self._add("persistentvolumeclaims", {"metadata": meta, "spec": spec})

    def _bound(self, namespace):
        dice = self._dice
        storage_class = dice.choice(["zonal", "immediate", ""])
        claim, volume = self._claim(namespace, storage_class), self._volume(storage_class)
        _bind(claim, volume["metadata"]["name"])
        volume["spec"]["claimRef"] = dict(claim["metadata"], annotations=None)
        zones = "__".join(dice.some(ZONES))
        volume["metadata"]["labels"] |= dice.maybe(
            0.25, **{ZONE: zones, OLD_ZONE: zones, REGION: dice.choice(["north", "north__south"])}
        )
        if dice.chance(0.1):
            claim["spec"]["accessModes"] = ["ReadWriteOncePod"]
        return claim

    def _waiting(self, namespace):
        dice = self._dice
        storage_class = dice.choice(
            ["local", "local", "local", "zonal", "metered", "metered", "legacy"]
        )
        claim = self._claim(namespace, storage_class)
        meta, spec = claim["metadata"], claim["spec"]
        self._vary(claim)
        spec |= dice.maybe(
            0.2, selector=dice.selector(_VOLUME_LABELS), accessModes=["ReadWriteMany"]
        )
        if dice.chance(0.12):
            meta.setdefault("annotations", {})[SELECTED_NODE] = dice.choice(
                [*self._nodes, "absent"]
            )
        if dice.chance(0.15):
            meta["name"] += "-reserved"
            volume = self._volume(storage_class if dice.chance(0.85) else "immediate")
            self._vary(volume)
            reference = {"namespace": namespace, "name": meta["name"]}
            volume["spec"]["claimRef"] = reference | dice.maybe(0.2, uid="of-an-earlier-claim")
        return claim


def _bind(claim, volume):
    claim["spec"]["volumeName"] = volume
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}


def _unordered(term):
    return frozenset((e["key"], frozenset(e["values"])) for e in term["matchLabelExpressions"])
