"""Asks the real kube-scheduler on which nodes each pod may go.

An extender refuses every node that passed the filters and gives the node's name as its reason. So
nothing is ever bound, and each pod's condition holds both the feasible nodes and the causes.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from scheduler.sandbox import objects
from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import ControlPlane
from tests.cluster.waiting import eventually
from tests.differential.dice import NAMESPACES
from tests.differential.kinds import GROUPS, collection, collection_of, path_of
from tests.differential.random_cluster import seat
from tests.differential.verdict import Verdict, causes_in

_FITS = "fits "
_API_SERVER_FLAGS = (
    # Every list then comes from etcd, so a scheduler that starts later cannot read a stale one.
    "--watch-cache=false",
    # Its finalizers would wait for controllers that do not run here.
    "--disable-admission-plugins=StorageObjectInUseProtection",
)
# The name sorts after all others, so its claim and volume are the last of their lists.
_LAST = "zz-last"


class _Extender(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refused = {name: _FITS + name for name in asked["NodeNames"]}
        reply = json.dumps({"NodeNames": [], "FailedAndUnresolvableNodes": refused}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """Each kube-scheduler is killed with its connection open."""


@contextmanager
def open_court():
    """A plane of its own, since any other test's node or pod would be part of the verdicts."""
    with (
        ControlPlane(api_server_flags=_API_SERVER_FLAGS) as plane,
        _Server(("127.0.0.1", 0), _Extender) as extender,
        ThreadPoolExecutor(8) as threads,
    ):
        Thread(target=extender.serve_forever, daemon=True).start()
        try:
            yield Judge(plane, extender.server_port, threads)
        finally:
            extender.shutdown()


class Judge:
    def __init__(self, plane, extender_port, threads):
        self._plane, self._api, self._threads = plane, plane.api, threads
        self._config = plane.directory / "judge.json"
        self._config.write_text(json.dumps(_config(plane, extender_port)))
        for name in (*NAMESPACES, _LAST):
            self._api.create(collection("namespaces"), {"metadata": {"name": name}})

    def hear(self, manifests):
        """Returns the objects as the API server lists them, and a verdict for each waiting pod."""
        waiting = [pod for pod in manifests["pods"] if "nodeName" not in pod["spec"]]
        for pod in waiting:
            pod["spec"]["schedulingGates"] = [{"name": "example.com/caches"}]
        self._install(manifests)
        self._decide(waiting)
        listed = {plural: self._api.get(collection(plural))["items"] for plural in GROUPS}
        self._clear(listed)
        verdicts = {
            pod["metadata"]["name"]: _verdict(_message(pod))
            for pod in listed["pods"]
            if "nodeName" not in pod["spec"]
        }
        return listed, verdicts

    def _install(self, manifests):
        for body in manifests["namespaces"]:
            self._api.replace(path_of("namespaces", body), body)
        pods = self._each(lambda pod: self._create("pods", pod), manifests["pods"])
        uids = {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in pods}
        for claim in manifests["persistentvolumeclaims"]:
            for owner in claim["metadata"].get("ownerReferences", ()):
                owner["uid"] = uids[owner["name"]]
        others = [
            (plural, body)
            for plural, bodies in manifests.items()
            if plural not in ("namespaces", "pods")
            for body in bodies
        ]
        self._each(lambda entry: self._create(*entry), others)

    def _decide(self, waiting):
        """A new kube-scheduler tries no pod until it has taken in its first lists.

        It does not wait for its second copy of claims and volumes, which fills in list order. So
        the pods stay gated until a scout that needs the last of both has found its node.
        """
        for plural, body in _scout_objects():
            self._create(plural, body)
        argv = [binary("kube-scheduler"), f"--config={self._config}", "--secure-port=0"]
        process = self._plane.spawn("kube-scheduler", argv)
        try:
            eventually(self._scout_fits)
            ungated = {"spec": {"schedulingGates": None}}
            self._each(lambda pod: self._api.patch(path_of("pods", pod), ungated), waiting)
            eventually(lambda: self._message_of(waiting[-1]))
            eventually(lambda: all(map(_message, self._unbound())))
        finally:
            process.kill()
            process.wait()

    def _scout_fits(self):
        """Each try is a new pod, since a refused one might never be tried again."""
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": _LAST}}
        tolerations = [{"operator": "Exists"}]
        scout = objects.pod(_LAST, namespace=_LAST, volumes=[claim], tolerations=tolerations)
        self._create("pods", scout)
        message = eventually(lambda: self._message_of(scout))
        self._api.delete(path_of("pods", scout))
        return _FITS in message

    def _message_of(self, pod):
        return _message(self._api.get(path_of("pods", pod)))

    def _unbound(self):
        return self._api.get(collection("pods"), fieldSelector="spec.nodeName=")["items"]

    def _create(self, plural, body):
        stored = self._api.create(collection_of(plural, body), body)
        if "status" in body and plural != "nodes":
            self._api.patch(f"{path_of(plural, body)}/status", {"status": body["status"]})
        if "finalizers" in body["metadata"]:
            self._api.delete(path_of(plural, body), grace=3600)
        return stored

    def _clear(self, listed):
        places = set()
        for plural in GROUPS.keys() - {"namespaces"}:
            for body in listed[plural]:
                places.add(collection_of(plural, body))
                if "finalizers" in body["metadata"]:
                    self._api.patch(path_of(plural, body), {"metadata": {"finalizers": None}})
        self._each(self._api.delete, places)

    def _each(self, work, items):
        return list(self._threads.map(work, items))


def _config(plane, extender_port):
    plugins = {"postFilter": {"disabled": [{"name": "*"}]}}
    extender = {"urlPrefix": f"http://127.0.0.1:{extender_port}", "filterVerb": "filter"}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 10**6, "burst": 10**6},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "profiles": [{"schedulerName": "fairlead", "plugins": plugins}],
        "extenders": [extender | {"nodeCacheCapable": True, "httpTimeout": "60s"}],
    }


def _scout_objects():
    # With no labels it lies in no domain, so no running pod can bar the scout from it.
    node = objects.node(
        _LAST, taints=[{"key": _LAST, "effect": "NoSchedule"}], extra={seat(_LAST): 1}
    )
    named, size = {"metadata": {"name": _LAST}}, {"storage": "1"}
    yield "nodes", node | named
    mode = {
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    yield "storageclasses", named | mode
    spec = {"storageClassName": _LAST, "accessModes": ["ReadWriteOnce"]}
    volume = {"spec": spec | {"capacity": size, "hostPath": {"path": "/data"}}}
    yield "persistentvolumes", named | volume | {"status": {"phase": "Available"}}
    meta = {"name": _LAST, "namespace": _LAST}
    yield (
        "persistentvolumeclaims",
        {"metadata": meta, "spec": spec | {"resources": {"requests": size}}},
    )


def _message(pod):
    conditions = pod["status"].get("conditions", ())
    return next((c["message"] for c in conditions if c["reason"] != "SchedulingGated"), None)


def _verdict(message):
    causes = causes_in(message)
    fitting = [cause for cause in causes if cause.startswith(_FITS)]
    return Verdict(
        frozenset(cause.removeprefix(_FITS) for cause in fitting),
        {cause: count for cause, count in causes.items() if cause not in fitting},
    )
