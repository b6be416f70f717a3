"""Which queue a new app goes to."""

import os
import pwd

import pytest

from scheduler.engine.views import overview
from scheduler.model.objects import Namespace
from scheduler.model.refusal import Why
from tests.engine.sim import Sim, pod, pods, tree

QUEUES = "{name: a}, {name: p, parent: true}"
CREATE = "placementrules: [{name: provided, create: true}]"
OR_A = ", {name: fixed, value: a}"


def outcome(sim):
    return sim.record("p").queue if sim.bound() else sim.refusal("p").message


@pytest.mark.parametrize(
    ("rules", "queue", "expected"),
    [
        ("", "root.a", "root.a"),
        ("", "A", "root.a"),
        ("", "", "the pod has no queue for the provided rule"),
        ("", "root.p", "root.p is a parent"),
        ("{name: provided, create: true}", "ml.train", "root.ml_dot_train"),
        ("{name: provided, create: true}", "root.x.y.z", "root.x.y.z"),
        ("{name: provided, create: true}" + OR_A, "root.a.x", "because root.a is a leaf"),
        ("{name: provided, create: true}" + OR_A, "no spaces", "is not a queue name"),
        ("{name: provided, create: true}", "root.@recovery@", "only for pods that already run"),
        ("{name: provided, create: true}", "root" + ".x" * 40, "more than 32 levels"),
        ("{name: provided}" + OR_A, "root.missing", "root.a"),
        ("{name: user, create: true}", "root.a", "root.analyst_dot_b"),
        ("{name: user}", "", "root.analyst_dot_b does not exist"),
        ("{name: fixed, value: p.x, create: true}", "", "root.p.x"),
        ("{name: fixed, value: rootcause, create: true}", "", "root.rootcause"),
        ("{name: tag, value: namespace, create: true}", "", "root.default"),
        ("{name: tag, value: color, create: true}" + OR_A, "", "root.a"),
        ("{name: user, create: true, parent: {name: fixed, value: p}}", "", "root.p.analyst_dot_b"),
        ("{name: provided, parent: {name: fixed, value: p}}", "root.a", "root.a"),
        ("{name: user, create: true, parent: {name: provided}}" + OR_A, "a", "root.a is a leaf"),
        ("{name: user, create: true, parent: {name: provided}}" + OR_A, "gone", "root.a"),
        (
            "{name: tag, value: namespace, create: true, "
            "parent: {name: tag, value: namespace.parentqueue, create: true}}",
            "",
            "root.teams.default",
        ),
    ],
)
def test_rules(rules, queue, expected):
    found = [Namespace("default", parent_queue="root.teams"), pod("p", queue, user="Analyst.B")]
    result = outcome(Sim(tree(QUEUES, partition=f"placementrules: [{rules}]"), found=found))
    assert expected in result if " " in expected else result == expected


@pytest.mark.parametrize(
    ("chosen", "applies"),
    [
        ("users: [analyst, builder]", True),
        ("users: [builder]", False),
        ("users: ['^a.*']", True),
        ("users: [builder], groups: [lab]", True),
        ("type: deny, groups: [lab]", False),
        ("type: Deny, users: [analyst]", False),
        ("type: deny, users: [builder]", True),
        ("type: deny", False),
    ],
)
def test_filters(chosen, applies):
    rules = f"placementrules: [{{name: fixed, value: b, filter: {{{chosen}}}}}{OR_A}]"
    sim = Sim(tree(partition=rules), found=[pod("p", groups=["lab"])])
    assert outcome(sim) == ("root.b" if applies else "root.a")


@pytest.mark.parametrize(
    ("root", "parent", "admitted"),
    [
        ("", "", False),
        ("analyst", "", True),
        ("builder", "submitacl: '*'", True),
        ("", "submitacl: ' system:lab'", True),
        ("", "submitacl: 'system:lab analyst'", False),
        ("", "adminacl: analyst", True),
    ],
)
@pytest.mark.parametrize("queue", ["root.p.managed", "root.p.dynamic"])
def test_any_acl_on_the_path_admits(root, parent, admitted, queue):
    config = tree(f"{{name: p, queues: [{{name: managed}}], {parent}}}", "", CREATE, acl=root)
    result = outcome(Sim(config, found=[pod("p", queue, groups=["system:lab"])]))
    assert result == queue if admitted else f"{queue} does not admit user analyst" in result


def test_the_default_queue_takes_what_no_rule_places():
    assert outcome(Sim(tree("{name: default}"), found=[pod("p", "root.typo")])) == "root.default"


def test_a_missing_queue_is_a_wait():
    sim = Sim(nodes=[4], found=[pod("p", "root.etl")])
    assert sim.why("p") is Why.NO_QUEUE
    assert "queue root.etl does not exist" in outcome(sim)
    sim.send(tree("{name: etl}"))
    assert outcome(sim) == "root.etl"


def test_a_held_pod_follows_a_queue_that_another_pod_creates():
    creates = "{name: provided, create: true, filter: {users: [builder]}}"
    rules = f"placementrules: [{creates}, {{name: provided}}]"
    sim = Sim(tree(partition=rules), found=[pod("p", "root.new")])
    assert sim.why("p") is Why.NO_QUEUE
    sim.send(pod("maker", "root.new", user="builder"))
    assert sim.bound() == {"p", "maker"}


def test_dynamic_queues_go_with_their_last_app():
    sim = Sim(tree("", partition=CREATE), found=[pod("p", "root.x.y")])
    sim.end("p")
    sim.wait(29)
    assert list(sim.engine.tree.queues) == ["root", "root.x", "root.x.y"]
    sim.wait(1)
    assert list(sim.engine.tree.queues) == ["root"]


@pytest.mark.parametrize(
    ("queue", "bound"),
    [("root.new", 2), ("root.x.y", 2), ("root.heir.new", 2), ("root.own.new", 3), ("root.a", 5)],
)
def test_dynamic_leaves_take_the_nearest_template_whole(queue, bound):
    queues = "{name: a}, {name: heir, parent: true}, "
    queues += "{name: own, parent: true, childtemplate: {maxapplications: 3}}"
    sim = Sim(tree(queues, "childtemplate: {resources: {max: {vcore: 2}}}", CREATE))
    sim.send(*pods("p", 5, queue))
    assert len(sim.bound()) == bound


def test_a_dynamic_parent_has_no_quota_of_its_own():
    sim = Sim(tree("", "childtemplate: {resources: {max: {vcore: 2}}}", CREATE))
    sim.send(pod("p", "root.x.y"))
    limits = {queue.path: queue.max for queue in overview(sim.engine).queues}
    assert limits == {"root": {}, "root.x": {}, "root.x.y": {"cpu": 2000}}


@pytest.mark.parametrize("where", ["properties: {%s}", "childtemplate: {properties: {%s}}"])
def test_dynamic_queues_take_properties_from_parent_and_template(where):
    config = tree("", where % "application.sort.policy: fair", CREATE)
    sim = Sim(config, found=[*pods("a", 2, app="A"), *pods("b", 2, app="B")])
    assert sim.order == ["a0", "b0", "a1", "b1"]


def test_a_user_without_groups_is_in_a_group_of_that_name():
    assert outcome(Sim(tree(acl=" analyst"), found=[pod("p")])) == "root.a"


def test_the_os_resolver_knows_only_the_systems_users():
    user = pwd.getpwuid(0).pw_name
    sim = Sim(tree(partition="usergroupresolver: {type: os}"))
    sim.send(pod("known", user=user), pod("p", user="no-such-user"))
    assert len(sim.record("known").identity.groups) == len({0, *os.getgrouplist(user, 0)})
    assert "does not know user no-such-user" in sim.refusal("p").message
