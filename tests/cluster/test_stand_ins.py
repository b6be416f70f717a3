"""The pods that show autoscalers a gang's missing members."""

from scheduler.sandbox.api import ApiError
from tests.cluster.autoscaler import Autoscaler
from tests.cluster.gangs import (
    STAND_IN,
    bound,
    in_task_group,
    stand_ins,
    task_group,
    wait_for_stand_ins,
)
from tests.cluster.proxy import after, fail
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import NAMESPACES, queue, queue_file

POOL = {"pool": "batch"}
TAINT = {"key": "batch", "value": "yes", "effect": "NoSchedule"}


def test_stand_ins_look_like_the_members_and_go_before_the_first_bind(world, proxy):
    placement = {"nodeSelector": POOL, "tolerations": [TAINT]}
    workers = task_group("worker", 3, labels={"role": "worker"}, **placement)
    gpu = {"example.com/gpu": "1"}
    workers["minResource"] = {"cpu": "1500m", "memory": "1Gi", **gpu}
    declared = in_task_group("g", "driver", task_group("driver", 1), workers)
    world.configure(queue_file(queue("q")), keys={"service.placeholderImage": "mirror/pause:1"})
    world.node("small", cpu=3)
    proxy.on("POST", fail(500), times=1)
    world.start(proxy=proxy)
    driver = world.pod("driver", queue="root.q", **declared)["metadata"]

    for pod in wait_for_stand_ins(world, 3).values():
        spec, (owner,) = pod["spec"], pod["metadata"]["ownerReferences"]
        (container,) = spec["containers"]
        assert (owner["name"], owner["uid"]) == ("driver", driver["uid"])
        assert pod["metadata"]["labels"]["role"] == "worker"
        assert (spec["nodeSelector"], spec["tolerations"][0]) == (POOL, TAINT)
        assert container["image"] == "mirror/pause:1"
        assert container["resources"]["requests"] == {"cpu": "1500m", "memory": str(2**30), **gpu}
    world.waits("driver", "Unschedulable")

    # A member that arrives speaks for itself, and a stand-in that is lost is made again.
    world.pod("worker", "1500m", "1Gi", requests=gpu, **in_task_group("g", "worker"), **placement)
    lost, _ = wait_for_stand_ins(world, 2).values()
    world.delete(lost["metadata"]["name"])
    wait_for_stand_ins(world, 2)

    pool = {"labels": POOL, "taints": [TAINT]}
    world.node("first", extra={"example.com/gpu": 2}, **pool)
    stays(lambda: bound(world), set())
    left_at_bind = []
    proxy.on("bind", after(lambda: left_at_bind.append(stand_ins(world))))
    world.node("second", extra={"example.com/gpu": 1}, **pool)
    eventually(world.states, {"driver": "bound", "worker": "bound"})
    assert left_at_bind == [{}, {}]
    assert world.events("StandInRefused") == []


def test_a_restart_keeps_stand_ins_and_removes_orphans(world, proxy):
    replica = world.start()
    declared = task_group("driver", 1), task_group("worker", 2)
    world.pod("kept", **in_task_group("kept", "driver", *declared))
    kept = wait_for_stand_ins(world, 2)
    world.pod("gone", **in_task_group("gone", "driver", *declared))
    wait_for_stand_ins(world, 4)
    replica.stop()
    # No garbage collector runs here.
    world.delete("gone")
    world.pod("lookalike", scheduler="other", labels={STAND_IN: "x"})

    # A slow list keeps the engine from asking for them for longer than an orphan is spared.
    slow = proxy.on("list nodes", fail(503))
    world.launch(proxy=proxy)
    eventually(lambda: proxy.seen("watch pods"))
    stays(lambda: proxy.seen("DELETE"), [], seconds=5.3)
    slow.lift()
    lookalike = world.get("lookalike")["metadata"]["uid"]
    eventually(lambda: set(stand_ins(world)), {*kept, lookalike})
    assert (len(proxy.seen("DELETE")), proxy.seen("POST")) == (2, [])

    world.delete("kept")
    eventually(lambda: set(world.all_pods()), {"lookalike"})


def test_a_refused_stand_in_is_reported_and_does_not_hold_the_gang_up(world):
    def is_refused():
        try:
            world.api.create(f"{world.pods}?dryRun=All", world.manifest("probe"))
        except ApiError as error:
            return "exceeded quota" in error.message

    declared = task_group("driver", 1), task_group("worker", 2)
    world.pod("driver", **in_task_group("g", "driver", *declared))
    quotas, one = f"{NAMESPACES}/{world.work}/resourcequotas", {"pods": "1"}
    world.create(quotas, {"metadata": {"name": "few"}, "spec": {"hard": one}})
    world.api.patch(f"{quotas}/few/status", {"status": {"hard": one, "used": one}})
    eventually(is_refused)
    world.start()

    (event,) = eventually(lambda: world.events("StandInRefused", "driver"))
    assert event["type"] == "Warning"
    assert "gang g" in event["note"] and "exceeded quota: few" in event["note"]
    world.node()
    world.binds("driver")


def test_a_gang_grows_a_cluster_from_no_nodes(world):
    autoscaler = Autoscaler(world, cores=4, labels=POOL)
    replica = world.start()
    declared = [task_group(*each, 4, nodeSelector=POOL) for each in (("driver", 1), ("worker", 3))]
    world.pod("driver", 4, nodeSelector=POOL, **in_task_group("g", "driver", *declared))
    autoscaler.run_until(lambda: len(autoscaler.nodes), 4)
    assert autoscaler.removed == 0
    world.binds("driver")
    assert stand_ins(world) == {}

    # The workers are late, and the nodes that are held for them look empty.
    autoscaler.run_until(lambda: len(autoscaler.nodes), 1)
    assert replica.metric("holds") == 3
    world.many_pods("worker", 3, 4, nodeSelector=POOL, **in_task_group("g", "worker"))
    autoscaler.run_until(world.tally, {"bound": 4})
    assert (len(autoscaler.nodes), replica.metric("holds")) == (4, 0)

    for name in world.all_pods():
        world.finish(name)
    autoscaler.run_until(lambda: autoscaler.nodes, {})
