"""Changes of the config, at run time and across a restart."""

import pytest

from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured
from scheduler.engine.views import overview
from scheduler.model.objects import Namespace
from scheduler.model.refusal import Why
from tests.engine.sim import Sim, node, pod, pods, tree

RECOVERY = "root.@recovery@"
CREATE = "placementrules: [{name: provided, create: true}]"
LAB = "limits: [{groups: [lab], maxresources: {vcore: %d}}]"


def capped(cores):
    return tree(f"{{name: a, resources: {{max: {{vcore: {cores}}}}}}}")


def test_without_a_config_nothing_binds_and_pods_say_why():
    sim = Sim(Configured(None, Settings(), "line 3: bad YAML"), [16], pods("p", 6))
    assert (sim.why("p0"), sim.binds) == (Why.NO_CONFIG, [])
    assert "line 3: bad YAML" in sim.refusal("p0").message
    sim.send(capped(4))
    assert len(sim.bound()) == 4
    sim = sim.restarted(capped(4), [16])
    assert sim.binds == []
    sim.send(capped(6))
    assert len(sim.bound()) == 6


def test_a_lowered_max_evicts_nothing_and_holds_newcomers():
    sim = Sim(capped(3), found=pods("p", 4))
    sim.send(capped(2))
    sim.end("p0")
    assert sim.bound() == {"p1", "p2"}
    sim.end("p1")
    assert sim.bound() == {"p2", "p3"}


def test_a_reload_keeps_the_limits_that_it_did_not_touch():
    def config(parent):
        return tree(f"{{name: p, queues: [{{name: c, {LAB % 4}}}], {parent}}}")

    sim = Sim(config(LAB % 10), found=[pod("old", "root.p.c", 3, groups=["lab"])])
    sim.send(config(""), *pods("new", 2, "root.p.c", groups=["lab"]))
    assert (sim.bound("new"), sim.tracked()["lab", "root.p.c"]) == ({"new0"}, 4)


@pytest.mark.parametrize(
    "limit",
    [
        LAB % 3,
        "limits: [{users: [analyst], maxresources: {vcore: 3}}]",
        "limits: [{groups: [lab], maxapplications: 3}]",
        "maxapplications: 3",
    ],
)
def test_a_new_limit_sees_what_already_runs_and_its_removal_frees_what_waits(limit):
    sim = Sim(found=pods("old", 2, groups=["lab"]))
    sim.send(tree(f"{{name: a, {limit}}}"), *pods("new", 3, groups=["lab"]))
    assert sim.bound("new") == {"new0"}
    sim.send(tree())
    assert (len(sim.bound()), ("lab", "root.a") in sim.tracked()) == (5, False)


def test_usage_moves_to_the_group_that_now_answers_for_it():
    sim = Sim(tree(f"{{name: a, {LAB % 2}}}"), found=pods("p", 5, groups=["lab", "ops"]))
    sim.send(tree(f"{{name: a, {LAB % 3}}}".replace("lab", "ops")))
    assert sim.tracked() == {(who, q): 3 for who in ("analyst", "ops") for q in ("root", "root.a")}


def test_an_app_that_a_reload_brings_into_a_group_needs_no_second_slot_there():
    ops = "{groups: [ops], maxapplications: 1}"
    sim = Sim(tree(f"{{name: a, limits: [{{groups: [lab], maxapplications: 1}}, {ops}]}}"))
    sim.send(pod("other", groups=["ops"]), pod("first", app="job", groups=["lab", "ops"]))
    sim.send(pod("joiner", app="job", user="builder", groups=["ops"]))
    assert sim.why("joiner") is Why.MAX_APPLICATIONS
    sim.send(tree(f"{{name: a, limits: [{ops}]}}"))
    assert "joiner" in sim.bound()


def test_a_removed_queue_drains_under_its_old_quota():
    sim = Sim(capped(2), found=[pod("first", app="job")])
    sim.send(tree("{name: b}"), *pods("more", 2, app="job"), pod("stranger"))
    assert (sim.bound(), sim.why("more1")) == ({"first", "more0"}, Why.QUEUE_MAX)
    assert "root.a is draining" in sim.refusal("stranger").message
    sim.end("first", "more0", "more1")
    sim.wait(30)
    assert "root.a does not exist" in sim.refusal("stranger").message


def test_a_draining_queue_can_be_restored():
    sim = Sim(found=[pod("first")])
    sim.send(tree("{name: b}"), pod("second"))
    assert [queue.path for queue in overview(sim.engine).queues if queue.draining] == ["root.a"]
    sim.send(tree())
    assert sim.cores("root.a") == 2


@pytest.mark.parametrize(
    ("before", "after", "old", "new"),
    [
        ("{name: a}", "{name: a, queues: [{name: x}]}", "root.a", "root.a.x"),
        ("{name: a, queues: [{name: x}]}", "{name: a}", "root.a.x", "root.a"),
    ],
)
def test_apps_left_by_a_flip_between_leaf_and_parent_go_first(before, after, old, new):
    sim = Sim(tree(before), [], [pod("left", old)])
    sim.send(tree(after), pod("new", new, priority=9), pod("late", old))
    sim.send(node("n0", 9))
    assert (sim.order, sim.why("late")) == (["left", "new"], Why.NO_QUEUE)


def test_a_dynamic_queue_follows_its_template_until_the_file_names_it():
    def config(cores, queues=""):
        return tree(queues, f"childtemplate: {{resources: {{max: {{vcore: {cores}}}}}}}", CREATE)

    sim, used = Sim(config(1), found=pods("p", 5)), []
    for text in (config(1), config(2), config(2, "{name: a}")):
        sim.send(text)
        used.append(sim.cores("root.a"))
    assert used == [1, 2, 5]


def test_new_rules_and_acls_leave_existing_apps_alone():
    sim = Sim(found=[pod("first", app="job")])
    rules = "placementrules: [{name: fixed, value: b}]"
    sim.send(tree("{name: a}, {name: b, submitacl: '*'}", partition=rules, acl=""))
    sim.send(pod("second", app="job"), pod("other"))
    assert (sim.cores("root.a"), sim.cores("root.b")) == (2, 1)


def test_a_new_sort_policy_reorders_what_waits():
    sim = Sim(nodes=[], found=[*pods("a", 2, app="A"), *pods("b", 2, app="B")])
    sim.send(tree(root="properties: {application.sort.policy: fair}"), node("n0", 9))
    assert sim.order == ["a0", "b0", "a1", "b1"]


def test_running_pods_outlive_their_queue():
    before = Sim(tree("{name: old}"), [8], pods("old", 2, "root.old", 2))
    sim = before.restarted(tree(), [8])
    assert (sim.cores("n0"), sim.cores(RECOVERY)) == (4, 4)
    sim.send(*pods("new", 3, cpu=2))
    assert sim.bound("new") == {"new0", "new1"}


def test_a_restart_makes_a_recorded_dynamic_queue_again_whatever_the_acl_says():
    before = Sim(tree("", partition=CREATE), found=[pod("p", "root.x.y")])
    assert before.restarted(tree("", partition=CREATE, acl="")).cores("root.x.y") == 1


def test_recovered_apps_return_when_their_queue_does_without_counting_as_completed():
    sim = Sim(found=[pod("p")]).restarted(tree("{name: b}"))
    sim.send(tree("{name: c}"))
    sim.send(tree())
    assert (sim.cores("root.a"), overview(sim.engine).apps_completed) == (1, 0)
    assert RECOVERY not in sim.engine.tree.queues


def test_a_running_pod_leaves_recovery_once_its_namespace_is_seen():
    sim = Sim(found=[pod("p", namespace="late", node="n0")])
    assert sim.cores(RECOVERY) == 1
    sim.send(Namespace("late"))
    assert sim.cores("root.a") == 1


def test_a_restart_does_not_lift_the_quota_of_a_removed_queue():
    sim = Sim(tree("{name: old, resources: {max: {vcore: 2}}}"))
    sim.send(*pods("p", 5, "root.old", app="job"))
    sim.send(tree())
    sim = sim.restarted(tree())
    assert (sim.bound(), sim.cores(RECOVERY), sim.why("p2")) == ({"p0", "p1"}, 2, "NoQueue")


def test_after_a_restart_a_removed_leaf_still_counts_for_its_parent():
    def org(*leaves):
        children = ", ".join(f"{{name: {leaf}}}" for leaf in leaves)
        return tree(f"{{name: org, resources: {{max: {{vcore: 4}}}}, queues: [{children}]}}")

    sim = Sim(org("old", "new"), found=pods("old", 4, "root.org.old")).restarted(org("new"))
    sim.send(pod("new", "root.org.new"))
    assert (sim.cores("root.org.@recovery@"), sim.why("new")) == (4, "QueueMax")
    sim.send(org("old", "new"))
    assert sim.cores("root.org.old") == 4
