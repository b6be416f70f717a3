"""The runner, with pods that arrive and end at given times."""

import msgspec

from scheduler.config.loader import DEFAULT_QUEUE_FILE
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured
from scheduler.kube.schema import PodJson
from scheduler.kube.translate_pod import translate_pod
from scheduler.model.events import NamespaceSeen, NodeSeen
from scheduler.model.objects import Namespace, Node
from scheduler.sandbox import objects
from scheduler.simulator.cluster import Life, VirtualCluster


def one_core():
    cluster = VirtualCluster(Configured(DEFAULT_QUEUE_FILE, Settings()), start=1000)
    cluster.tell(
        [NodeSeen(Node("n", {"cpu": 1000, "pods": 9})), NamespaceSeen(Namespace("default"))]
    )
    return cluster


def pod(name):
    body = objects.pod(name, 1)
    body["metadata"]["uid"] = name
    return translate_pod(msgspec.json.decode(msgspec.json.encode(body), type=PodJson), ["fairlead"])


def test_pods_take_turns_by_their_run_times_and_deadlines():
    cluster = one_core()
    cluster.add(pod("short"), Life(run_time=10, deadline=50), at=1000)
    cluster.add(pod("cut"), Life(run_time=500, deadline=20, grace=3), at=1001)
    cluster.add(pod("endless"), at=1002)
    cluster.add(pod("never"), at=1e6)
    cluster.run(until=1005)
    assert cluster.runs["cut"].placed is None
    cluster.run()
    assert {uid: (run.arrived, run.placed, run.ended) for uid, run in cluster.runs.items()} == {
        "short": (1000, 1000, 1010),
        "cut": (1001, 1010, 1033),
        "endless": (1002, 1033, None),
        "never": (1e6, None, None),
    }
    assert cluster.refusal(pod("never")).why == "Unschedulable"


def test_it_stops_although_a_timer_repeats_for_ever():
    cluster, calls = one_core(), []

    def again(_):
        calls.append(cluster.now)
        assert len(calls) < 1000
        cluster.engine.timers.call_later(600, again, None)

    cluster.add(pod("late"), at=1e9)
    cluster.engine.timers.call_later(0, again, None)
    cluster.run()
    assert cluster.runs["late"].placed == 1e9
    assert len(calls) > 10
