"""Reads a whole cluster through the kubeconfig, a page at a time."""

import time
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

import msgspec

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.kubeconfig import current_context, is_in_a_pod
from scheduler.cli.client.leader import GROUP, USUAL_NAMESPACE, Cluster
from scheduler.cli.client.target import Target
from scheduler.kube import state
from scheduler.kube.nesting import decode
from scheduler.model.lease import NAME, SCHEDULER_NAMES
from scheduler.simulator.kinds import CONFIGMAP, KINDS, Kind
from scheduler.simulator.redaction import redacted

PAGE_SIZE = 500
_OBJECT = msgspec.json.Decoder(dict[str, Any])


class Lister(Cluster):
    def __init__(self, target: Target) -> None:
        context = current_context(target)
        if not (context or is_in_a_pod()):
            raise CommandError("No kubeconfig names a cluster. Give --kubeconfig.")
        super().__init__(context, target.scheduler_namespace)
        usual = self._namespace or USUAL_NAMESPACE
        response = self._get(f"{GROUP}/namespaces/{usual}/leases/{NAME}")
        lease = self._decode(response) if response.status == 200 else None
        lease = lease or (None if self._namespace else self._look_everywhere())
        self._lease = lease["metadata"] if lease else {}
        self.namespace: str = self._lease.get("namespace", usual)

    def objects(self, configmaps: Sequence[str]) -> Iterator[dict[str, Any]]:
        names = self._lease.get("annotations", {}).get(SCHEDULER_NAMES)
        yield {
            "apiVersion": "fairlead/v1",
            "kind": "Snapshot",
            "takenAt": time.time(),
            "schedulerNames": names.split(",") if names else [],
            "configMaps": list(configmaps),
        }
        for name in (*configmaps, state.NAME):
            if found := self._read(CONFIGMAP, f"{CONFIGMAP.path(self.namespace)}/{name}"):
                yield redacted(CONFIGMAP, found)
        for kind in KINDS:
            if kind is not CONFIGMAP:
                yield from (redacted(kind, each) for each in self._list(kind))

    def _list(self, kind: Kind) -> Iterator[dict[str, Any]]:
        query: dict[str, object] = {"limit": PAGE_SIZE}
        while page := self._read(kind, f"{kind.path()}?{urlencode(query)}"):
            yield from page.get("items") or ()
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def _read(self, kind: Kind, path: str) -> dict[str, Any] | None:
        response = self._get(path)
        if response.status == 403:
            raise CommandError(f"You may not read {kind.plural} ({path.partition('?')[0]}).")
        return self._decode(response) if response.status == 200 else None

    def _decode(self, response: Any) -> dict[str, Any]:
        try:
            found = decode(_OBJECT, response.data)
        except msgspec.DecodeError:
            found = {}
        if "metadata" not in found:
            raise CommandError("The kubeconfig's server does not answer as Kubernetes does.")
        return found
