"""Plans under node rules, with gangs on either side, and within disruption budgets."""

import pytest

from tests.batch.preempt_support import (
    DRIVER,
    asking,
    at,
    case,
    config,
    outcome,
    parent,
    priority,
    queue,
    runs,
    victims,
)
from tests.batch.sim import (
    DELAY,
    Batch,
    budget,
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

PLAIN = config(queue("a", 8), queue("b"))
PORT = asking(1, port=80)
FIRST = priority(-1)
SOLE = k8s.bound_pair("disk", mode="ReadWriteOncePod")


def labelled(app):
    return k8s.labelled(app=app)


@pytest.mark.parametrize(
    ("holder", "asker"),
    [
        case("a port", PORT, PORT),
        case("its anti-affinity", {}, k8s.apart(k8s.term("v"))),
        case("the victim's anti-affinity", k8s.apart(k8s.term("p")), {}),
        case("a claim for one pod", k8s.mounting("disk"), k8s.mounting("disk")),
    ],
)
@pytest.mark.parametrize(("queue_name", "expected"), [("b", "v"), ("a", "")])
@pytest.mark.parametrize("cores", [2, 9])
def test_the_pod_that_bars_the_node_is_the_victim(holder, asker, queue_name, expected, cores):
    found = [*SOLE, runs("v", holder, queue=queue_name), runs("bystander", FIRST)]
    assert outcome(Batch(PLAIN, (cores,), found), pod("p", asker)) == expected


@pytest.mark.parametrize(
    ("holder", "asker"),
    [
        case("anti-affinity in a zone", {}, k8s.apart(k8s.term("v", k8s.ZONE))),
        case("a claim for one pod", k8s.mounting("disk"), k8s.mounting("disk")),
    ],
)
def test_a_rule_is_not_cleared_by_evicting_on_another_node(holder, asker):
    sim = Batch(PLAIN, (1, 4), [*SOLE, runs("v", holder)])
    assert outcome(sim, pod("p", asker, cpu=2)) == ""


def test_a_victim_that_bars_the_node_is_not_spared_for_one_that_makes_room():
    sim = Batch(PLAIN, (3,), [runs("v", k8s.apart(k8s.term("p"))), runs("w", cpu=2)])
    assert outcome(sim, pod("p", cpu=2)) == "v w"


def test_spreading_takes_only_the_skew():
    found = [k8s.node("b0", k8s.tainted("closed")), *pods("v", 3, at("a0"), queue="b")]
    sim = Batch(PLAIN, (9,), found)
    assert outcome(sim, pod("p", k8s.spread("v", skew=1))) == "v1 v2"


def test_a_gang_and_a_pod_that_both_bar_the_node_both_go():
    found = [runs("v", FIRST), *gang("g", 2, at("a0"), labelled("v"), priority(-2), queue="b")]
    sim = Batch(PLAIN, (9,), found)
    assert outcome(sim, pod("p", k8s.apart(k8s.term("v")))) == "g0 g1 v"


@pytest.mark.parametrize("patch", [k8s.tainted("closed"), {"spec": {"unschedulable": True}}])
def test_no_victim_on_a_node_that_would_not_do(patch):
    assert outcome(Batch(PLAIN, (), [k8s.node("a0", patch, cpu=1), runs("v")]), pod("p")) == ""


@pytest.mark.parametrize(("other", "expected"), [("p.b", "other"), ("p.a", "")])
@pytest.mark.parametrize("block", ["node", "parent"])
def test_the_pod_that_it_must_be_near_is_no_victim(other, expected, block):
    top = parent("p", queue("a", 2), queue("b"), max=2 if block == "parent" else None)
    found = [runs("other", queue=other), runs("zcache", FIRST, queue="p.b")]
    sim = Batch(config(top), (2 if block == "node" else 9,), found)
    assert outcome(sim, pod("p", k8s.near(k8s.term("zcache")), queue="p.a")) == expected


def test_a_gang_goes_before_the_pod_that_it_must_be_near():
    sim = Batch(PLAIN, (3,), [runs("cache"), *gang("g", 2, at("a0"), queue="b")])
    assert outcome(sim, pod("p", k8s.near(k8s.term("cache")))) == "g0 g1"


@pytest.mark.parametrize("grace", [60, -60], ids=["in time", "overdue"])
def test_no_eviction_to_be_near_a_pod_that_is_leaving(grace):
    sim = Batch(PLAIN, (1, 2), [runs("cache"), runs("v", node="a1", cpu=2)])
    sim.send(sim.deletion("cache", grace), pod("p", k8s.near(k8s.term("cache", k8s.ZONE)), cpu=2))
    sim.wait(DELAY)
    assert victims(sim) == ""


def test_no_eviction_to_be_near_a_pod_that_still_waits_for_its_victims():
    sim = Batch(PLAIN, (2,), pods("v", 2, at("a0"), queue="b"))
    sim.send(pod("cache"), pod("p", k8s.near(k8s.term("cache"))))
    sim.wait(DELAY)
    assert victims(sim) == "v1"
    for _ in range(2):
        sim.let_victims_go()
        sim.wait(1)
    assert sim.bound() == {"cache", "p"}


def test_a_gang_takes_room_for_members_to_come():
    sim = Batch(PLAIN, (4,), pods("v", 4, at("a0"), queue="b"))
    driver = pod("g9", task_groups(driver=(1, 1), executor=(2, 1)), role("driver"))
    assert outcome(sim, driver) == "v1 v2 v3"
    sim.send(pod("v4", queue="b"), *pods("g", 2, role("executor")))
    assert sim.bound() == {"v0", "g9", "g0", "g1"}


def test_a_gang_must_be_within_the_guarantee_as_a_whole():
    sim = Batch(config(queue("a", 2), queue("b")), (3,), [runs("v", cpu=3)])
    assert outcome(sim, *gang("g", 3)) == ""


@pytest.mark.parametrize(("foreign", "expected"), [("a", "y0 y1"), ("b", "x0 x1"), ("ab", "")])
def test_a_gang_clears_one_domain(foreign, expected):
    found = [k8s.node(f"{zone}{index}", cpu=2) for zone in "ab" for index in range(2)]
    for zone, app in ("ax", "by"):
        found += [runs(f"{app}{index}", node=f"{zone}{index}") for index in range(2)]
    found += [k8s.pod(f"foreign-{zone}", k8s.on(f"{zone}0")) for zone in foreign]
    in_zone = noted(**{"kueue.x-k8s.io/podset-required-topology": k8s.ZONE})
    assert outcome(Batch(PLAIN, (), found), *gang("g", 2, in_zone, cpu=2)) == expected


def elastic(minimum):
    member = (in_group("g"), at("a0"))
    workers = pods("g", 3, *member, queue="b")
    return [group("g", minimum), *workers, pod("g9", *member, DRIVER, FIRST, queue="b")]


@pytest.mark.parametrize(
    ("minimum", "cores", "expected"),
    [
        case("one surplus member", 2, 1, "g2"),
        case("all surplus members", 2, 2, "g1 g2"),
        case("more than the surplus", 2, 3, "g0 g1 g2 g9"),
        case("no surplus", 4, 1, "g0 g1 g2 g9"),
    ],
)
def test_a_gang_loses_its_surplus_or_all(minimum, cores, expected):
    assert outcome(Batch(PLAIN, (4,), elastic(minimum)), pod("p", cpu=cores)) == expected


def test_a_large_surplus_member_saves_its_gang():
    found = [group("g", 2), *(runs(f"g{i}", in_group("g"), cpu=n) for i, n in enumerate([1, 2, 1]))]
    assert outcome(Batch(PLAIN, (4,), found), pod("p", cpu=2)) == "g1"


def test_a_gang_goes_where_a_lone_pod_would_use_up_what_the_queue_can_spare():
    found = [runs("lone"), *gang("g", 2, at("a0"), queue="b")]
    sim = Batch(config(queue("a", 2), queue("b", 1)), (3,), found)
    assert outcome(sim, pod("p", cpu=2)) == "g0 g1"


def test_a_driver_is_never_surplus():
    member = in_group("g")
    found = [group("g", 2), runs("g9", member, DRIVER, cpu=2)]
    found += [runs(f"g{index}", member, node=f"a{index + 1}") for index in range(2)]
    assert outcome(Batch(PLAIN, (2, 1, 1), found), pod("p", cpu=2)) == "g0 g1 g9"


def test_two_preemptors_do_not_share_one_surplus_member():
    sim = Batch(PLAIN, (4,), elastic(3))
    assert outcome(sim, pod("p"), pod("q")) == "g0 g1 g2 g9"


def test_a_lone_pod_goes_before_a_gang():
    found = [runs("lone"), *gang("g", 2, at("a0"), FIRST, queue="b")]
    assert outcome(Batch(PLAIN, (3,), found), pod("p")) == "lone"


@pytest.mark.parametrize(
    ("guarantee", "patch", "more"),
    [
        case("a guarantee", 1, {}, []),
        case("a member's priority", None, priority(1), []),
        case("a budget", None, {}, [budget("pdb", 1, app="g")]),
    ],
)
def test_a_gang_that_cannot_go_whole_stays(guarantee, patch, more):
    first, second = gang("g", 2, at("a0"), queue="b")
    found = [first, k8s.merged(second, patch), *more]
    assert outcome(Batch(config(queue("a", 8), queue("b", guarantee)), (2,), found), pod("p")) == ""


def test_holds_go_with_their_gang():
    sim = Batch(PLAIN, (1, 4))
    sim.send(pod("g", task_groups(driver=(1, 1), executor=(1, 4)), role("driver"), queue="b"))
    assert (sim.node_of("g"), sim.holds) == ("a0", 1)
    sim.send(pod("p", cpu=4))
    sim.wait(DELAY)
    assert (victims(sim), sim.holds) == ("g", 0)
    sim.let_victims_go()
    assert sim.bound() == {"p"}


STALE = {"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        case("enough", [budget("one", 2, app="v")], "v0 v1"),
        case("too few", [budget("one", 1, app="v")], ""),
        case("of other pods", [budget("one", 0, app="w")], "v0 v1"),
        case("overlapping", [budget("one", 9, app="v"), budget("two", 9)], ""),
        case("stale", [k8s.merged(budget("one", 9, app="v"), STALE)], ""),
    ],
)
def test_budgets(budgets, expected):
    sim = Batch(PLAIN, (2,), [*pods("v", 2, at("a0"), queue="b"), *budgets])
    assert outcome(sim, pod("p", cpu=2)) == expected


def test_plans_share_a_budget_until_it_shows_their_evictions():
    sim = Batch(PLAIN, (3,), [*pods("v", 3, at("a0"), queue="b"), budget("pdb", 2, app="v")])
    sent = []
    sim.evict = lambda victims: sent.extend(victim.pod.uid for victim in victims) or []
    sim.send(*pods("p", 3))
    sim.wait(DELAY)
    assert sent == ["v2", "v1"]
    shown = {"status": {"disruptedPods": dict.fromkeys(sent, "2027-01-01T00:00:00Z")}}
    sim.send(k8s.merged(budget("pdb", 1, app="v"), shown))
    sim.wait(1)
    assert sent == ["v2", "v1", "v0"]


@pytest.mark.parametrize("size", [1, 3])
def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(monkeypatch, size):
    monkeypatch.setattr("scheduler.engine.preemption.clearing._MAX_WASTED_WORK", 4)
    running = [
        pod(f"b{n}", {"spec": {"nodeName": f"a{n}", "priority": int(n < 7)}}, queue="b")
        for n in range(10)
    ]
    sim = Batch(queues(a=3, b=0), (1,) * 10, running)
    sim.send(*gang("g", size))
    sim.wait(DELAY)
    assert len(sim.evicted) == size
    assert sim.evicted <= {"b7", "b8", "b9"}


@pytest.mark.parametrize("change", [group("g", 3), gone("scheduling.x-k8s.io", "g")])
def test_a_pledged_gang_follows_a_change_of_its_group(change):
    found = [runs("v0", cpu=2), group("g", 2), *(pod(f"g{n}", in_group("g")) for n in range(2))]
    sim = Batch(queues(a=4, b=None), [2], found)
    sim.wait(DELAY)
    assert sim.evicted == {"v0"}
    sim.send(change)
    sim.let_victims_go()
    sim.wait(2)
    assert (sim.bound(), sim.why("g0")) == (set(), "WaitingForGang")
