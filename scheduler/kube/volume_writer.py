"""Writes the choices that start the binding of a claim. The volume controller does the rest."""

import msgspec

from scheduler.kube import keys
from scheduler.kube.api import Api, Reply
from scheduler.kube.nesting import decode
from scheduler.kube.translate_storage import ClaimJson, VolumeJson
from scheduler.model.storage import Volume, VolumeClaim, VolumePlan

_DONE = Reply(200, b"")


async def write_plan(api: Api, plan: VolumePlan, node: str) -> Reply:
    """Each write names the version that was planned on, so it never overrides another's choice."""
    if plan.volume:
        return await _reserve_volume(api, plan.claim, plan.volume)
    return await _select_node(api, plan.claim, node)


async def _select_node(api: Api, claim: VolumeClaim, node: str) -> Reply:
    if claim.selected_node == node:
        return _DONE
    namespace, name = claim.name.split("/")
    path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
    metadata = {"resourceVersion": claim.version, "annotations": {keys.SELECTED_NODE: node}}
    reply = await api.call("volume", "PATCH", path, {"metadata": metadata}, expect=409)
    # Another pod that mounts the claim may have made the same choice first.
    if reply.status == 409 and (found := await api.call("volume", "GET", path)).ok:
        now = decode(msgspec.json.Decoder(ClaimJson), found.body).metadata
        if now.uid == claim.uid and now.annotations.get(keys.SELECTED_NODE) == node:
            return _DONE
    return reply


async def _reserve_volume(api: Api, claim: VolumeClaim, volume: Volume) -> Reply:
    if volume.claim_uid == claim.uid:
        return _DONE
    namespace, name = claim.name.split("/")
    path = f"/api/v1/persistentvolumes/{volume.name}"
    # The mark lets the controller undo the reservation. One that a person made must stay.
    annotations = {} if volume.claim else {keys.BOUND_BY_CONTROLLER: "yes"}
    reference = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "uid": claim.uid}
    patch = {
        "metadata": {"resourceVersion": volume.version, "annotations": annotations},
        "spec": {"claimRef": {**reference, "namespace": namespace, "name": name}},
    }
    reply = await api.call("volume", "PATCH", path, patch, expect=409)
    if reply.status == 409 and (found := await api.call("volume", "GET", path)).ok:
        holder = decode(msgspec.json.Decoder(VolumeJson), found.body).spec.claim_ref
        if holder and holder.uid == claim.uid:
            return _DONE
    return reply
