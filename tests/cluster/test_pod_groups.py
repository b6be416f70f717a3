"""Gangs that a PodGroup declares, and the jobs of the example files in every dialect."""

import time

import pytest

from tests.cluster import operators
from tests.cluster.gangs import (
    PLUGINS,
    VOLCANO,
    YUNIKORN,
    bound,
    create_group,
    groups,
    in_group,
    install_definitions,
    names,
    phase_of,
    remove_definitions,
    wait_for_stand_ins,
)
from tests.cluster.proxy import after, fail
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import NODES, queue, queue_file


@pytest.fixture(scope="module", autouse=True)
def _definitions(plane):
    install_definitions(plane.api)
    yield
    remove_definitions(plane.api)


def test_a_replacement_does_not_wait_for_a_new_gang(world):
    world.node()
    replica = world.start()
    member = in_group(PLUGINS, "g")
    world.many_pods("g", 4, **member)
    # The group comes after its pods, and so their age cannot tell that they are its own.
    eventually(world.tally, {"WaitingForGang": 4})
    time.sleep(1)
    create_group(world, PLUGINS, "g", 4)
    eventually(world.tally, {"bound": 4})

    for name, phase in (("g-0", "Succeeded"), ("g-1", "Succeeded"), ("g-2", "Failed")):
        world.finish(name, phase)
    world.pod("again", **member)
    world.binds("again")
    replica.wait_for_cores(2)

    world.finish("g-3")
    world.finish("again", "Failed")
    replica.wait_for("gangs", 0)
    world.pod("last", **member)
    world.binds("last")

    # The successes of an earlier group of this name excuse nobody.
    world.finish("last")
    world.api.delete(f"{groups(world, PLUGINS)}/g")
    create_group(world, PLUGINS, "g", 4)
    world.pod("rerun", **member)
    world.shows("rerun", "waits for 4 pods", "WaitingForGang")
    stays(lambda: world.node_of("rerun"), None)


def test_a_dry_run_counts_the_members_that_have_succeeded(world):
    world.node()
    create_group(world, PLUGINS, "g", 2)
    world.pod("done", nodeName="n1", **in_group(PLUGINS, "g"))
    world.finish("done", "Succeeded")
    world.pod("again", **in_group(PLUGINS, "g"))
    shadow = world.start("--dry-run")
    eventually(lambda: shadow.logged("again would be bound"))


def test_volcano_groups_are_claimed_only_on_request(world, proxy):
    world.node()
    world.start(proxy=proxy)
    for name in ("podless", "done", "unclaimed"):
        create_group(world, VOLCANO, name, 1)
    world.api.patch(f"{groups(world, VOLCANO)}/done", {"status": {"phase": "Completed"}})
    world.pod("unclaimed", **in_group(VOLCANO, "unclaimed"))
    world.binds("unclaimed")
    stays(lambda: proxy.seen("phase"), [])

    world.configure(keys={"service.claimVolcanoGroups": "true"})
    eventually(lambda: phase_of(world, "podless"), "Inqueue")
    eventually(lambda: len(proxy.seen("phase")), 2)

    # A write that is slow must not undo the next one.
    proxy.on("phase", after(lambda: eventually(lambda: bound(world) >= names("g", 2))), times=1)
    proxy.on("phase", fail(500), times=1)
    create_group(world, VOLCANO, "g", 2)
    world.many_pods("g", 2, **in_group(VOLCANO, "g"))
    eventually(lambda: phase_of(world, "g"), "Running")
    stays(lambda: [phase_of(world, name) for name in ("g", "done")], ["Running", "Completed"], 1.2)


@pytest.mark.parametrize(
    ("operator", "dialects"),
    [
        (operators.spark, (YUNIKORN, PLUGINS, VOLCANO)),
        (operators.ray, (YUNIKORN, PLUGINS, VOLCANO)),
        (operators.kubeflow, (PLUGINS, VOLCANO)),
    ],
    ids=["spark", "ray", "kubeflow"],
)
def test_an_example_starts_whole_in_every_dialect(world, operator, dialects):
    def create(pods, **metadata):
        for pod in pods:
            pod["metadata"] |= {"namespace": world.work, **metadata}
        return world.api.create_many(world.pods, pods)

    def resize(cores):
        world.api.patch(f"{NODES}/n1/status", {"status": {"allocatable": {"cpu": str(cores)}}})
        replica.wait_for("cluster_allocatable", cores, resource="cpu")

    world.configure(queue_file(queue("pipelines")), keys={"service.claimVolcanoGroups": "true"})
    world.node()
    replica = world.start(*(f"--scheduler-name={name}" for name in operators.SCHEDULER_NAMES))
    for dialect in dialects:
        print("Dialect:", dialect)
        job = operator(dialect)
        size, cores = 1 + len(job.others), operators.cores([job.leader, *job.others])
        resize(cores - 1)
        if job.group_spec:
            create_group(world, dialect, job.group_name, 0, **job.group_spec)
        if dialect == VOLCANO:
            eventually(lambda name=job.group_name: phase_of(world, name), "Inqueue")
        leader, *_ = create([job.leader] if job.is_staged else [job.leader, *job.others])
        name = leader["metadata"]["name"]
        if job.is_staged:
            # Where only the total is known, the pieces are no larger than the driver.
            wait_for_stand_ins(world, size - 1 if dialect == YUNIKORN else cores - 1)
            world.waits(name, "Unschedulable")
        else:
            eventually(world.tally, {"Unschedulable": size})

        resize(cores)
        world.binds(name)
        replica.wait_for_cores(cores, operators.QUEUE)
        if job.is_staged:
            owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "controller": True}
            create(job.others, ownerReferences=[owner | {"uid": leader["metadata"]["uid"]}])
        eventually(world.tally, {"bound": size})
        replica.wait_for("holds", 0)
        assert replica.cores(operators.QUEUE) == cores
        assert replica.metric("queue_apps", queue=operators.QUEUE, state="running") == 1
        for each in world.all_pods():
            world.delete(each)
        replica.wait_for_cores(0)
