"""The hard placement rules, read straight from the JSON by scanning everything each time."""

from tests.engine.cluster import CLAIMS, VOLUMES
from tests.engine.manifests import BIND_COMPLETED, DRIVER, REQUIRED, SELECTED_NODE


def dig(body, *path, default=()):
    for key in path:
        if key not in body:
            return default
        body = body[key]
    return body


def name_of(body):
    return body["metadata"]["name"]


def labels_of(body):
    return dig(body, "metadata", "labels", default={})


def meets(selector, labels):
    tests = {
        "In": lambda each: labels.get(each["key"]) in each["values"],
        "NotIn": lambda each: labels.get(each["key"]) not in each["values"],
        "Exists": lambda each: each["key"] in labels,
    }
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        tests[each.get("operator", "In")](each) for each in selector.get("matchExpressions", ())
    )


def together(one, other, key):
    return key in labels_of(one) and labels_of(one)[key] == labels_of(other).get(key)


def container_of(pod):
    return pod["spec"]["containers"][0]


def cpu_of(pod):
    return int(container_of(pod)["resources"]["requests"]["cpu"])


def terms_of(pod, kind):
    return dig(pod, "spec", "affinity", kind, REQUIRED)


def claims_of(pod):
    return [each["persistentVolumeClaim"]["claimName"] for each in dig(pod, "spec", "volumes")]


def size_of(body):
    spec = body["spec"]
    return int((spec.get("capacity") or spec["resources"]["requests"])["storage"])


def selected(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items()


def tolerated(pod, node):
    keys = {each["key"] for each in dig(pod, "spec", "tolerations")}
    taints = dig(node, "spec", "taints")
    return all(each["key"] in keys for each in taints if each["effect"] == "NoSchedule")


def reaches(volume, node):
    terms = dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms")
    return not terms or any(meets(term, labels_of(node)) for term in terms)


class RulesOracle:
    def __init__(self, objects, placed, promises):
        """`placed` has each pod's node. `promises` has each claim's volume, if any, and node."""
        self.objects = objects
        self.nodes = objects["nodes"]
        self.promises = promises
        self.everyone = [(objects["pods"][uid], node) for uid, node in placed.items()]
        self.placed = [(pod, self.nodes[n]) for pod, n in self.everyone if n in self.nodes]

    def broken_rules(self, uid, node_name):
        pod, node = self.objects["pods"][uid], self.nodes[node_name]
        rules = [selected, tolerated, self.room, self.ports, self.affinity, self.anti_affinity]
        rules += [self.spread, self.sole_use, self.attach_limit, self.volumes]
        return [rule.__name__ for rule in rules if not rule(pod, node)]

    def pods_on(self, node):
        return [pod for pod, where in self.placed if where is node]

    def room(self, pod, node):
        left = int(node["status"]["allocatable"]["cpu"]) - sum(map(cpu_of, self.pods_on(node)))
        return cpu_of(pod) <= max(0, left)

    def ports(self, pod, node):
        return not any(
            mine["hostPort"] == held["hostPort"]
            and len({mine.get("hostIP"), held.get("hostIP")} - {None}) < 2
            for other in self.pods_on(node)
            for held in container_of(other)["ports"]
            for mine in container_of(pod)["ports"]
        )

    def picks(self, term, owner, pod):
        namespace, names = pod["metadata"]["namespace"], term.get("namespaces", [])
        if "namespaceSelector" in term:
            labels = labels_of(self.objects["namespaces"].get(namespace, {}))
            in_scope = namespace in names or meets(term["namespaceSelector"], labels)
        else:
            in_scope = namespace in (names or [owner["metadata"]["namespace"]])
        return in_scope and meets(term["labelSelector"], labels_of(pod))

    def affinity(self, pod, node):
        terms = terms_of(pod, "podAffinity")
        keys = [term["topologyKey"] for term in terms]
        homes = [n for other, n in self.placed if all(self.picks(t, pod, other) for t in terms)]
        if all(any(together(node, home, key) for home in homes) for key in keys):
            return True
        return (
            all(key in labels_of(node) for key in keys)
            and all(self.picks(term, pod, pod) for term in terms)
            and not any(key in labels_of(home) for home in homes for key in keys)
        )

    def anti_affinity(self, pod, node):
        return not any(
            together(node, home, term["topologyKey"]) and self.picks(term, owner, target)
            for other, home in self.placed
            for owner, target in ((pod, other), (other, pod))
            for term in terms_of(owner, "podAntiAffinity")
        )

    def spread(self, pod, node):
        rules = dig(pod, "spec", "topologySpreadConstraints")
        rules = [rule for rule in rules if rule["whenUnsatisfiable"] == "DoNotSchedule"]
        keys = {rule["topologyKey"] for rule in rules}
        if not keys <= labels_of(node).keys():
            return False
        for rule in rules:
            key, counts = rule["topologyKey"], {}
            for each in self.nodes.values():
                if (
                    keys <= labels_of(each).keys()
                    and (rule.get("nodeAffinityPolicy") == "Ignore" or selected(pod, each))
                    and (rule.get("nodeTaintsPolicy") != "Honor" or tolerated(pod, each))
                ):
                    found = sum(self.counts_for(rule, pod, other) for other in self.pods_on(each))
                    counts[labels_of(each)[key]] = counts.get(labels_of(each)[key], 0) + found
            least = min(counts.values()) if len(counts) >= rule.get("minDomains", 1) else 0
            here = counts.get(labels_of(node)[key], 0) + self.counts_for(rule, pod, pod)
            if here - least > rule["maxSkew"]:
                return False
        return True

    def counts_for(self, rule, pod, other):
        own = {k: v for k, v in labels_of(pod).items() if k in rule.get("matchLabelKeys", ())}
        return (
            self.picks(rule, pod, other)
            and own.items() <= labels_of(other).items()
            and "deletionTimestamp" not in other["metadata"]
        )

    def sole_use(self, pod, node):
        used = {name for other, _ in self.placed for name in claims_of(other)}
        return not any(
            "ReadWriteOncePod" in dig(self.objects[CLAIMS], name, "spec", "accessModes")
            for name in used.intersection(claims_of(pod))
        )

    def disks_of(self, pod):
        for claim in filter(None, map(self.objects[CLAIMS].get, claims_of(pod))):
            spec = claim["spec"]
            if spec.get("volumeName") in self.objects[VOLUMES]:
                yield spec["volumeName"]
            elif (
                dig(self.objects["storageclasses"], spec["storageClassName"], "provisioner")
                == DRIVER
            ):
                yield f"for {name_of(claim)}"

    def attach_limit(self, pod, node):
        drivers = dig(self.objects["csinodes"], name_of(node), "spec", "drivers")
        mounted = {disk for other in self.pods_on(node) for disk in self.disks_of(other)}
        new = set(self.disks_of(pod)) - mounted
        attached = self.objects[VOLUMES].keys() & {
            each["spec"]["source"]["persistentVolumeName"]
            for each in self.objects["volumeattachments"].values()
            if each["spec"]["nodeName"] == name_of(node)
        }
        return (
            not (drivers and new)
            or len(mounted | attached) + len(new) <= drivers[0]["allocatable"]["count"]
        )

    def volumes(self, pod, node):
        return self.plan(pod, node) is not None

    def plan(self, pod, node):
        """For each unbound claim, its existing volume or None. None if some claim has no way."""
        claims, plan = [self.objects[CLAIMS].get(name) for name in claims_of(pod)], {}
        if not all(claim and "deletionTimestamp" not in claim["metadata"] for claim in claims):
            return None
        for claim in sorted(claims, key=size_of):
            spec = claim["spec"]
            if BIND_COMPLETED in dig(claim, "metadata", "annotations"):
                volume = self.objects[VOLUMES].get(spec["volumeName"])
                if not (volume and reaches(volume, node)):
                    return None
                continue
            kind = self.objects["storageclasses"].get(spec["storageClassName"])
            if not kind or kind["volumeBindingMode"] != "WaitForFirstConsumer":
                return None
            promised, promised_node = self.promises.get(name_of(claim), (None, None))
            chosen = dig(claim, "metadata", "annotations", SELECTED_NODE)
            chosen = chosen or (None if promised else promised_node)
            volume = None if chosen else self.existing(claim, promised, node, plan.values())
            may_provision = not promised and chosen in (None, name_of(node))
            if not (volume or (may_provision and self.can_provision(claim, kind, node))):
                return None
            plan[name_of(claim)] = volume and name_of(volume)
        return plan

    def existing(self, claim, promised, node, taken):
        alike = [
            volume
            for volume in self.objects[VOLUMES].values()
            if volume["spec"]["storageClassName"] == claim["spec"]["storageClassName"]
            and size_of(volume) >= size_of(claim)
        ]
        own = [v for v in alike if dig(v, "spec", "claimRef", "uid") == claim["metadata"]["uid"]]
        if own or promised:
            volume = min(own, key=lambda v: (size_of(v), name_of(v)), default=promised)
            return volume if reaches(volume, node) else None
        taken = {*taken, *(name_of(volume) for volume, _ in self.promises.values() if volume)}
        free = [
            volume
            for volume in alike
            if "claimRef" not in volume["spec"]
            and name_of(volume) not in taken
            and reaches(volume, node)
        ]
        return min(free, key=lambda volume: (size_of(volume), name_of(volume)), default=None)

    def can_provision(self, claim, kind, node):
        labels = labels_of(node)
        terms = [
            {"matchExpressions": t["matchLabelExpressions"]} for t in kind["allowedTopologies"]
        ]
        if kind["provisioner"] != DRIVER or (terms and not any(meets(t, labels) for t in terms)):
            return False
        return not dig(self.objects["csidrivers"], DRIVER, "spec", "storageCapacity") or any(
            each["storageClassName"] == name_of(kind)
            and meets(each["nodeTopology"], labels)
            and int(each["capacity"]) >= size_of(claim)
            for each in self.objects["csistoragecapacities"].values()
        )
