"""A refused pod is tried again when a change could help it, and not otherwise."""

import pytest

from tests.engine.cluster import CLAIMS, VOLUMES, Cluster, Edit, gone
from tests.engine.manifests import (
    TERMINATING,
    ZONE,
    apart,
    attach_limit,
    attachment,
    bound_pair,
    bound_to,
    capacity,
    claim,
    driver,
    labelled,
    mounting,
    namespace,
    near,
    node,
    on,
    pod,
    port,
    reserved_for,
    selecting,
    spread,
    storage_class,
    tainted,
    term,
    volume,
)

TEAM = {"matchLabels": {"team": "ml"}}
STATIC, DYNAMIC = storage_class("static", provisioner=None), storage_class("dynamic")
DB = pod("db", on("a1"))
STRANGER = pod("db", on("a1"), namespace="other")
# Zone b is full, and zone a is one pod ahead.
SKEWED = [node("b1", cpu=0), pod("p9", on("a1")), pod("p", spread("p"))]
MOUNTS = pod("p", mounting("data"))
AT_LIMIT = [attach_limit("a1", 1), *bound_pair("data"), *bound_pair("used"), MOUNTS]


def relabel(kind, name, **labels):
    return Edit(kind, name, labelled(**labels))


# What the cluster holds besides node a1, and the change that lets pod p go on.
CASES = {
    "port freed": (
        [pod("db", on("a1"), ports=[port(80)]), pod("p", ports=[port(80)])],
        gone("pods", "db"),
    ),
    "friend came": ([pod("p", near(term("db")))], DB),
    "friend relabelled": (
        [pod("q", on("a1")), pod("p", near(term("db")))],
        relabel("pods", "q", app="db"),
    ),
    "friend's namespace relabelled": (
        [STRANGER, pod("p", near(term("db", namespaceSelector=TEAM)))],
        relabel("namespaces", "other", team="ml"),
    ),
    "friend's node joined the zone": (
        [node("b1", cpu=0), pod("db", on("b1")), pod("p", near(term("db", ZONE)))],
        relabel("nodes", "b1", **{ZONE: "a"}),
    ),
    "room beside the friend": (
        [node("b1"), DB, pod("big", on("a1"), cpu=3), pod("p", near(term("db")))],
        gone("pods", "big"),
    ),
    "friend's node grew": (
        [node("b1"), pod("db", on("a1"), cpu=4), pod("p", near(term("db")))],
        node("a1", cpu=8),
    ),
    "last of its kind went": (
        [node("b1", cpu=0), pod("p9", on("b1")), pod("p", near(term("p")))],
        gone("pods", "p9"),
    ),
    "own label makes it the first": ([pod("p", near(term("db")))], relabel("pods", "p", app="db")),
    "own namespace makes it the first": (
        [pod("p", near(term("p", namespaceSelector=TEAM)))],
        relabel("namespaces", "default", team="ml"),
    ),
    "foe went": ([DB, pod("p", apart(term("db")))], gone("pods", "db")),
    "foe relabelled": ([DB, pod("p", apart(term("db")))], relabel("pods", "db", app="cache")),
    "foe's namespace relabelled": (
        [
            namespace("other", team="ml"),
            STRANGER,
            pod("p", apart(term("db", namespaceSelector=TEAM))),
        ],
        relabel("namespaces", "other", team=None),
    ),
    "foe's node went": (
        [node("a2"), pod("db", on("a2")), pod("p", apart(term("db", ZONE)))],
        gone("nodes", "a2"),
    ),
    "node came": ([DB, pod("p", apart(term("db")))], node("a2")),
    "taint lifted": ([node("a2", tainted("t")), DB, pod("p", apart(term("db")))], node("a2")),
    "taint lifted for a plain pod": ([node("a1", tainted("t")), pod("p")], node("a1")),
    "node uncordoned": (
        [node("a2", {"spec": {"unschedulable": True}}), DB, pod("p", apart(term("db")))],
        node("a2"),
    ),
    "node selected": (
        [DB, pod("p", near(term("db")), {"spec": {"nodeSelector": {"disk": "fast"}}})],
        relabel("nodes", "a1", disk="fast"),
    ),
    "guard went": ([pod("db", on("a1"), apart(term("p"))), pod("p")], gone("pods", "db")),
    "guard's node left the zone": (
        [node("a2", cpu=0), pod("db", on("a2"), apart(term("p", ZONE))), pod("p")],
        relabel("nodes", "a2", **{ZONE: "b"}),
    ),
    "own label left the guard's selector": (
        [pod("db", on("a1"), apart(term("p"))), pod("p")],
        relabel("pods", "p", app="q"),
    ),
    "own namespace left the guard's scope": (
        [
            namespace("default", team="ml"),
            pod("db", on("a1"), apart(term("p", namespaceSelector=TEAM))),
            pod("p"),
        ],
        relabel("namespaces", "default", team=None),
    ),
    "crowded zone lost a pod": (SKEWED, gone("pods", "p9")),
    "crowded zone's pod began terminating": (SKEWED, Edit("pods", "p9", TERMINATING)),
    "empty zone got a pod": (SKEWED, pod("p8", on("b1"))),
    "empty zone went": (SKEWED, gone("nodes", "b1")),
    "empty zone tainted": (
        [*SKEWED[:2], pod("p", spread("p", nodeTaintsPolicy="Honor"))],
        Edit("nodes", "b1", tainted("t")),
    ),
    "claim came": ([DYNAMIC, MOUNTS], claim("data")),
    "claim bound": (
        [claim("data", ""), volume("pv", "", reserved_for("data")), MOUNTS],
        Edit(CLAIMS, "data", bound_to("pv")),
    ),
    "bound volume came": ([bound_pair("data")[0], MOUNTS], bound_pair("data")[1]),
    "node joined the volume's zone": (
        [*bound_pair("data", zone="b"), MOUNTS],
        relabel("nodes", "a1", **{ZONE: "b"}),
    ),
    "free volume came": ([STATIC, claim("data", "static"), MOUNTS], volume("pv")),
    "large enough volume came": (
        [STATIC, claim("data", "static", size=2), volume("small"), MOUNTS],
        volume("pv", size=2),
    ),
    "volume released": (
        [STATIC, claim("data", "static"), volume("pv", "static", reserved_for("old")), MOUNTS],
        Edit(VOLUMES, "pv", {"spec": {"claimRef": None}}),
    ),
    "class came": ([claim("data"), MOUNTS], DYNAMIC),
    "selected node withdrawn": (
        [DYNAMIC, claim("data", "dynamic", selecting("b1")), MOUNTS],
        Edit(CLAIMS, "data", selecting(None)),
    ),
    "capacity grew": (
        [DYNAMIC, driver(), capacity("a", 1), claim("data", size=2), MOUNTS],
        capacity("a", 2),
    ),
    "driver stopped reporting": ([DYNAMIC, driver(), claim("data"), MOUNTS], driver(False)),
    "limit raised": ([*AT_LIMIT, pod("db", on("a1"), mounting("used"))], attach_limit("a1", 2)),
    "limit removed": ([*AT_LIMIT, pod("db", on("a1"), mounting("used"))], gone("csinodes", "a1")),
    "volume unmounted": ([*AT_LIMIT, pod("db", on("a1"), mounting("used"))], gone("pods", "db")),
    "volume detached": (
        [*AT_LIMIT, attachment("pv-used", "a1")],
        gone("volumeattachments", "pv-used-a1"),
    ),
    "sole user went": (
        [
            *bound_pair("data", mode="ReadWriteOncePod"),
            pod("db", on("a1"), mounting("data")),
            MOUNTS,
        ],
        gone("pods", "db"),
    ),
}


def unrelated_changes(sim):
    yield pod("bystander", on("a1"), apart(term("nobody")), cpu=0, ports=[port(9)])
    yield Edit("pods", "bystander", TERMINATING)
    for name, body in list(sim.objects["pods"].items()):
        if "nodeName" in body["spec"]:
            yield relabel("pods", name, note="seen")
    yield namespace("new", note="seen")
    yield relabel("namespaces", "other", note="seen")
    yield storage_class("spare")
    yield claim("spare", "spare")
    yield volume("spare", "spare")
    yield capacity("a", 9, "spare")
    # Which labels a claim depends on changes with every volume of its class.
    if "volumes" not in sim.objects["pods"]["p"]["spec"]:
        yield relabel("nodes", "a1", note="seen")
        yield Edit("nodes", "a1", {"status": {"allocatable": {"memory": "1Gi"}}})


@pytest.mark.parametrize(("found", "change"), CASES.values(), ids=CASES)
def test_only_a_change_that_could_help_wakes_a_pod(found, change):
    sim = Cluster(namespace("other"), *found, nodes="a1")
    for unrelated in unrelated_changes(sim):
        assert sim.attempts_for(unrelated) == 0, unrelated
    assert (sim.order, sim.why("p"), sim.is_idle) == ([], "Unschedulable", True)
    assert sim.attempts_for(change) == 1
    assert sim.order == ["p"]


@pytest.mark.parametrize(
    ("found", "change"),
    [
        pytest.param(CASES["foe went"][0], pod("db1", on("a1")), id="another foe came"),
        pytest.param(CASES["foe went"][0], Edit("pods", "db", TERMINATING), id="foe terminating"),
        pytest.param(CASES["port freed"][0], Edit("pods", "db", TERMINATING), id="port still held"),
        pytest.param(CASES["friend came"][0], STRANGER, id="friend in another namespace"),
        pytest.param(
            [*CASES["room beside the friend"][0], pod("q", on("b1"))],
            gone("pods", "q"),
            id="room away from the friend",
        ),
        pytest.param([MOUNTS], node("a2"), id="a node for a pod without its claim"),
    ],
)
def test_a_near_miss_wakes_nothing(found, change):
    sim = Cluster(namespace("other"), *found, nodes="a1")
    assert (sim.attempts_for(change), sim.order) == (0, [])


def test_one_freed_node_costs_a_backlog_of_equal_pods_a_few_attempts():
    backlog = [pod(f"p{index}", apart(term("p"))) for index in range(300)]
    sim = Cluster(*backlog, audited=False)
    assert max(sim.attempts_for(gone("pods", min(sim.bound()))) for _ in range(20)) <= 3
    assert len(sim.binds) == 24
