"""The rules that depend on other pods. No bind is answered, so those in flight must count."""

import pytest

from scheduler.model import events as ev
from tests.engine.cluster import Cluster, Edit
from tests.engine.manifests import (
    ZONE,
    apart,
    labelled,
    namespace,
    near,
    node,
    on,
    only_in,
    pod,
    port,
    spread,
    tainted,
    term,
)

TEAM = {"matchLabels": {"team": "ml"}}


def several(app, number, *patches, **fields):
    return [pod(f"{app}{index}", *patches, **fields) for index in range(number)]


def placed(pods, *found, nodes="a1 a2 b1 b2"):
    sim = Cluster(namespace("other", team="ml"), *found, nodes=nodes)
    sim.stop_answering()
    sim.send(*pods)
    return sim.nodes_of(pods)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param(port(80), port(80), "a1 -", id="same port"),
        pytest.param(port(80), port(81), "a1 a1", id="other port"),
        pytest.param(port(80), port(80, protocol="UDP"), "a1 a1", id="other protocol"),
        pytest.param(port(80, hostIP="10.0.0.1"), port(80), "a1 -", id="one address, then all"),
        pytest.param(port(80), port(80, hostIP="10.0.0.1"), "a1 -", id="all addresses, then one"),
        pytest.param(
            port(80, hostIP="10.0.0.1"), port(80, hostIP="10.0.0.2"), "a1 a1", id="two addresses"
        ),
    ],
)
def test_host_ports(first, second, expected):
    assert placed([pod("p", ports=[first]), pod("q", ports=[second])], nodes="a1") == expected


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        pytest.param([pod("db", only_in("b")), pod("web", near(term("db")))], "b1 b1", id="node"),
        pytest.param(
            [pod("db", only_in("b")), pod("web", near(term("db", ZONE)))], "b1 b2", id="zone"
        ),
        pytest.param([pod("web", near(term("db"))), pod("db")], "a1 a1", id="seeker comes first"),
        pytest.param([pod("web", near(term("db")))], "-", id="nobody to be near"),
        pytest.param(several("web", 5, near(term("web"))), "a1 a1 a1 a1 -", id="first of its kind"),
        pytest.param(several("web", 1, near(term("web", "rack"))), "-", id="first needs the label"),
        pytest.param(
            [pod("db", namespace="other"), pod("web", near(term("db")))],
            "a1 -",
            id="own namespace by default",
        ),
        pytest.param(
            [pod("db", namespace="other"), pod("web", near(term("db", namespaceSelector=TEAM)))],
            "a1 a1",
            id="selected namespace",
        ),
    ],
)
def test_affinity(pods, expected):
    assert placed(pods) == expected


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        pytest.param(several("db", 5, apart(term("db"))), "a1 a2 b1 b2 -", id="one on each node"),
        pytest.param(several("db", 3, apart(term("db", ZONE))), "a1 b1 -", id="one in each zone"),
        pytest.param(several("db", 2, apart(term("db", "rack"))), "a1 a2", id="no such label"),
        pytest.param(
            [pod("db", apart(term("web", ZONE))), *several("web", 3)], "a1 b1 b2 b1", id="symmetry"
        ),
        pytest.param(
            [pod("db", apart(term("web", ZONE))), pod("web", namespace="other")],
            "a1 a2",
            id="symmetry stays in its namespace",
        ),
        pytest.param(
            [
                pod("db", apart(term("web", ZONE))),
                pod("job0", only_in("a"), labelled(app="web")),
                pod("job1", only_in("a")),
            ],
            "a1 - a2",
            id="a barred pod does not hide its equal",
        ),
    ],
)
def test_anti_affinity(pods, expected):
    assert placed(pods) == expected


@pytest.mark.parametrize(
    ("rules", "found", "expected"),
    [
        pytest.param([spread("web")], [], "a1 b1 a2 b1", id="even"),
        pytest.param([spread("web", skew=2)], [], "a1 a2 b1 a1", id="skew of two"),
        pytest.param([spread("web", minDomains=3)], [], "a1 b1 - -", id="too few domains"),
        pytest.param([spread("web")], [pod("big", on("b1"), cpu=4)], "a1 - - -", id="full zone"),
        pytest.param([spread("web"), only_in("a")], [], "a1 a2 a1 a2", id="own zones only"),
        pytest.param(
            [spread("web", nodeAffinityPolicy="Ignore"), only_in("a")],
            [],
            "a1 - - -",
            id="all zones",
        ),
        pytest.param([spread("web")], [node("b1", tainted("t"))], "a1 - - -", id="taints ignored"),
        pytest.param(
            [spread("web", nodeTaintsPolicy="Honor")],
            [node("b1", tainted("t"))],
            "a1 a2 a1 a2",
            id="taints honoured",
        ),
        pytest.param(
            [spread("web", matchLabelKeys=["hash"]), labelled(hash="new")],
            [pod("web9", on("a1"), labelled(hash="old"), cpu=0)],
            "a1 b1 a2 b1",
            id="old revision does not count",
        ),
    ],
)
def test_spreading(rules, found, expected):
    assert placed(several("web", 4, *rules), *found, nodes="a1 a2 b1 x1") == expected


@pytest.mark.parametrize(
    ("rule", "ports"), [({}, [port(80)]), (apart(term("p")), []), (spread("p", minDomains=2), [])]
)
def test_a_refused_bind_stops_counting(rule, ports):
    sim, pods = Cluster(nodes="a1"), several("p", 2, rule, ports=ports)
    sim.stop_answering()
    sim.send(*pods)
    assert sim.order == ["p0"]
    sim.send(ev.BindRefused("p0", "denied"))
    assert sim.order == ["p0", "p1"]


def test_a_bar_that_ended_does_not_return_once_the_namespace_has_left_its_scope():
    def guard(name):
        return pod(name, on("a1"), apart(term("web", namespaceSelector=TEAM)), cpu=0)

    sim = Cluster(namespace("default", team="ml"), guard("guard0"), pod("web"), nodes="a1")
    sim.send(pod("big", on("a1"), cpu=4), ev.PodGone("guard0"))
    sim.send(Edit("namespaces", "default", labelled(team=None)))
    sim.send(guard("guard1"), ev.PodGone("big"))
    assert sim.node_of("web") == "a1"


@pytest.mark.parametrize(
    ("rules", "causes"),
    [
        ([near(term("none"))], "3 node(s) didn't match pod affinity rules"),
        (
            [apart(term("db", ZONE)), only_in("a")],
            "1 node(s) didn't match Pod's node affinity/selector, "
            "2 node(s) didn't match pod anti-affinity rules",
        ),
        (
            [labelled(app="noisy"), only_in("a")],
            "1 node(s) didn't match Pod's node affinity/selector, "
            "2 node(s) didn't satisfy existing pods anti-affinity rules",
        ),
        (
            [spread("db", minDomains=2), labelled(app="db")],
            "1 node(s) didn't match pod topology spread constraints (missing required label), "
            "2 node(s) didn't match pod topology spread constraints",
        ),
    ],
)
def test_the_message_counts_nodes_by_cause(rules, causes):
    sim = Cluster(pod("db", on("a1"), apart(term("noisy", ZONE))), nodes="a1 a2 x1")
    sim.send(pod("p", *rules))
    assert sim.refusal("p").message == f"0/3 nodes are available: {causes}."
    assert sim.why("p") == "Unschedulable"


def test_a_node_counts_under_ports_before_room_and_under_room_before_affinity():
    full = [pod("p", on("a1"), cpu=4, ports=[port(80)]), pod("q", on("a2"), cpu=4)]
    sim = Cluster(*full, pod("web", near(term("db")), ports=[port(80)]), nodes="a1 a2 b1")
    assert sim.refusal("web").message.startswith(
        "0/3 nodes are available: 1 Insufficient cpu, "
        "1 node(s) didn't have free ports for the requested pod ports, "
        "1 node(s) didn't match pod affinity rules."
    )


def test_the_message_follows_the_cause_and_is_not_repeated():
    sim = Cluster(pod("web", near(term("db")), apart(term("noisy"))), nodes="a1")
    assert "pod affinity" in sim.refusal("web").message
    sim.send(pod("db", on("a1")), pod("noisy0", on("a1")))
    assert "anti-affinity" in sim.refusal("web").message
    sim.send(pod("noisy1", on("a1")), ev.PodGone("noisy0"))
    sim.wait(60)
    assert len(sim.reports) == 2
