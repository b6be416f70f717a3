"""The journal tells what happened, stays bounded, and keeps nothing alive."""

import gc

from msgspec import Struct
from msgspec.structs import astuple, replace

from scheduler.engine.journal import MAX_ENDED, Kind
from scheduler.model import events as ev
from scheduler.model.objects import Pod
from scheduler.queues.app import App, Ask
from scheduler.queues.past import MAX_STATES
from tests.engine.sim import Sim, configured, node, pod, pods, tree

NAMES = {codes: name for name, codes in vars(Kind).items() if name.isupper()}


def noted(sim, *things, wait=0):
    journal = sim.engine.journal
    start = journal.next_id
    sim.send(*things)
    sim.wait(wait)
    return [f"{NAMES[entry.kind]} {entry.subject}" for entry in journal.read(start, 1000)]


def test_an_apps_life():
    sim = Sim(nodes=[node("n", 4)])
    assert noted(sim, pod("p", app="job", cpu=2)) == [
        *("APP_ADDED job", "QUEUE_GOT_APP root.a", "APP_ACCEPTED job", "POD_ASKED job"),
        *("APP_RUNNING job", "POD_BOUND job", "NODE_GOT_POD n"),
    ]
    assert noted(sim, replace(sim.pods["p"], labels={"a": "b"})) == []
    assert noted(sim, pod("q", app="job", cpu=3), wait=10) == ["POD_ASKED job", "POD_WAITS q"]
    assert noted(sim, ev.PodGone("q")) == ["POD_WITHDRAWN job"]
    assert noted(sim, ev.PodGone("p"), wait=31) == [
        *("POD_ENDED job", "NODE_LOST_POD n", "APP_COMPLETING job", "APP_COMPLETED job"),
        *("QUEUE_LOST_APP root.a", "APP_REMOVED job"),
    ]
    (ended,) = sim.engine.journal.ended
    assert list(map(astuple, ended.past.states)) == [
        (0, "accepted"),
        (0, "running"),
        (10, "completing"),
    ]
    assert (ended.finished, ended.past.peak["cpu"], ended.past.spent["cpu"]) == (40, 2000, 20_000)


def test_nodes_queues_and_rejections():
    sim = Sim()
    assert noted(
        sim, node("n", 1), node("n", 1), node("n", 2, cordoned=True), ev.NodeGone("n")
    ) == [*("NODE_ADDED n", "NODE_CAPACITY n", "NODE_SCHEDULABLE n", "NODE_REMOVED n")]
    assert noted(sim, pod("p", "root.new")) == ["APP_REJECTED p@root.new", "POD_WAITS p"]
    assert noted(sim, tree("{name: a, resources: {max: {vcore: 1}}}, {name: c}")) == [
        *("QUEUE_ADDED root.c", "QUEUE_REMOVED root.b", "QUEUE_MAX root.a")
    ]
    creating = tree(partition="placementrules: [{name: provided, create: true}]")
    assert "DYNAMIC_QUEUE_ADDED root.new" in noted(sim, creating)
    assert "DYNAMIC_QUEUE_REMOVED root.new" in noted(sim, ev.PodGone("p"), wait=31)


def test_it_is_bounded_and_keeps_nothing_alive():
    sim = Sim(audited=False)
    sim.send(configured(tree(), event_capacity="5000"))
    sim.send(*pods("journal-", MAX_ENDED + 10, cpu=0))
    sim.end(*list(sim.pods))
    for _ in range(MAX_STATES):
        sim.send(pod("journal-again", app="journal-again"))
        sim.end("journal-again")
    sim.wait(31)
    engine, journal = sim.engine, sim.engine.journal
    assert (journal.next_id - journal.lowest_id, len(journal.ended)) == (5000, MAX_ENDED)
    assert max(len(each.past.states) for each in journal.ended) == MAX_STATES
    assert journal.read(journal.lowest_id - 1, 5) == journal.read(journal.next_id, 5) == []

    reached, todo = {}, [*journal.read(journal.lowest_id, 5000), *journal.ended]
    while todo:
        each = todo.pop()
        if id(each) not in reached and isinstance(each, tuple | dict | Struct | App | Ask):
            reached[id(each)] = each
            todo += astuple(each) if isinstance(each, Struct) else gc.get_referents(each)
    assert not [each for each in reached.values() if isinstance(each, Pod | App | Ask)]
    assert not engine.apps.by_id
