"""Queue b's pods run on borrowed room, which queue a takes back."""

from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file

A, B = {"queue": "root.a"}, {"queue": "root.b"}
# Long enough for several searches for victims.
QUIET_SECONDS = 0.7


def rivals(guaranteed):
    soon = {"preemption.delay": "100ms"}
    return queue_file(queue("a", guaranteed=guaranteed, properties=soon), queue("b"))


def run(world, *names, cpu=1, node="n1", **fields):
    """Running pods of queue b. The last is the newest, and so the first victim."""
    for name in names:
        world.pod(name, cpu, nodeName=node, **(B | fields))
    sync_pods(world.api)


def evicted(world):
    pods = world.all_pods().items()
    return {name for name, pod in pods if "deletionTimestamp" in pod["metadata"]}


def wait_for_victims(world, number):
    __tracebackhide__ = True
    eventually(lambda: len(evicted(world)), number)
    return evicted(world)


def clear(world, replica):
    """Remove every pod, those that wait first."""
    for name, _ in sorted(world.states().items(), key=lambda item: item[1] == "bound"):
        world.delete(name)
    replica.wait_for_cores(0)
