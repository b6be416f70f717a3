"""Rules that depend on other pods, and preferences."""

from collections import Counter

from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES, NODES

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def term(app, key=HOSTNAME, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def with_port(port, **fields):
    ports = [{"containerPort": port, "hostPort": port, **fields}]
    return [{"name": "main", "image": "pause", "ports": ports}]


def pods_by_node(world):
    return Counter(pod["spec"].get("nodeName") for pod in world.all_pods().values())


def test_a_host_port_serves_one_pod_on_a_node(world):
    world.node("n1")
    world.node("n2")
    world.pod("foreign", scheduler="default-scheduler", nodeName="n1", containers=with_port(80))
    for name in ("first", "second"):
        world.pod(name, containers=with_port(80))
    world.pod("udp", containers=with_port(80, protocol="UDP"))
    world.start()
    assert world.binds("first") == "n2"
    world.binds("udp")
    world.shows("second", "2 node(s) didn't have free ports")

    world.finish("foreign")
    assert world.binds("second") == "n1"


def test_anti_affinity_sees_binds_that_the_watch_has_not_shown(world, proxy):
    apart = {"podAntiAffinity": {REQUIRED: [term("db")]}}
    world.many_pods("db", 4, labels={"app": "db"}, affinity=apart)
    world.start(proxy=proxy)
    eventually(world.tally, {"Unschedulable": 4})
    proxy.hold("pods")
    for number in range(3):
        world.node(f"n{number}", 64)
    eventually(lambda: pods_by_node(world), {"n0": 1, "n1": 1, "n2": 1, None: 1})
    proxy.release("pods")

    world.pod("newcomer", labels={"app": "db"})
    world.shows("newcomer", "3 node(s) didn't satisfy existing pods anti-affinity rules")
    assert len(proxy.seen("bind")) == 3
    world.api.patch(f"{world.pods}/newcomer", {"metadata": {"labels": {"app": "web"}}})
    world.binds("newcomer")


def test_affinity_follows_the_labels_of_namespaces(world):
    world.node("roomy", 64)
    world.node("near", 4)
    world.pod("cache", namespace=world.home, labels={"app": "cache"}, nodeName="near")
    shared = term("cache", namespaceSelector={"matchLabels": {"shared": "yes"}})
    world.pod("p", affinity={"podAffinity": {REQUIRED: [shared]}})
    world.start()
    world.shows("p", "2 node(s) didn't match pod affinity rules")

    world.api.patch(f"{NAMESPACES}/{world.home}", {"metadata": {"labels": {"shared": "yes"}}})
    assert world.binds("p") == "near"


def test_spreading_keeps_zones_within_the_skew(world):
    world.node("east", 64, labels={ZONE: "east"})
    world.node("west", 2, labels={ZONE: "west"})
    world.node("unlabelled", 64)
    spread = [term("web", ZONE, maxSkew=1, whenUnsatisfiable="DoNotSchedule")]
    world.many_pods("web", 7, labels={"app": "web"}, topologySpreadConstraints=spread)
    world.start()
    eventually(world.tally, {"bound": 5, "Unschedulable": 2})
    assert pods_by_node(world) == {"east": 3, "west": 2, None: 2}

    world.api.patch(f"{NODES}/unlabelled", {"metadata": {"labels": {ZONE: "west"}}})
    eventually(world.tally, {"bound": 7})
    assert pods_by_node(world)["east"] in (3, 4)


def test_preferences_outrank_the_node_order_but_bar_nothing(world):
    world.node("empty", 64, taints=[{"key": "slow", "effect": "PreferNoSchedule"}])
    world.node("ssd", 8, labels={"disk": "ssd"})
    world.node("cached", 8)
    world.pod("cache", 4, labels={"app": "cache"}, nodeName="cached")
    on_ssd = {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}
    likes_ssd = {"nodeAffinity": {PREFERRED: [{"weight": 50, "preference": on_ssd}]}}
    likes_cache = {"podAffinity": {PREFERRED: [{"weight": 50, "podAffinityTerm": term("cache")}]}}
    tolerant = {"tolerations": [{"operator": "Exists"}]}
    world.pod("likes-ssd", affinity=likes_ssd, **tolerant)
    world.pod("likes-cache", affinity=likes_cache, **tolerant)
    world.pod("plain")
    world.pod("too-large", 16, affinity=likes_ssd)
    world.start()
    assert world.binds("likes-ssd") == "ssd"
    assert world.binds("likes-cache") == "cached"
    assert world.binds("plain") != "empty"
    assert world.binds("too-large") == "empty"


def test_the_message_counts_each_node_under_its_cause(world):
    world.node("small-1", 1)
    world.node("small-2", 1)
    world.node("tainted", taints=[{"key": "team", "value": "ml", "effect": "NoSchedule"}])
    world.node("taken")
    world.pod("db", labels={"app": "db"}, nodeName="taken")
    world.pod("p", 2, affinity={"podAntiAffinity": {REQUIRED: [term("db")]}})
    world.start()
    message = world.waits("p", "Unschedulable")
    assert message.startswith(
        "0/4 nodes are available: 1 node(s) didn't match pod anti-affinity rules, "
        "1 node(s) had untolerated taint {team}, 2 Insufficient cpu."
    )
    assert eventually(lambda: world.events("FailedScheduling", "p"))[0]["note"] == message
