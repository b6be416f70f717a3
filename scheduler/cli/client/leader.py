"""Finds the holder of the Lease through the kubeconfig, and connects to it."""

import json
import logging
import os
import re
import socket
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from ipaddress import ip_address
from typing import Any

import urllib3
from kubernetes import client, config
from kubernetes.client.rest import RESTClientObject

from scheduler.cli.client.errors import CommandError, NoLease, Unavailable, cause_of
from scheduler.cli.client.kubeconfig import Context
from scheduler.cli.client.link import TIMEOUT_SECONDS, Endpoint, Link, at_url
from scheduler.cli.client.tunnel import NoSuchPod, Tunnel, authorization
from scheduler.model.lease import ADDRESS, NAME

USUAL_NAMESPACE = "fairlead"
GROUP = "/apis/coordination.k8s.io/v1"
_TIMEOUT = urllib3.Timeout(connect=5, read=TIMEOUT_SECONDS)


@dataclass(frozen=True)
class _Holder:
    namespace: str
    identity: str
    address: str
    # Its clock may be wrong, so this only words a failure.
    has_expired: bool

    @property
    def host(self) -> str:
        return self.identity.rpartition("_")[0] or self.identity


class Cluster:
    def __init__(self, context: Context | None, namespace: str | None) -> None:
        """Without a context, it uses the account of the pod that it runs in."""
        self._credentials = _load(context)
        self._pool = RESTClientObject(self._credentials).pool_manager
        self._namespace = namespace

    def connect_to_leader(self) -> Link:
        holder = self._find_holder()
        try:
            return self._connect(holder)
        except Unavailable:
            if not holder.has_expired:
                raise
            raise Unavailable(
                f"No replica leads: the Lease {holder.namespace}/{NAME} has expired, "
                f"and its last holder {holder.host} is gone or stands by."
            ) from None

    def _connect(self, holder: _Holder) -> Link:
        port = _loopback_port(holder)
        failure = Unavailable(
            f"The Lease's holder {holder.host} is neither a pod in namespace {holder.namespace} "
            "nor this machine. Run the command there, or use --server."
        )
        if holder.host == socket.gethostname():
            try:
                return _checked(at_url(holder.address), holder)
            except Unavailable as error:
                # A pod may bear this machine's name.
                failure = error
        if re.fullmatch("[a-z0-9][a-z0-9.-]*", holder.host):
            tunnel = partial(Tunnel, self._credentials, holder.namespace, holder.host, port)
            try:
                return _checked(Endpoint(f"pod {holder.namespace}/{holder.host}", tunnel), holder)
            except CommandError as error:
                if not (isinstance(error, NoSuchPod) or holder.host == socket.gethostname()):
                    raise
        raise failure

    def _find_holder(self) -> _Holder:
        namespace = self._namespace or USUAL_NAMESPACE
        response = self._get(f"{GROUP}/namespaces/{namespace}/leases/{NAME}")
        lease = _read(response) if response.status == 200 else None
        if not (lease or self._namespace):
            lease = self._look_everywhere()
        if not lease:
            hint = "Give --scheduler-namespace or --server."
            if response.status == 403:
                raise NoLease(f"You may not read the Lease {namespace}/{NAME}. {hint}")
            raise NoLease(f"{self._credentials.host} has no Lease {namespace}/{NAME}. {hint}")
        metadata, spec = lease["metadata"], lease.get("spec", {})
        # A watch stays with the scheduler that it began with.
        self._namespace = metadata["namespace"]
        if not (identity := spec.get("holderIdentity")):
            raise Unavailable(f"No replica leads: nobody holds the Lease {self._namespace}/{NAME}.")
        address = metadata.get("annotations", {}).get(ADDRESS, "")
        return _Holder(metadata["namespace"], identity, address, _has_expired(spec, response))

    def _look_everywhere(self) -> Any:
        response = self._get(f"{GROUP}/leases?fieldSelector=metadata.name%3D{NAME}")
        leases = _read(response)["items"] if response.status == 200 else []
        if len(leases) > 1:
            names = ", ".join(each["metadata"]["namespace"] for each in leases)
            raise CommandError(
                f"Several namespaces have a Fairlead: {names}. Choose with --scheduler-namespace."
            )
        return leases[0] if leases else None

    def _get(self, path: str) -> Any:
        host, headers = self._credentials.host, authorization(self._credentials)
        try:
            response = self._pool.request(
                "GET", host + path, headers=headers, timeout=_TIMEOUT, retries=False
            )
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise NoLease(f"Cannot reach the API server {host}: {cause_of(error)}.") from None
        if response.status == 401:
            raise NoLease(f"The API server {host} does not accept your credentials.")
        if response.status not in (200, 403, 404):
            raise NoLease(f"The API server {host} answers with HTTP {response.status}.")
        return response


def _read(response: Any) -> Any:
    try:
        reply = json.loads(response.data)
        if reply["kind"] in ("Lease", "LeaseList"):
            return reply
    except (ValueError, KeyError, TypeError):
        pass
    raise NoLease("The kubeconfig's server does not answer as Kubernetes does.")


def _has_expired(spec: dict[str, Any], response: Any) -> bool:
    if not (spec.get("renewTime") and "Date" in response.headers):
        return False
    age = parsedate_to_datetime(response.headers["Date"]) - datetime.fromisoformat(
        spec["renewTime"]
    )
    return bool(age.total_seconds() > spec.get("leaseDurationSeconds", 0))


def _loopback_port(holder: _Holder) -> int:
    """Whoever can write a Lease must not be able to point this machine at another one."""
    host, _, port = holder.address.rpartition(":")
    try:
        is_local = host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
        if is_local and 0 < int(port) < 2**16:
            return int(port)
    except ValueError:
        pass
    raise Unavailable(f"The leader {holder.host} names no loopback address. Use --server.")


def _checked(endpoint: Endpoint, holder: _Holder) -> Link:
    link = Link(endpoint)
    try:
        status = link.status()
        if status["identity"] != holder.identity:
            raise Unavailable(f"{endpoint.name} is not the Lease's holder {holder.identity}.")
        if not status["isLeader"]:
            raise Unavailable(f"{endpoint.name} holds the Lease, but does not lead at present.")
    except CommandError:
        link.close()
        raise
    return link


class _Raising(logging.Handler):
    """The loader only logs that a credential plugin has failed, and goes on without it."""

    def emit(self, record: logging.LogRecord) -> None:
        raise NoLease(f"Cannot get credentials: {' '.join(record.getMessage().split())}")


def _load(context: Context | None) -> Any:
    # For insecure-skip-tls-verify, of which kubectl does not warn either.
    urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    logging.getLogger("websocket").propagate = False
    logging.basicConfig(handlers=[_Raising(logging.ERROR)], level=logging.ERROR)
    credentials = client.Configuration()
    try:
        if context:
            files = os.pathsep.join(map(str, context.files))
            config.load_kube_config(files, context.name, credentials)
        else:
            config.load_incluster_config(credentials)
    except NoLease:
        raise
    except Exception as error:
        # The loader passes on whatever a malformed file makes it raise.
        raise NoLease(f"Cannot get credentials: {cause_of(error)}.") from None
    return credentials
