"""Where each kind of object lives in the API."""

_CORE, _STORAGE = "/api/v1", "/apis/storage.k8s.io/v1"
GROUPS = {
    "namespaces": _CORE,
    "nodes": _CORE,
    "pods": _CORE,
    "persistentvolumes": _CORE,
    "persistentvolumeclaims": _CORE,
    "storageclasses": _STORAGE,
    "csidrivers": _STORAGE,
    "csinodes": _STORAGE,
    "csistoragecapacities": _STORAGE,
    "volumeattachments": _STORAGE,
}


def collection(plural, namespace=None):
    return f"{GROUPS[plural]}/{f'namespaces/{namespace}/' if namespace else ''}{plural}"


def collection_of(plural, body):
    return collection(plural, body["metadata"].get("namespace"))


def path_of(plural, body):
    return f"{collection_of(plural, body)}/{body['metadata']['name']}"
