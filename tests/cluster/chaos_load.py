"""The users, kubelets and administrator of a busy cluster."""

import itertools
from collections import defaultdict
from contextlib import suppress

from scheduler.sandbox.api import ApiError
from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.chaos_judge import JOB, SIZE, live_pods
from tests.cluster.gangs import PLUGINS, create_group, in_group, in_task_group, task_group
from tests.cluster.world import NODES, queue, queue_file

LEAVES = ("root.org.capped", "root.org.people", "root.urgent", "root.spare")
QUEUES = ("root", "root.org", *LEAVES)
USERS = ("first", "second", "third")
MOST_JOBS = 40
# After this long, a gang that has lost its room half way through its binds is ended.
GANG_TIMEOUT_SECONDS = 20


class Load:
    def __init__(self, world, judge, dice, tally):
        self._world, self._judge, self._dice, self._tally = world, judge, dice, tally
        self._numbers = itertools.count()
        self.nodes = []
        self.reload()
        for _ in range(6):
            self.add_node()

    def act(self):
        weights = {self.submit_pod: 30, self.submit_gang: 12, self.end_job: 36, self.reload: 1}
        weights[self.add_node if len(self.nodes) < 7 else self.remove_node] = 1
        self._dice.choices(list(weights), list(weights.values()))[0]()

    def tend(self):
        """As kubelets and job controllers would."""
        bodies = self._world.all_pods().values()
        self._tally["evictions"] += sum("deletionTimestamp" in b["metadata"] for b in bodies)
        sync_pods(self._world.api)
        for members in self._jobs().values():
            if any(pod.node and pod.node not in self.nodes for pod in members):
                self._end(members, "jobs lost with a node")
            elif len(members) < members[0].size and not any(pod.node for pod in members):
                self._end(members, "gangs ended with only waiting members left")

    def submit_pod(self):
        self._submit(f"pod-{next(self._numbers)}", 1, self._dice.randint(1, 4), {})

    def submit_gang(self):
        name, size = f"gang-{next(self._numbers)}", self._dice.randint(2, 5)
        cores = self._dice.randint(1, 2)
        if self._dice.random() < 0.5:
            create_group(
                self._world, PLUGINS, name, size, scheduleTimeoutSeconds=GANG_TIMEOUT_SECONDS
            )
            membership = in_group(PLUGINS, name)
        else:
            # Its timeout must not pass, or its pods would rightly be placed one by one.
            membership = in_task_group(name, "all", task_group("all", size, cores), timeout=86400)
        self._submit(name, size, cores, membership)

    def end_job(self):
        if jobs := self._jobs():
            running = [name for name, members in jobs.items() if members[0].node]
            among = running if running and self._dice.random() < 0.7 else list(jobs)
            self._end(jobs[self._dice.choice(among)], "jobs ended")

    def add_node(self):
        name, cores = f"node-{next(self._numbers)}", self._dice.choice((4, 6, 8))
        self._judge.limit(name, cores)
        self._world.node(name, cores)
        self.nodes.append(name)
        self._tally["nodes added"] += 1

    def remove_node(self):
        self._world.api.delete(f"{NODES}/{self.nodes.pop(self._dice.randrange(len(self.nodes)))}")
        self._tally["nodes removed"] += 1

    def reload(self):
        capped, each_user = 8, 4
        limits = {"root.org": 16, "root.org.capped": capped}
        limits |= {f"{user} in root.org.people": each_user for user in USERS}
        limits["root.spare"] = self._dice.choice((12, 20, 40))
        for account, cores in limits.items():
            self._judge.limit(account, cores)
        people = queue("people", limits=[{"users": ["*"], "maxresources": {"vcore": each_user}}])
        soon = {"preemption.delay": "500ms"}
        queues = [
            queue("org", queue("capped", max=capped), people, max=limits["root.org"]),
            queue("urgent", guaranteed=self._dice.choice((20, 30)), properties=soon),
            queue("spare", max=limits["root.spare"]),
        ]
        self._world.configure(queue_file(*queues))
        self._tally["reloads"] += 1

    def _jobs(self):
        jobs = defaultdict(list)
        for pod in live_pods(self._world):
            jobs[pod.job].append(pod)
        return jobs

    def _submit(self, job, size, cores, membership):
        if len(self._jobs()) < MOST_JOBS:
            labels = {JOB: job, SIZE: str(size), **membership.get("labels", {})}
            # Urgent work comes in waves, and so finds its room lent out.
            is_wave = (self._tally["gangs"] + self._tally["plain pods"]) // 30 % 2
            (leaf,) = self._dice.choices(LEAVES, (1, 1, 3 if is_wave else 0, 2))
            owner = {"queue": leaf, "user": self._dice.choice(USERS)}
            self._world.many_pods(job, size, cores, **(membership | owner | {"labels": labels}))
            self._tally["gangs" if size > 1 else "plain pods"] += 1

    def _end(self, members, why):
        self._tally[why] += 1
        for pod in members:
            with suppress(ApiError):
                if pod.node and self._dice.random() < 0.5:
                    self._world.finish(pod.name)
                self._world.delete(pod.name)
