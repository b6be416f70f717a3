"""Reservations for gangs and under a max, and their lapse."""

from tests.cluster import gangs
from tests.cluster.world import queue, queue_file

A, B = {"queue": "root.a"}, {"queue": "root.b"}
SOON = {"service.reservationDelay": "100ms"}


def test_a_gang_collects_its_nodes(world):
    world.configure(queue_file(queue("a"), queue("b")), keys=SOON)
    replica = world.start()
    for name in ("n1", "n2"):
        world.node(name)
        world.pod(f"on-{name}", 3, **A)
        world.binds(f"on-{name}")
    gangs.create_gang(world, "train", 2, cpu=4, **A)
    replica.wait_for("reserved_nodes", 2)
    world.pod("small", **B)
    world.shows("small", "2 node(s) were reserved")
    world.finish("on-n1")
    world.finish("on-n2")
    replica.wait_for_cores(8, "root.a")
    assert world.node_of("small") is None


def test_room_under_a_max_yields_to_a_higher_priority_and_lapses(world):
    settings = SOON | {"service.reservationTimeout": "8s"}
    world.configure(queue_file(queue("a", max=4)), keys=settings)
    urgent = {"metadata": {"name": world.work}, "value": 5, "preemptionPolicy": "Never"}
    world.create("/apis/scheduling.k8s.io/v1/priorityclasses", urgent)
    replica = world.start()
    world.node(cpu=100)
    world.pod("old", 2, **A)
    world.binds("old")
    world.pod("large", 4, **A)
    replica.wait_for("reservations", 1)
    world.pod("small", **A)
    world.shows("small", f"for pod {world.work}/large", "QuotaSpokenFor")
    world.pod("urgent", priorityClassName=world.work, **A)
    world.binds("urgent")
    world.binds("small")
    assert world.node_of("large") is None
