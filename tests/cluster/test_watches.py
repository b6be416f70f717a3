"""What the scheduler relies on kopf for, across broken watches and lists."""

import json
import threading
from contextlib import suppress

import msgspec
import pytest

from tests.chart.tools import run
from tests.cluster.proxy import WATCHED, after, error_in_stream, fail, with_query
from tests.cluster.replica import write_kubeconfig
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import CONFIGS, DEFAULTS, NAMESPACES, NODES, queue, queue_file


def test_a_namesake_behind_a_gap_is_a_different_pod(world, proxy):
    world.node(cpu=4)
    world.pod("w-0", 3)
    replica = world.start(proxy=proxy)
    world.binds("w-0")

    proxy.hold("pods")
    old = world.delete("w-0")
    world.pod("w-0", 2)
    proxy.expire("pods")
    world.binds("w-0")
    assert replica.cores() == 2

    # The old pod's deletion arrives late, under a version that the watch can resume from.
    version = world.api.get(world.pods)["metadata"]["resourceVersion"]
    old["metadata"]["resourceVersion"] = version
    late = json.dumps({"type": "DELETED", "object": old}).encode() + b"\n"
    eventually(proxy.is_watching)
    notice = proxy.on("watch pods", lambda exchange: exchange.reply(200, late), times=1)
    proxy.cut("pods")
    eventually(lambda: notice.hits)
    world.pod("probe", 3)
    assert "at most 2 free" in world.waits("probe", "Unschedulable")
    assert replica.cores() == 2


def test_a_relist_reveals_deleted_nodes_and_configmaps(world, proxy):
    world.configure(queue_file(queue("q")), name=DEFAULTS)
    world.configure(keys={"log.level": "loud"})
    world.node("gone", 8)
    world.node("kept", 2)
    replica = world.start(proxy=proxy)
    assert (replica.metric("nodes"), replica.metric("config_valid")) == (2, 0)

    proxy.hold("nodes", "configmaps")
    world.api.delete(f"{NODES}/gone")
    world.api.delete(f"{world.configmaps}/{CONFIGS}")
    proxy.expire("nodes")
    proxy.expire("configmaps")
    replica.wait_for("nodes", 1)
    replica.wait_for("config_valid", 1)
    world.pod("p", 4, queue="root.q")
    assert "0/1 nodes" in world.waits("p", "Unschedulable")


def version_of(body):
    return int(body["metadata"]["resourceVersion"])


def test_a_cut_watch_resumes_after_the_last_change_that_it_showed(world, proxy):
    replica = world.start(proxy=proxy)
    shown = {
        "nodes": world.node(),
        "pods": world.pod("first", 4, nodeName="n1"),
        "configmaps": world.configure(keys={"log.level": "loud"}),
    }
    replica.wait_for("nodes", 1)
    replica.wait_for_cores(4)
    replica.wait_for("config_valid", 0)
    lists = len(proxy.seen(*(f"list {plural}" for plural in WATCHED)))

    proxy.hold(*shown)
    missed = {
        "nodes": world.node("n2", 1),
        "pods": world.delete("first"),
        "configmaps": world.configure(),
    }
    proxy.cut(*shown)
    replica.wait_for("nodes", 2)
    replica.wait_for_cores(0)
    replica.wait_for("config_valid", 1)

    for plural in shown:
        resumed = int(proxy.seen(f"watch {plural}")[-1].query["resourceVersion"])
        assert version_of(shown[plural]) <= resumed < version_of(missed[plural])
    assert len(proxy.seen(*(f"list {plural}" for plural in WATCHED))) == lists


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(error_in_stream(500), id="error in the stream"),
        pytest.param(fail(410), id="expired, as the status of the reply"),
    ],
)
def test_a_watch_that_can_never_resume_leads_to_a_new_list(world, proxy, fault):
    def until_relisted(exchange):
        fault(exchange) if len(proxy.seen("list pods")) == lists else exchange.forward()

    world.node()
    world.start(proxy=proxy)
    lists = len(proxy.seen("list pods"))
    proxy.on("watch pods", until_relisted)
    proxy.cut("pods")
    world.pod("p")
    world.binds("p")


def test_watches_that_end_at_once_are_not_repeated_in_a_flood(world, proxy):
    world.start(proxy=proxy)
    faults = [
        proxy.on("watch pods", lambda exchange: exchange.reply(200, b"")),
        proxy.on("watch nodes", error_in_stream(500)),
    ]
    proxy.cut("pods", "nodes")
    eventually(lambda: all(fault.hits >= 4 for fault in faults))
    for kind in ("watch pods", "list nodes"):
        first, *_, last = proxy.seen(kind)[1:4]
        assert last.at - first.at > 0.5


def page_by_two(proxy):
    for verb in ("list", "page"):
        for plural in ("pods", "nodes"):
            proxy.on(f"{verb} {plural}", with_query(limit=2))


def test_nothing_binds_before_the_last_page_of_every_list(world, proxy):
    for number in range(5):
        world.node(f"n{number}", 1)
        # The waiting pods come first in the list, and the pods that fill the nodes last.
        world.pod(f"a-{number}")
    for number in range(4):
        world.pod(f"z-{number}", scheduler="default-scheduler", nodeName=f"n{number}")
    page_by_two(proxy)
    go_on = threading.Event()
    second_page = proxy.on("page pods", after(lambda: go_on.wait(60)), times=1)
    replica = world.launch(proxy=proxy)
    eventually(lambda: second_page.hits)
    replica.wait_for("nodes", 5)
    stays(lambda: proxy.seen("bind", "condition"), [])
    assert (replica.probe("/healthz"), replica.probe("/readyz")) == (200, 503)

    go_on.set()
    eventually(world.tally, {"bound": 5, "Unschedulable": 4})
    assert world.node_of("a-0") == "n4"
    assert int(proxy.seen("list pods")[0].query["limit"]) > 0


def test_an_expired_continue_token_starts_the_list_afresh(world, proxy):
    def expire(exchange):
        world.delete("a-running")
        fail(410)(exchange)

    world.node(cpu=4)
    world.pod("a-running", 4, nodeName="n1")
    world.many_pods("p", 4)
    page_by_two(proxy)
    expiry = proxy.on("page pods", expire, times=1)
    replica = world.start(proxy=proxy)
    eventually(world.tally, {"bound": 4})
    assert (expiry.hits, replica.cores()) == (1, 4)


def test_failed_lists_and_watches_are_retried(world, proxy):
    faults = [
        proxy.on("list pods", fail(500), times=1),
        proxy.on("list nodes", fail(429, retry_after=1), times=1),
        proxy.on("list namespaces", fail(403), times=1),
        proxy.on("watch configmaps", fail(503), times=1),
    ]
    world.node()
    replica = world.start(proxy=proxy)
    world.pod("p")
    world.binds("p")
    assert replica.metric("api_errors_total", operation="watch") == len(faults)


def test_a_rotated_token_is_picked_up(world, proxy):
    def accept_only_the_new_token(exchange):
        if exchange.asked.headers["Authorization"] != "Bearer rotated":
            return fail(401)(exchange)
        exchange.asked.headers["Authorization"] = f"Bearer {world.plane.token}"
        return exchange.forward()

    world.node()
    replica = world.start(proxy=proxy)
    write_kubeconfig(replica.kubeconfig, proxy.url, "rotated")
    proxy.on(None, accept_only_the_new_token)
    proxy.cut(*WATCHED)
    world.pod("p")
    world.binds("p")


KOPF_MARKS = {
    "annotations": {"kopf.zalando.org/last-handled-configuration": "{not json"},
    "finalizers": ["kopf.zalando.org/KopfFinalizerMarker"],
}


def test_another_kopf_operators_marks_hide_nothing_and_stay(world, proxy):
    replica = world.start(proxy=proxy)
    world.node()
    world.configure()
    namespace, configmap = f"{NAMESPACES}/{world.work}", f"{world.configmaps}/{CONFIGS}"
    priority_classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
    world.create(priority_classes, {"metadata": {"name": "marked"}, "value": 1})
    paths = (f"{NODES}/n1", namespace, configmap, f"{priority_classes}/marked")
    for path in paths:
        world.api.patch(path, {"metadata": KOPF_MARKS})
    world.pod("p", 2, metadata=KOPF_MARKS)
    world.binds("p")

    # kopf itself dispatches the events of these two kinds.
    world.annotate_namespace({"yunikorn.apache.org/namespace.max.cpu": "3"})
    replica.wait_for("queue_max", 3, queue=f"root.{world.work}", resource="cpu")
    world.api.patch(configmap, {"data": {"log.level": "loud"}})
    replica.wait_for("config_valid", 0)

    def other_writes():
        expected = ("bind", "condition", "event", "lease", "state")
        return [r for r in proxy.requests if r.method != "GET" and r.kind not in expected]

    stays(other_writes, [])
    for path in (*paths, f"{world.pods}/p"):
        metadata = world.api.get(path)["metadata"]
        ours = ("fairlead/", "yunikorn.apache.org/")
        kept = {k: v for k, v in metadata["annotations"].items() if not k.startswith(ours)}
        assert {"annotations": kept, "finalizers": metadata["finalizers"]} == KOPF_MARKS
    world.api.patch(namespace, {"metadata": {"finalizers": None}})


def send(request, *arguments):
    # The reply is too deep for this test's own client.
    with suppress(RecursionError):
        request(*arguments)


@pytest.fixture
def nest(world):
    """Gives an object managedFields 3,000 levels deep, until the test ends."""
    paths = []

    def nest(path):
        paths.append(path)
        fields = msgspec.Raw(b'{"f:a":' * 3000 + b"{}" + b"}" * 3000)
        entry = {"manager": "deep", "operation": "Update", "apiVersion": "v1"}
        entry |= {"fieldsType": "FieldsV1", "fieldsV1": fields}
        send(world.api.patch, path, {"metadata": {"managedFields": [entry]}})
        assert run("kubectl", "get", f"--raw={path}", plane=world.plane).count('"f:a"') == 3000

    yield nest
    for path in paths:
        world.api.patch(path, {"metadata": {"managedFields": [{}]}})


def test_deeply_nested_managed_fields_end_no_watch_or_list(world, proxy, nest):
    rules = [{"name": "provided"}, {"name": "tag", "value": "namespace", "create": True}]
    world.node(cpu=4)
    world.pod("deep", 3, nodeName="n1")
    world.pod("gated", queue="root.q", schedulingGates=[{"name": "example.com/gate"}])
    world.configure(queue_file(queue("q", max=1), rules=rules))
    namespace, configmap = f"{NAMESPACES}/{world.home}", f"{world.configmaps}/{CONFIGS}"
    replica = world.start(proxy=proxy)
    lists = len(proxy.seen(*(f"list {plural}" for plural in WATCHED)))
    for path in (f"{world.pods}/deep", f"{world.pods}/gated", namespace, configmap):
        nest(path)

    # Each change reaches the scheduler only inside a deep object.
    queues = queue_file(queue("q", max=2), rules=rules)
    send(world.api.patch, configmap, {"data": {"queues.yaml": queues}})
    quota = {"yunikorn.apache.org/namespace.max.cpu": "7"}
    send(world.api.patch, namespace, {"metadata": {"annotations": quota}})
    send(world.api.patch, f"{world.pods}/gated", {"spec": {"schedulingGates": None}})
    world.pod("plain", 0, namespace=world.home)
    eventually(lambda: world.events("Scheduled", "gated"))

    def view():
        queues = ("root.q", f"root.{world.home}")
        limits = [replica.metric("queue_max", queue=name, resource="cpu") for name in queues]
        return replica.cores(), *limits, replica.metric("unreadable_objects_total")

    eventually(view, (4, 2, 7, None))
    assert len(proxy.seen(*(f"list {plural}" for plural in WATCHED))) == lists

    replica.stop()
    replica = world.start()
    eventually(view, (4, 2, 7, None))


def test_configmaps_of_other_namespaces_are_never_read(world, proxy):
    elsewhere = f"{NAMESPACES}/{world.work}/configmaps"
    broken = {"data": {"queues.yaml": "{"}}
    world.api.create(elsewhere, {"metadata": {"name": CONFIGS}, **broken})
    replica = world.start(proxy=proxy)
    world.api.create(elsewhere, {"metadata": {"name": DEFAULTS}, **broken})
    world.api.create(world.configmaps, {"metadata": {"name": "unrelated"}, **broken})
    world.configure(queue_file(queue("q", max=1)))
    replica.wait_for("queue_max", 1, queue="root.q")
    assert replica.metric("config_loads_total", result="refused") == 0
    reads = proxy.seen("list configmaps", "watch configmaps")
    assert {request.path for request in reads} == {world.configmaps}
