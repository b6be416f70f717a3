"""Which app a pod belongs to, as whom, and for how long."""

import pytest
from msgspec.structs import replace

from scheduler.engine.views import overview
from scheduler.model.objects import Namespace
from scheduler.model.refusal import Refusal, Why
from tests.engine.sim import SERVICE_ACCOUNT, Sim, configured, node, pod, tree


def owned(name, owner, queue="root.a"):
    plain = pod(name, queue)
    return replace(plain, claim=replace(plain.claim, default_app=owner))


@pytest.mark.parametrize(
    ("settings", "submitted", "app"),
    [
        ({}, pod("p", app="job", labels={"run_id": "7"}), "job"),
        ({"app_id_labels": "run_id"}, pod("p", app="job", labels={"run_id": "7"}), "job"),
        ({"app_id_labels": "other,run_id"}, pod("p", labels={"run_id": "7"}), "7"),
        ({}, owned("p", "web"), "web@root.a"),
        ({}, owned("p", "web", queue=""), "web"),
        ({"unique_app_ids": "true"}, owned("p", "web"), "default-p"),
    ],
)
def test_app_ids(settings, submitted, app):
    sim = Sim(configured(tree("{name: a}, {name: default}"), **settings), found=[submitted])
    assert sim.record("p").app == app


def test_app_ids_are_per_namespace():
    other = pod("q", "root.b", app="job", namespace="other")
    sim = Sim(found=[Namespace("other"), pod("p", app="job"), other])
    assert (sim.record("p").queue, sim.record("q").queue) == ("root.a", "root.b")


def test_a_pod_without_identity_is_its_service_account():
    assert Sim(found=[pod("p", user=None)]).record("p").identity == SERVICE_ACCOUNT


@pytest.mark.parametrize(
    ("stamp", "app", "namespace", "user"),
    [
        (None, "spark", "default", "analyst"),
        (None, "", "default", "analyst"),
        (SERVICE_ACCOUNT.user, "spark", "default", "analyst"),
        ("builder", "spark", "default", "builder"),
        (None, "another", "default", SERVICE_ACCOUNT.user),
        (None, "spark", "other", SERVICE_ACCOUNT.user),
    ],
)
def test_an_executor_runs_as_its_drivers_user(stamp, app, namespace, user):
    fields = {"app": app, "namespace": namespace, "created": 0}
    executor = pod("a-executor", user=stamp, claim={"owner_pod": "driver"}, **fields)
    sim = Sim(found=[Namespace("other"), executor, pod("driver", app="spark", created=0)])
    assert sim.record("a-executor").identity.user == user


def test_a_joiner_passes_the_acl_and_is_charged_as_itself():
    sim = Sim(tree("{name: a, submitacl: 'analyst,builder'}, {name: b, submitacl: '*'}", acl=""))
    sim.send(pod("first", app="job"))
    sim.send(*(pod(user, "root.b", 2, app="job", user=user) for user in ("builder", "operator")))
    assert (sim.tracked()["analyst", "root.a"], sim.tracked()["builder", "root.a"]) == (1, 2)
    assert (
        sim.refusal("operator").message
        == "App job is in queue root.a, which does not admit operator."
    )
    sim.end("first", "builder")
    assert sim.record("operator").queue == "root.b"


def test_the_life_of_an_app():
    sim, states = Sim(nodes=[]), []
    for act in (
        lambda: sim.send(pod("p", app="job")),
        lambda: sim.send(node("n0", 1)),
        lambda: sim.end("p"),
        lambda: sim.wait(29),
        lambda: sim.send(pod("q", app="job")),
        lambda: sim.wait(60),
        lambda: sim.end("q"),
        lambda: sim.wait(30),
    ):
        act()
        states.append("".join(overview(sim.engine).queues[-1].apps) or "gone")
    expected = "accepted running completing completing running running completing gone"
    assert (states, overview(sim.engine).apps_completed) == (expected.split(), 1)


@pytest.mark.parametrize(
    ("user", "queue", "expected"),
    [("analyst", "", "root.a"), ("analyst", "root.b", "root.b"), ("builder", "", "root.default")],
)
def test_only_its_own_user_resumes_a_completing_app(user, queue, expected):
    sim = Sim(tree("{name: a}, {name: b}, {name: default}"), found=[pod("p", app="job")])
    sim.end("p")
    sim.send(pod("q", queue, app="job", user=user))
    assert sim.record("q").queue == expected


def test_an_app_that_never_ran_goes_with_its_last_pod():
    sim = Sim(nodes=[], found=[pod("p")])
    sim.end("p")
    assert (sim.engine.apps.by_id, overview(sim.engine).apps_completed) == ({}, 0)


def test_a_pod_waits_for_its_namespace():
    sim = Sim(found=[pod("p", namespace="late")])
    assert sim.why("p") is Why.NO_NAMESPACE
    sim.send(Namespace("late"))
    assert sim.bound() == {"p"}


def test_a_pod_with_an_obstacle_waits_until_that_is_removed():
    obstacle = Refusal(Why.UNSUPPORTED, "Fairlead does not support hostPort.")
    sim = Sim(found=[pod("p", claim={"obstacle": obstacle})])
    assert sim.refusal("p") == obstacle
    sim.send(pod("p"))
    assert sim.bound() == {"p"}
