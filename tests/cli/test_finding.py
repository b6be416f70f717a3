"""How the commands find the leader, against the real API server."""

import json
import re
import socket
import ssl
import threading
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import urllib3

from scheduler.sandbox import objects
from tests.chart.cluster import eventually
from tests.cli.harness import Replica
from tests.cli.kubelet import NODE, Kubelet

LEASES = "/apis/coordination.k8s.io/v1/namespaces/{}/leases"
RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/batch"
PODS = "/api/v1/namespaces/batch/pods"


@pytest.fixture(scope="module")
def kubelet(own_plane):
    with closing(Kubelet(own_plane)) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def replicas(own_plane, kubelet):
    """The leader and a standby, each as a pod in a namespace that is not the usual one."""
    for name in ("batch", "fairlead", "other"):
        own_plane.api.create("/api/v1/namespaces", {"metadata": {"name": name}})
    started = []
    for name in ("first", "second"):
        own_plane.api.create(
            PODS, objects.pod(name, namespace="batch", scheduler="x", nodeName=NODE)
        )
        started.append(Replica(own_plane, "--namespace=batch", f"--pod={name}"))
        started[0].wait_to_lead()
        kubelet.open_ports.add(started[-1].port)
    return started


@pytest.fixture
def lease(own_plane):
    """Writes a Lease beside the real one."""
    paths = set()

    def write(holder, address, renewed=None, namespace="fairlead"):
        if (path := f"{LEASES.format(namespace)}/fairlead") in paths:
            own_plane.api.delete(path)
        paths.add(path)
        moment = (renewed or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        metadata = {"name": "fairlead", "annotations": {"fairlead/address": address}}
        spec = {"holderIdentity": holder, "renewTime": moment, "leaseDurationSeconds": 600}
        own_plane.api.create(LEASES.format(namespace), {"metadata": metadata, "spec": spec})

    yield write
    for path in paths:
        own_plane.api.delete(path)


def test_a_pod_is_reached_through_a_port_forward(fairlead, kubelet, replicas):
    kubelet.forwards.clear()
    assert NODE in fairlead("nodes", "-r", "cpu")
    assert kubelet.forwards == [("first", replicas[0].port)]


def test_several_schedulers_need_a_choice(fairlead, lease):
    lease("x_1", "", namespace="other")
    assert "batch, other. Choose with --scheduler-namespace" in fairlead.error("nodes")
    assert NODE in fairlead("nodes", "--scheduler-namespace=batch")
    assert "has no Lease default/fairlead" in fairlead.error(
        "nodes", "--scheduler-namespace=default"
    )


def test_a_lease_that_leads_nowhere(fairlead, own_plane, lease, replicas, closed_address):
    pods = "/api/v1/namespaces/fairlead/pods"
    for name, node in (("mute", NODE), ("unplaced", "")):
        own_plane.api.create(
            pods, objects.pod(name, namespace="fairlead", scheduler="x", nodeName=node)
        )
    own_plane.api.create(pods, objects.pod("second", namespace="fairlead", nodeName=NODE))
    here, standby = f"{socket.gethostname()}_1", replicas[1]
    for written, message in (
        (("", closed_address), "nobody holds the Lease fairlead/fairlead"),
        (("gone_1", closed_address, datetime(2020, 1, 1)), "has expired, and its last holder gone"),
        (("laptop_1", closed_address), "laptop is neither a pod in namespace fairlead nor this"),
        (("unplaced_1", closed_address), "does not have a host assigned"),
        (("mute_1", closed_address), "pod fairlead/mute: nothing listens in the pod"),
        ((here, closed_address), "Connection refused"),
        ((here, standby.address), f"is not the Lease's holder {here}"),
        ((standby.identity, standby.address), "holds the Lease, but does not lead"),
        ((here, ""), "names no loopback address"),
    ):
        lease(*written)
        assert message in fairlead.error("queues")


def test_each_missing_right_is_named(fairlead, own_plane):
    api, accounts = own_plane.api, "/api/v1/namespaces/batch/serviceaccounts"
    api.create(accounts, {"metadata": {"name": "viewer"}})
    token = api.create(f"{accounts}/viewer/token", {"spec": {}})["status"]["token"]
    command = ["nodes", "--scheduler-namespace=batch", "--kubeconfig"]

    def allow(group, resource):
        name = resource.replace("/", "-")
        rule = {"apiGroups": [group], "resources": [resource], "verbs": ["get"]}
        api.create(f"{RBAC}/roles", {"metadata": {"name": name}, "rules": [rule]})
        binding = {"metadata": {"name": name}, "roleRef": {"kind": "Role", "name": name}}
        binding["subjects"] = [{"kind": "ServiceAccount", "name": "viewer", "namespace": "batch"}]
        api.create(f"{RBAC}/rolebindings", binding)

    assert "does not accept your" in fairlead.error(*command, own_plane.kubeconfig_for("wrong"))
    command.append(own_plane.kubeconfig_for(token))
    assert "may not read the Lease batch/fairlead" in fairlead.error(*command)
    allow("coordination.k8s.io", "leases")
    eventually(lambda: "may not forward a port to pod batch/first" in fairlead.error(*command))
    allow("", "pods/portforward")
    eventually(lambda: NODE in fairlead.run(*command)[1])


def test_the_last_resort_is_told_and_never_stands_in_for_a_named_cluster(
    fairlead, own_plane, replicas, tmp_path, closed_address
):
    missing, down = tmp_path / "missing", tmp_path / "down"
    down.write_text(
        own_plane.kubeconfig.read_text().replace(own_plane.url, f"https://{closed_address}")
    )
    assert f"answers on {closed_address} either" in fairlead.error("nodes", KUBECONFIG=str(missing))
    fairlead.variables["LAST_RESORT"] = replicas[0].address
    for path, cause in ((missing, "No kubeconfig"), (down, "Connection refused")):
        status, out, err = fairlead.run("nodes", KUBECONFIG=str(path))
        assert status == 0 and NODE in out
        assert re.fullmatch(f".*{cause}.* Using the Fairlead on {replicas[0].address}.\n", err)
    assert "No such file" in fairlead.error("nodes", "--kubeconfig", missing)
    assert "Connection refused" in fairlead.error("nodes", "--kubeconfig", down)
    assert "no context prod" in fairlead.error("nodes", "--context=prod")


def test_a_failing_credential_plugin_is_one_line(fairlead, own_plane, tmp_path):
    config = json.loads(own_plane.kubeconfig.read_text())
    plugin = {"command": "/bin/sh", "args": ["-c", "echo please log in >&2; exit 1"]}
    config["users"][0]["user"] = {
        "exec": plugin | {"apiVersion": "client.authentication.k8s.io/v1"}
    }
    (tmp_path / "config").write_text(json.dumps(config))
    assert "please log in" in fairlead.error("nodes", "--kubeconfig", tmp_path / "config")


def test_a_server_gets_only_the_token_that_was_given_for_it(fairlead, own_plane):
    seen = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path.partition("/ws/")[0], self.headers["Authorization"]))
            self.send_error(401)

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(own_plane.ca_file, own_plane.directory / "serving.key")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ["apps", f"--server=https://127.0.0.1:{server.server_port}/under/"]
        assert "self-signed certificate" in fairlead.error(*command, "--token=secret")
        command += ["--certificate-authority", own_plane.ca_file]
        assert "needs a token" in fairlead.error(*command)
        assert "HTTP 401" in fairlead.error(*command, FAIRLEAD_TOKEN="secret\n")
        server.shutdown()
    assert seen == [("/under", None), ("/under", "Bearer secret")]
    assert "go with --server" in fairlead.error("apps", "--token=secret")
    assert "must have the form" in fairlead.error("apps", "--server=ftp://127.0.0.1:x")


def test_a_standby_says_who_leads(fairlead, replicas):
    leader, standby = replicas
    assert f"{leader.identity} leads" in fairlead.error("queues", "--server", standby.address)
    dashboard = fairlead.start("dashboard", "--no-browser", "--server", standby.address)
    url = re.search(r"http://\S+", dashboard.stdout.readline())[0]
    reply = urllib3.request("GET", f"{url}ws/v1/partition/default/queues", retries=False)
    assert reply.status == 503 and f"{leader.identity} leads" in reply.json()["message"]


def test_the_dashboard_and_a_watch_follow_a_failover(fairlead, own_plane, replicas):
    """It comes last, as it ends the leader."""
    first, second = replicas
    watch = fairlead.start("nodes", "--watch")
    dashboard = fairlead.start("dashboard", "--no-browser")
    url = re.search(r"http://\S+", dashboard.stdout.readline())[0]
    assert watch.stdout.readline().startswith("NODE")
    with urllib3.connection_from_url(url, retries=False, timeout=30) as browser:

        def identity():
            return browser.request("GET", "/ws/v1/fairlead/status").json().get("identity")

        assert identity() == first.identity
        page = browser.request("GET", "/")
        assert page.data == urllib3.request("GET", f"http://{first.address}/").data
        assert "default-src" in page.headers["Content-Security-Policy"]
        again = browser.request("GET", "/", headers={"If-None-Match": page.headers["ETag"]})
        assert again.status == 304
        zipped = {"Accept-Encoding": "gzip"}
        nodes = browser.request("GET", "/ws/v1/partition/default/nodes", headers=zipped)
        assert nodes.json()[0]["nodeID"] == NODE
        assert browser.request("GET", "/", headers={"Host": "example.org"}).status == 403

        first.stop()
        eventually(lambda: identity() == second.identity)
    own_plane.api.create("/api/v1/nodes", objects.node("later"))
    assert any(line.startswith("later ") for line in iter(watch.stdout.readline, ""))
    dashboard.terminate()
    assert (dashboard.wait(30), dashboard.stderr.read()) == (0, "")
