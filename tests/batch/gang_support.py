"""What the tests of gangs share."""

import pytest

from scheduler.model import events as ev
from tests.batch.sim import VOLCANO, gang, group, in_group, noted, pod, role, task_groups
from tests.engine import manifests as k8s

MINUTE = "placeholderTimeoutInSeconds=60"
HARD_MINUTE = f"{MINUTE} gangSchedulingStyle=Hard"
CORDONED = {"spec": {"unschedulable": True}}
RACK = "example.com/rack"


def names(prefix, number):
    return {f"{prefix}{index}" for index in range(number)}


def of_sizes(name, sizes, *patches, **fields):
    """A PodGroup, and one pod for each number of cores."""
    members = (
        pod(f"{name}{index}", in_group(name), *patches, cpu=cpu, **fields)
        for index, cpu in enumerate(sizes)
    )
    return [group(name, len(sizes), scheduleTimeoutSeconds=60), *members]


def yunikorn(name, size, *patches, **fields):
    return gang(name, size, *patches, parameters=MINUTE, **fields)


def coscheduling(name, size, *patches, cpu=1, **fields):
    return of_sizes(name, [cpu] * size, *patches, **fields)


def volcano(name, size, *patches, **fields):
    joined = in_group(name, VOLCANO)
    members = (pod(f"{name}{index}", joined, *patches, **fields) for index in range(size))
    return [group(name, size, VOLCANO), *members]


any_dialect = pytest.mark.parametrize("make", [yunikorn, coscheduling, volcano])


def driver(executors, cpu=1, *patches, parameters=MINUTE, **template):
    """Pod g99, of one core, which declares executors that come later."""
    declared = task_groups(parameters, driver=(1, 1), executor=(executors, cpu, template))
    return pod("g99", declared, role("driver"), *patches)


def executor(index, *patches, cpu=1):
    return pod(f"g{index}", role("executor"), *patches, cpu=cpu)


def requiring(key=k8s.ZONE):
    return noted(**{"fairlead/required-topology": key})


def preferring(key=k8s.ZONE):
    return noted(**{"fairlead/preferred-topology": key})


def restart(sim):
    return sim.restarted()


def lose_and_regain_lead(sim):
    sim.send(ev.LeadershipChanged(False))
    sim.send(ev.LeadershipChanged(True))
    return sim


any_takeover = pytest.mark.parametrize("take_over", [restart, lose_and_regain_lead])


def refuse(sim, *uids):
    def answer(bind):
        uid = bind.pod.uid
        return [ev.BindRefused(uid, "denied")] if uid in uids else sim.accept(bind)

    sim.answer = answer


def ignore(sim, *uids):
    sim.answer = lambda bind: [] if bind.pod.uid in uids else sim.accept(bind)


def held_nodes(sim):
    """Sorted, with a dash for a hold that has no node."""
    grants = sim.engine.ledger.grants
    hosts = (grants[hold.pod.uid].host.name or "-" for hold in sim.engine.holds.roles)
    return " ".join(sorted(hosts))


def zones(sim, prefix="g"):
    return "".join(sorted({sim.pods[uid].node[0] for uid in sim.bound(prefix)}))
