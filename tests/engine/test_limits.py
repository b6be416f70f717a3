"""Queue quotas, `maxapplications`, user and group limits, and namespace quotas."""

import pytest

from scheduler.model import events as ev
from scheduler.model.objects import Namespace, Quota
from scheduler.model.refusal import Why
from tests.engine.sim import Sim, amounts, node, pod, pods, tree

ROOM = "{memory: 99G, vcore: 99}"
BY_NAMESPACE = "placementrules: [{name: tag, value: namespace, create: true}]"


def nested(parent="", leaf=""):
    return tree(f"{{name: p, queues: [{{name: a, {leaf}}}, {{name: b, {leaf}}}], {parent}}}")


def limit(who, cores):
    return f"{{{who}, maxresources: {{vcore: {cores}}}}}"


@pytest.mark.parametrize(
    ("config", "size", "why"),
    [
        (nested(leaf=f"resources: {{max: {ROOM}}}"), 999, Why.QUEUE_MAX),
        (nested(f"resources: {{max: {ROOM}}}"), 999, Why.QUEUE_MAX),
        (nested(f"limits: [{{users: [analyst], maxresources: {ROOM}}}]"), 999, Why.USER_LIMIT),
        (nested(f"limits: [{{groups: [lab], maxresources: {ROOM}}}]"), 999, Why.GROUP_LIMIT),
        (nested(), 99, Why.NO_NODE),
    ],
    ids=["leaf", "parent", "user", "group", "node"],
)
def test_every_resource_must_fit_on_its_own(config, size, why):
    sim = Sim(config, [node("n0", size, memory=f"{size}G")])
    for memory in ("90G", "10G", "9G"):
        sim.send(pod(memory, "root.p.a", 10, groups=["lab"], needs={"memory": memory}))
    assert (sim.bound(), sim.why("10G")) == ({"90G", "9G"}, why)


@pytest.mark.parametrize(
    ("most", "gpu_pods", "plain_pods"),
    [
        ("{nvidia.com/gpu: 2}", 2, 3),
        ("{nvidia.com/gpu: 0}", 0, 3),
        ("{vcore: 0}", 0, 0),
        ("{cpu: 4500m}", 3, 1),
        ("{pods: 2}", 2, 0),
        ("{}", 3, 3),
    ],
)
def test_a_max_limits_exactly_the_resources_that_it_names(most, gpu_pods, plain_pods):
    nodes = [node("n0", 99, **{"nvidia.com/gpu": 8})]
    sim = Sim(tree(f"{{name: a, resources: {{max: {most}}}}}"), nodes)
    sim.send(*pods("gpu", 3, needs={"nvidia.com/gpu": 1}), *pods("plain", 3))
    assert (len(sim.bound("gpu")), len(sim.bound("plain"))) == (gpu_pods, plain_pods)


def test_being_over_quota_in_one_resource_blocks_only_pods_that_use_it():
    found = [pod("hog", needs={"memory": 9}, node="n0"), pod("more", needs={"memory": 1}), pod("p")]
    sim = Sim(tree("{name: a, resources: {max: {memory: 4}}}"), [node("n0", 9, memory=99)], found)
    assert sim.bound() == {"hog", "p"}


def test_room_in_a_parent_wakes_a_sibling():
    sim = Sim(nested("resources: {max: {vcore: 1}}"), found=[pod("first", "root.p.a")])
    sim.send(pod("second", "root.p.b"))
    assert sim.why("second") is Why.QUEUE_MAX
    sim.end("first")
    assert sim.bound() == {"second"}


def test_maxapplications_counts_apps_not_pods():
    sim = Sim(tree("{name: a, maxapplications: 2}"))
    sim.send(pod("a", app="A"), pod("b"), pod("c"))
    sim.send(*pods("a", 3, app="A"))
    assert sim.bound() == {"a", "a0", "a1", "a2", "b"}
    assert sim.refusal("c").message == "Queue root.a is at its maxapplications of 2."
    sim.end("b")
    assert "c" in sim.bound()


def test_a_full_parent_stops_new_apps_before_any_node_is_examined(monkeypatch):
    sim = Sim(nested("maxapplications: 2", "maxapplications: 2"))
    sim.send(pod("a", "root.p.a", app="A"), pod("b", "root.p.b", app="B"))
    with monkeypatch.context() as patch:
        patch.setattr(sim.engine.nodes, "filters", lambda: pytest.fail("nodes were examined"))
        sim.send(pod("new-a", "root.p.a"), pod("new-b", "root.p.b"))
        for uid in ("new-a", "new-b"):
            assert sim.refusal(uid).message == "Queue root.p is at its maxapplications of 2."
    sim.send(pod("a2", "root.p.a", app="A"), pod("b2", "root.p.b", app="B"))
    assert sim.bound() == {"a", "b", "a2", "b2"}


def test_an_app_that_takes_the_last_slot_brings_all_its_pods():
    sim = Sim(tree("{name: a, maxapplications: 1}"), found=[pod("first")])
    sim.send(*(pod(f"p{n}", cpu=n, user=f"u{n % 2}", app="job") for n in range(1, 5)))
    sim.end("first")
    assert len(sim.bound()) == 4


def test_an_app_keeps_its_slot_between_pods_but_not_once_it_has_none():
    sim = Sim(tree("{name: a, maxapplications: 1}"), [4], [pod("a", app="A"), pod("b")])
    sim.send(pod("too-large", cpu=9, app="A"), ev.PodGone("a"))
    assert sim.why("b") is Why.MAX_APPLICATIONS
    sim.end("too-large")
    sim.send(pod("resumed", app="A"))
    assert (sim.bound(), sim.why("resumed")) == ({"b"}, Why.MAX_APPLICATIONS)


@pytest.mark.parametrize(
    ("parent", "leaf", "expected"),
    [
        pytest.param([], [limit("users: [analyst]", 2)], [2, 5, 5], id="named user"),
        pytest.param([], [limit("users: ['*']", 2)], [2, 2, 2], id="each user"),
        pytest.param(
            [], [limit("users: [analyst]", 4), limit("users: ['*']", 1)], [4, 1, 1], id="name wins"
        ),
        pytest.param(
            [limit("users: [analyst]", 3)], [limit("users: ['*']", 4)], [3, 4, 4], id="all levels"
        ),
        pytest.param([limit("groups: [lab]", 6)], [], [5, 1, 5], id="a group is one pool"),
        pytest.param(
            [],
            [limit("groups: [ops]", 1), limit("groups: [lab]", 2)],
            [2, 1, 0],
            id="first group in the file",
        ),
        pytest.param(
            [limit("groups: [lab]", 1)],
            [limit("groups: [nobody]", 1), limit("groups: ['*']", 7)],
            [5, 2, 0],
            id="a wildcard is one pool, and hides a name above",
        ),
        pytest.param(
            [],
            [limit("users: [analyst]", 4), limit("groups: [lab]", 3)],
            [3, 0, 5],
            id="both apply",
        ),
        pytest.param([], ["{users: ['*'], maxapplications: 2}"], [2, 2, 2], id="user's apps"),
        pytest.param(["{groups: [ops], maxapplications: 6}"], [], [5, 5, 1], id="group's apps"),
    ],
)
def test_user_and_group_limits(parent, leaf, expected):
    users = {"analyst": ["lab"], "builder": ["lab", "ops"], "operator": ["ops"]}
    sim = Sim(nested(f"limits: [{', '.join(parent)}]", f"limits: [{', '.join(leaf)}]"))
    for user, groups in users.items():
        sim.send(*pods(user, 5, "root.p.a", user=user, groups=groups))
    assert [len(sim.bound(user)) for user in users] == expected


@pytest.mark.parametrize("who", ["users: [analyst]", "users: ['*']", "groups: [lab]"])
@pytest.mark.parametrize("reload_at", [None, 0, 1])
def test_trackers_vanish_when_empty_and_their_limits_still_hold(who, reload_at):
    config = tree(f"{{name: a, limits: [{limit(who, 2)}]}}")
    sim = Sim(config, found=pods("old", 2, groups=["lab"]))
    assert sim.tracked()["analyst", "root.a"] == 2
    changes = [ev.PodGone("old0"), ev.PodGone("old1")]
    if reload_at is not None:
        changes.insert(reload_at, config.replace("name: a", "name: a, maxapplications: 9"))
    sim.send(*changes)
    assert sim.tracked() == {}
    sim.send(*pods("new", 3, groups=["lab"]))
    assert len(sim.bound()) == 2


def quota(cores, name="default"):
    return Namespace(name, Quota(amounts(cpu=cores)))


@pytest.mark.parametrize(
    ("edits", "bound"),
    [
        pytest.param([], 3, id="template"),
        pytest.param([quota(2)], 2, id="tighter"),
        pytest.param([quota(5)], 5, id="replaces the template"),
        pytest.param([Namespace("default", Quota(max_apps=1))], 1, id="apps"),
        pytest.param([quota(1), quota(4)], 4, id="raised"),
        pytest.param([quota(1), Namespace("default")], 3, id="removed"),
        pytest.param(
            [quota(1), ev.NamespaceGone("default"), Namespace("default")], 3, id="recreated"
        ),
        pytest.param([quota(1), Namespace("default", problem="typo")], 1, id="last good one"),
        pytest.param([Namespace("default", problem="typo")], 0, id="never readable"),
        pytest.param([Namespace("default", problem="typo"), quota(2)], 2, id="mended"),
        pytest.param([Namespace("default", Quota(guaranteed={"cpu": 0}))], 3, id="no guarantee"),
    ],
)
def test_namespace_quotas_apply_at_once(edits, bound):
    config = tree("", "childtemplate: {resources: {max: {vcore: 3}}}", BY_NAMESPACE)
    sim = Sim(config, found=[*edits[:1], *pods("p", 9)])
    for edit in edits[1:]:
        sim.send(edit)
    assert len(sim.bound()) == bound


def test_a_namespace_quota_does_not_touch_a_managed_queue():
    sim = Sim(tree("{name: default}", partition=BY_NAMESPACE), found=[quota(1), *pods("p", 3)])
    assert len(sim.bound()) == 3


def test_namespaces_that_share_a_queue_all_bind_it():
    config = tree("", partition="placementrules: [{name: provided, create: true}]")
    found = [quota(5), quota(2, "small"), pod("guest", namespace="small"), *pods("p", 9)]
    sim = Sim(config, found=found)
    assert len(sim.bound()) == 2
    sim.end("guest")
    sim.wait(30)
    assert len(sim.bound()) == 5
