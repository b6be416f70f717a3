"""A small cluster autoscaler for one pool of equal nodes. It knows of cores and of nothing else."""

import time
from itertools import count

from scheduler.model.resources import CPU, parse_amount
from tests.cluster.waiting import eventually
from tests.cluster.world import NODES, scheduled_condition

SCAN_SECONDS = 0.15
# Fewer than it takes to grow the pool, so nodes that no pod speaks for are lost on the way.
IDLE_SCANS = 2


class Autoscaler:
    def __init__(self, world, cores, labels):
        self._world, self._cores, self._labels = world, cores, labels
        self._numbers = count()
        # For each node, the number of scans since it was last of use.
        self.nodes = {}
        self.removed = 0

    def run_until(self, read, expected):
        __tracebackhide__ = True

        def scan_and_read():
            self._scan()
            time.sleep(SCAN_SECONDS)
            return read()

        eventually(scan_and_read, expected)

    def _scan(self):
        pods = self._world.all_pods().values()
        pods = [pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")]
        free, is_short = dict.fromkeys(self.nodes, 1000 * self._cores), False
        for pod in pods:
            if pod["spec"].get("nodeName") in free:
                free[pod["spec"]["nodeName"]] -= _millicores(pod)
        # Like the real one, it packs waiting pods onto the nodes that it has before it adds any.
        for pod in filter(self._asks_for_a_node, pods):
            if node := next((name for name in free if free[name] >= _millicores(pod)), None):
                free[node] -= _millicores(pod)
            else:
                is_short = True
        for name, millicores in free.items():
            self.nodes[name] = self.nodes[name] + 1 if millicores == 1000 * self._cores else 0
            if self.nodes[name] >= IDLE_SCANS:
                self._world.api.delete(f"{NODES}/{name}")
                del self.nodes[name]
                self.removed += 1
        if is_short:
            name = f"scaled-{next(self._numbers)}"
            self._world.node(name, self._cores, labels=self._labels)
            self.nodes[name] = 0

    def _asks_for_a_node(self, pod):
        is_marked = scheduled_condition(pod).get("reason") == "Unschedulable"
        return is_marked and pod["spec"].get("nodeSelector", {}).items() <= self._labels.items()


def _millicores(pod):
    return parse_amount(CPU, pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
