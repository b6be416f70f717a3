"""Pods as the API server sends them, translated as the scheduler does."""

import msgspec

from scheduler.kube.schema import PodJson
from scheduler.kube.translate_pod import translate_pod


def translate(body):
    pod = msgspec.json.decode(msgspec.json.encode(body), type=PodJson)
    return translate_pod(pod, {"fairlead"})


def pod(metadata=None, status=None, **spec):
    return {
        "metadata": {"name": "p", "namespace": "ns", "uid": "uid", **(metadata or {})},
        "spec": {"schedulerName": "fairlead", "containers": [{"name": "main"}], **spec},
        "status": status or {},
    }


def size(body):
    return dict(translate(body).shape.request)
