"""Claims, volumes and classes for a world, and a provisioner that acts when the test says so."""

from contextlib import contextmanager

from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES

VOLUMES = "/api/v1/persistentvolumes"
STORAGE = "/apis/storage.k8s.io/v1"
DRIVER = "disks.example.com"
HOSTNAME = "kubernetes.io/hostname"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
_PROVISIONER = "volume.kubernetes.io/storage-provisioner"


@contextmanager
def volume_controllers(plane):
    process = plane.start_controller_manager(
        "persistentvolume-binder-controller", "ephemeral-volume-controller"
    )
    try:
        yield
    finally:
        process.kill()
        process.wait()


def mounting(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def claim_spec(storage_class, size="1Gi", mode="ReadWriteOnce"):
    requests = {"requests": {"storage": size}}
    return {"storageClassName": storage_class, "accessModes": [mode], "resources": requests}


class Storage:
    """Class `local` has only the volumes that a test makes. Class `dynamic` has a provisioner."""

    def __init__(self, world):
        self._world, self._api = world, world.api
        self.claims = f"{NAMESPACES}/{world.work}/persistentvolumeclaims"
        self.storage_class("local", "kubernetes.io/no-provisioner")
        self.storage_class("dynamic")

    def storage_class(self, name, provisioner=DRIVER, mode="WaitForFirstConsumer", **fields):
        body = {"metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": mode}
        self._world.create(f"{STORAGE}/storageclasses", body | fields)

    def claim(self, name, storage_class, *arguments, **options):
        spec = claim_spec(storage_class, *arguments, **options)
        return self._world.create(self.claims, {"metadata": {"name": name}, "spec": spec})

    def volume(self, name, node, storage_class="local", size="1Gi", mode="ReadWriteOnce", **spec):
        """One that only `node` reaches, or with None, every node."""
        spec |= {
            "storageClassName": storage_class,
            "accessModes": [mode],
            "capacity": {"storage": size},
            "csi": {"driver": DRIVER, "volumeHandle": name},
        }
        if node:
            term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        self._world.create(VOLUMES, {"metadata": {"name": name}, "spec": spec})
        # A claim that comes before this would wait for the controller's next round.
        eventually(lambda: self._api.get(f"{VOLUMES}/{name}")["status"]["phase"] != "Pending")

    def bound_claim(self, name, node, **options):
        self.volume(f"pv-{name}", node, "", **options)
        self.claim(name, "", **options)
        eventually(lambda: self.volume_of(name), f"pv-{name}")

    def attach_limit(self, node, count):
        driver = {"name": DRIVER, "nodeID": node, "allocatable": {"count": count}}
        body = {"metadata": {"name": node}, "spec": {"drivers": [driver]}}
        self._world.create(f"{STORAGE}/csinodes", body)

    def capacity(self, node, size):
        """Returns the object's path."""
        collection = f"{STORAGE}/namespaces/{self._world.home}/csistoragecapacities"
        body = {"metadata": {"name": node}, "storageClassName": "dynamic", "capacity": size}
        self._world.create(collection, body | {"nodeTopology": {"matchLabels": {HOSTNAME: node}}})
        return f"{collection}/{node}"

    # The provisioner

    def provision(self, name, node=None):
        """Make the claim's volume on the selected node, or wrongly on `node`. Returns the node."""
        eventually(lambda: self._annotations(name).get(_PROVISIONER), DRIVER)
        claim, node = self.get(name), node or eventually(lambda: self.selected_node(name))
        reference = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
        size = claim["spec"]["resources"]["requests"]["storage"]
        self.volume(f"pv-{name}", node, claim["spec"]["storageClassName"], size, claimRef=reference)
        return node

    def give_up(self, name):
        patch = {"metadata": {"annotations": {SELECTED_NODE: None}}}
        self._api.patch(f"{self.claims}/{name}", patch)

    # Observations

    def get(self, name):
        return self._api.get(f"{self.claims}/{name}")

    def selected_node(self, name):
        return self._annotations(name).get(SELECTED_NODE)

    def volume_of(self, name):
        """None until the controller has bound the claim."""
        is_bound = "pv.kubernetes.io/bind-completed" in self._annotations(name)
        return self.get(name)["spec"]["volumeName"] if is_bound else None

    def _annotations(self, name):
        return self.get(name)["metadata"].get("annotations", {})
