"""Judges a chaos run from the API server's own objects, with none of the scheduler's code."""

import json
import threading
import time
from collections import Counter, defaultdict
from typing import NamedTuple

import urllib3

from scheduler.sandbox.objects import QUEUE_LABEL, USER_ANNOTATION
from tests.cluster.world import scheduled_condition

JOB, SIZE = "chaos/job", "chaos/size"
LASTING_REASONS = ("Unschedulable", "QuotaSpokenFor", "QueueMax", "UserLimit")
# A replica may go by a limit that has been lowered until it finds its watch silent.
_GRACE_SECONDS = 25


class Pod(NamedTuple):
    name: str
    job: str
    # How many pods of the job must start together.
    size: int
    cores: int
    queue: str
    user: str
    node: str | None
    reason: str | None

    def accounts(self):
        parts = self.queue.split(".")
        queues = [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
        return [*queues, f"{self.user} in {self.queue}"]


def read_pod(body):
    metadata, spec = body["metadata"], body["spec"]
    labels = metadata["labels"]
    return Pod(
        metadata["name"],
        labels[JOB],
        int(labels[SIZE]),
        int(spec["containers"][0]["resources"]["requests"]["cpu"]),
        labels[QUEUE_LABEL],
        json.loads(metadata["annotations"][USER_ANNOTATION])["user"],
        spec.get("nodeName"),
        scheduled_condition(body).get("reason"),
    )


def is_live(body):
    """A terminating pod still holds its room."""
    is_work = body["spec"]["schedulerName"] == "fairlead"
    return is_work and body["status"]["phase"] in ("Pending", "Running")


def live_pods(world):
    return [read_pod(body) for body in world.all_pods().values() if is_live(body)]


def usage_of(pods):
    used = Counter()
    for pod in pods:
        if pod.node:
            used.update(dict.fromkeys([pod.node, *pod.accounts()], pod.cores))
    return used


class Judge:
    """Checks every bind, in the order in which the API server stored them."""

    def __init__(self, world):
        self.violations, self.binds, self.events = [], 0, 0
        # In cores, by node, queue path, or "<user> in <queue>".
        self.limits = {}
        self._former_limits = defaultdict(list)
        self._pods = {}
        self._world = world
        self._version = world.api.get(world.pods)["metadata"]["resourceVersion"]
        self._is_closed = False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def limit(self, account, cores):
        """Call it before the cluster changes."""
        if account in self.limits:
            until = time.monotonic() + _GRACE_SECONDS
            self._former_limits[account].append((until, self.limits[account]))
        self.limits[account] = cores

    def close(self):
        """Returns once every event up to now is judged."""
        assert self._thread.is_alive(), "the judge has lost its watch"
        self._is_closed = True
        self._thread.join()

    def _follow(self):
        plane, is_last = self._world.plane, False
        headers = {"Authorization": f"Bearer {plane.token}"}
        with urllib3.connection_from_url(plane.url, ca_certs=plane.ca_file) as pool:
            while not is_last:
                is_last = self._is_closed
                query = f"watch=true&timeoutSeconds=1&resourceVersion={self._version}"
                path = f"{self._world.pods}?{query}"
                for line in pool.request("GET", path, headers=headers, preload_content=False):
                    self._see(json.loads(line))

    def _see(self, event):
        body = event["object"]
        self._version, uid = body["metadata"]["resourceVersion"], body["metadata"]["uid"]
        self.events += 1
        before = self._pods.pop(uid, None)
        if event["type"] == "DELETED" or not is_live(body):
            return
        pod = self._pods[uid] = read_pod(body)
        # Only a bind adds to any usage.
        if pod.node and not (before and before.node):
            self.binds += 1
            used = usage_of(self._pods.values())
            for account in (pod.node, *pod.accounts()):
                if used[account] > (most := self._most(account)):
                    self.violations.append(f"{pod.name} takes {account} above {most} cores")

    def _most(self, account):
        recent = [n for until, n in self._former_limits[account] if until > time.monotonic()]
        return max([self.limits.get(account, float("inf")), *recent])


def unfinished_business(pods, nodes, limits):
    """What must not last once the faults have stopped."""
    used, jobs, found = usage_of(pods), defaultdict(list), []
    for pod in pods:
        jobs[pod.job].append(pod)
    for job, members in jobs.items():
        waiting = [pod for pod in members if not pod.node]
        if 0 < len(members) - len(waiting) < members[0].size:
            found.append(f"{job} is split")
        if not waiting:
            continue
        first = waiting[0]
        places = sum((limits[node] - used[node]) // first.cores for node in nodes)
        quota = min(limits.get(each, float("inf")) - used[each] for each in first.accounts())
        if (
            len(waiting) == first.size
            and places >= len(waiting)
            and quota >= first.cores * len(waiting)
        ):
            found.append(f"{job} fits and waits")
        found += [f"{p.name} shows {p.reason}" for p in waiting if p.reason not in LASTING_REASONS]
    return found


def wrong_metrics(replica, pods, queues):
    samples, used = replica.samples(), usage_of(pods)
    shown = {
        sample.labels["queue"]: sample.value
        for sample in samples
        if sample.name == "fairlead_queue_allocated" and sample.labels["resource"] == "cpu"
    }
    return [
        f"the usage of {queue} reads {shown.get(queue)}, not {used[queue]}"
        for queue in queues
        if shown.get(queue) != used[queue]
    ]
