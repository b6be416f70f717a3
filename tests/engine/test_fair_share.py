"""The order by past usage, and the history behind it."""

import base64
import gzip
import os
import random
from collections import Counter

import pytest
from pytest import approx

from scheduler.cli.views import usage
from scheduler.cli.views.text import Look
from scheduler.engine.metering import HistoryFound
from scheduler.engine.views import overview
from scheduler.kube.saved_history import MAX_LENGTH, pack_history, unpack_history
from scheduler.model import events as ev
from scheduler.queues import order as order_module
from scheduler.queues.history import MAX_IDLE, Meter
from scheduler.queues.ranking import line_key
from tests.engine.sim import Sim, configured, node, pod, pods, tree

HOUR = 3600
REMEMBERS = "properties: {fairshare.halflife: 1h}"
CONFIG = tree(root=REMEMBERS)
BY_USER = ({"user": "old"}, {"user": "new"})
BY_QUEUE = ({"queue": "root.a"}, {"queue": "root.b"})


def core_seconds(sim, queue="root.a", user=""):
    sim.send()
    meter = sim.engine.metering.read().get((queue, user))
    return meter.total_at(sim.now).get("cpu", 0) / 1000 if meter else 0


def run(sim, seconds, cpu, **fields):
    sim.send(pod("past", cpu=cpu, **fields))
    sim.wait(seconds)
    sim.end("past")


def saved(sim):
    sim.send()
    packed = pack_history("writer", sim.engine.metering.read(), sim.now, MAX_LENGTH)
    return HistoryFound(unpack_history(packed)[1])


@pytest.mark.parametrize(("old", "new"), [BY_USER, BY_QUEUE], ids=["users", "queues"])
@pytest.mark.parametrize(
    ("busy", "idle", "split"),
    [
        pytest.param(0, 0, (20, 20), id="no past"),
        pytest.param(1, 0, (15, 25), id="all for one half-life"),
        pytest.param(30, 0, (10, 30), id="all for ever still leaves a quarter"),
        pytest.param(30, 1, (15, 25), id="half forgotten"),
        pytest.param(30, 30, (20, 20), id="forgotten"),
    ],
)
def test_the_past_shifts_the_split(old, new, busy, idle, split):
    sim = Sim(CONFIG, [40])
    run(sim, busy * HOUR, 40, **old)
    sim.wait(idle * HOUR)
    sim.send(*pods("old", 40, **old), *pods("new", 40, **new))
    assert (len(sim.bound("old")), len(sim.bound("new"))) == split


@pytest.mark.parametrize(
    ("config", "rivals", "priority", "first"),
    [
        pytest.param(CONFIG, BY_USER, 0, "new", id="users"),
        pytest.param(tree(), BY_USER, 0, "old", id="off by default for users"),
        pytest.param(tree(), BY_QUEUE, 0, "old", id="off by default for queues"),
        pytest.param(CONFIG, BY_USER, 1, "old", id="a user's priority"),
        pytest.param(CONFIG, BY_QUEUE, 1, "old", id="a queue's priority"),
        pytest.param(
            tree(root="properties: {fairshare.halflife: 1h, application.sort.priority: disabled}"),
            BY_USER,
            1,
            "new",
            id="priority switched off",
        ),
        pytest.param(
            tree("{name: a, resources: {guaranteed: {vcore: 1}}}, {name: b}", REMEMBERS),
            BY_QUEUE,
            0,
            "old",
            id="below its guarantee",
        ),
        pytest.param(
            tree("{name: a, properties: {fairshare.halflife: 0s}}", REMEMBERS),
            BY_USER,
            0,
            "old",
            id="a leaf opts out",
        ),
    ],
)
def test_who_gets_the_last_room(config, rivals, priority, first):
    sim, (old, new) = Sim(config, [4]), rivals
    run(sim, HOUR, 4, **old)
    sim.send(pod("old", cpu=4, priority=priority, **old), pod("new", cpu=4, priority=0, **new))
    assert sim.bound() == {first}


def test_an_urgent_pod_that_fits_nowhere_does_not_lift_its_users_other_apps():
    sim = Sim(CONFIG, [4])
    run(sim, HOUR, 4, user="old")
    huge = pod("huge", cpu=99, user="old", priority=9)
    sim.send(huge, pod("old", cpu=4, user="old"), pod("new", cpu=4, user="new"))
    assert sim.bound() == {"new"}


def test_time_alone_can_turn_the_order():
    winners = []
    for hours in (0, 3):
        sim = Sim(CONFIG, [5])
        run(sim, 30 * HOUR, 4, user="old")
        sim.send(pod("steady", cpu=1, user="new"), pod("wall", "root.b", 4))
        sim.send(pod("old", cpu=4, user="old"), pod("new", cpu=4, user="new"))
        sim.wait(hours * HOUR + 60)
        assert sim.is_idle
        sim.end("wall")
        winners += sim.bound() - {"steady"}
    assert winners == ["new", "old"]


def test_a_bind_moves_none_of_its_users_other_apps(monkeypatch):
    sim = Sim(CONFIG, [1], audited=False)
    sim.send(*pods("p", 2000))
    keys = []
    monkeypatch.setattr(order_module, "app_key", lambda app: keys.append(app) or app.key)
    for index in range(20):
        sim.wait(100)
        sim.end(f"p{index}")
    assert sim.order == [f"p{index}" for index in range(21)]
    assert len(keys) <= 3 * 20


def test_a_restart_counts_what_ran_meanwhile_once():
    sim = Sim(CONFIG)
    sim.send(pod("stays", cpu=2, user="u"), pod("ends", cpu=1, user="u"))
    sim.wait(100)
    found = saved(sim)
    after = Sim(CONFIG)
    after.now = 130
    for _ in range(2):
        after.send(sim.pods["stays"], found)
        assert core_seconds(after, user="u") == core_seconds(after, "root") == 300 + 2 * 30
    after.wait(10)
    assert core_seconds(after) == 380
    assert overview(after.engine).used_seconds["root.a"]["cpu"] == 20_000


def test_a_crowd_of_brief_users_leaves_a_capped_history_and_erases_no_heavy_past():
    config = tree("{name: a}", REMEMBERS, "placementrules: [{name: provided, create: true}]")
    sim = Sim(config, [10_000], audited=False)
    run(sim, HOUR, 100, user="heavy")
    crowd = [pod(f"p{n}", f"root.q{n}", user=f"u{n}") for n in range(3000)]
    sim.send(*crowd)
    sim.wait(5)
    sim.end(*(each.uid for each in crowd))
    sim.wait(60)
    assert core_seconds(sim, user="heavy") == 100 * HOUR
    assert core_seconds(sim, "root") == 100 * HOUR + 5 * 3000
    assert len(sim.engine.metering.read()) <= MAX_IDLE + 2
    assert overview(sim.engine).used_seconds.keys() == {"root", "root.a"}
    assert not sim.engine.order._ageing


@pytest.mark.parametrize("room", [10**6, 20_000, 10])
def test_a_saved_history_keeps_the_heaviest_that_fit(room):
    rng = random.Random(1)
    meters = {
        ("root.a", rng.randbytes(60).hex()): Meter(0, 1, {}, {"cpu": n + 1.0}, 0, {})
        for n in range(8000)
    }
    meters["root", ""] = Meter(0, 1, {}, {"cpu": 1e9}, 0, {})
    packed = pack_history("writer", meters, 5, room)
    if room == 10:
        assert packed is None
        return
    assert min(room, MAX_LENGTH) / 2 < len(packed) <= min(room, MAX_LENGTH)
    kept = unpack_history(packed)[1]
    assert kept == dict(list(meters.items())[-len(kept) :])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"writer": "w", "meters": [["root", "", {}]]}',
        '{"writer": "w", "meters": [["root", "", {"since": 0, "at": 0, "rate": {}, '
        '"total": {"cpu": -1}, "half_life": 0, "mean": {}}]]}',
        '{"other": ' + "[" * 100_000,
    ],
    ids=["empty", "a list", "no fields", "negative", "deep"],
)
def test_a_damaged_history_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        unpack_history(base64.b64encode(gzip.compress(text.encode())).decode())


def all_lines(sim):
    queues = sim.engine.tree.queues.values()
    return [line for q in queues for lines in q.lines.values() for line in lines.values()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRLEAD_SEEDS", "15"))))
def test_random_histories_agree_with_a_recount(seed):
    # The recount needs usage to stand still between turns, and a lapsed reservation starts pods.
    configs = [configured(text, reserves=False) for text in (CONFIG, tree())]
    rng, sim = random.Random(seed), Sim(configs[0], [6, 6])
    totals, means, counted = Counter(), Counter(), 0
    remembered_throughout = seed % 3
    for turn in range(150):
        match rng.choices(["pod", "end", "node", "save", "reload"], [12, 7, 1, 1, 1])[0]:
            case "pod":
                queue, user = rng.choice(["root.a", "root.b"]), rng.choice("xyz")
                app, priority = f"{queue}-{rng.randrange(6)}", rng.choice([0, 0, 1])
                cpu = rng.choice([1, 2, 3, 50])
                sim.send(pod(f"p{turn}", queue, cpu, user=user, app=app, priority=priority))
            case "end" if sim.pods:
                sim.end(rng.choice(list(sim.pods)))
            case "node":
                sim.send(node("n0", rng.choice([6, 9])))
            case "save" if sim.binds:
                sim.send(saved(sim))
            case "reload" if not remembered_throughout:
                sim.send(rng.choice(configs))
        engine = sim.engine
        for line in all_lines(sim):
            fresh = line_key(line, engine.nodes.capacity, {}, engine.order.history)
            assert line.key[2] == approx(fresh[2], abs=0.01)
        free = max(
            host.max["cpu"] - host.used.get("cpu", 0) for host in engine.nodes.hosts.values()
        )
        waiting = [each for each in sim.pods.values() if not each.node]
        assert all(dict(each.shape.request)["cpu"] > free for each in waiting)

        seconds = rng.choice([0, 1, 20, 900])
        kept = 0.5 ** (seconds / HOUR)
        means = Counter({subject: mean * kept for subject, mean in means.items()})
        for each in map(sim.pods.get, sim.bound()):
            for user in ("", each.record.identity.user):
                cpu = dict(each.shape.request)["cpu"]
                totals[each.record.queue, user] += cpu * seconds
                means[each.record.queue, user] += cpu * (1 - kept)
        sim.wait(seconds)
        if rng.random() < 0.2:
            before, counted = counted, overview(engine).used_seconds.get("root", {}).get("cpu", 0)
            assert counted >= before

    assert totals
    for subject, total in totals.items():
        assert core_seconds(sim, *subject) == approx(total / 1000)
        if remembered_throughout:
            assert sim.engine.order.history.past(subject).get("cpu", 0) == approx(means[subject])
    sim.send(*map(ev.PodGone, list(sim.pods)))
    assert not all_lines(sim)
    assert not sim.engine.order._ageing


def test_the_table_has_hours_in_cores_and_gibibytes():
    hours = {"cpu": 1234.5, "memory": 3 * 2**30, "nvidia.com/gpu": 2}
    lines = usage.render(
        False, None, [{"queue": "root", "since": 0, "resourceHours": hours}], Look()
    )
    assert lines[0].startswith("QUEUE  CPU HOURS  MEMORY GiB HOURS  NVIDIA.COM/GPU HOURS")
    assert lines[1].split()[:4] == ["root", "1,234.50", "3.00", "2.00"]
