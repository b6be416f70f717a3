"""Claims and volumes as the API server holds them, ahead of what its two watches have shown."""

from collections import deque

from tests.engine import manifests as k8s
from tests.engine.cluster import CLAIMS, VOLUMES, gone, versioned, write_of
from tests.engine.rules_oracle import dig, labels_of, name_of, size_of


class StorageApi:
    def __init__(self):
        self.stored = {CLAIMS: {}, VOLUMES: {}}
        self.unseen = {CLAIMS: deque(), VOLUMES: deque()}

    def put(self, body, *patches):
        body = versioned(k8s.merged(body, *patches))
        self.stored[body["kind"]][name_of(body)] = body
        self.unseen[body["kind"]].append(body)

    def delete(self, body):
        del self.stored[body["kind"]][name_of(body)]
        self.unseen[body["kind"]].append(gone(body["kind"], name_of(body)))

    def watch(self, kind, most=None):
        unseen = self.unseen[kind]
        return [unseen.popleft() for _ in list(unseen)[:most]]

    def write(self, plan, node):
        """Succeeds on the planned version, or where the same choice is there already."""
        kind, name, patch = write_of(plan, node)
        body = self.stored[kind].get(name)
        if body is None:
            return False
        if k8s.merged(body, patch) == body:
            return kind == VOLUMES or body["metadata"]["uid"] == plan.claim.uid
        is_current = body["metadata"]["resourceVersion"] == (plan.volume or plan.claim).version
        if is_current:
            self.put(body, patch)
        return is_current

    def serve(self, claim, nodes):
        """What the volume controller and the provisioner do for one claim."""
        name, uid = name_of(claim), claim["metadata"]["uid"]
        if "volumeName" in claim["spec"]:
            return
        for volume in self.stored[VOLUMES].values():
            if dig(volume, "spec", "claimRef", "uid") == uid:
                self.put(claim, k8s.bound_to(name_of(volume)))
                return
        node = dig(claim, "metadata", "annotations", k8s.SELECTED_NODE)
        if node in nodes:
            zone = labels_of(nodes[node]).get(k8s.ZONE)
            reserved = k8s.reserved_for(name, uid)
            self.put(k8s.volume(f"pv-{uid}", "dynamic", reserved, size=size_of(claim), zone=zone))
            self.put(claim, k8s.bound_to(f"pv-{uid}"))
        elif node:
            self.put(claim, k8s.selecting(None))
