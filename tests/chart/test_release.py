"""A release from `helm install` to `helm uninstall`, with the scheduler under its own account."""

import json
import re
import sys
from contextlib import closing

import pytest
import urllib3

from scheduler.sandbox import objects
from scheduler.sandbox.api import ApiError
from scheduler.sandbox.control_plane import ControlPlane, free_port
from tests.chart.cluster import Requester, Scheduler, eventually, find, permissions, wait_for_policy
from tests.chart.tools import account_token, arguments_of, install, run
from tests.chart.workloads import PODS
from tests.cluster.storage import Storage, mounting, volume_controllers
from tests.cluster.world import World

ACCOUNT = "system:serviceaccount:fairlead:fairlead"
NAMESPACE = "/api/v1/namespaces/fairlead"
DEPLOYMENT = "/apis/apps/v1/namespaces/fairlead/deployments/fairlead"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/fairlead/leases/fairlead"
STATE = f"{NAMESPACE}/configmaps/fairlead-state"
FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


def queue_file(cores):
    team = {"name": "ml", "submitacl": "*", "resources": {"max": {"vcore": cores}}}
    root = {"name": "root", "queues": [team]}
    rules = [{"name": "provided"}]
    return {"partitions": [{"name": "default", "placementrules": rules, "queues": [root]}]}


def test_pod_is_admitted_under_restricted(guarded):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    guarded.api.patch(NAMESPACE, {"metadata": {"labels": labels}})
    pod = guarded.api.get(DEPLOYMENT)["spec"]["template"]
    pod["metadata"]["name"] = "scheduler"
    create = f"{NAMESPACE}/pods?dryRun=All"
    with pytest.raises(ApiError, match="violates PodSecurity"):
        guarded.api.create(create, objects.pod("unrestricted", namespace="fairlead"))
    assert guarded.api.create(create, pod)["status"]["phase"] == "Pending"


def test_account_has_exactly_these_permissions(guarded):
    everybody = permissions(Requester(guarded, "system:serviceaccount:other:other"), "other")
    anywhere = permissions(Requester(guarded, ACCOUNT), "other")
    watched = ["pods", "nodes", "namespaces", "priorityclasses", "storageclasses", "csidrivers"]
    watched += ["csinodes", "csistoragecapacities", "volumeattachments"]
    watched += ["poddisruptionbudgets", "podgroups"]
    volumes = ["persistentvolumeclaims", "persistentvolumes"]
    assert anywhere - everybody == {
        *(f"{verb} {resource}" for verb in ("list", "watch") for resource in watched),
        *(f"{verb} {kind}" for verb in ("get", "list", "watch", "patch") for kind in volumes),
        "get pods",
        "create pods",
        "delete pods",
        "patch pods",
        "get jobs",
        "create pods/binding",
        "create pods/eviction",
        "patch podgroups",
        "patch pods/status",
        "create events",
        "record records",
    }
    assert permissions(Requester(guarded, ACCOUNT), "fairlead") - anywhere == {
        "list configmaps",
        "watch configmaps",
        "create configmaps",
        "update configmaps fairlead-state",
        "create leases",
        "get leases fairlead",
        "update leases fairlead",
        "get serviceaccounts fairlead",
    }


def test_lease_requests_do_not_queue_with_binds(guarded):
    # Requests are classified before impersonation, so this needs the account's own token.
    election = guarded.api.get(f"{FLOW_CONTROL}/prioritylevelconfigurations/leader-election")
    headers = {"Authorization": f"Bearer {account_token(guarded)}"}
    with urllib3.connection_from_url(guarded.url, ca_certs=guarded.ca_file) as pool:

        def is_election(method, path):
            reply = pool.request(method, path, headers=headers)
            return reply.headers["X-Kubernetes-PF-PriorityLevel-UID"] == election["metadata"]["uid"]

        assert is_election("GET", LEASE)
        assert is_election("PUT", LEASE)
        assert is_election("POST", LEASE.rpartition("/")[0])
        assert not is_election("POST", f"{PODS}/any/binding")


@pytest.fixture
def world(guarded):
    with closing(World(guarded)) as world:
        yield world


def test_account_can_tell_that_its_namespace_is_missing(guarded, world):
    kubeconfig = guarded.kubeconfig_for(account_token(guarded))
    replica = world.launch(kubeconfig=kubeconfig, namespace="absent")
    assert replica.exit_status() == 1
    assert replica.logged("Namespace absent does not exist")


def test_account_can_bind_volumes(guarded, world):
    kubeconfig = guarded.kubeconfig_for(account_token(guarded))
    with volume_controllers(guarded):
        replica = world.launch(kubeconfig=kubeconfig, namespace="fairlead")
        storage = Storage(world)
        world.node()
        storage.volume("existing", "n1")
        storage.claim("old", "local")
        storage.claim("new", "dynamic")
        world.pod("p", volumes=mounting("old", "new"))
        assert storage.provision("new") == world.binds("p") == "n1"
    assert storage.volume_of("old") == "existing"
    assert replica.metric("api_errors_total", code="403") is None


def test_administrators_may_run_the_scheduler_unless_the_values_say_otherwise():
    with ControlPlane() as plane:
        install(plane, admissionPolicy={"trustedRecorderGroups": []})
        wait_for_policy(plane)
        plane.api.create("/api/v1/nodes", objects.node("only"))
        plane.api.create(PODS, objects.pod("first", cpu=1))
        scheduler = Scheduler(plane, [sys.executable, "-m", "scheduler", "run"], plane.kubeconfig)
        pod = f"{PODS}/first"
        (condition,) = scheduler.until(lambda: plane.api.get(pod)["status"].get("conditions"))
        assert condition["reason"] == "BindRefused"

        install(plane, replicas=1)
        assert scheduler.until(lambda: plane.api.get(pod)["spec"].get("nodeName")) == "only"


def test_install_schedule_upgrade_uninstall():
    with ControlPlane() as plane:

        def node_of(pod):
            return plane.api.get(f"{PODS}/{pod}")["spec"].get("nodeName")

        port = free_port()
        values = {"metrics": {"port": port}, "log": {"format": "json"}}
        notes = install(plane, queues=queue_file(cores=2), **values)
        assert "`schedulerName: fairlead`" in notes
        wait_for_policy(plane)

        # As a kubelet would: the container's own arguments, under its service account.
        template = plane.api.get(DEPLOYMENT)["spec"]["template"]
        template["metadata"]["name"] = "scheduler"
        plane.api.create(f"{NAMESPACE}/pods", template)
        (container,) = template["spec"]["containers"]
        command = [sys.executable, "-m", "scheduler", *arguments_of(container, "scheduler")]
        scheduler = Scheduler(plane, command, plane.kubeconfig_for(account_token(plane)))
        wait = scheduler.until

        plane.api.create("/api/v1/nodes", objects.node("big", cpu=16))
        plane.api.create(PODS, objects.pod("within", cpu=2, queue="root.ml", user="analyst"))
        assert wait(lambda: node_of("within")) == "big"
        record = plane.api.get(f"{PODS}/within")["metadata"]["annotations"]
        assert record["fairlead/queue"] == "root.ml"

        plane.api.create(PODS, objects.pod("beyond", cpu=1, queue="root.ml"))
        (condition,) = wait(lambda: plane.api.get(f"{PODS}/beyond")["status"].get("conditions"))
        assert condition["status"] == "False"
        assert "root.ml" in condition["message"]
        events = "/api/v1/namespaces/default/events"
        wait(lambda: plane.api.get(events, fieldSelector="involvedObject.name=beyond")["items"])

        probes = [container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
        for path in [*(probe["httpGet"]["path"] for probe in probes), "/metrics"]:
            assert urllib3.request("GET", f"http://127.0.0.1:{port}{path}").status == 200

        first_state = wait(lambda: find(plane, STATE))
        install(plane, queues=queue_file(cores=3), **values)
        assert wait(lambda: node_of("beyond")) == "big"
        wait(lambda: find(plane, STATE) != first_state)

        scheduler.process.terminate()
        assert scheduler.process.wait(timeout=10) == 0
        for line in scheduler.log.read_text().splitlines():
            json.loads(line)
            assert not re.search(r"(?<![\d.,])403\b|forbidden", line, re.IGNORECASE)

        assert find(plane, LEASE)
        plane.start_controller_manager("garbagecollector")
        run("helm", "uninstall", "fairlead", "--namespace=fairlead", plane=plane)
        eventually(lambda: not find(plane, STATE) and not find(plane, LEASE))
        assert plane.api.get(f"{NAMESPACE}/configmaps")["items"] == []
