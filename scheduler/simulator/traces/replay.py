"""Submits a trace's jobs to a virtual cluster, as their users and controllers would."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from scheduler.engine.engine import Configured
from scheduler.kube.gangs.pod_groups import COSCHEDULING
from scheduler.kube.identities import service_account
from scheduler.model import events as ev
from scheduler.model.gang import Declaration, GangKey, Group, Membership
from scheduler.model.lifetime import Lifetime
from scheduler.model.objects import Claim, Identity, Namespace, Pod
from scheduler.model.resources import PODS
from scheduler.model.shape import Request, Shape, as_request
from scheduler.simulator.cluster import Life, Run
from scheduler.simulator.traces.jobs import Job
from scheduler.simulator.world import World

# Jobs that evict each other in turn must not keep the clock running.
MAX_EVICTIONS = 100


class Stay(NamedTuple):
    """Of a job's pods on their nodes."""

    start: float
    end: float
    pods: int


class Course:
    """What has become of one job. Times are the cluster's."""

    def __init__(self, job: Job, serial: int, now: float) -> None:
        self.job, self.serial, self.submitted = job, serial, now
        self.state, self.queue, self.message = "waiting", "", ""
        self.started: float | None = None
        self.ended: float | None = None
        self.evictions = 0
        self.stays: list[Stay] = []
        # From each submission until its last pod is placed.
        self.waits: list[tuple[float, float]] = []
        # The pods of its latest submission, and how many of them are not gone.
        self.runs: list[Run] = []
        self.left = 0


class Replay:
    def __init__(
        self, world: World, config: Configured, jobs: Sequence[Job], on_end: Callable[[], None]
    ) -> None:
        self._cluster = cluster = world.cluster(config)
        self._jobs, self._on_end = jobs, on_end
        self._namespaces = {
            e.namespace.name for e in world.events if isinstance(e, ev.NamespaceSeen)
        }
        self._courses: list[Course] = []
        self._by_uid: dict[str, Course] = {}
        cluster.on_evicted, cluster.on_gone = self._stop_the_rest, self._pod_gone

    def run(self, seconds: float) -> tuple[list[Course], float]:
        """Returns the jobs that were submitted, and when the last thing happened to any."""
        cluster = self._cluster
        cluster.at(cluster.start, self._submit_next)
        cluster.run(stop := cluster.start + seconds)
        courses = self._courses
        is_cut_short = stop < math.inf and (
            len(courses) < len(self._jobs) or any(course.runs for course in courses)
        )
        times = (course.ended or course.runs[0].arrived for course in courses)
        end = stop if is_cut_short else max(times)
        for course in courses:
            if course.runs:
                self._leave_open(course, end)
        return courses, end

    def _submit_next(self) -> None:
        cluster, serial = self._cluster, len(self._courses)
        self._courses.append(course := Course(self._jobs[serial], serial, cluster.now))
        self._submit(course)
        # One at a time keeps the agenda short.
        if serial + 1 < len(self._jobs):
            after = self._jobs[serial + 1].submit - self._jobs[0].submit
            cluster.at(cluster.start + after, self._submit_next)

    def _submit(self, course: Course) -> None:
        cluster, job = self._cluster, course.job
        name, namespace, gang = f"job-{course.serial + 1}", _namespace(job), None
        if course.evictions:
            name += f"-again-{course.evictions}"
        if namespace not in self._namespaces:
            self._namespaces.add(namespace)
            cluster.tell([ev.NamespaceSeen(Namespace(namespace))])
        if job.pods > 1:
            key = GangKey(namespace, COSCHEDULING.source, name)
            group = Group(key, Declaration(min_members=job.pods), int(cluster.now))
            cluster.tell([ev.GroupChanged(key, group)])
            gang = Membership(key.source, name)
        stamp = Identity(job.user, (job.group,) if job.group else ()) if job.user else None
        claim = Claim(service_account(namespace, ""), name, name, job.queue, stamp, gang=gang)
        deadline = math.ceil(job.requested_time)
        life = Life(job.run_time, deadline or math.inf)
        make = partial(
            Pod,
            shape=_shape(job.request),
            claim=claim,
            created=int(cluster.now),
            priority=job.priority,
            lifetime=Lifetime(deadline) if deadline else None,
        )
        course.left = job.pods
        for index in range(job.pods):
            pod = make(f"trace/{name}-{index}", namespace, f"{name}-{index}")
            cluster.add(pod, life)
            course.runs.append(cluster.runs[pod.uid])
            self._by_uid[pod.uid] = course

    def _stop_the_rest(self, evicted: Run) -> None:
        """A job does not survive the loss of a pod."""
        if (course := self._by_uid.get(evicted.pod.uid)) and course.state != "evicted":
            course.state = "evicted"
            for run in course.runs:
                # Later, since the same plan may evict them too.
                self._cluster.at(self._cluster.now, partial(self._cluster.delete, run))

    def _pod_gone(self, run: Run) -> None:
        cluster, course = self._cluster, self._by_uid.pop(run.pod.uid, None)
        if course is None:
            return
        del cluster.runs[run.pod.uid]
        course.left -= 1
        if course.left:
            return
        if run.pod.claim and (gang := run.pod.claim.gang):
            key = GangKey(run.pod.namespace, gang.source, gang.group)
            cluster.tell([ev.GroupChanged(key, None)])
            del cluster.succeeded[key]
        self._record(course, cluster.now)
        if course.state == "evicted":
            course.evictions += 1
            if course.evictions < MAX_EVICTIONS:
                course.state = "waiting"
                self._submit(course)
                return
        else:
            is_cut = course.job.run_time >= run.life.deadline + run.life.grace
            course.state = "cut" if is_cut else "finished"
        course.ended = cluster.now
        self._on_end()

    def _leave_open(self, course: Course, end: float) -> None:
        cluster = self._cluster
        waiting = next((run.pod for run in course.runs if run.placed is None), None)
        course.evictions += course.state == "evicted"
        course.state = "waiting" if waiting else "running"
        if waiting and (ask := cluster.engine.pods.asks.get(waiting.uid)):
            course.queue = ask.member.record.queue if ask.member else ""
            course.message = ask.shown.message if ask.shown else "It is in line."
        self._record(course, end)

    def _record(self, course: Course, now: float) -> None:
        runs, course.runs = course.runs, []
        stays = Counter((run.placed, run.ended or now) for run in runs if run.placed is not None)
        course.stays += [Stay(start, end, pods) for (start, end), pods in stays.items()]
        course.queue = runs[0].queue or course.queue
        is_whole = stays.total() == len(runs)
        start = max(start for start, _ in stays) if is_whole else now
        course.waits.append((runs[0].arrived, start))
        if is_whole and course.started is None:
            course.started = start


def _namespace(job: Job) -> str:
    """Named after its queue, so that the default placement rule leads there too."""
    return job.namespace or job.queue.rpartition(".")[2] or "default"


@lru_cache(maxsize=4096)
def _shape(request: Request) -> Shape:
    return Shape(as_request({**dict(request), PODS: 1}))
