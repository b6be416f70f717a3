"""One test's share of the control plane: two namespaces, all nodes, and its own schedulers."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import yaml

from scheduler.sandbox import objects
from scheduler.sandbox.api import ApiError
from tests.cluster.proxy import Proxy
from tests.cluster.replica import Replica, write_kubeconfig
from tests.cluster.waiting import eventually

NODES = "/api/v1/nodes"
NAMESPACES = "/api/v1/namespaces"
CONFIGS, DEFAULTS, STATE = "fairlead-configs", "fairlead-defaults", "fairlead-state"
# For a test in which a small pod must pass a large one.
UNRESERVED = {"service.reservations": "false"}


def queue(name, *children, max=None, guaranteed=None, **fields):
    """A number for `max` or `guaranteed` means cores."""
    amounts = {"max": max, "guaranteed": guaranteed}
    resources = {
        key: value if isinstance(value, dict) else {"vcore": value}
        for key, value in amounts.items()
        if value is not None
    }
    parts = {"queues": list(children), "resources": resources}
    return {"name": name, **{key: part for key, part in parts.items() if part}, **fields}


def queue_file(*queues, rules=({"name": "provided"},), submitacl="*"):
    root = queue("root", *queues, submitacl=submitacl)
    partition = {"name": "default", "placementrules": list(rules), "queues": [root]}
    return yaml.safe_dump({"partitions": [partition]})


def scheduled_condition(pod):
    conditions = pod["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "PodScheduled"), {})


class World:
    def __init__(self, plane):
        self.plane, self.api = plane, plane.api
        self.replicas, self._proxies, self._namespaces, self._others = [], [], [], []
        self.home, self.work = self.namespace(), self.namespace()
        self.pods = f"{NAMESPACES}/{self.work}/pods"
        self.configmaps = f"{NAMESPACES}/{self.home}/configmaps"
        self.lease = f"/apis/coordination.k8s.io/v1/namespaces/{self.home}/leases/fairlead"

    def close(self):
        for replica in self.replicas:
            replica.process.kill()
            replica.process.wait()
        for proxy in self._proxies:
            proxy.close()
        paths = [*self._others]
        for collection in (NODES, *(f"{NAMESPACES}/{name}/pods" for name in self._namespaces)):
            items = self.api.get(collection)["items"]
            paths += [f"{collection}/{item['metadata']['name']}" for item in items]
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self._remove, paths))
        for name in self._namespaces:
            self.remove_namespace(name)

    def _remove(self, path):
        with suppress(ApiError):
            if self.api.delete(path).get("metadata", {}).get("finalizers"):
                self.api.patch(path, {"metadata": {"finalizers": None}})

    # Schedulers

    def launch(self, *flags, proxy=None, kubeconfig=None, namespace=None, **options):
        if proxy:
            path = self.plane.directory / f"kubeconfig-{secrets.token_hex(4)}"
            kubeconfig = write_kubeconfig(path, proxy.url, self.plane.token)
        kubeconfig = kubeconfig or self.plane.kubeconfig
        self.replicas.append(
            Replica(self.plane, kubeconfig, namespace or self.home, flags, **options)
        )
        return self.replicas[-1]

    def start(self, *flags, proxy=None, namespace=None):
        replica = self.launch(*flags, proxy=proxy, namespace=namespace)
        replica.wait_until_ready()
        if proxy:
            eventually(proxy.is_watching)
        return replica

    def proxy(self):
        self._proxies.append(Proxy(self.plane))
        return self._proxies[-1]

    # Changes

    def create(self, collection, body):
        """For an object other than a node or a pod that must not outlive the test."""
        self.adopt(f"{collection}/{body['metadata']['name']}")
        return self.api.create(collection, body)

    def adopt(self, path):
        self._others.append(path)

    def namespace(self, name=None, annotations=None):
        name = name or f"ns-{secrets.token_hex(4)}"
        self.api.create(NAMESPACES, {"metadata": {"name": name, "annotations": annotations}})
        self._namespaces.append(name)
        return name

    def remove_namespace(self, name):
        # No controller runs that would lift the finalizer.
        ending = self.api.delete(f"{NAMESPACES}/{name}")
        self.api.replace(f"{NAMESPACES}/{name}/finalize", ending | {"spec": {"finalizers": []}})

    def annotate_namespace(self, annotations):
        self.api.patch(f"{NAMESPACES}/{self.work}", {"metadata": {"annotations": annotations}})

    def configure(self, queues=None, name=CONFIGS, keys=None, **fields):
        """Create the ConfigMap, or replace it whole."""
        data = ({} if queues is None else {"queues.yaml": queues}) | (keys or {})
        body = objects.config_map(name, self.home, data) | fields
        try:
            return self.api.replace(f"{self.configmaps}/{name}", body)
        except ApiError as error:
            if error.status != 404:
                raise
            return self.api.create(self.configmaps, body)

    def node(self, name="n1", cpu=4, **fields):
        return self.api.create(NODES, objects.node(name, cpu, **fields))

    def manifest(self, name, cpu=1, memory=None, *, requests=None, metadata=None, **fields):
        body = objects.pod(name, cpu, memory, **({"namespace": self.work} | fields))
        if requests:
            resources = body["spec"]["containers"][0]["resources"]
            resources["requests"] |= requests
            # Extended resources must have an equal limit.
            resources["limits"] = requests
        body["metadata"] |= metadata or {}
        return body

    def pod(self, name, cpu=1, memory=None, **fields):
        body = self.manifest(name, cpu, memory, **fields)
        return self.api.create(f"{NAMESPACES}/{body['metadata']['namespace']}/pods", body)

    def many_pods(self, prefix, count, cpu=1, **fields):
        bodies = [self.manifest(f"{prefix}-{n}", cpu, **fields) for n in range(count)]
        return self.api.create_many(self.pods, bodies)

    def delete(self, name, grace=0):
        return self.api.delete(f"{self.pods}/{name}", grace)

    def set_status(self, name, **status):
        return self.api.patch(f"{self.pods}/{name}/status", {"status": status})

    def finish(self, name, phase="Succeeded"):
        self.set_status(name, phase=phase)

    def bind(self, name, node):
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        self.api.create(f"{self.pods}/{name}/binding", binding)

    # Observations

    def get(self, name, namespace=None):
        return self.api.get(f"{NAMESPACES}/{namespace or self.work}/pods/{name}")

    def all_pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.api.get(self.pods)["items"]}

    def node_of(self, name, namespace=None):
        return self.get(name, namespace)["spec"].get("nodeName")

    def states(self):
        """For each pod "bound", or the reason that it shows, or None."""
        return {name: _state(pod) for name, pod in self.all_pods().items()}

    def tally(self):
        states = list(self.states().values())
        return {state: states.count(state) for state in set(states)}

    def events(self, reason, name=None, namespace=None):
        path = f"/apis/events.k8s.io/v1/namespaces/{namespace or self.work}/events"
        events = self.api.get(path, fieldSelector=f"reason={reason}")["items"]
        return [event for event in events if name in (None, event["regarding"]["name"])]

    def holder(self):
        return self.api.get(self.lease)["spec"].get("holderIdentity")

    def binds(self, name, namespace=None):
        """Wait until the pod is bound. Returns its node."""
        __tracebackhide__ = True
        eventually(lambda: _state(self.get(name, namespace)), "bound")
        return self.node_of(name, namespace)

    def waits(self, name, reason, namespace=None):
        """Wait until the pod shows this reason. Returns the message."""
        __tracebackhide__ = True
        eventually(lambda: _state(self.get(name, namespace)), reason)
        pod = self.get(name, namespace)
        condition = scheduled_condition(pod)
        assert (pod["status"]["phase"], condition["status"]) == ("Pending", "False")
        return condition["message"]

    def shows(self, name, words, reason="Unschedulable"):
        """Wait until the pod's message has these words. An earlier one may share its reason."""
        __tracebackhide__ = True

        def shown():
            condition = scheduled_condition(self.get(name))
            message = condition.get("message", "")
            return condition.get("reason"), words if words in message else message

        eventually(shown, (reason, words))

    def wait_until_saved(self):
        """The scheduler stores a config soon after it takes effect."""
        eventually(
            lambda: self.api.get(self.configmaps, fieldSelector=f"metadata.name={STATE}")["items"]
        )


def _state(pod):
    return "bound" if pod["spec"].get("nodeName") else scheduled_condition(pod).get("reason")
