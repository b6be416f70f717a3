"""Fields of a pod's spec that Fairlead does not check yet, by the words that name them."""

_TERM = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"a": "b"}}}
_REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": [_TERM]}
_PREFERRED = {
    "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": _TERM}]
}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_PLACED_VOLUMES = {
    "persistentVolumeClaim": {"claimName": "data"},
    "ephemeral": {"volumeClaimTemplate": {"spec": _CLAIM}},
    "awsElasticBlockStore": {"volumeID": "disk"},
    "azureDisk": {"diskName": "disk", "diskURI": "/subscriptions/disk", "kind": "Managed"},
    "azureFile": {"secretName": "key", "shareName": "share"},
    "cinder": {"volumeID": "disk"},
    "gcePersistentDisk": {"pdName": "disk"},
    "iscsi": {"targetPortal": "portal", "iqn": "iqn.2001-04.com.example:disk", "lun": 0},
    "portworxVolume": {"volumeID": "disk"},
    "rbd": {"monitors": ["monitor"], "image": "disk"},
    "vsphereVolume": {"volumePath": "disk"},
}
_FREE_VOLUMES = {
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
    return {"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": when, **_TERM}]}


def _volume(kind, source):
    return {"volumes": [{"name": "v", kind: source}]}


HARD = {
    "spec.containers[].ports[].hostPort": {"containers": [_container("main", 80)]},
    # The API server fills in the host port.
    "hostPort": {"hostNetwork": True, "containers": [_container("main", 0)]},
    "spec.initContainers[].ports[].hostPort": {
        "initContainers": [_container("sidecar", 80, restartPolicy="Always")]
    },
    "spec.affinity.podAffinity": {"affinity": {"podAffinity": _REQUIRED}},
    "spec.affinity.podAntiAffinity": {"affinity": {"podAntiAffinity": _REQUIRED}},
    "spec.topologySpreadConstraints": _spread("DoNotSchedule"),
    "spec.resourceClaims": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]},
    **{f"spec.volumes[].{kind}": _volume(kind, each) for kind, each in _PLACED_VOLUMES.items()},
}

# They look like the above, but bar no node.
HARMLESS = [
    {"containers": [_container("main", 0)]},
    {"initContainers": [_container("init", 80)]},
    {"affinity": {"podAffinity": _PREFERRED, "podAntiAffinity": _PREFERRED}},
    _spread("ScheduleAnyway"),
    *(_volume(kind, source) for kind, source in _FREE_VOLUMES.items()),
]
