"""The API and the dashboard, as the chart opens them to the cluster."""

import sys
from contextlib import suppress

import pytest
import urllib3
import yaml

from scheduler.sandbox.control_plane import ControlPlane, free_port
from scheduler.sandbox.keys import write_keys
from tests.chart.cluster import Requester, eventually, permissions, wait_for_policy
from tests.chart.tools import ROOT, ToolError, account_token, arguments_of, install, render, run

NAMESPACE = "/api/v1/namespaces/fairlead"
DEPLOYMENT = "/apis/apps/v1/namespaces/fairlead/deployments/fairlead"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/fairlead/leases/fairlead"
EXAMPLE = ROOT / "examples" / "dashboard"
QUEUES = "/ws/v1/partition/default/queues"


@pytest.fixture(scope="module")
def opened():
    """The example's release, with a service account as a further viewer."""
    values = yaml.safe_load((EXAMPLE / "values.yaml").read_text())
    viewer = {"kind": "ServiceAccount", "name": "viewer", "namespace": "default"}
    values["viewers"]["subjects"].append(viewer)
    with ControlPlane() as plane:
        install(plane, **values)
        for name in ("viewer", "stranger"):
            run("kubectl", "create", "serviceaccount", name, plane=plane)
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.api.patch(NAMESPACE, {"metadata": {"labels": labels}})
        wait_for_policy(plane)
        yield plane


class SchedulerPod:
    """The Deployment's pod, run as a kubelet would, with free ports for those that it names."""

    def __init__(self, plane, name, folder):
        self._plane, self.ca = plane, folder / "tls.crt"
        pod = plane.api.get(DEPLOYMENT)["spec"]["template"]
        pod["metadata"]["name"] = name
        plane.api.create(f"{NAMESPACE}/pods", pod)
        (container,) = pod["spec"]["containers"]
        (volume,) = (each["name"] for each in pod["spec"]["volumes"] if "secret" in each)
        (mount,) = (each for each in container["volumeMounts"] if each["name"] == volume)
        self.ports = {each["name"]: free_port() for each in container["ports"]}
        self.ports["loopback"] = free_port()
        local = {f":{p['containerPort']}": f":{self.ports[p['name']]}" for p in container["ports"]}
        local |= {":9080": f":{self.ports['loopback']}", mount["mountPath"]: str(folder)}
        arguments = arguments_of(container, name)
        for theirs, ours in local.items():
            arguments = [each.replace(theirs, ours) for each in arguments]
        arguments.append(f"--kubeconfig={plane.kubeconfig_for(account_token(plane))}")
        self.process = plane.spawn(name, [sys.executable, "-m", "scheduler", *arguments])
        self.name = name

    def status(self, port, path, token=None):
        assert self.process.poll() is None, self._plane.log_tail(self.name)
        url = f"{'https' if port == 'api' else 'http'}://127.0.0.1:{self.ports[port]}{path}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with urllib3.PoolManager(ca_certs=self.ca) as pool, suppress(urllib3.exceptions.HTTPError):
            return pool.request("GET", url, headers=headers, retries=False).status


def test_the_service_leads_viewers_to_the_leader(opened, tmp_path):
    write_keys(tmp_path / "tls.crt", tmp_path / "tls.key", tmp_path / "unused")
    service = opened.api.get(f"{NAMESPACE}/services/fairlead-api")["spec"]
    selector = ",".join(map("=".join, service["selector"].items()))
    (port,) = (each["targetPort"] for each in service["ports"])

    def selected():
        pods = opened.api.get(f"{NAMESPACE}/pods", labelSelector=selector)["items"]
        return [pod["metadata"]["name"] for pod in pods]

    first = SchedulerPod(opened, "first", tmp_path)
    eventually(lambda: first.status("metrics", "/readyz") == 200 and selected())
    second = SchedulerPod(opened, "second", tmp_path)
    eventually(lambda: second.status("metrics", "/readyz") == 200)
    assert selected() == ["first"]
    assert opened.api.get(LEASE)["spec"]["holderIdentity"].startswith("first_")

    viewer, stranger = (account_token(opened, name, "default") for name in ("viewer", "stranger"))
    for path in ("/", QUEUES):
        answers = [first.status(port, path, token) for token in (viewer, stranger, "stale", None)]
        assert answers == [200, 403, 401, 401]
        assert (first.status("loopback", path), first.status("metrics", path)) == (200, 404)
    assert second.status(port, QUEUES, viewer) == 503

    first.process.terminate()
    assert first.process.wait(30) == 0
    opened.api.delete(f"{NAMESPACE}/pods/first")
    eventually(lambda: selected() == ["second"])
    assert second.status(port, QUEUES, viewer) == 200


def test_viewers_have_exactly_these_permissions(opened):
    viewer = Requester(opened, "system:serviceaccount:default:viewer")
    everybody = permissions(Requester(opened, "system:serviceaccount:default:stranger"), "fairlead")
    assert permissions(viewer, "default") == everybody
    assert permissions(viewer, "fairlead") - everybody == {
        "get views",
        "get leases fairlead",
        "get pods",
        "get pods/portforward",
        "create pods/portforward",
    }
    on_host = {"webhook": {"hostNetwork": True}}
    for values in ({"viewers": {"portForward": False}}, on_host):
        (rule,) = render(**values)["viewer Role"]["rules"]
        assert rule["resources"] == ["views"]
    with pytest.raises(ToolError, match="a node's own services"):
        render(viewers={"subjects": [{"kind": "Group", "name": "ml"}]}, **on_host)


def test_the_example_proxy_is_valid_and_points_at_the_service(opened):
    path = EXAMPLE / "oauth2-proxy.yaml"
    # Its namespace enforces `restricted`, so a pod template that breaks it would warn.
    run("kubectl", "apply", "--validate=strict", "--warnings-as-errors", "-f", path, plane=opened)
    (port,) = opened.api.get(f"{NAMESPACE}/services/fairlead-api")["spec"]["ports"]
    assert f"={port['name']}://fairlead-api.fairlead.svc:{port['port']}/" in path.read_text()


def test_nothing_is_open_by_default():
    objects = render(api={"tlsSecret": "unused"})
    assert not {"api Service", "viewer RoleBinding"} & set(objects)
    assert not any(word in str(objects["Deployment"]) for word in ("--listen", "tls", "unused"))
    assert "reviews" not in str(objects["ClusterRole"])


def test_a_dry_run_is_selected_without_the_leaders_label():
    objects = render(dryRun=True, api={"enabled": True})
    assert objects["api Service"]["spec"]["selector"] == objects["Service"]["spec"]["selector"]
    assert objects["api Service"]["spec"]["ports"][0]["name"] == "http"
