"""What operators really send, in each dialect."""

import pytest

from scheduler.model.refusal import Why
from tests.batch.gang_support import (
    HARD_MINUTE,
    any_dialect,
    coscheduling,
    driver,
    executor,
    held_nodes,
    names,
)
from tests.batch.sim import (
    COSCHEDULING,
    VOLCANO,
    Batch,
    Y,
    gang,
    group,
    in_group,
    noted,
    pod,
    pods,
    queues,
    role,
    task_groups,
)
from tests.engine import manifests as k8s
from tests.engine.cluster import gone

any_group = pytest.mark.parametrize("dialect", [COSCHEDULING, VOLCANO], ids=lambda d: d.source)


@any_group
@pytest.mark.parametrize("minimum", [-1, 0, 1])
def test_a_group_that_needs_no_fellows_binds_what_fits(dialect, minimum):
    sim = Batch(found=[group("g", minimum, dialect), *pods("g", 5, in_group("g", dialect))])
    assert (sim.bound(), sim.why("g4")) == (names("g", 4), Why.NO_NODE)


def test_a_task_group_of_no_members_holds_nothing():
    sim = Batch(found=[driver(0, 4)])
    assert (sim.bound(), sim.holds) == ({"g99"}, 0)


@any_group
def test_a_group_waits_for_its_pods_however_long(dialect):
    *early, last = pods("g", 3, in_group("g", dialect))
    sim = Batch(found=[group("g", 3, dialect, scheduleTimeoutSeconds=5), *early])
    sim.wait(3600)
    assert sim.refusal("g0").message == "Gang g waits for 3 pods. The gang has 2 so far."
    assert (sim.why("g1"), sim.is_idle) == (Why.WAITING_FOR_GANG, True)
    sim.send(last)
    assert sim.bound() == names("g", 3)


@any_group
def test_a_group_may_come_after_its_pods(dialect):
    sim = Batch(found=pods("g", 2, in_group("g", dialect)))
    assert sim.refusal("g0").message == f"PodGroup g of {dialect.source} does not exist."
    sim.send(group("g", 2, dialect))
    assert sim.bound() == names("g", 2)


@pytest.mark.parametrize(
    ("edit", "bound", "why"),
    [
        pytest.param(group("g", 4), 4, Why.NO_NODE, id="lowered"),
        pytest.param(group("g", 6), 0, Why.WAITING_FOR_GANG, id="raised"),
        pytest.param(group("g", 10**6), 0, Why.INVALID, id="absurd"),
        pytest.param(group("g", 1, minResources={"cpu": "x"}), 0, Why.INVALID, id="unreadable"),
        pytest.param(gone(COSCHEDULING.source, "g"), 0, Why.WAITING_FOR_GANG, id="deleted"),
    ],
)
def test_an_edit_of_the_group_reaches_a_waiting_gang(edit, bound, why):
    sim = Batch(found=coscheduling("g", 5))
    sim.send(edit)
    sim.wait(2)
    assert (len(sim.bound()), sim.why("g4")) == (bound, why)


def test_a_running_gang_outlives_its_group_and_its_holds_do_not():
    sim = Batch(found=[group("g", 1, minResources={"cpu": 4}), pod("g9", in_group("g"))])
    assert sim.holds == 3
    sim.send(gone(COSCHEDULING.source, "g"))
    assert (sim.bound(), sim.holds, sim.evicted) == ({"g9"}, 0, set())


def test_a_volcano_group_names_the_queue_of_pods_that_name_none():
    members = pods("g", 2, in_group("g", VOLCANO), noted(**{f"{Y}queue": None}))
    sim = Batch(found=[group("g", 2, VOLCANO, queue="root.b"), *members])
    assert sim.cores("root.b") == 2


def test_volcano_waits_for_each_role():
    def member(name, task):
        return pod(name, in_group("g", VOLCANO), noted(**{"volcano.sh/task-spec": task}))

    declared = group("g", 2, VOLCANO, minTaskMember={"ps": 1, "worker": 1})
    sim = Batch(cores=(2,), found=[declared, member("g0", "worker"), member("g1", "worker")])
    sim.wait(1)
    assert sim.refusal("g0").message.startswith("Gang g waits for 1 pods of role ps.")
    sim.send(member("g2", "ps"))
    assert sim.bound() == {"g0", "g2"}


@any_group
@pytest.mark.parametrize(("cores", "starts"), [(6, False), (7, True)])
def test_a_gang_may_be_given_only_as_a_total(dialect, cores, starts):
    joined = in_group("g", dialect)
    sim = Batch(cores=(cores,), found=[group("g", 1, dialect, minResources={"cpu": 7})])
    sim.send(pod("g9", joined))
    assert sim.cores("root.a") == 7 * starts
    if starts:
        sim.send(pod("other"), pod("g0", joined, cpu=2))
        assert (sim.holds, sim.cores("root.a")) == (2, 7)
        sim.send(pod("g1", joined, cpu=2), pod("g2", joined, cpu=2))
        assert (sim.bound(), sim.holds) == ({"g9", *names("g", 3)}, 0)


@pytest.mark.parametrize(("cores", "bound"), [((2, 2), 0), ((1, 3), 2)])
def test_pods_that_exist_stand_for_their_part_of_the_total(cores, bound):
    members = [pod("g0", in_group("g")), pod("g1", in_group("g"), cpu=3)]
    sim = Batch(cores=cores, found=[group("g", 1, minResources={"cpu": 4}), *members])
    assert (len(sim.bound()), sim.holds) == (bound, 0)


@pytest.mark.parametrize(
    ("spec", "held"),
    [
        pytest.param(k8s.tainted("example.com/gpu"), "b0 b0", id="another pool"),
        pytest.param({"spec": {"unschedulable": True}}, "", id="cordoned"),
        pytest.param(k8s.tainted("node.kubernetes.io/not-ready"), "", id="not ready"),
        pytest.param(k8s.tainted("node-role.kubernetes.io/control-plane"), "", id="control plane"),
    ],
)
def test_room_for_unknown_members_is_held_on_any_node_in_service(spec, held):
    things = [k8s.node("b0", spec), group("g", 1, minResources={"cpu": 3})]
    sim = Batch(cores=(1,), found=[*things, pod("g9", in_group("g"))])
    assert held_nodes(sim) == held_nodes(sim.restarted()) == held


def test_a_tiny_member_cannot_cut_a_total_into_endless_holds():
    things = [group("g", 1, minResources={"cpu": 5000}), pod("g9", in_group("g"), cpu=1000)]
    sim = Batch(cores=(5000,), found=things, audited=False)
    sim.send(pod("g0", in_group("g"), cpu="1m"))
    assert ("g0" in sim.bound(), sim.holds) == (True, 9999)


@pytest.mark.parametrize(
    "things",
    [
        [driver(3, parameters="placeholderTimeoutInSeconds=0")],
        [driver(3, parameters="placeholderTimeoutInSeconds=soon x")],
        [
            group("g", 1, minResources={"cpu": 4}, scheduleTimeoutSeconds=0),
            pod("g9", in_group("g")),
        ],
    ],
)
def test_a_timeout_of_zero_means_the_default(things):
    sim = Batch(found=things)
    sim.wait(899)
    assert sim.holds == 3
    sim.wait(2)
    assert sim.holds == 0


@pytest.mark.parametrize("declarer", range(3))
@pytest.mark.parametrize(("cores", "bound"), [(2, 0), (3, 3)])
def test_any_one_member_may_declare_the_gang(declarer, cores, bound):
    sim = Batch(cores=(cores,))
    for index in range(3):
        declared = task_groups(workers=(3, 1)) if index == declarer else {}
        sim.send(pod(f"g{index}", role("workers"), declared))
        sim.wait(5)
    assert (len(sim.bound()), sim.holds) == (bound, 0)


def test_a_role_without_a_declaration_goes_alone_after_a_while():
    sim = Batch(found=[executor(0)])
    sim.wait(29)
    assert sim.why("g0") is Why.WAITING_FOR_GANG
    sim.wait(1)
    assert sim.bound() == {"g0"}


def test_a_declaration_at_the_last_moment_does_not_fail_a_hard_gang():
    sim = Batch(found=[executor(0)])
    sim.now += 30
    sim.send(driver(1, parameters=HARD_MINUTE))
    assert (sim.bound(), sim.failed) == ({"g0", "g99"}, {})


def test_an_invalid_declaration_makes_its_pod_wait_until_it_is_mended():
    sim = Batch(found=[pod("g99", noted(**{f"{Y}task-groups": "[{"}))])
    assert sim.why("g99") is Why.INVALID
    sim.send(driver(2))
    assert (sim.bound(), sim.holds) == ({"g99"}, 2)


@pytest.mark.parametrize(
    ("cores", "sizes", "bound", "holds", "used"),
    [
        pytest.param(5, [1], 1, 1, 4, id="smaller frees the difference"),
        pytest.param(6, [3], 1, 1, 6, id="larger takes free room too"),
        pytest.param(5, [3], 1, 0, 4, id="larger takes two holds"),
        pytest.param(5, [5], 0, 0, 1, id="too large ends its group's holds"),
        pytest.param(7, [2, 2, 2, 2], 3, 0, 7, id="more compete like any pod"),
    ],
)
def test_members_need_not_be_as_declared(cores, sizes, bound, holds, used):
    sim = Batch(cores=(cores,), found=[driver(2, 2)])
    sim.send(*(executor(index, cpu=cpu) for index, cpu in enumerate(sizes)))
    assert (len(sim.bound()) - 1, sim.holds, sim.cores("root.a")) == (bound, holds, used)


@pytest.mark.parametrize(("cores", "bound"), [(3, 0), (4, 2)])
def test_members_that_exist_count_with_their_real_size(cores, bound):
    members = pods("g", 2, task_groups(workers=(2, 1)), role("workers"), cpu=2)
    assert len(Batch(cores=(cores,), found=members).bound()) == bound


def test_a_pod_of_an_unknown_role_takes_no_hold():
    sim = Batch(found=[driver(3)])
    sim.send(pod("g0", role("visitor")))
    assert (sim.why("g0"), sim.holds) == (Why.NO_NODE, 3)


@pytest.mark.parametrize(("succeeded", "bound"), [(1, set()), (2, {"g3"})])
def test_a_last_replacement_counts_the_members_that_have_succeeded(succeeded, bound):
    sim = Batch(found=coscheduling("g", 3))
    sim.succeeded = ["g"] * succeeded
    sim.finish(*names("g", 3))
    sim.send(pod("g3", in_group("g")))
    sim.wait(5)
    assert (sim.bound(), sim.is_idle) == (bound, True)


def test_a_new_run_is_a_gang_while_a_loose_one_still_terminates():
    sim = Batch(cores=(2,), found=gang("g", 3))
    sim.wait(901)
    sim.send(sim.deletion("g0"), gone("pods", "g1"), gone("pods", "g2"))
    sim.send(*(k8s.merged(gang("g", 3)[0], k8s.manifest("pods", f"g{i}")) for i in (3, 4, 5)))
    assert sim.bound() == {"g0"}


@any_dialect
def test_gangs_can_be_switched_off(make):
    sim = Batch(found=make("g", 5))
    assert sim.bound() == set()
    sim.configure(queues(a=""), disable_gang_scheduling=True)
    assert len(sim.bound()) == 4


def test_switching_gangs_off_ends_their_holds():
    sim = Batch(found=[driver(3)])
    sim.configure(queues(a=""), disable_gang_scheduling=True)
    sim.send(executor(0))
    assert (sim.bound(), sim.holds) == ({"g0", "g99"}, 0)


@any_dialect
def test_a_job_that_began_without_gangs_can_complete_with_them(make):
    sim = Batch()
    sim.configure(queues(a=""), disable_gang_scheduling=True)
    sim.send(*make("g", 5))
    sim.configure(queues(a=""))
    sim.send(k8s.node("a1", cpu=1))
    assert sim.bound() == names("g", 5)
