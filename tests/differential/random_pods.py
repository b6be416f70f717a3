"""Random pods. Each function adds one rule to a manifest."""

from scheduler.sandbox import objects
from tests.differential.dice import (
    HOST,
    NAMESPACE_LABELS,
    NAMESPACES,
    NODE_LABELS,
    POD_LABELS,
    REQUIRED,
    ZONE,
)

GPU = "example.com/gpu"
TAINT_KEYS, TAINT_VALUES = ("dedicated", "spot"), ("", "batch")
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
TOPOLOGY_KEYS = (HOST, ZONE, "rack")


def plain(dice, name, **fields):
    labels = dice.labels(POD_LABELS)
    return objects.pod(name, namespace=dice.namespace(), labels=labels, **fields)


def resources(dice, pod, nodes):
    requests = dice.maybe(0.6, cpu=dice.choice(["0", "500m", "1", "2"]), memory="1Gi")
    limits = {GPU: "1"} if dice.chance(0.25) else {}
    pod["spec"]["containers"][0]["resources"] = {"requests": requests, "limits": limits}


def tolerations(dice, pod, nodes):
    def toleration():
        effect = dice.maybe(0.4, effect=dice.choice(EFFECTS))
        if dice.chance(0.15):
            return {"operator": "Exists", **effect}
        if dice.chance(0.2):
            return {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", **effect}
        test = dice.choice([{"operator": "Exists"}, {"value": dice.choice(TAINT_VALUES)}])
        return {"key": dice.choice(TAINT_KEYS), **test, **effect}

    pod["spec"]["tolerations"] = dice.several(toleration, most=3)


def node_selector(dice, pod, nodes):
    pod["spec"]["nodeSelector"] = {
        key: dice.choice(NODE_LABELS[key]) for key in dice.some(NODE_LABELS, 1, dice.choice([1, 2]))
    }


def node_affinity(dice, pod, nodes):
    terms = dice.several(lambda: dice.node_term(nodes), most=3)
    _affinity(pod)["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}


def host_ports(dice, pod, nodes):
    port = {"containerPort": 80, "hostPort": dice.choice([80, 80, 80, 443])}
    port |= dice.maybe(0.3, protocol=dice.choice(["UDP", "UDP", "SCTP"]))
    port |= dice.maybe(0.6, hostIP=dice.choice(["0.0.0.0", "127.0.0.1", "127.0.0.2", "::"]))
    spec, container = pod["spec"], {"name": "port", "image": "pause", "ports": [port]}
    if dice.chance(0.1):
        spec["hostNetwork"] = True
        del port["hostPort"]
    if dice.chance(0.5):
        spec["containers"].append(container)
    else:
        spec["initContainers"] = [container | dice.maybe(0.6, restartPolicy="Always")]


def pod_affinity(dice, pod, nodes):
    terms = dice.several(lambda: _pod_term(dice))
    if dice.chance(0.3):
        # The first of its kind, unless a term's namespaces leave the pod out.
        pod["metadata"]["labels"]["group"] = "new"
        for term in terms:
            term["labelSelector"] = {"matchLabels": {"group": "new"}}
    _affinity(pod)["podAffinity"] = {REQUIRED: terms}


def pod_anti_affinity(dice, pod, nodes):
    _affinity(pod)["podAntiAffinity"] = {REQUIRED: dice.several(lambda: _pod_term(dice))}


def spread(dice, pod, nodes):
    def constraint(key):
        found = {"topologyKey": key, "maxSkew": dice.choice([1, 1, 1, 2])} | _selecting(dice)
        found |= dice.maybe(
            0.6,
            nodeAffinityPolicy=dice.choice(["Honor", "Ignore", "Ignore"]),
            nodeTaintsPolicy=dice.choice(["Honor", "Honor", "Ignore"]),
        )
        if dice.chance(0.1):
            return found | {"whenUnsatisfiable": "ScheduleAnyway"}
        found |= dice.maybe(0.3, minDomains=dice.choice([2, 3, 4, 20]))
        return found | {"whenUnsatisfiable": "DoNotSchedule"}

    keys = dice.some(TOPOLOGY_KEYS, 1, dice.choice([1, 1, 3]))
    pod["spec"]["topologySpreadConstraints"] = [constraint(key) for key in keys]
    # The node policies matter only to a pod that shuns some nodes.
    if dice.chance(0.4):
        dice.choice([node_selector, node_affinity])(dice, pod, nodes)


def preferences(dice, pod, nodes):
    """These must bar nothing."""
    wish = {"weight": dice.randint(1, 100), "podAffinityTerm": _pod_term(dice)}
    kind = _affinity(pod).setdefault(dice.choice(["podAffinity", "podAntiAffinity"]), {})
    kind["preferredDuringSchedulingIgnoredDuringExecution"] = [wish]


def inline_disks(dice, pod, nodes):
    name, mode = dice.choice(["one", "one", "two"]), dice.maybe(0.5, readOnly=True)
    monitors = dice.some(["mon-a", "mon-b", "mon-c"])
    sources = {
        "awsElasticBlockStore": {"volumeID": f"{dice.choice(['', 'aws://zone/'])}vol-{name}"},
        "gcePersistentDisk": {"pdName": name},
        "iscsi": {"iqn": f"iqn.2001-04.com.example:{name}", "targetPortal": "portal", "lun": 0},
        "rbd": {"image": name, "monitors": monitors},
    }
    for kind in dice.some(sources):
        add_volume(pod, {kind: sources[kind] | mode})
    if dice.chance(0.4):
        add_volume(pod, rare_disk(dice, name))


def rare_disk(dice, name):
    uri = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/{name}"
    return dice.choice(
        [
            {"azureDisk": {"diskName": name, "diskURI": uri, "kind": "Managed"}},
            {"cinder": {"volumeID": name}},
            {"portworxVolume": {"volumeID": name}},
            {"vsphereVolume": {"volumePath": name}},
        ]
    )


def add_volume(pod, source):
    """Returns its name."""
    volumes = pod["spec"].setdefault("volumes", [])
    volumes.append({"name": f"v{len(volumes)}", **source})
    return volumes[-1]["name"]


def _affinity(pod):
    return pod["spec"].setdefault("affinity", {})


def _pod_term(dice):
    term = {"topologyKey": dice.choice([HOST, *TOPOLOGY_KEYS])} | _selecting(dice)
    if "matchLabelKeys" in term and dice.chance(0.5):
        term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
    return term | dice.maybe(
        0.25, namespaces=dice.some(NAMESPACES), namespaceSelector=_namespace_selector(dice)
    )


def _namespace_selector(dice):
    selector = dice.selector(NAMESPACE_LABELS)
    # kube-scheduler 1.34.3 lets a selector of only NotIn and DoesNotExist cover every namespace.
    # Its makers call that a regression, and Fairlead does not copy it. A requirement that every
    # namespace meets avoids it and changes no meaning.
    if "matchExpressions" in selector:
        selector["matchExpressions"].append(
            {"key": "kubernetes.io/metadata.name", "operator": "Exists"}
        )
    return selector


def _selecting(dice):
    if dice.chance(0.04):
        return {}
    # The API server refuses a key that is both in the selector and in matchLabelKeys.
    selector = dice.selector({key: POD_LABELS[key] for key in ("app", "tier")})
    return {"labelSelector": selector} | dice.maybe(0.3, matchLabelKeys=["rev"])
