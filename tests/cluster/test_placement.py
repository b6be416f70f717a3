"""Which pods are ours to place, and which nodes they may use."""

from tests.cluster.constraints import CASES, NEIGHBOUR
from tests.cluster.waiting import eventually
from tests.cluster.world import NODES

GPU = "nvidia.com/gpu"


def test_it_answers_to_each_of_its_names_and_no_other(world):
    world.node()
    for name in ("fairlead", "batch", "yunikorn"):
        world.pod(name, scheduler=name)
    replica = world.start("--scheduler-name=batch", "--scheduler-name=yunikorn")
    eventually(world.states, {"fairlead": None, "batch": "bound", "yunikorn": "bound"})
    assert replica.cores() == 2


def test_gated_and_deleted_pods_are_left_alone(world, proxy):
    world.node()
    world.pod("gated", schedulingGates=[{"name": "example.com/one"}, {"name": "example.com/two"}])
    world.pod("deleted", metadata={"finalizers": ["example.com/keep"]})
    world.delete("deleted")
    replica = world.start(proxy=proxy)
    gates = [{"name": "example.com/two"}]
    world.api.patch(f"{world.pods}/gated", {"spec": {"schedulingGates": gates}})
    world.pod("plain")
    eventually(world.states, {"gated": "SchedulingGated", "deleted": None, "plain": "bound"})
    assert (len(proxy.seen("bind")), replica.cores()) == (1, 1)

    world.api.patch(f"{world.pods}/gated", {"spec": {"schedulingGates": None}})
    world.binds("gated")


def test_a_cordon_bars_pods_that_do_not_tolerate_it(world):
    world.node()
    world.api.patch(f"{NODES}/n1", {"spec": {"unschedulable": True}})
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    world.pod("plain")
    world.pod("tolerant", tolerations=[toleration])
    world.start()
    world.binds("tolerant")
    assert "1 node(s) were unschedulable" in world.waits("plain", "Unschedulable")

    world.api.patch(f"{NODES}/n1", {"spec": {"unschedulable": False}})
    world.binds("plain")


def test_hard_taints_need_a_toleration(world):
    taints = [
        {"key": "team", "value": "ml", "effect": "NoSchedule"},
        {"key": "spot", "effect": "NoExecute"},
        {"key": "slow", "effect": "PreferNoSchedule"},
    ]
    team, spot = {"key": "team", "value": "ml"}, {"key": "spot", "operator": "Exists"}
    cases = {
        "both": ([team, spot], "bound"),
        "everything": ([{"operator": "Exists"}], "bound"),
        "for-a-while": ([team, spot | {"effect": "NoExecute", "tolerationSeconds": 5}], "bound"),
        "none": ([], "Unschedulable"),
        "only-one": ([team], "Unschedulable"),
        "other-value": ([team | {"value": "web"}, spot], "Unschedulable"),
        "other-effect": ([team | {"effect": "NoExecute"}, spot], "Unschedulable"),
    }
    world.node(cpu=64, taints=taints)
    for name, (tolerations, _) in cases.items():
        world.pod(name, tolerations=tolerations)
    world.start()
    eventually(world.states, {name: state for name, (_, state) in cases.items()})
    assert "untolerated taint {spot" in world.waits("only-one", "Unschedulable")

    more = [*world.get("only-one")["spec"]["tolerations"], spot]
    world.api.patch(f"{world.pods}/only-one", {"spec": {"tolerations": more}})
    world.binds("only-one")
    world.api.patch(f"{NODES}/n1", {"spec": {"taints": taints[2:]}})
    eventually(world.tally, {"bound": len(cases)})


def required(*terms):
    selector = {"nodeSelectorTerms": list(terms)}
    node_affinity = {"requiredDuringSchedulingIgnoredDuringExecution": selector}
    return {"affinity": {"nodeAffinity": node_affinity}}


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


def test_selectors_and_required_affinity_choose_the_node(world):
    cases = {
        "selector": ({"nodeSelector": {"zone": "west"}}, "west"),
        "selector-of-two": ({"nodeSelector": {"zone": "east", "ssd": "yes"}}, None),
        "in": (required(term("zone", "In", "north", "east")), "east"),
        "not-in": (required(term("ssd", "NotIn", "yes")), "east"),
        "exists": (required(term("ssd", "Exists")), "west"),
        "does-not-exist": (required(term("ssd", "DoesNotExist")), "east"),
        "greater": (required(term("generation", "Gt", "9")), "west"),
        "less": (required(term("generation", "Lt", "10")), "east"),
        "by-name": (required(term("metadata.name", "In", "west", part="matchFields")), "west"),
        "either": (required(term("zone", "In", "north"), term("ssd", "Exists")), "west"),
        "empty-term": (required({}), None),
        "and": ({"nodeSelector": {"zone": "east"}, **required(term("ssd", "Exists"))}, None),
    }
    world.node("east", 64, labels={"zone": "east", "generation": "9"})
    world.node("west", 64, labels={"zone": "west", "generation": "10", "ssd": "yes"})
    for name, (spec, _) in cases.items():
        world.pod(name, **spec)
    world.start()
    eventually(world.tally, {"bound": 9, "Unschedulable": 3})
    assert {name: world.node_of(name) for name in cases} == {
        name: node for name, (_, node) in cases.items()
    }
    assert "2 node(s) didn't match" in world.waits("and", "Unschedulable")

    world.api.patch(f"{NODES}/east", {"metadata": {"labels": {"ssd": "yes"}}})
    assert world.binds("and") == world.binds("selector-of-two") == "east"


def test_extended_resources_are_counted(world):
    world.node("plain", 64)
    world.node("gpus", 4, extra={GPU: 2})
    world.pod("two", requests={GPU: "2"})
    replica = world.start()
    assert world.binds("two") == "gpus"
    world.pod("one", requests={GPU: "1"})
    assert f"2 Insufficient {GPU}" in world.waits("one", "Unschedulable")
    assert replica.metric("queue_allocated", queue="root", resource=GPU) == 2

    # A device plugin advertises its devices some time after the node has joined.
    room = {GPU: "1"}
    world.api.patch(f"{NODES}/plain/status", {"status": {"capacity": room, "allocatable": room}})
    assert world.binds("one") == "plain"


def test_pods_without_requests_count_against_the_pod_limit(world):
    world.node(pods=3)
    world.pod("foreign", None, scheduler="default-scheduler", nodeName="n1")
    for name in ("a", "b", "c"):
        world.pod(name, None)
    world.start()
    assert "1 Too many pods" in world.waits("c", "Unschedulable")
    eventually(world.tally, {"bound": 3, "Unschedulable": 1})


def test_a_higher_priority_class_goes_first(world):
    world.start()
    for name, value in (("urgent", 1000), ("idle", -10)):
        body = {"metadata": {"name": name}, "value": value}
        world.create("/apis/scheduling.k8s.io/v1/priorityclasses", body)
    world.pod("idle", priorityClassName="idle")
    world.pod("plain")
    world.pod("urgent", priorityClassName="urgent")
    eventually(world.tally, {"Unschedulable": 3})

    world.node(cpu=1)
    world.binds("urgent")
    world.finish("urgent")
    world.binds("plain")
    assert world.node_of("idle") is None


def test_every_kind_of_constraint_is_read_as_the_api_server_writes_it(world):
    world.node(cpu=64)
    world.pod("neighbour", nodeName="n1", **NEIGHBOUR)
    for name, (spec, _) in CASES.items():
        world.pod(name, **spec)
    world.start()
    states = {name: state for name, (_, state) in CASES.items()}
    eventually(world.states, states | {"neighbour": "bound"})
    assert "spec.resourceClaims" in world.waits("resource-claims", "Unsupported")


def test_a_malformed_identity_holds_its_pod_until_it_is_mended(world):
    key = "yunikorn.apache.org/user.info"
    world.node()
    world.pod("p", annotations={key: "analyst"})
    world.start()
    assert key in world.waits("p", "InvalidAnnotation")

    world.api.patch(f"{world.pods}/p", {"metadata": {"annotations": {key: '{"user": "analyst"}'}}})
    world.binds("p")
