"""Which pods a question is about."""

import pytest

from scheduler.engine.why.subjects import answer, finished_app
from tests.batch.sim import Batch, pod, pods
from tests.engine import manifests as k8s

JOB, HASH = "batch.kubernetes.io/job-name", "pod-template-hash"


def owned(name, kind, owner, **labels):
    reference = {"kind": kind, "name": owner, "uid": owner, "controller": True}
    return pod(name, {"metadata": {"ownerReferences": [reference]}}, k8s.labelled(**labels), cpu=9)


@pytest.mark.parametrize(
    ("kind", "name", "found"),
    [
        ("deployment", "web", 2),
        ("replicaset", "web-5d4f", 1),
        ("replicaset", "api-5d4f", 0),
        ("job", "nightly-29981700", 1),
        ("cronjob", "nightly", 2),
        ("cronjob", "night.*", 0),
    ],
)
def test_a_controller_stands_for_its_pods(kind, name, found):
    jobs = ("nightly-29981700", "nightly-29983140", "nightly-2", "nightly-b-29981700")
    sim = Batch()
    sim.send(
        *(owned(f"j{n}", "Job", job, **{JOB: job}) for n, job in enumerate(jobs)),
        *(owned(f"w{h}", "ReplicaSet", f"web-{h}", **{HASH: h}) for h in ("5d4f", "77c9")),
    )
    told = answer(sim.engine, "default", kind, name)
    assert (told.waiting if told else 0) == found


def test_an_app_is_finished_from_the_end_of_its_last_pod():
    sim = Batch()
    sim.send(*pods("p", 2))
    (app,) = sim.engine.apps.by_id.values()
    sim.finish("p0")
    assert finished_app(sim.engine, "default", app.id) is None
    sim.wait(10)
    sim.finish("p1")
    end = sim.engine.timers.now
    for state in ("completing", "completed"):
        finished = finished_app(sim.engine, "default", app.id).finished
        assert (finished.queue, finished.at) == ("root.a", end), state
        assert finished_app(sim.engine, "other", app.id) is None
        sim.wait(60)
    assert not sim.engine.apps.by_id
