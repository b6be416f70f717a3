"""What fits, by the manual's rules and by brute force. It uses nothing of the engine."""

import math
from collections import Counter

from tests.simulation.policy import APPS, DYNAMIC, GROUPS_OF, Rules


class Oracle:
    def __init__(self, policy, namespaces, nodes, placed):
        self._policy = policy
        self._namespaces = namespaces
        self.nodes = nodes
        self.placed = list(placed)
        # Those that `can_seat` must not delay.
        self.promises = []

    def running(self, job):
        return [pod for pod in self.placed if pod.job is job and not pod.grace_ends]

    def accounts(self, pod):
        """All that the pod is charged to, as (holder, name, queue), each with its limit."""
        path, lineage = pod.queue, {}
        while path:
            lineage[path] = self._rules(path)
            path = path.rpartition(".")[0]
        named = (name for rules in lineage.values() for name in rules.groups)
        group = next((name for name in named if name in (*GROUPS_OF[pod.user], "*")), None)
        for path, rules in lineage.items():
            yield ("queue", "", path), rules.max
            yield ("user", pod.user, path), rules.users.get(pod.user, rules.users.get("*", {}))
            if group:
                yield ("group", group, path), rules.groups.get(group, {})

    def usage(self):
        used = {}
        for pod in self.placed:
            accounts = [account for account, _ in self.accounts(pod)] if pod.job else []
            for account in (("node", pod.node, ""), *accounts):
                used.setdefault(account, Counter()).update(pod.request)
        return used

    def deadline_of(self, pod):
        """The longest that it may be given."""
        limits = (self._rules(path).max_run_time for (_, _, path), _ in self.accounts(pod))
        return min(filter(None, (pod.deadline, *limits)), default=math.inf)

    def is_within_guarantee(self, pod, leaving=()):
        if pod.job.label and pod.queue not in self._policy.queues:
            # A queue that has left the file may have kept one.
            return True
        there = (each for each in self.placed if each.job and each.queue == pod.queue)
        used = sum(each.cpu for each in there if not (each.grace_ends or each.name in leaving))
        return used + pod.cpu <= self._rules(pod.queue).guaranteed

    def is_delayed_by(self, promise, pod):
        """Whether the promised room would be lacking at its time, where this pod takes some."""
        if pod.end <= promise.start < math.inf:
            return False
        limits = self._limits(pod)
        staying = [p for p in self.placed if not p.end <= promise.start < math.inf]
        for account in promise.room.keys() & limits.keys():
            there = [pod, *(each for each in staying if account in self._limits(each))]
            for name, amount in promise.room[account].items():
                used = sum(each.request.get(name, 0) for each in there)
                if name in pod.request and used + amount > limits[account].get(name, math.inf):
                    return True
        return False

    def _limits(self, pod):
        node = self.nodes.get(pod.node)
        limits = dict(self.accounts(pod)) if pod.job else {}
        return limits | {("node", pod.node, ""): node.room if node else {}}

    def free_cores(self):
        used = Counter()
        for pod in self.placed:
            used[pod.node] += pod.cpu
        return sum(max(0, node.room["cpu"] - used[name]) for name, node in self.nodes.items())

    def broken_limits(self, pods, slot_keepers=()):
        """If these pods of one job were placed too. The others hold only their apps' slots."""
        limits = {account: limit for pod in pods for account, limit in self.accounts(pod) if limit}
        if not limits:
            return []
        used = {account: Counter() for account in limits}
        apps = {account: set() for account in limits}
        for some, takes_room, has_slot in ((self.placed, 1, 1), (pods, 1, 0), (slot_keepers, 0, 1)):
            for pod in some:
                for account, _ in self.accounts(pod) if pod.job else ():
                    if account in limits and takes_room:
                        used[account].update(pod.request)
                    if account in limits and has_slot:
                        apps[account].add(pod.job)
        asked, broken = {name for pod in pods for name in pod.request}, []
        for account, limit in limits.items():
            broken += [(*account, n) for n in limit if n in asked and used[account][n] > limit[n]]
            if pods[0].job not in apps[account] and len(apps[account]) >= limit.get(APPS, 99):
                broken.append((*account, APPS))
        return broken

    def objection(self, pod, name):
        """Why the pod cannot go on this node, if it cannot."""
        node, job = self.nodes.get(name), pod.job
        if node is None or node.is_cordoned:
            return "it is gone or cordoned"
        if node.is_tainted and "tolerant" not in job.traits:
            return "it is tainted"
        if not name.startswith(job.only_in):
            return "it is not selected"
        there = [other for other in self.placed if other.node == name]
        if "apart" in job.traits and any(other.job is job for other in there):
            return "a fellow is there"
        for resource, amount in pod.request.items():
            if amount + sum(each.request.get(resource, 0) for each in there) > node.room[resource]:
                return f"it lacks {resource}"
        return ""

    def leaves_zone(self, pod, name):
        is_zonal = "zonal" in pod.job.traits
        return is_zonal and any(other.node[0] != name[0] for other in self.running(pod.job))

    def can_seat(self, pods):
        if not pods:
            return True
        for name in self.nodes:
            if self.objection(pods[0], name) or self.leaves_zone(pods[0], name):
                continue
            pod = pods[0]._replace(node=name)
            if not any(self.is_delayed_by(promise, pod) for promise in self.promises):
                self.placed.append(pod)
                fits = self.can_seat(pods[1:])
                self.placed.pop()
                if fits:
                    return True
        return False

    def _rules(self, path):
        if not path.startswith(f"{DYNAMIC}."):
            # A queue that has left the file has limits only until the next restart.
            return self._policy.queues.get(path) or Rules()
        namespace = self._namespaces[path.rpartition(".")[2]]
        own = {"cpu": namespace.cpu, APPS: namespace.apps}
        return Rules(self._policy.template.max | {name: n for name, n in own.items() if n})
