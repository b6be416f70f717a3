"""Every way in which a bind can end."""

import json

import pytest

from scheduler.sandbox.api import ApiError
from tests.cluster.proxy import after, fail, lose_reply, lose_request
from tests.cluster.waiting import eventually, stays

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def test_a_bind_names_the_uid_and_leaves_an_event(world, proxy):
    world.node()
    replica = world.start(proxy=proxy)
    uid = world.pod("p")["metadata"]["uid"]
    assert world.binds("p") == "n1"

    (event,) = eventually(lambda: world.events("Scheduled", "p"))
    assert (event["type"], event["regarding"]["uid"]) == ("Normal", uid)
    assert "n1" in event["note"]
    (bind,) = proxy.seen("bind")
    assert json.loads(bind.body)["metadata"]["uid"] == uid
    assert replica.metric("binds_total") == replica.metric("binds_total", outcome="bound") == 1
    assert not proxy.seen("condition")


def refuse_binds_of(world, name):
    """Returns the path of the policy's binding, once the policy is in force."""
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/binding"],
    }
    allowed = f"request.namespace != '{world.work}' || request.name != '{name}'"
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": allowed, "message": "not this pod"}],
    }
    metadata = {"name": world.work}
    world.create(f"{ADMISSION}/validatingadmissionpolicies", {"metadata": metadata, "spec": policy})
    bindings = f"{ADMISSION}/validatingadmissionpolicybindings"
    binding = {"policyName": world.work, "validationActions": ["Deny"]}
    world.create(bindings, {"metadata": metadata, "spec": binding})

    def is_in_force():
        # The pod does not exist yet, so this fails either way.
        with pytest.raises(ApiError) as refusal:
            world.bind(name, "n1")
        return "not this pod" in refusal.value.message

    eventually(is_in_force)
    return f"{bindings}/{world.work}"


def test_a_refused_bind_gives_its_room_back(world):
    policy = refuse_binds_of(world, "a")
    world.node(cpu=4)
    world.pod("a", 4)
    world.pod("b", 4)
    replica = world.start()

    world.binds("b")
    assert "not this pod" in world.waits("a", "BindRefused")
    assert replica.cores() == 4
    # Past the first retry, which finds the node full.
    stays(world.states, {"a": "BindRefused", "b": "bound"}, seconds=1.5)

    world.api.delete(policy)
    world.finish("b")
    world.binds("a")
    assert replica.cores() == 4


@pytest.mark.parametrize(
    ("code", "message"),
    [
        pytest.param(403, "pods/binding is forbidden", id="forbidden"),
        pytest.param(500, 'failed calling webhook "guard"', id="broken webhook"),
    ],
)
def test_a_refusal_is_shown_and_the_bind_is_tried_again(world, proxy, code, message):
    world.node()
    replica = world.start(proxy=proxy)
    refusal = proxy.on("bind", fail(code, message))
    world.pod("p")
    assert message in world.waits("p", "BindRefused")
    assert replica.metric("binds_total", outcome="unknown") == 0

    refusal.lift()
    world.binds("p")


def test_a_pod_deleted_during_its_bind_gives_its_room_back(world, proxy):
    world.node(cpu=4)
    replica = world.start(proxy=proxy)
    proxy.on("bind", after(lambda: world.delete("doomed")), times=1)
    world.pod("doomed", 4)
    world.pod("next", 4)
    world.binds("next")
    replica.wait_for("binds_total", 1, outcome="gone")
    assert replica.cores() == 4


def test_a_namesake_is_not_bound_in_its_predecessors_place(world, proxy):
    def recreate():
        world.delete("p")
        world.pod("p", 8)

    world.node(cpu=4)
    replica = world.start(proxy=proxy)
    proxy.on("bind", after(recreate), times=1)
    world.pod("p", 1)
    replica.wait_for("binds_total", 1, outcome="gone")
    world.waits("p", "Unschedulable")
    assert replica.cores() == 0


def test_a_pod_that_someone_else_binds_is_counted_where_it_landed(world, proxy):
    world.node("chosen", 4)
    world.node("other", 4, taints=[{"key": "reserved", "effect": "NoSchedule"}])
    replica = world.start(proxy=proxy)
    proxy.on("bind", after(lambda: world.bind("contested", "other")), times=1)
    world.pod("contested", 4)
    world.pod("next", 4)
    assert world.binds("next") == "chosen"
    replica.wait_for("binds_total", 1, outcome="conflict")

    world.pod("last", 1, tolerations=[{"operator": "Exists"}])
    assert "2 Insufficient cpu" in world.waits("last", "Unschedulable")
    assert not world.events("Scheduled", "contested")


def test_a_throttled_bind_waits_as_long_as_it_is_told(world, proxy):
    world.node()
    replica = world.start(proxy=proxy)
    proxy.on("bind", fail(429, retry_after=2), times=1)
    world.pod("p")
    world.binds("p")
    first, second = proxy.seen("bind")
    assert second.at - first.at > 1.9
    assert replica.metric("binds_total", outcome="throttled") == 1
    assert replica.metric("api_errors_total", operation="bind", code="429") == 1


def test_a_bind_whose_reply_is_lost_is_counted_once(world, proxy):
    world.node(cpu=4)
    replica = world.start(proxy=proxy)

    def lose_all_news(exchange):
        proxy.hold("pods")
        lose_reply(exchange)

    proxy.on("bind", lose_all_news, times=1)
    world.pod("p", 3)
    replica.wait_for("binds_total", 1, outcome="bound")
    assert replica.metric("binds_total", outcome="unknown") == 1

    proxy.release("pods")
    world.pod("next", 3)
    assert "at most 1 free" in world.waits("next", "Unschedulable")
    assert (replica.cores(), replica.metric("binds_in_flight")) == (3, 0)
    eventually(lambda: len(world.events("Scheduled", "p")), 1)
    conditions = world.get("p")["status"]["conditions"]
    assert [(each["type"], each["status"]) for each in conditions] == [("PodScheduled", "True")]


@pytest.mark.parametrize("fault", [fail(503), lose_request], ids=["server error", "no reply"])
def test_a_bind_of_unknown_outcome_keeps_its_room_and_is_sent_again(world, proxy, fault):
    world.node(cpu=4)
    world.start(proxy=proxy)
    rule = proxy.on("bind", fault)
    world.pod("p", 3)
    world.pod("rival", 3)
    eventually(world.states, {"p": "BindDelayed", "rival": "Unschedulable"})

    rule.lift()
    world.binds("p")
    assert len({bind.body for bind in proxy.seen("bind")}) == 1


def test_a_refusal_does_not_settle_an_earlier_bind_that_may_still_land(world, proxy):
    world.node(cpu=4)
    replica = world.start(proxy=proxy)
    refusal = proxy.on("bind", fail(403))
    proxy.on("bind", lose_request, times=1)
    world.pod("p", 3)
    world.pod("rival", 3)
    eventually(lambda: refusal.hits >= 2)
    eventually(world.states, {"p": "BindDelayed", "rival": "Unschedulable"})

    world.api.create(f"{world.pods}/p/binding", json.loads(proxy.seen("bind")[0].body))
    replica.wait_for("binds_in_flight", 0)
    assert all("/p/" in bind.path for bind in proxy.seen("bind"))
    assert replica.cores() == 3


def test_a_burst_through_mixed_faults_fills_every_node_exactly(world, proxy):
    for number in range(5):
        world.node(f"n{number}", 10)
    world.many_pods("p", 60)
    for fault in (lose_reply, lose_request, fail(500), fail(429, retry_after=1), fail(403)):
        proxy.on("bind", fault, times=8)
    replica = world.start(proxy=proxy)

    eventually(lambda: world.tally().get("bound"), 50)
    replica.wait_for("binds_in_flight", 0)
    nodes = [pod["spec"].get("nodeName") for pod in world.all_pods().values()]
    assert [nodes.count(f"n{number}") for number in range(5)] == [10] * 5
    assert replica.cores() == 50


def test_refused_repeats_free_the_room_only_of_a_bind_that_has_not_landed(world, proxy):
    world.node(cpu=2)
    replica = world.launch(proxy=proxy, program=("tests.cluster.planted", "impatience"))
    replica.wait_until_ready()
    proxy.on("bind", fail(403, "admission webhook denies it"))
    proxy.on("bind", lose_request, times=1)
    world.pod("lost")
    world.waits("lost", "BindRefused")
    world.delete("lost")
    replica.wait_for_cores(0)

    def land_unseen(exchange):
        proxy.hold("pods")
        lose_reply(exchange)

    proxy.on("bind", land_unseen, times=1)
    world.pod("landed")
    eventually(lambda: world.events("Scheduled", "landed"))
    stays(replica.cores, 1)
