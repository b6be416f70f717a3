"""Which of YuniKorn's pods count as placeholders, and what becomes of them."""

from scheduler.model.eviction import Motive
from tests.batch.sim import Batch, Y, noted, pod, role, task_groups
from tests.engine.cluster import Edit, gone

MARK = f"internal.{Y}placeholder"
SPARK = noted(**{f"{Y}app-id": "spark"})
ON_A0 = {"spec": {"nodeName": "a0"}}
PAUSE = {"spec": {"containers": [{"name": "pause", "resources": {"requests": {"cpu": "1"}}}]}}


def placeholder(name, *patches):
    return pod(name, SPARK, role("executor"), PAUSE, noted(**{MARK: "true"}), *patches)


def test_a_refused_eviction_is_tried_again():
    sim = Batch()
    sim.protected.add("tg-a")
    sim.send(placeholder("tg-a", ON_A0))
    assert (sim.evicted, sim.cores("a0"), sim.cores("root")) == (set(), 1, 0)
    sim.protected.clear()
    sim.wait(31)
    assert [victim.motive for victim in sim.evictions] == [Motive.PLACEHOLDER]
    sim.let_victims_go()
    sim.wait(60)
    assert (sim.cores("a0"), sim.is_idle) == (0, True)


def test_the_mark_cannot_take_a_pod_out_of_its_queue():
    sim = Batch(found=[pod("adopted", PAUSE, ON_A0), pod("tg-real", ON_A0)])
    sim.send(pod("tg-ours", PAUSE))
    for name in ("adopted", "tg-real", "tg-ours"):
        sim.send(Edit("pods", name, noted(**{MARK: "true"})))
    assert (sim.evicted, sim.cores("root.a")) == (set(), 3)


def test_the_mark_may_come_and_go():
    sim = Batch(found=[pod("tg-a", PAUSE, ON_A0)])
    sim.protected.add("tg-a")
    for mark, charged in (("true", 0), (None, 1)):
        sim.send(Edit("pods", "tg-a", noted(**{MARK: mark})))
        assert (sim.cores("a0"), sim.cores("root")) == (1, charged)
    sim.protected.clear()
    sim.wait(60)
    assert not sim.evicted


def test_no_more_is_held_than_the_gang_declares():
    declared = task_groups(driver=(1, 1), executor=(2, 1))
    driver = pod("driver", SPARK, declared, role("driver"), ON_A0)
    sim = Batch(cores=[8], found=[driver, *(placeholder(f"tg-{n}", ON_A0) for n in "abc")])
    sim.let_victims_go()
    assert (sim.holds, sim.cores("root.a"), sim.cores("a0")) == (2, 3, 3)


def test_pods_with_the_id_that_stands_for_their_uid_are_apps_of_their_own():
    unique = noted(**{f"{Y}app-id": "default-uniqueautogen"})
    sim = Batch(found=[pod("x", unique), pod("y", unique, queue="b")])
    records = [(sim.record(uid).app, sim.record(uid).queue) for uid in "xy"]
    assert records == [("default-x", "root.a"), ("default-y", "root.b")]


def test_placeholders_without_a_node_are_no_way_past_the_line():
    """Anyone can create those, and a hold takes the next room ahead of all that waits."""
    sim = Batch(cores=[4])
    sim.send(pod("alone", SPARK, role("driver")))
    sim.wait(31)
    sim.send(pod("filler", cpu=3, queue="b"))
    sim.send(pod("first-in-line", cpu=3, queue="b"))
    late = pod("late", SPARK, task_groups(driver=(1, 1), executor=(3, 1)), role("executor"))
    sim.step(*(placeholder(f"tg-{n}") for n in "abc"), late)
    sim.let_victims_go()
    sim.send(gone("pods", "filler"))
    assert (sim.holds, sim.cores("root.b")) == (0, 3)
