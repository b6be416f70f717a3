"""Reads pods straight from the API server, for questions about those that the engine lacks."""

import re
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from scheduler.kube.api import Api
from scheduler.model.replica import Sighting

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_MAX_LABEL_LENGTH = 63
_MAX_PODS = 200


async def find_pods(api: Api, namespace: str, name: str, of_job: bool) -> list[Sighting] | None:
    """None if the API server does not answer."""
    if not _NAME.fullmatch(name) or (of_job and len(name) > _MAX_LABEL_LENGTH):
        return []
    if of_job:
        selector = {"labelSelector": f"batch.kubernetes.io/job-name={name}"}
    else:
        selector = {"fieldSelector": f"metadata.name={name}"}
    query = urlencode({**selector, "limit": _MAX_PODS})
    reply = await api.call("why", "GET", f"/api/v1/namespaces/{namespace}/pods?{query}")
    return [_sighting(pod) for pod in reply.json()["items"]] if reply.ok else None


def _sighting(pod: dict[str, Any]) -> Sighting:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    times = (
        each.get("lastTransitionTime")
        for each in status.get("conditions", ())
        if (each.get("type"), each.get("status")) == ("PodScheduled", "True")
    )
    bound_at = next(times, None)
    return Sighting(
        name=metadata["name"],
        scheduler=spec["schedulerName"],
        phase=status.get("phase", ""),
        node=spec.get("nodeName", ""),
        bound_at=datetime.fromisoformat(bound_at).timestamp() if bound_at else 0,
        gates=tuple(gate["name"] for gate in spec.get("schedulingGates", ())),
        is_deleted="deletionTimestamp" in metadata,
        annotations=metadata.get("annotations", {}),
    )
