"""One seed gives one cluster, and the pods to ask about."""

from collections import defaultdict

from scheduler.sandbox import objects
from tests.differential import random_pods as rules
from tests.differential.dice import (
    NAMESPACE_LABELS,
    NAMESPACES,
    NODE_LABELS,
    OLD_ZONE,
    REGION,
    ZONE,
    ZONES,
    Dice,
)
from tests.differential.random_storage import HOLD, RandomStorage

PODS_PER_CLUSTER = 100
_DRIVER_ZONES = (
    "topology.ebs.csi.aws.com/zone",
    "topology.gke.io/zone",
    "topology.cinder.csi.openstack.org/zone",
)


def seat(node):
    """A resource that only this node has. Asking for it pins a pod and disturbs no other rule."""
    return f"example.com/seat-on-{node}"


class RandomCluster:
    """`objects` holds manifests by plural. Those with the HOLD finalizer are to be deleted."""

    def __init__(self, seed):
        self.seed = seed
        self.objects = defaultdict(list)
        # By the name of each waiting pod, the rules that it was given.
        self.rules = {}
        self._dice = dice = Dice(seed)
        self._nodes = [f"node-{number}" for number in range(dice.randint(5, 10))]
        for name in NAMESPACES:
            meta = {"name": name, "labels": dice.labels(NAMESPACE_LABELS)}
            self._add("namespaces", {"metadata": meta})
        for name in self._nodes:
            self._add("nodes", self._node(name))
        self._storage = RandomStorage(dice, self._nodes, self._add)
        for number in range(len(self._nodes) * dice.randint(2, 5)):
            self._add("pods", self._resident(f"resident-{number}"))
        for number in range(PODS_PER_CLUSTER):
            self._add("pods", self._waiting(f"pod-{number}"))

    def _add(self, plural, body):
        self.objects[plural].append(body)
        return body

    def _node(self, name):
        dice = self._dice
        labels = dice.labels(NODE_LABELS, 0.85)
        labels |= dice.maybe(
            0.6 if ZONE in labels else 0.2, **{REGION: dice.choice(["north", "south"])}
        )
        labels |= dice.maybe(0.2, **{OLD_ZONE: dice.choice(ZONES)})
        labels |= dice.maybe(0.6, **dict.fromkeys(_DRIVER_ZONES, labels.get(ZONE, ZONES[0])))
        taints = [
            {
                "key": key,
                "value": dice.choice(rules.TAINT_VALUES),
                "effect": dice.choice(rules.EFFECTS),
            }
            for key in (dice.some(rules.TAINT_KEYS) if dice.chance(0.25) else ())
        ]
        node = objects.node(
            name,
            cpu=dice.choice([1, 2, 4]),
            memory=dice.choice(["1Gi", "4Gi"]),
            pods=dice.randint(2, 5) if dice.chance(0.15) else 110,
            labels=labels,
            taints=taints,
            extra={seat(name): 1} | dice.maybe(0.5, **{rules.GPU: 1}),
        )
        node["spec"] |= dice.maybe(0.08, unschedulable=True)
        return node

    def _resident(self, name):
        dice, nodes = self._dice, self._nodes
        node = dice.choice(nodes) if dice.chance(0.95) else "absent"
        pod = rules.plain(dice, name, nodeName=node, scheduler=dice.choice(["fairlead", "other"]))
        for probability, rule in (
            (0.3, rules.resources),
            (0.3, rules.host_ports),
            (0.08, rules.pod_anti_affinity),
            (0.04, rules.pod_affinity),
            (0.05, rules.preferences),
            (0.25, rules.inline_disks),
        ):
            if dice.chance(probability):
                rule(dice, pod, nodes)
        if dice.chance(0.35):
            self._storage.give_to_resident(pod)
        if dice.chance(0.2):
            pod["metadata"]["finalizers"] = [HOLD]
        elif dice.chance(0.05):
            pod["status"] = {"phase": dice.choice(["Succeeded", "Failed"])}
        return pod

    def _waiting(self, name):
        dice, storage = self._dice, self._storage
        weights = {
            rules.resources: 2,
            rules.tolerations: 4,
            rules.node_selector: 1,
            rules.node_affinity: 4,
            rules.host_ports: 3,
            rules.pod_affinity: 4,
            rules.pod_anti_affinity: 4,
            rules.spread: 7,
            rules.preferences: 1,
            rules.inline_disks: 2,
            storage.bound_claim: 4,
            storage.waiting_claims: 6,
            storage.shared_claim: 2,
            storage.faulty_claim: 1,
        }
        chosen = dice.choices(
            list(weights), list(weights.values()), k=dice.choice([1, 1, 2, 2, 3, 5])
        )
        pod = rules.plain(dice, name)
        for rule in dict.fromkeys(chosen):
            rule(dice, pod, self._nodes)
        self.rules[name] = {rule.__name__ for rule in chosen}
        return pod
