"""Who is evicted, and who gets the room."""

import yaml

from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.gangs import bound, create_gang, names
from tests.cluster.victims import QUIET_SECONDS, A, B, clear, evicted, rivals, run, wait_for_victims
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import queue, queue_file


def test_only_a_complete_placement_evicts_and_only_the_shortfall(world):
    world.configure(rivals(8))
    world.node("n1")
    world.node("n2")
    run(world, "b-0", "b-1", cpu=2)
    run(world, "b-2", cpu=2, node="n2")
    run(world, "foreign", cpu=2, node="n2", scheduler="default-scheduler")
    replica = world.start()
    create_gang(world, "g", 2, cpu=4, **A)
    world.waits("g-1", "Unschedulable")
    stays(lambda: evicted(world), set(), QUIET_SECONDS)
    world.finish("foreign")
    assert wait_for_victims(world, 3) == names("b", 3)
    (event,) = eventually(lambda: world.events("Preempted", "b-0"))
    assert f"for gang {world.work}/g," in event["note"]
    assert replica.metric("gangs", state="pledged") == 1
    sync_pods(world.api)
    eventually(lambda: bound(world), {"foreign", *names("g", 2)})
    clear(world, replica)

    world.node("large", cpu=8)
    run(world, *names("small", 6), node="large")
    replica.wait_for_cores(6)
    world.pod("p", 5, **A)
    victims = wait_for_victims(world, 3)
    world.waits("p", "WaitingForVictims")
    for name in victims:
        (event,) = eventually(lambda name=name: world.events("Preempted", name))
        assert event["regarding"]["uid"] == world.get(name)["metadata"]["uid"]
        assert event["note"] == (
            f"Preempted for pod {world.work}/p, because queue root.a is below its guarantee."
        )
    sync_pods(world.api)
    assert world.binds("p") == "large"
    assert set(world.all_pods()) == {"p", *(names("small", 6) - victims)}
    assert replica.metric("evictions_total", cause="guarantee") == 6
    assert replica.metric("evictions_total") == 6


def test_freed_room_belongs_to_the_preemptor_even_after_a_restart(world):
    world.configure(rivals(4))
    world.node()
    run(world, "b-0", "b-1", cpu=2)
    replica = world.start()
    world.pod("p", 4, **A)
    wait_for_victims(world, 2)
    world.delete("b-0")
    world.pod("b-2", 2, **B)
    world.waits("b-2", "Unschedulable")
    # The next process counts the preemptor's delay from the end of its creation second.
    stays(lambda: bound(world), {"b-1"}, seconds=1.1)
    replica.stop()

    replica = world.start()
    stays(lambda: bound(world), {"b-1"}, QUIET_SECONDS)
    world.delete("b-1")
    world.pod("b-3", 2, **B)
    eventually(world.states, {"p": "bound", "b-2": "Unschedulable", "b-3": "Unschedulable"})
    assert (replica.metric("evictions_total"), len(world.events("Preempted"))) == (0, 2)


def test_a_victim_gang_goes_whole(world):
    world.configure(rivals(4))
    world.node("n1")
    world.node("n2")
    replica = world.start()
    for app in "xy":
        create_gang(world, app, 2, cpu=2, **B)
        assert {world.binds(name) for name in names(app, 2)} == {"n1", "n2"}
    sync_pods(world.api)
    world.many_pods("p", 2, 2, **A)
    assert wait_for_victims(world, 2) in (names("x", 2), names("y", 2))
    sync_pods(world.api)
    assert {world.binds(name) for name in names("p", 2)} == {"n1", "n2"}
    assert (evicted(world), replica.metric("evictions_total")) == (set(), 2)


def test_disruption_budgets_hold(world):
    def status():
        return world.api.get(f"{budgets}/pdb")["status"]

    budgets = f"/apis/policy/v1/namespaces/{world.work}/poddisruptionbudgets"
    controller = world.plane.start_controller_manager("disruption")
    try:
        world.configure(rivals(2))
        world.node()
        run(world, "bare")
        run(world, *names("covered", 3), labels={"covered": "yes"})
        spec = {"minAvailable": 3, "selector": {"matchLabels": {"covered": "yes"}}}
        world.create(budgets, {"metadata": {"name": "pdb"}, "spec": spec})
        replica = world.start()
        eventually(lambda: status()["currentHealthy"], 3)
        world.pod("p", 2, **A)
        world.waits("p", "Unschedulable")
        stays(lambda: evicted(world), set(), QUIET_SECONDS)

        world.api.patch(f"{budgets}/pdb", {"spec": {"minAvailable": 2}})
        victims = wait_for_victims(world, 2)
        assert len(victims & names("covered", 3)) == 1
        for name in victims:
            conditions = world.get(name)["status"]["conditions"]
            assert "EvictionByEvictionAPI" in [each.get("reason") for each in conditions]
        sync_pods(world.api)
        world.binds("p")
        assert replica.metric("evictions_refused_total") == 0
    finally:
        controller.kill()


def test_a_lowered_max_and_a_daemon_set_evict_where_that_is_switched_on(world):
    def configure(cores, **keys):
        capped = queue("b", max=cores, properties={"quota.preemption.delay": "100ms"})
        file = yaml.safe_load(queue_file(queue("a"), capped))
        file["partitions"][0]["preemption"] = {"quotapreemptionenabled": True}
        world.configure(yaml.safe_dump(file), **keys)

    configure(4)
    world.node()
    run(world, *names("b", 4))
    replica = world.start()
    configure(3)
    (victim,) = wait_for_victims(world, 1)
    (event,) = eventually(lambda: world.events("Preempted", victim))
    assert "queue root.b is above its max" in event["note"]
    sync_pods(world.api)

    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1"}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    metadata = {"ownerReferences": [owner | {"controller": True}]}
    world.pod("agent", 2, metadata=metadata, affinity={"nodeAffinity": required}, **A)
    world.waits("agent", "Unschedulable")
    stays(lambda: evicted(world), set(), QUIET_SECONDS)
    configure(3, keys={"service.daemonSetNamespaces": world.work})
    wait_for_victims(world, 1)
    sync_pods(world.api)
    world.binds("agent")
    assert [replica.metric("evictions_total", cause=c) for c in ("quota", "daemonset")] == [1, 1]
