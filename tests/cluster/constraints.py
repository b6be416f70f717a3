"""Pod specs with every kind of constraint, and their fate on one node that runs `NEIGHBOUR`."""

_TERM = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"a": "b"}}}
_REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": [_TERM]}
_PREFERRED = {
    "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": _TERM}]
}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_CLAIMED_VOLUMES = {
    "persistentVolumeClaim": {"claimName": "missing"},
    "ephemeral": {"volumeClaimTemplate": {"spec": _CLAIM}},
}
_EXCLUSIVE_VOLUMES = {
    "awsElasticBlockStore": {"volumeID": "disk"},
    "gcePersistentDisk": {"pdName": "disk"},
    "iscsi": {"targetPortal": "portal", "iqn": "iqn.2001-04.com.example:disk", "lun": 0},
    "rbd": {"monitors": ["monitor"], "image": "disk"},
}
_FREE_VOLUMES = {
    "azureDisk": {"diskName": "disk", "diskURI": "/subscriptions/disk", "kind": "Managed"},
    "azureFile": {"secretName": "key", "shareName": "share"},
    "cinder": {"volumeID": "disk"},
    "portworxVolume": {"volumeID": "disk"},
    "vsphereVolume": {"volumePath": "disk"},
    "emptyDir": {},
    "configMap": {"name": "settings"},
    "secret": {"secretName": "key"},
    "projected": {"sources": [{"configMap": {"name": "settings"}}]},
    "nfs": {"server": "files", "path": "/"},
    "csi": {"driver": "example.com"},
}


def _container(name, host_port, **fields):
    ports = [{"containerPort": 80, "hostPort": host_port}]
    return {"name": name, "image": "pause", "ports": ports, **fields}


def _spread(when):
    constraint = {**_TERM, "topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": when}
    return {"topologySpreadConstraints": [constraint]}


def _volumes(sources):
    return [{"name": kind.lower(), kind: source} for kind, source in sources.items()]


def _one_each(sources):
    return {volume["name"]: {"volumes": [volume]} for volume in _volumes(sources)}


NEIGHBOUR = {
    "labels": {"a": "b"},
    "containers": [_container("main", 80)],
    "volumes": _volumes(_EXCLUSIVE_VOLUMES | _FREE_VOLUMES),
}
_BARRED = {
    "host-port": {"containers": [_container("main", 80)]},
    # The API server fills in the host port.
    "host-network": {"hostNetwork": True, "containers": [_container("main", 0)]},
    "sidecar-port": {"initContainers": [_container("sidecar", 80, restartPolicy="Always")]},
    "anti-affinity": {"affinity": {"podAntiAffinity": _REQUIRED}},
    "hard-spread": _spread("DoNotSchedule"),
    **_one_each(_CLAIMED_VOLUMES | _EXCLUSIVE_VOLUMES),
}
_ALLOWED = {
    "container-port": {"containers": [_container("main", 0)]},
    "init-port": {"initContainers": [_container("init", 80)]},
    "affinity": {"affinity": {"podAffinity": _REQUIRED}},
    "preferences": {"affinity": {"podAffinity": _PREFERRED, "podAntiAffinity": _PREFERRED}},
    "soft-spread": _spread("ScheduleAnyway"),
    **_one_each(_FREE_VOLUMES),
}
_DEVICES = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}

CASES = {
    **{name: (spec, "Unschedulable") for name, spec in _BARRED.items()},
    **{name: (spec, "bound") for name, spec in _ALLOWED.items()},
    "resource-claims": (_DEVICES, "Unsupported"),
}
