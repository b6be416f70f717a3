"""The chart on a sandbox, with its containers run as processes under their own accounts."""

import secrets
import sys
from contextlib import suppress

import urllib3

from scheduler.sandbox.control_plane import free_port
from scheduler.sandbox.objects import USER_ANNOTATION
from tests.chart.cluster import Requester, eventually, wait_for_policy
from tests.chart.tools import account_token, arguments_of, install, run
from tests.chart.workloads import PODS, workload

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1"


class Container:
    def __init__(self, plane, namespace, deployment, *flags):
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{deployment}"
        pod = plane.api.get(path)["spec"]["template"]["spec"]
        token = account_token(plane, pod["serviceAccountName"], namespace)
        name, self._port = f"{deployment}-{secrets.token_hex(4)}", free_port()
        local = [f"--kubeconfig={plane.kubeconfig_for(token)}"]
        local += [f"--metrics-listen=127.0.0.1:{self._port}", *flags]
        command = [
            sys.executable,
            "-m",
            "scheduler",
            *arguments_of(pod["containers"][0], name),
            *local,
        ]
        self.process = plane.spawn(name, command)
        self.log = plane.directory / f"{name}.log"

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(urllib3.exceptions.HTTPError):
            reply = urllib3.request("GET", f"http://127.0.0.1:{self._port}{path}", retries=False)
            return reply.data.decode() if reply.status == 200 else None

    def wait_until_ready(self):
        eventually(lambda: self.get("/readyz"))
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()


class Release:
    def __init__(self, plane, namespace="fairlead", **values):
        self.plane, self.namespace, self.port = plane, namespace, free_port()
        self.values = {"webhook": {"enabled": True}, **values}
        self.secret = f"/api/v1/namespaces/{namespace}/secrets/fairlead-webhook"
        name = "zz-fairlead" + ("" if namespace == "fairlead" else f".{namespace}")
        self.configurations = [
            f"{CONFIGURATIONS}/{kind}webhookconfigurations/{name}"
            for kind in ("mutating", "validating")
        ]
        install(plane, namespace, **self.values)
        self._lead_service_to_loopback()
        wait_for_policy(plane)

    def _lead_service_to_loopback(self):
        """The API server still finds the Service, and checks the certificate against its name."""
        for path in self.configurations:
            hooks = self.plane.api.get(path)["webhooks"]
            client = {"service": {"port": self.port}}
            hooks = [{"name": hook["name"], "clientConfig": client} for hook in hooks]
            self.plane.api.patch(path, {"webhooks": hooks}, "strategic")
        spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
        service = f"/api/v1/namespaces/{self.namespace}/services/fairlead-webhook"
        self.plane.api.patch(service, {"spec": spec})

    def start_webhook(self, *flags):
        """Replicas share the port, and the kernel deals the connections out."""
        listen = f"--listen=127.0.0.1:{self.port}"
        return Container(self.plane, self.namespace, "fairlead-webhook", listen, *flags)

    def start_scheduler(self):
        return start_scheduler(self.plane, self.namespace)

    def stamps(self):
        """Whether the API server gets a pod stamped right now."""
        name = self.values.get("schedulerNames", ["fairlead"])[0]
        pod = workload("Pod", None, schedulerName=name)
        reply = Requester(self.plane, "probe").send("POST", f"{PODS}?dryRun=All", pod)
        return USER_ANNOTATION in reply.json()["metadata"].get("annotations", {})


def start_scheduler(plane, namespace):
    return Container(plane, namespace, "fairlead", f"--listen=127.0.0.1:{free_port()}")


def let_everyone_edit(plane):
    grant = ["create", "clusterrolebinding", "everyone", "--clusterrole=editor"]
    kinds = "pods,replicationcontrollers,deployments,replicasets,statefulsets,daemonsets,jobs"
    role = ["create", "clusterrole", "editor", "--verb=*", f"--resource={kinds},cronjobs"]
    run("kubectl", *role, plane=plane)
    # Not system:authenticated, which would widen the chart's accounts too.
    people = ["--group=staff", "--user=probe", "--user=airflow"]
    run("kubectl", *grant, *people, "--group=system:serviceaccounts:default", plane=plane)
    eventually(lambda: Requester(plane, "probe").send("GET", PODS).status == 200)
