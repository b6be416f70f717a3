"""Naming another's app, or an id derived from it, moves no pod into or out of a queue."""

import pytest
from msgspec.structs import replace

from scheduler.model.objects import Identity, Record
from scheduler.model.refusal import Why
from tests.engine.sim import SERVICE_ACCOUNT, Sim, pod, tree

BY_USER = tree(
    "{name: analyst}, {name: builder, resources: {max: {vcore: 2}}}",
    partition="placementrules: [{name: user}]",
)


def queues(sim):
    return {uid: ask.member.app.queue.path for uid, ask in sim.engine.pods.asks.items()}


def test_anothers_app_is_no_way_round_the_placement_rules():
    sim = Sim(BY_USER, found=[pod("first", app="job")])
    sim.send(pod("guest", "root.analyst", 2, app="job", user="builder"))
    sim.send(pod("more", "root.analyst", app="job", user="builder"))
    assert sim.record("guest") == Record(
        "root.builder", "job@root.builder", Identity("builder", ("builder",))
    )
    assert sim.why("more") is Why.QUEUE_MAX
    assert queues(sim.restarted(BY_USER)) == queues(sim)


def test_executors_follow_a_driver_that_could_not_share_its_app():
    sim = Sim(BY_USER, found=[pod("first", app="job"), pod("driver", app="job", user="builder")])
    sim.send(pod("executor", app="job", user=SERVICE_ACCOUNT.user, claim={"owner_pod": "driver"}))
    assert sim.record("executor") == sim.record("driver")


def test_a_deployment_that_changes_hands_rolls_into_the_new_owners_queue():
    def replica(name, user):
        plain = pod(name, "", user=user)
        return replace(plain, claim=replace(plain.claim, default_app="deployment-web"))

    sim = Sim(BY_USER, found=[replica("old", "analyst"), replica("new", "builder")])
    assert (sim.record("old").queue, sim.record("new").queue) == ("root.analyst", "root.builder")


def test_taking_a_derived_id_first_draws_nobody_in():
    sim = Sim(found=[pod("squatter", "root.b", app="nightly@root.a", user="builder")])
    sim.send(pod("nightly", "root.a"))
    assert sim.record("nightly").queue == "root.a"


@pytest.mark.parametrize("queue", ["root.a", "root.dynamic"])
def test_a_restart_charges_the_recorded_queue_whatever_ids_are_taken(queue):
    def recorded(name, path, app):
        return pod(name, path, node="n0", record=Record(path, app, Identity("analyst", ("x",))))

    config = tree(partition="placementrules: [{name: provided, create: true}]")
    found = [recorded("p", "root.b", "job"), recorded("q", "root.b", f"job@{queue}")]
    sim = Sim(config, found=[*found, recorded("large", queue, "job")])
    assert queues(sim) == {"p": "root.b", "q": "root.b", "large": queue}


def test_an_adopted_pod_is_not_charged_to_a_queue_that_is_closed_to_it():
    config = tree("{name: a, submitacl: analyst}, {name: b, submitacl: builder}", acl="")
    found = [
        pod("first", app="job", node="n0"),
        pod("guest", "root.b", app="job", user="builder", node="n0"),
        pod("homeless", "", app="job", user="operator", node="n0"),
    ]
    assert queues(Sim(config, found=found)) == {
        "first": "root.a",
        "guest": "root.b",
        "homeless": "root.a",
    }
