"""Beyond loopback every path needs a token, which the real API server reviews."""

import secrets
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from scheduler.kube.admission.certificate import issue
from scheduler.sandbox.control_plane import free_port
from tests.cluster.account import RBAC
from tests.cluster.proxy import lose_request
from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES
from tests.web.client import V1, Client, P

QUEUES = f"{P}/queues"


def token_of(world, name):
    accounts = f"{NAMESPACES}/{world.work}/serviceaccounts"
    world.api.create(accounts, {"metadata": {"name": name}})
    return world.api.create(f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]


def let_view(world, name, namespace):
    """Returns the path of the binding."""
    base, metadata = f"{RBAC}/namespaces/{namespace}", {"metadata": {"name": name}}
    rule = {"apiGroups": ["fairlead"], "resources": ["views"], "verbs": ["get"]}
    world.api.create(f"{base}/roles", metadata | {"rules": [rule]})
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": world.work}]
    binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": subjects}
    world.api.create(f"{base}/rolebindings", metadata | binding)
    return f"{base}/rolebindings/{name}"


def test_tokens(world):
    port, proxy = free_port(), world.proxy()
    replica = world.start(f"--listen=0.0.0.0:{port}", "--no-leader-election", proxy=proxy)
    viewer, leaver, neighbour, newcomer = (
        Client(port, token_of(world, name)) for name in ("viewer", "leaver", "neighbour", "new")
    )
    let_view(world, "viewer", world.home)
    let_view(world, "new", world.home)
    let_view(world, "neighbour", world.work)
    binding = let_view(world, "leaver", world.home)
    for client in (viewer, leaver):
        eventually(lambda client=client: client.status(QUEUES), 200)
    _, lines = leaver.stream()
    world.api.delete(binding)

    routes = viewer.get(f"{V1}/openapi.json")["paths"]
    for path in (*routes, "/", "/dashboard/index.html", "/none"):
        method = "POST" if path.endswith("validate-conf") else "GET"
        for client, status in (
            (Client(port), 401),
            (Client(port, "made-up"), 401),
            (neighbour, 403),
        ):
            assert client.error(path, method=method, headers={"Host": "localhost"})[0] == status
    for header in ("Basic YTpi", "Bearer", "Bearer é", "Bearer " + "a" * 8001):
        reply = Client(port).send(QUEUES, headers={"Authorization": header})
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert viewer.send(QUEUES, headers={"Host": "fairlead.example.test"}).status == 200

    # The flood lasts until the revocation is noticed, and so beyond what is remembered of a viewer.
    statuses, over = set(), threading.Event()

    def flood():
        while not over.wait(0.2):
            statuses.add(Client(port, secrets.token_hex()).status(QUEUES))

    with ThreadPoolExecutor(90) as threads:
        floods = [threads.submit(flood) for _ in range(90)]
        try:
            world.node()
            world.pod("p")
            world.binds("p")
            eventually(lambda: viewer.get(QUEUES) and leaver.status(QUEUES), 403)
            eventually(lambda: statuses, {401, 503})
            assert viewer.status(QUEUES) == 200
        finally:
            over.set()
    assert not any(each.exception() for each in floods)
    assert "InstanceUUID" in next(iter(list(lines)))

    outage = proxy.on("POST", lose_request)
    assert newcomer.error(QUEUES) == (503, "The token cannot be checked at present.")
    assert replica.logged("Cannot check a caller's token")
    outage.lift()
    assert newcomer.status(QUEUES) == 200
    assert not replica.logged("made-up") and not replica.logged("eyJ")


def test_tls_and_the_metrics_port(world, tmp_path):
    certificate, key, other_key = (tmp_path / name for name in ("crt", "key", "other"))
    pair = issue(["127.0.0.1"])
    certificate.write_bytes(pair.certificate)
    key.write_bytes(pair.key)
    other_key.write_bytes(issue(["127.0.0.1"]).key)
    port, metrics_port = free_port(), free_port()
    flags = (f"--listen=0.0.0.0:{port}", f"--tls-cert={certificate}")

    mismatched = world.launch(*flags, f"--tls-key={other_key}")
    assert mismatched.exit_status() == 1 and mismatched.logged(f"Cannot use {certificate}")

    world.start(*flags, f"--tls-key={key}", f"--metrics-listen=0.0.0.0:{metrics_port}")
    assert Client(port, world.plane.token, str(certificate)).status(QUEUES) == 200
    assert Client(port, ca_file=str(certificate)).status(QUEUES) == 401
    with pytest.raises(urllib3.exceptions.ProtocolError):
        Client(port).send(QUEUES)

    expected = dict.fromkeys(("/healthz", "/readyz", "/metrics"), 200)
    expected |= dict.fromkeys(("/", QUEUES, f"{V1}/metrics", "/debug/stack", f"{V1}/config"), 404)
    assert {path: Client(metrics_port).status(path) for path in expected} == expected


def test_a_renewed_certificate_is_served_once_its_key_is_there(world, tmp_path):
    old, new, port = issue(["127.0.0.1"]), issue(["127.0.0.1"]), free_port()
    certificate, key = tmp_path / "crt", tmp_path / "key"
    certificate.write_bytes(old.certificate)
    key.write_bytes(old.key)
    flags = (f"--listen=0.0.0.0:{port}", f"--tls-cert={certificate}", f"--tls-key={key}")
    replica = world.launch(*flags, program=("tests.cluster.planted", "impatience"))
    replica.wait_until_ready()

    def serves(pair):
        return ssl.get_server_certificate(("127.0.0.1", port)).encode() in pair.certificate

    certificate.write_bytes(new.certificate)
    eventually(lambda: replica.logged("key values mismatch"))
    assert serves(old) and not serves(new)
    key.write_bytes(new.key)
    eventually(lambda: serves(new))
    assert Client(port, world.plane.token, str(certificate)).status(f"{V1}/clusters") == 200
