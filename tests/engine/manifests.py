"""Kubernetes objects as JSON, with only the fields that placement reads."""

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
DRIVER = "disks.example.com"


def merged(base, *patches):
    """JSON merge patches, so None removes a field. The arguments are left as they are."""
    for patch in patches:
        if not isinstance(patch, dict):
            base = patch
            continue
        base = dict(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            if value is None:
                base.pop(key, None)
            else:
                base[key] = merged(base.get(key), value)
    return base


def manifest(kind, name, *patches, **metadata):
    return merged(
        {"kind": kind, "metadata": {"name": name, "uid": name}}, {"metadata": metadata}, *patches
    )


def labelled(**labels):
    return {"metadata": {"labels": labels}}


def namespace(name, **labels):
    return manifest("namespaces", name, labels=labels)


def node(name, *patches, cpu=4):
    """Its name gives its zone: a1 is in zone a, and x1 is in none."""
    labels = {HOST: name, ZONE: None if name[0] == "x" else name[0]}
    room = {"status": {"allocatable": {"cpu": str(cpu), "pods": "1000000"}}}
    return manifest("nodes", name, room, *patches, labels=labels)


def tainted(*keys, effect="NoSchedule"):
    return {"spec": {"taints": [{"key": key, "effect": effect} for key in keys]}}


def pod(name, *patches, cpu=1, ports=(), namespace="default"):
    """The name, less its digits, is its `app` label and its app."""
    app = name.rstrip("0123456789")
    container = {"name": "main", "resources": {"requests": {"cpu": str(cpu)}}, "ports": list(ports)}
    spec = {"schedulerName": "fairlead", "containers": [container]}
    notes = {"yunikorn.apache.org/app-id": app, "yunikorn.apache.org/queue": "root.a"}
    metadata = {"namespace": namespace, "labels": {"app": app}, "annotations": notes}
    return manifest("pods", name, {"spec": spec}, *patches, **metadata)


def on(node):
    """Runs there already, placed by another scheduler."""
    return {"spec": {"nodeName": node, "schedulerName": "default-scheduler"}}


TERMINATING = {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}


def port(number, **more):
    return {"hostPort": number, **more}


def only_in(zone):
    return {"spec": {"nodeSelector": {ZONE: zone}}}


def tolerating(key):
    return {"spec": {"tolerations": [{"key": key, "operator": "Exists"}]}}


def term(app, key=HOST, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}


def near(*terms, weight=None):
    return _pod_affinity("podAffinity", terms, weight)


def apart(*terms, weight=None):
    return _pod_affinity("podAntiAffinity", terms, weight)


def _pod_affinity(kind, terms, weight):
    weighted = [{"weight": weight, "podAffinityTerm": each} for each in terms]
    rules = {PREFERRED: weighted} if weight else {REQUIRED: list(terms)}
    return {"spec": {"affinity": {kind: rules}}}


def spread(app, key=ZONE, skew=1, hard=True, **more):
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    rule = term(app, key, maxSkew=skew, whenUnsatisfiable=when, **more)
    return {"spec": {"topologySpreadConstraints": [rule]}}


def _node_term(key, value):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}


def liking(**weight_by_zone):
    terms = [{"weight": w, "preference": _node_term(ZONE, z)} for z, w in weight_by_zone.items()]
    return {"spec": {"affinity": {"nodeAffinity": {PREFERRED: terms}}}}


def mounting(*claims):
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    return {"spec": {"volumes": volumes}}


def storage_class(name, provisioner=DRIVER, zone=None, mode="WaitForFirstConsumer"):
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}] if zone else []
    fields = {"provisioner": provisioner or "kubernetes.io/no-provisioner"}
    fields |= {"volumeBindingMode": mode, "allowedTopologies": topologies}
    return manifest("storageclasses", name, fields)


def claim(name, storage_class="dynamic", *patches, size=1, mode="ReadWriteOnce"):
    spec = {"storageClassName": storage_class, "accessModes": [mode]}
    spec["resources"] = {"requests": {"storage": str(size)}}
    return manifest("persistentvolumeclaims", name, {"spec": spec}, *patches, namespace="default")


def bound_to(volume):
    return {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume}}


def selecting(node):
    return {"metadata": {"annotations": {SELECTED_NODE: node}}}


def volume(name, storage_class="static", *patches, size=1, zone=None):
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce", "ReadWriteOncePod"],
        "capacity": {"storage": str(size)},
        "csi": {"driver": DRIVER, "volumeHandle": name},
        "nodeAffinity": zone and {"required": {"nodeSelectorTerms": [_node_term(ZONE, zone)]}},
    }
    fields = {"spec": spec, "status": {"phase": "Available"}}
    return manifest("persistentvolumes", name, fields, *patches)


def reserved_for(claim, uid=None):
    return {"spec": {"claimRef": {"namespace": "default", "name": claim, "uid": uid or claim}}}


def bound_pair(name, zone=None, mode="ReadWriteOnce"):
    """A claim and its volume."""
    return [
        claim(name, "static", bound_to(f"pv-{name}"), mode=mode),
        volume(f"pv-{name}", "static", reserved_for(name), zone=zone),
    ]


def driver(reports_capacity=True):
    return manifest("csidrivers", DRIVER, {"spec": {"storageCapacity": reports_capacity}})


def capacity(zone, size, storage_class="dynamic"):
    fields = {"storageClassName": storage_class, "capacity": str(size)}
    fields["nodeTopology"] = {"matchLabels": {ZONE: zone}}
    return manifest("csistoragecapacities", f"{storage_class}-{zone}", fields)


def attach_limit(node, count):
    drivers = [{"name": DRIVER, "allocatable": {"count": count}}]
    return manifest("csinodes", node, {"spec": {"drivers": drivers}})


def attachment(volume, node):
    spec = {"nodeName": node, "source": {"persistentVolumeName": volume}}
    return manifest("volumeattachments", f"{volume}-{node}", {"spec": spec})
