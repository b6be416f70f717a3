"""The definitions of PodGroup may be absent, come, go, or be out of our reach."""

import pytest

from tests.cluster.gangs import (
    PLUGINS,
    VOLCANO,
    bound,
    create_group,
    in_group,
    install_definitions,
    names,
    remove_definitions,
)
from tests.cluster.proxy import as_user, fail
from tests.cluster.waiting import eventually, stays


@pytest.fixture(autouse=True)
def _no_definitions_left(plane):
    yield
    remove_definitions(plane.api)


def test_definitions_come_and_go_while_the_scheduler_runs(world):
    world.node(cpu=8)
    replica = world.start()
    world.many_pods("p", 2, **in_group(PLUGINS, "p"))
    world.many_pods("v", 2, **in_group(VOLCANO, "v"))
    world.pod("plain")
    eventually(world.tally, {"WaitingForGang": 4, "bound": 1})
    assert replica.metric("api_errors_total", operation="groups") is None

    install_definitions(world.api)
    create_group(world, PLUGINS, "p", 2)
    create_group(world, VOLCANO, "v", 3)
    world.shows("v-0", "waits for 3 pods", "WaitingForGang")
    eventually(lambda: bound(world), {"plain", *names("p", 2)})

    remove_definitions(world.api)
    world.shows("v-0", "PodGroup", "WaitingForGang")
    world.pod("v-2", **in_group(VOLCANO, "v"))
    world.pod("later")
    eventually(world.tally, {"WaitingForGang": 3, "bound": 4})
    assert replica.cores() == 4


def test_a_passing_fault_delays_the_start_and_a_refusal_only_the_groups(world, proxy):
    install_definitions(world.api)
    world.node()
    world.many_pods("g", 2, **in_group(PLUGINS, "g"))
    world.pod("plain")
    forbidden = proxy.on("groups", as_user("nobody"))
    fault = proxy.on("groups", fail(503))
    replica = world.launch(proxy=proxy)
    create_group(world, PLUGINS, "g", 2)
    eventually(proxy.is_watching)
    stays(lambda: bound(world), set())

    fault.lift()
    eventually(world.tally, {"WaitingForGang": 2, "bound": 1})
    assert replica.metric("api_errors_total", operation="groups", code="403")
    forbidden.lift()
    eventually(world.tally, {"bound": 3})
    assert len(replica.logged("podgroups.scheduling.x-k8s.io is forbidden")) == 1
