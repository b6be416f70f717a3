"""Two replicas under the chart's account, with everything going wrong at once.

FAIRLEAD_CHAOS=SEED:SECONDS picks another run. A seed fixes the dice, but not the timing.
"""

import os
import random
import time
from collections import Counter

import pytest
import urllib3

from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.cluster import wait_for_policy
from tests.cluster.account import GUARDS, RIGHTS, Account
from tests.cluster.chaos_faults import Pair
from tests.cluster.chaos_judge import (
    JOB,
    SIZE,
    Judge,
    live_pods,
    unfinished_business,
    wrong_metrics,
)
from tests.cluster.chaos_load import QUEUES, Load
from tests.cluster.gangs import install_definitions
from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file, scheduled_condition

SEED, SECONDS = map(int, os.environ.get("FAIRLEAD_CHAOS", "1:25").split(":"))
TURN_SECONDS = 0.1
# A takeover, a silent watch and a gang's timeout may follow each other.
RECOVERY_SECONDS = 90


@pytest.fixture(scope="module")
def plane():
    """Not the shared one, since the chart's policies reach every namespace."""
    with ControlPlane() as running:
        install_definitions(running.api)
        yield running


def loose_ends(world, load, pair, judge):
    pair.tend()
    load.tend()
    pods = live_pods(world)
    found = unfinished_business(pods, load.nodes, judge.limits)
    try:
        for replica in pair.replicas:
            found += wrong_metrics(replica, pods, QUEUES)
            found += ["a replica is not ready"] * (replica.get("/readyz").status != 200)
        counts = [each.metric("waiting_pods") for each in pair.replicas if each.metric("leader")]
    except urllib3.exceptions.HTTPError:
        return ["a replica does not listen"]
    waiting = sum(not pod.node for pod in pods)
    return found if counts == [waiting] else [*found, f"{waiting} pods wait, leaders say {counts}"]


def test_the_checks_can_fail(world):
    def pod(name, cores, job=None, size=1, **fields):
        labels = {JOB: job or name, SIZE: str(size)}
        world.pod(name, cores, queue="root.q", user="first", labels=labels, **fields)

    judge = Judge(world)
    for account, cores in {"n1": 2, "n2": 8, "root.q": 4, "first in root.q": 3}.items():
        judge.limit(account, cores)
    world.configure(queue_file(queue("q")))
    pod("within", 2, nodeName="n1")
    pod("gang-0", 1, job="gang", size=2)
    world.bind("gang-0", "n1")
    pod("beyond", 2, nodeName="n2")
    judge.close()
    assert judge.violations == [
        "gang-0 takes n1 above 2 cores",
        "beyond takes root.q above 4 cores",
        "beyond takes first in root.q above 3 cores",
    ]

    pod("gang-1", 1, job="gang", size=2)
    pod("small", 1)
    pod("large", 7)
    pods = live_pods(world)
    assert set(unfinished_business(pods, ["n2"], {"n2": 8})) == {
        "gang is split",
        "small fits and waits",
        *(f"{name} shows None" for name in ("gang-1", "small", "large")),
    }

    replica = world.start()
    eventually(lambda: wrong_metrics(replica, pods, ["root.q"]), [])
    world.delete("within")
    wrong = ["the usage of root.q reads 3.0, not 5"]
    eventually(lambda: wrong_metrics(replica, pods, ["root.q"]), wrong)


def test_chaos(world):
    dice, tally = random.Random(SEED), Counter()
    account = Account(world, RIGHTS + GUARDS)
    wait_for_policy(world.plane)
    judge = Judge(world)
    load = Load(world, judge, dice, tally)
    pair = Pair(world, account, dice, tally)
    for _ in range(12):
        load.submit_pod()
        load.submit_gang()

    calm_at = time.monotonic() + SECONDS
    while time.monotonic() < calm_at and not (judge.violations or pair.violations):
        for step in (load.act, load.tend, pair.act, pair.tend):
            step()
        time.sleep(TURN_SECONDS)

    pair.calm_down()
    settled = 0
    # Several looks in a row, since a preemption may be about to begin.
    while settled < 5 and time.monotonic() < calm_at + RECOVERY_SECONDS:
        found = loose_ends(world, load, pair, judge)
        settled = 0 if found else settled + 1
        time.sleep(0.3)
    tally["seconds to settle"] = round(time.monotonic() - calm_at)
    judge.close()
    print(f"Seed {SEED}: {judge.binds} binds in {judge.events} pod events; {dict(tally)}")
    if found:
        for name, pod in world.all_pods().items():
            print(name, pod["spec"].get("nodeName"), scheduled_condition(pod).get("message", ""))
    assert not (faults := judge.violations + pair.violations + found), "\n".join(faults)
    assert judge.binds >= 10
    assert not any(replica.logged("forbidden") for replica in world.replicas)
