"""Every outcome of a bind, and who may send one."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from scheduler.engine.audit import audit
from scheduler.engine.placer import MAX_BINDS_DELAYED, MAX_BINDS_IN_FLIGHT
from scheduler.engine.thread import EngineThread
from scheduler.engine.views import overview
from scheduler.model import events as ev
from scheduler.model.effects import Bind
from scheduler.model.objects import Namespace
from scheduler.model.refusal import Refusal, Why
from tests.engine.sim import Sim, as_event, node, pod, pods, tree


def refusing(sim, *uids):
    def answer(bind):
        uid = bind.pod.uid
        return [ev.BindRefused(uid, "denied by policy")] if uid in uids else sim.accept(bind)

    sim.answer = answer
    return sim


def silent(sim):
    sim.answer = lambda bind: []
    return sim


def test_a_refused_bind_gives_its_room_back():
    sim = refusing(Sim(nodes=[4]), "a")
    sim.send(pod("a", cpu=4), pod("b", cpu=4))
    sim.wait(60)
    assert (sim.bound(), sim.cores("n0"), sim.cores("root.a")) == ({"b"}, 4, 4)
    assert sim.refusal("a") == Refusal(Why.BIND_REFUSED, "denied by policy")
    refusing(sim).end("b")
    assert sim.bound() == {"a"}


def test_refused_binds_are_retried_ever_more_slowly():
    sim, times = Sim(), []
    sim.answer = lambda bind: times.append(sim.now) or [ev.BindRefused("p", "no")]
    sim.send(pod("p"))
    sim.wait(100)
    assert times == [0, 1, 3, 7, 15, 31, 61, 91]


def test_an_old_refusal_stops_hiding_a_lack_of_nodes():
    sim = refusing(Sim(nodes=[1]), "a")
    sim.send(pod("a"), pod("b"))
    sim.wait(300)
    assert sim.why("a") is Why.NO_NODE


def test_an_app_whose_only_bind_is_refused_gives_up_its_slot():
    sim = refusing(Sim(tree("{name: a, maxapplications: 1}")), "first")
    sim.send(pod("first"), pod("second"))
    assert sim.bound() == {"second"}


@pytest.mark.parametrize(
    ("outcome", "cores"),
    [
        pytest.param([], [1, 0], id="unanswered"),
        pytest.param([ev.BindAnswered("p")], [1, 0], id="answered before the watch"),
        pytest.param([ev.BindDelayed("p", "timeout")], [1, 0], id="unknown"),
        pytest.param([ev.BindRefused("p", "no")] * 2, [0, 0], id="refused twice"),
        pytest.param([ev.PodGone("p"), ev.BindRefused("p", "no")], [0, 0], id="gone"),
        pytest.param([pod("p", node="n1")], [0, 1], id="bound elsewhere"),
        pytest.param([pod("p", node="n0"), ev.BindRefused("p", "no")], [1, 0], id="late refusal"),
        pytest.param([ev.BindRefused("p", "no"), pod("p", node="n0")], [1, 0], id="false refusal"),
    ],
)
def test_room_is_charged_where_the_pod_may_be(outcome, cores):
    sim = silent(Sim(nodes=[1, 1]))
    sim.send(pod("p"))
    sim.send(*outcome)
    assert ([sim.cores("n0"), sim.cores("n1")], len(sim.binds)) == (cores, 1)


def test_a_delayed_bind_stays_counted_as_waiting():
    sim = refusing(Sim(), "p")
    sim.send(pod("p"))
    sim.answer = lambda bind: [ev.BindDelayed("p", "timeout")]
    sim.wait(400)
    assert (sim.why("p"), overview(sim.engine).waiting[Why.BIND_DELAYED]) == (Why.BIND_DELAYED, 1)


def test_an_urgent_pod_waits_only_behind_the_binds_in_flight():
    sim = silent(Sim())
    sim.send(*pods("p", MAX_BINDS_IN_FLIGHT + 50))
    sim.send(pod("urgent", priority=9))
    assert (len(sim.binds), sim.is_idle) == (MAX_BINDS_IN_FLIGHT, True)
    sim.send(ev.BindAnswered("p0"))
    assert sim.order[MAX_BINDS_IN_FLIGHT:] == ["urgent"]


def test_delayed_binds_leave_the_window_but_are_bounded_too():
    sim = Sim(nodes=[5000], audited=False)
    sim.answer = lambda bind: [ev.BindDelayed(bind.pod.uid, "timeout")]
    sim.send(*pods("p", 2 * MAX_BINDS_DELAYED))
    assert MAX_BINDS_DELAYED <= len(sim.binds) <= MAX_BINDS_DELAYED + MAX_BINDS_IN_FLIGHT


def test_losing_the_lead_takes_back_what_is_not_bound():
    sim = silent(Sim(nodes=[2]))
    sim.send(pod("landed"), pod("lost"))
    sim.send(ev.LeadershipChanged(False), pod("later"))
    assert (sim.cores("n0"), sim.order) == (0, ["landed", "lost"])
    sim.edit("landed", node="n0")
    sim.send(ev.LeadershipChanged(True))
    assert (sim.cores("n0"), sim.order[2:]) == (2, ["lost"])


def test_a_pod_can_line_up_again_while_its_old_place_is_still_on_the_heap():
    sim = Sim(nodes=[], leading=False)
    sim.send(*(pod(f"p{size}", cpu=size, app="job") for size in range(1, 9)))
    for size in (20, 21, 22):
        for uid in ("p8", "p4", "p2"):
            sim.edit(uid, shape=pod("", cpu=size).shape)
    sim.send(node("n0", 1000), ev.LeadershipChanged(True))
    assert sim.order == [f"p{size}" for size in range(1, 9)]


def test_a_new_leader_explains_the_pods_that_it_found_waiting():
    sim = Sim(nodes=[], found=[pod("held", "root.missing"), pod("parked")], leading=False)
    sim.wait(60)
    sim.send(ev.LeadershipChanged(True))
    assert (sim.why("held"), sim.why("parked")) == (Why.NO_QUEUE, Why.NO_NODE)


def test_pods_come_go_and_are_queried_from_many_threads():
    bound, problems, each = set(), [], 150

    def deliver(effects):
        binds = [effect for effect in effects if isinstance(effect, Bind)]
        thread.post(ev.PodSeen(replace(b.pod, node=b.node, record=b.record)) for b in binds)
        bound.update(bind.pod.uid for bind in binds)

    def submit(user):
        for each_pod in pods(user, each, user=user):
            thread.post([ev.PodSeen(each_pod)])
            time.sleep(0)

    def finish():
        ended = set()
        while len(ended) < 3 * each and is_alive():
            fresh = bound.copy() - ended
            thread.post(map(ev.PodGone, fresh))
            ended |= fresh
            time.sleep(0.001)

    def query():
        while len(bound) < 3 * each and is_alive():
            problems.extend(thread.ask(audit).result(10))
            queues = thread.ask(overview).result(10).queues
            problems.extend(q for q in queues if q.allocated.get("cpu", 0) > 20_000)

    def is_alive():
        return time.monotonic() < deadline and not thread.ended.done()

    thread, deadline = EngineThread(time.monotonic, deliver), time.monotonic() + 30
    config = tree("{name: a, limits: [{users: ['*'], maxresources: {vcore: 9}}]}")
    start = [config, Namespace("default"), node("n0", 20), ev.ViewChanged(True)]
    thread.post(map(as_event, [*start, ev.LeadershipChanged(True)]))
    thread.start()
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(submit, user) for user in ("analyst", "builder", "operator")]
        jobs += [pool.submit(job) for job in (finish, query, query)]
    left = thread.ask(lambda engine: (len(engine.pods.asks), audit(engine)))
    try:
        assert left.result(10) == (0, [])
    finally:
        thread.stop()
    assert [job.exception(10) for job in (*jobs, thread.ended)] == [None] * 7
    assert (len(bound), problems) == (3 * each, [])
