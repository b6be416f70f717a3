"""The webhook through outages, renewals, upgrades and a second release."""

import asyncio
import json
import socket
from base64 import b64decode, b64encode
from datetime import timedelta

import pytest
from prometheus_client import CollectorRegistry

from scheduler.kube.admission.certificate import Pair, certificates_in, issue
from scheduler.kube.admission.rotation import Rotation
from scheduler.kube.api import Api
from scheduler.kube.connection import Connection
from scheduler.kube.telemetry import Telemetry
from scheduler.sandbox import objects
from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.cluster import Requester, eventually, find
from tests.chart.tools import account_token, install, run
from tests.chart.workloads import PODS, annotation_patch, collection, workload
from tests.webhook.release import Release, let_everyone_edit, start_scheduler

HOSTS = ["fairlead-webhook.fairlead.svc"]
OURS = {"schedulerName": "fairlead"}


@pytest.fixture(scope="module")
def idle():
    """The chart, with nothing running."""
    with ControlPlane() as plane:
        let_everyone_edit(plane)
        yield Release(plane, nodePool="pool=cpu")


def stored_pair(release):
    data = release.plane.api.get(release.secret)["data"]
    return Pair(b64decode(data["tls.crt"]), b64decode(data["tls.key"]))


def store_pair(release, pair):
    data = {
        "tls.crt": b64encode(pair.certificate).decode(),
        "tls.key": b64encode(pair.key).decode(),
    }
    release.plane.api.patch(release.secret, {"data": data})


def bundles(release):
    """The distinct sets of certificates that the API server is told to trust."""
    hooks = [h for path in release.configurations for h in release.plane.api.get(path)["webhooks"]]
    texts = (b64decode(hook["clientConfig"].get("caBundle", "")) for hook in hooks)
    return {frozenset(certificates_in(text)) for text in texts}


def answers(release):
    pod = workload("Pod", None, **OURS)
    return Requester(release.plane, "probe").send("POST", f"{PODS}?dryRun=All", pod).status == 201


def test_racing_replicas_never_serve_what_the_api_server_does_not_trust(idle, monkeypatch):
    async def rounds(replicas, number=3):
        for _ in range(number):
            await asyncio.gather(*(each.take_round() for each in replicas))
            served = {each.served.certificate for each in replicas if each.served}
            assert all(served <= bundle for bundle in bundles(idle))
        assert {each.served for each in replicas} == {stored_pair(idle)}
        return stored_pair(idle)

    async def story():
        token = account_token(idle.plane, "fairlead-webhook")
        connection = Connection(idle.plane.kubeconfig_for(token))
        api = Api(connection, Telemetry(CollectorRegistry()))
        replicas = [Rotation(api, idle.secret, idle.configurations) for _ in range(3)]
        first = await rounds(replicas, 4)
        assert bundles(idle) == {frozenset([first.certificate])}

        trusted = {first.certificate}
        ageing, mismatched = issue(HOSTS, timedelta(days=100)), Pair(first[0], issue(HOSTS).key)
        for unfit in (ageing, issue(["other"]), mismatched, Pair(b"junk", b"")):
            store_pair(idle, unfit)
            renewed = await rounds(replicas, 4)
            assert renewed.certificate not in {*trusted, unfit.certificate}
            trusted.add(renewed.certificate)
            assert bundles(idle) == {frozenset(trusted)}

        monkeypatch.setattr("scheduler.kube.admission.rotation.OVERLAP_SECONDS", 0)
        assert await rounds(replicas) == renewed
        assert bundles(idle) == {frozenset([renewed.certificate])}
        await connection.close()

    asyncio.run(story())


def test_two_replicas_outlast_a_renewal_an_upgrade_and_a_new_configuration(idle):
    def is_served_by_both():
        assert idle.stamps()
        return all(each.log.read_text().count("Serving a certificate") == 2 for each in replicas)

    api = idle.plane.api
    replicas = [idle.start_webhook(), idle.start_webhook()]
    for each in replicas:
        each.wait_until_ready()
    eventually(lambda: answers(idle))
    api.patch(idle.secret, {"data": None})
    eventually(is_served_by_both)

    before = stored_pair(idle), bundles(idle)
    install(idle.plane, **idle.values, commonLabels={"upgraded": "yes"})
    assert (stored_pair(idle), bundles(idle)) == before
    assert idle.stamps()

    configuration = api.get(idle.configurations[0])
    api.delete(idle.configurations[0])
    configuration["metadata"].pop("resourceVersion")
    for hook in configuration["webhooks"]:
        del hook["clientConfig"]["caBundle"]
    api.create(idle.configurations[0].rpartition("/")[0], configuration)
    eventually(lambda: all(stored_pair(idle).certificate in each for each in bundles(idle)))
    replicas[0].stop()
    eventually(lambda: answers(idle) and idle.stamps())
    replicas[1].stop()
    assert not any("WARNING" in each.log.read_text() for each in replicas)


def test_a_certificate_from_elsewhere_is_served_and_left_alone(idle):
    # So short that the webhook would replace it, if that were its job.
    pair = issue(HOSTS, timedelta(days=1))
    store_pair(idle, pair)
    client = {"caBundle": b64encode(pair.certificate).decode()}
    hooks = [{"name": "stamp.webhook.fairlead", "clientConfig": client}]
    idle.plane.api.patch(idle.configurations[0], {"webhooks": hooks}, "strategic")
    webhook = idle.start_webhook("--no-issue-certificate").wait_until_ready()
    eventually(lambda: answers(idle))
    webhook.stop()
    assert stored_pair(idle) == pair


def test_a_bad_start_says_why(idle):
    waiting = idle.start_webhook("--secret=absent")
    eventually(lambda: 'secrets "absent" is forbidden' in waiting.log.read_text())
    assert waiting.get("/healthz")
    assert not waiting.get("/readyz")
    waiting.stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        crowded = idle.start_webhook(f"--listen=127.0.0.1:{taken.getsockname()[1]}")
        assert crowded.process.wait(60) == 1
    assert "Cannot listen on 127.0.0.1" in crowded.log.read_text().splitlines()[-1]


def test_an_outage_refuses_only_new_work_that_names_fairlead(idle):
    def status(method, path, body, sender=None):
        return (sender or analyst).send(method, path, body).status

    plane, api = idle.plane, idle.plane.api
    analyst = Requester(plane, "analyst", "staff")
    webhook = idle.start_webhook().wait_until_ready()
    scheduler = idle.start_scheduler()
    eventually(lambda: answers(idle))
    earlier, web = objects.pod("earlier", cpu=1), workload("Deployment", None, **OURS)
    earlier["metadata"]["finalizers"] = web["metadata"]["finalizers"] = ["example.com/keep"]
    assert status("POST", PODS, earlier) == status("POST", collection("Deployment"), web) == 201
    labels = {"fairlead/scheduler-name": "fairlead"}
    api.create("/api/v1/namespaces", {"metadata": {"name": "batch", "labels": labels}})
    webhook.stop()

    for kind in ("Pod", "Job"):
        refused = analyst.send("POST", collection(kind), workload(kind, None, **OURS))
        assert "stamp.webhook.fairlead" in refused.json()["message"]
    for namespace in ("kube-system", "fairlead", "default", "batch"):
        for kind in ("Pod", "Deployment"):
            path = collection(kind).replace("default", namespace) + "?dryRun=All"
            assert status("POST", path, workload(kind, None)) == 201
    configs = objects.config_map("fairlead-configs", "fairlead", {"log.level": "info"})
    api.create("/api/v1/namespaces/fairlead/configmaps", configs)
    path = f"{collection('Deployment')}/{web['metadata']['name']}"
    restart = annotation_patch("Deployment", {"kubectl.kubernetes.io/restartedAt": "now"})
    for edit in ({"spec": {"replicas": 2}}, restart, {"metadata": {"finalizers": None}}):
        assert status("PATCH", path, edit) == 200
    assert status("PATCH", f"{PODS}/earlier", {"metadata": {"finalizers": None}}) == 200

    manager = plane.start_controller_manager("deployment", "replicaset")
    api.create("/api/v1/nodes", objects.node("cpu", labels={"pool": "cpu"}))
    eventually(lambda: [p["spec"].get("nodeName") for p in api.get(PODS)["items"]] == ["cpu"] * 3)
    own = "/api/v1/namespaces/fairlead/pods"
    eventually(lambda: len(api.get(own)["items"]) == 4)
    assert {pod["spec"]["priority"] for pod in api.get(own)["items"]} == {1_000_000_000}
    manager.kill()
    scheduler.stop()


def test_a_second_release_binds_beside_the_first_and_leaves_nothing_behind(idle):
    plane, api = idle.plane, idle.plane.api
    trusted = {"trustedUsers": ["airflow"]}
    values = {"schedulerNames": ["gpu"], "nodePool": "pool=gpu", "admissionPolicy": trusted}
    second = Release(plane, "gpu", **values)
    scheduler, webhook = second.start_scheduler(), second.start_webhook().wait_until_ready()
    for pool in ("other", "gpu"):
        api.create("/api/v1/nodes", objects.node(pool, labels={"pool": pool}))
    pod = objects.pod("trained", cpu=1, user="analyst", scheduler="gpu")
    eventually(lambda: Requester(plane, "airflow").send("POST", PODS, pod).status == 201)
    assert eventually(lambda: api.get(f"{PODS}/trained")["spec"].get("nodeName")) == "gpu"
    record = api.get(f"{PODS}/trained")["metadata"]["annotations"]["fairlead/user"]
    assert json.loads(record)["user"] == "analyst"
    api.delete(f"{PODS}/trained")
    scheduler.stop()
    webhook.stop()

    run("helm", "uninstall", "fairlead", "--namespace=gpu", plane=plane)
    assert not any(find(plane, path) for path in (second.secret, *second.configurations))
    assert all(find(plane, path) for path in (idle.secret, *idle.configurations))


def test_a_dry_run_works_with_its_read_only_account(idle):
    install(idle.plane, "yunikorn", dryRun=True, schedulerNames=["yunikorn"])
    scheduler = start_scheduler(idle.plane, "yunikorn").wait_until_ready()
    assert 'code="403"' not in scheduler.get("/metrics")
    scheduler.stop()
