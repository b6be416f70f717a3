"""Who may take room from whom."""

import pytest

from scheduler.model import events as ev
from scheduler.model.eviction import Motive
from scheduler.model.objects import PriorityClass
from tests.batch.preempt_support import (
    DISABLED,
    DRIVER,
    FENCE,
    NEVER,
    PRIORITY_FENCE,
    WITHIN,
    asking,
    case,
    config,
    daemon,
    gpu_node,
    in_app,
    offset,
    outcome,
    parent,
    priority,
    queue,
    runs,
    user,
    victims,
    welcoming,
)
from tests.batch.sim import DELAY, Batch, gang, pod
from tests.engine import manifests as k8s

A, B = queue("a", 4), queue("b")
SYSTEM = k8s.namespace("kube-system")


@pytest.mark.parametrize(
    ("queues", "asker", "holder", "taken"),
    [
        case("a guarantee against none", [A, B], "a", "b", True),
        case("no guarantee", [queue("a"), B], "a", "b", False),
        case("more than the guarantee", [queue("a", 1), B], "a", "b", False),
        case("a guarantee of another resource", [queue("a", (None, 1)), B], "a", "b", False),
        case("a victim at its guarantee", [A, queue("b", 2)], "a", "b", False),
        case("a victim that would fall below", [A, queue("b", 1)], "a", "b", False),
        case("its own queue", [A], "a", "a", False),
        case("a disabled victim", [A, queue("b", None, DISABLED)], "a", "b", False),
        case("a disabled asker", [queue("a", 4, DISABLED), B], "a", "b", True),
        case("a disabled parent", [A, parent("p", B, properties=[DISABLED])], "a", "p.b", False),
        case("a fenced leaf", [queue("a", 4, FENCE), B], "a", "b", False),
        case("out of a fence", [parent("p", A, properties=[FENCE]), B], "p.a", "b", False),
        case("within a fence", [parent("p", A, B, properties=[FENCE])], "p.a", "p.b", True),
        case("into a fence", [A, parent("p", B, properties=[FENCE])], "a", "p.b", True),
        case("by a parent's right", [parent("p", queue("a"), guaranteed=4), B], "p.a", "b", True),
        case("a shared right", [parent("p", queue("a"), B, guaranteed=4)], "p.a", "p.b", False),
        case("a sibling", [parent("p", A, B, guaranteed=4)], "p.a", "p.b", True),
        case("the victim's parent", [A, parent("p", B, guaranteed=1)], "a", "p.b", False),
    ],
)
def test_queues_decide_who_takes_from_whom(queues, asker, holder, taken):
    sim = Batch(config(*queues), (2,), [runs("v", queue=holder, cpu=2)])
    assert outcome(sim, pod("p", queue=asker, cpu=2)) == "v" * taken


@pytest.mark.parametrize(
    ("asker", "own", "holder", "its", "taken"),
    [
        case("equal", [], 5, [], 5, True),
        case("lower", [], 4, [], 5, False),
        case("raised by its offset", [offset(1)], 4, [], 5, True),
        case("lowered by its offset", [offset(-1)], 5, [], 5, False),
        case("the victim raised", [], 5, [offset(1)], 5, False),
        case("the victim lowered", [], 4, [offset(-1)], 5, True),
        case("its fence hides its priority", [PRIORITY_FENCE], 9, [], 1, False),
        case("its fence shows the offset", [PRIORITY_FENCE, offset(1)], -9, [], 1, True),
        case("a fence hides the victim's priority", [], 0, [PRIORITY_FENCE], 9, True),
        case("a fence with a higher offset", [], 0, [PRIORITY_FENCE, offset(1)], -9, False),
    ],
)
@pytest.mark.parametrize("on_parents", [False, True])
def test_a_victim_has_no_higher_priority(asker, own, holder, its, taken, on_parents):
    queues, a, b = [queue("a", 4, *asker), queue("b", None, *holder)], "a", "b"
    if on_parents:
        queues = [parent("p", A, properties=asker), parent("q", B, properties=holder)]
        a, b = "p.a", "q.b"
    sim = Batch(config(*queues), (1,), [runs("v", priority(its), queue=b)])
    assert outcome(sim, pod("p", priority(own), queue=a)) == "v" * taken


@pytest.mark.parametrize(("properties", "delay"), [({}, 30), ({"preemption.delay": "5s"}, 5)])
def test_a_pod_waits_for_the_delay_of_its_own_queue(properties, delay):
    queues = queue("a", 4, properties), queue("b", None, {"preemption.delay": "1h"})
    sim = Batch(config(*queues), (1,), [runs("v")])
    sim.send(pod("p"))
    sim.wait(delay - 0.1)
    assert victims(sim) == ""
    sim.wait(1.2)
    assert victims(sim) == "v"


def test_preemption_can_be_switched_off_and_on():
    sim = Batch(config(A, B, enabled=False), (1,), [runs("v")])
    assert outcome(sim, pod("p")) == ""
    sim.configure(config(A, B))
    sim.wait(1)
    assert victims(sim) == "v"


@pytest.mark.parametrize(
    "asks",
    [
        case("a pod", [pod("p", NEVER)]),
        case("a gang", gang("g", 2, NEVER)),
        case("one member", [gang("g", 2)[0], gang("g", 2, NEVER)[1]]),
    ],
)
def test_a_policy_of_never_holds(asks):
    assert outcome(Batch(config(A, B), (2,), [runs("v", cpu=2)]), *asks) == ""


def test_other_schedulers_pods_are_never_victims():
    sim = Batch(config(A, B), (2,), [k8s.pod("foreign", k8s.on("a0")), runs("v")])
    assert outcome(sim, pod("p", cpu=2)) == ""


SHY = {"spec": {"priorityClassName": "shy"}}


@pytest.mark.parametrize(
    ("newer", "victim"),
    [
        case("the newest", [], "new"),
        case("the lowest priority", [priority(1)], "old"),
        case("a pod opts out", [welcoming("false")], "old"),
        case("its class opts out", [SHY], "old"),
        case("the pod overrides its class", [SHY, welcoming("true")], "new"),
        case("a driver", [DRIVER], "old"),
    ],
)
@pytest.mark.parametrize("other_node", [False, True])
def test_the_order_of_victims(newer, victim, other_node):
    shy = ev.PriorityClassSeen(PriorityClass("shy", 0, welcomes_eviction=False))
    sim = Batch(config(A, B), (1, 1) if other_node else (2,), [shy, runs("old")])
    sim.wait(5)
    sim.send(runs("new", *newer, node="a1" if other_node else "a0"))
    assert outcome(sim, pod("p", priority(1))) == victim


@pytest.mark.parametrize("patch", [welcoming("false"), DRIVER])
def test_reluctance_does_not_protect(patch):
    assert outcome(Batch(config(A, B), (1,), [runs("v", patch)]), pod("p")) == "v"


def test_the_pod_that_opened_an_app_goes_last():
    sim = Batch(config(A, B), (2,), [runs("v0", priority(-1)), runs("v1")])
    assert outcome(sim, pod("p")) == "v1"


@pytest.mark.parametrize(
    ("sizes", "spare", "expected"),
    [
        case("only the shortfall", [1, 1, 1, 1], 4, "v2 v3"),
        case("a large victim spares a small one", [2, 1], 3, "v0"),
        case("a small victim would use up the surplus", [2, 1], 2, "v0"),
    ],
)
@pytest.mark.parametrize("block", ["node", "parent"])
def test_no_more_is_taken_than_needed(sizes, spare, expected, block):
    used = sum(sizes)
    queues = queue("a", 2), queue("b", used - spare or None)
    top = parent("p", *queues, max=used if block == "parent" else None)
    found = [runs(f"v{i}", in_app(f"v{i}"), queue="p.b", cpu=cpu) for i, cpu in enumerate(sizes)]
    sim = Batch(config(top), (used if block == "node" else 100,), found)
    assert outcome(sim, pod("p", queue="p.a", cpu=2)) == expected


def test_a_parents_max_is_relieved_from_within_it_and_on_any_node():
    found = [runs("inside", queue="p.b", node="a1", cpu=2), runs("outside", queue="c")]
    sim = Batch(config(parent("p", queue("a", 2), B, max=2), queue("c")), (4, 2), found)
    sim.send(pod("p", queue="p.a", cpu=2))
    sim.wait(DELAY)
    assert (victims(sim), sim.node_of("p")) == ("inside", None)
    sim.let_victims_go()
    assert sim.node_of("p") == "a0"


def test_a_queue_at_its_own_max_takes_nothing():
    sim = Batch(config(queue("a", (None, 2), max=1), B), (), [gpu_node("a0", 2, 2)])
    sim.send(runs("own", queue="a"), runs("v"))
    assert outcome(sim, pod("p", asking(1, 1))) == ""


@pytest.mark.parametrize("holder", [{"users": ["ann"]}, {"groups": ["lab"]}])
@pytest.mark.parametrize(("limit", "expected"), [(1, ""), (2, "v")])
def test_a_guarantee_does_not_lift_a_limit(holder, limit, expected):
    limits = [{**holder, "maxresources": {"vcore": limit}}]
    found = [runs("own", user("ann", "lab"), queue="a"), runs("v")]
    sim = Batch(config(queue("a", 4, limits=limits), B), (2,), found)
    assert outcome(sim, pod("p", user("ann", "lab"))) == expected


@pytest.mark.parametrize(
    ("guarantee", "ask", "expected"),
    [
        case("only a holder of GPUs helps", None, (1, 1), "gpu"),
        case("both resources", None, (4, 1), "cpu gpu"),
        case("its GPU is guaranteed", (1, 1), (1, 1), ""),
        case("the contested resource is below its guarantee", (1, 2), (1, 1), ""),
        case("unused cores shield no GPU", (8, 0), (1, 1), "gpu"),
        case("unused GPUs shield no cores", (2, 2), (2, 0), "cpu"),
    ],
)
def test_each_resource_counts_apart(guarantee, ask, expected):
    found = [gpu_node("a0", 4, 1), runs("gpu", asking(2, 1)), runs("cpu", priority(-1))]
    sim = Batch(config(queue("a", (4, 1)), queue("b", guarantee)), (), found)
    assert outcome(sim, pod("p", asking(*ask))) == expected


@pytest.mark.parametrize(
    ("properties", "name", "own", "expected"),
    [
        case("off by default", {}, "p", 9, ""),
        case("the lowest goes", WITHIN, "p", 9, "low"),
        case("an equal stays", WITHIN, "p", 1, ""),
        case("its own app stays", WITHIN, "low1", 9, "mid"),
        case("disabled wins", WITHIN | DISABLED, "p", 9, ""),
    ],
)
@pytest.mark.parametrize("block", ["node", "max"])
def test_priority_within_a_queue(properties, name, own, expected, block):
    own_queue = queue("a", None, properties, max=2 if block == "max" else None)
    found = [runs("low", priority(1), queue="a"), runs("mid", priority(2), queue="a")]
    sim = Batch(config(own_queue), (2 if block == "node" else 9,), found)
    assert outcome(sim, pod(name, priority(own))) == expected
    assert all(victim.motive is Motive.PRIORITY for victim in sim.evictions)


def test_priority_within_a_queue_gives_no_right_to_others():
    sim = Batch(config(queue("a", None, WITHIN), B), (1,), [runs("v")])
    assert outcome(sim, pod("p", priority(9))) == ""


def test_a_users_limit_is_relieved_by_that_users_pods():
    limits = [{"users": ["*"], "maxresources": {"vcore": 1}}]
    found = [runs(name, user(name), queue="a") for name in ("ann", "bob")]
    sim = Batch(config(queue("a", None, WITHIN, limits=limits)), (9,), found)
    assert outcome(sim, pod("p", user("ann"), priority(1))) == "ann"


@pytest.mark.parametrize(
    ("namespace", "listed", "holder", "expected"),
    [
        case("listed by default", "kube-system", None, [], "v"),
        case("not listed", "default", None, [], ""),
        case("listed by the setting", "default", "default", [], "v"),
        case("no longer listed", "kube-system", "default", [], ""),
        case("a higher priority", "kube-system", None, [priority(1)], ""),
        case("another DaemonSet", "kube-system", None, [daemon("a0")], ""),
    ],
)
def test_a_daemon_set_preempts_at_once_and_despite_guarantees(namespace, listed, holder, expected):
    text = config(queue("a", None, FENCE), queue("b", 4, DISABLED), enabled=False)
    sim = Batch(text, (1, 1), [SYSTEM, runs("v", *holder), runs("elsewhere", node="a1")])
    sim.configure(text, **({"daemon_namespaces": listed} if listed else {}))
    sim.send(pod("d", daemon("a0", namespace)))
    assert victims(sim) == expected
    assert outcome(sim, pod("d", daemon("a0", namespace))) == expected


def test_a_daemon_set_keeps_to_its_quota():
    sim = Batch(config(queue("a", max=1), B), (2,), [SYSTEM, runs("v", cpu=2)])
    assert outcome(sim, pod("d", daemon("a0"), cpu=2)) == ""


def test_an_unlisted_daemon_sets_pod_is_an_ordinary_victim():
    sim = Batch(config(A, B), (1,), [runs("v", daemon("a0", "default"))])
    assert outcome(sim, pod("p")) == "v"


def test_each_victim_is_told_for_whom_and_why():
    sim = Batch(config(queue("a", 1, WITHIN), B), (1, 1, 1), [SYSTEM])
    sim.send(runs("x"), runs("y", node="a1"), k8s.pod("foreign", k8s.on("a2")))
    outcome(sim, pod("d", daemon("a0"), queue="b"))
    outcome(sim, pod("p", {"spec": {"nodeSelector": {k8s.HOST: "a1"}}}))
    outcome(sim, pod("q", priority(1)))
    assert [victim.note for victim in sim.evictions] == [
        "Preempted for pod kube-system/d, because it is a DaemonSet's pod for this node.",
        "Preempted for pod default/p, because queue root.a is below its guarantee.",
        "Preempted for pod default/q, because it has a higher priority in queue root.a.",
    ]
