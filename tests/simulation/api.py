"""The true state of the cluster, and the log of each kind's changes that watches follow."""

import math
from collections import Counter
from typing import NamedTuple

from scheduler.kube.gangs.membership import progress_annotation
from scheduler.model.events import Event
from tests.simulation.objects import Budget, Config, Group, Namespace, Node, Pod

KINDS = (Config, Namespace, Node, Group, Budget, Pod)


class Change(NamedTuple):
    name: str
    # None if it is gone.
    value: object
    event: Event


class Api:
    def __init__(self, trace):
        self._trace = trace
        self.objects = {kind: {} for kind in KINDS}
        self.pods = self.objects[Pod]
        self.logs = {kind: [] for kind in KINDS}
        self.succeeded = Counter()
        self.evicted = set()
        self.jobs = {}
        # The length of the pods' log just after the latest bind.
        self.last_bind = 0

    @property
    def policy(self):
        return next((config.policy for config in self.objects[Config].values()), None)

    def put(self, value):
        kind = type(value)
        self._trace.note("api", kind.__name__, value.name, value)
        self.objects[kind][value.name] = value
        self.logs[kind].append(Change(value.name, value, value.event()))

    def remove(self, value):
        kind = type(value)
        self._trace.note("api", kind.__name__, value.name, "is gone")
        del self.objects[kind][value.name]
        self.logs[kind].append(Change(value.name, None, value.gone()))

    def delete(self, pod, grace):
        if not pod.node:
            self.remove(pod)
        elif not pod.grace_ends:
            self.put(pod._replace(grace_ends=int(self._trace.now) + grace))

    def is_unbound(self, name):
        return name in self.pods and not self.pods[name].node

    def bind(self, bind):
        """Like the real one, it asks only that the pod exists and has no node."""
        if self.is_unbound(bind.pod.uid):
            self.put(self.pods[bind.pod.uid].placed_by(bind, int(self._trace.now)))
            self.last_bind = len(self.logs[Pod])

    @property
    def next_deadline(self):
        return min((pod.end for pod in self._timed()), default=math.inf)

    def enforce_deadlines(self):
        """The kubelet's part. Each pod uses all of its grace period."""
        for pod in self._timed():
            if pod.end <= self._trace.now:
                self._trace.count("pod runs out of time", pod.name)
                self.remove(pod)

    def _timed(self):
        return [pod for pod in self.pods.values() if pod.node and pod.deadline]

    def record(self, name, progress):
        if pod := self.pods.get(name):
            self.put(pod._replace(notes=pod.notes | progress_annotation(progress)))

    def evict(self, name, is_dry_run):
        """Whether the pod is, or would be, on its way out."""
        pod = self.pods.get(name)
        if pod is None or pod.grace_ends:
            return True
        budget = "guarded" in pod.job.traits and self.objects[Budget].get(pod.job.namespace)
        if budget and not budget.allowed:
            return False
        if not is_dry_run:
            if budget:
                self.put(Budget(budget.name, budget.allowed - 1, (*budget.disrupted, name)))
            self.evicted.add(name)
            self.delete(pod, grace=10)
        return True
