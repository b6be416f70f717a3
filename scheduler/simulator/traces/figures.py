"""What a trace has come to. Times are seconds from its first submission."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct

from scheduler.engine.engine import Configured
from scheduler.model.resources import CPU, Resources
from scheduler.simulator.errors import InputError
from scheduler.simulator.traces.jobs import Trace
from scheduler.simulator.traces.replay import Course, Replay
from scheduler.simulator.traces.swf import in_pods
from scheduler.simulator.world import World

_PERIODS = 200
# Start, end and size.
_Span = tuple[float, float, float]


class Waits(Struct, frozen=True):
    mean: float
    median: float
    p95: float
    max: float


class Figures(Struct, frozen=True):
    queue: str
    jobs: int
    # How many are in each state.
    states: dict[str, int]
    evictions: int
    # The share of the whole cluster, by resource.
    utilisation: dict[str, float]
    # Of the jobs that have started.
    wait: Waits | None


class JobResult(Struct, frozen=True, gc=False):
    job: str
    queue: str
    pods: int
    state: str
    submitted: float
    started: float | None
    ended: float | None
    wait: float
    evictions: int
    message: str


class Timeline(Struct, frozen=True):
    """Means over equal periods, by queue."""

    period: float
    # By resource first.
    utilisation: dict[str, dict[str, list[float]]]
    waiting: dict[str, list[float]]


class Result(Struct, frozen=True):
    seconds: float
    total: Figures
    queues: list[Figures]
    timeline: Timeline
    jobs: list[JobResult]


def play_trace(
    world: World,
    config: Configured,
    trace: Trace,
    seconds: float = math.inf,
    on_end: Callable[[], None] = lambda: None,
) -> Result:
    nodes = [node.allocatable for node in world.nodes if not node.cordoned]
    asked = sorted({name for job in trace.jobs for name, _ in job.request})
    capacity = {name: sum(node.get(name, 0) for node in nodes) for name in asked}
    if not nodes:
        raise InputError(
            f"{trace.name} has no nodes to run on. Give manifests of nodes, or an option such as "
            "--nodes 32:cpu=16,memory=64Gi"
        )
    if lacking := [name for name in asked if not capacity[name]]:
        raise InputError(f"{trace.name} asks for {' and '.join(lacking)}, which no node has.")
    jobs = trace.jobs
    if trace.counts_processors:
        jobs = list(in_pods(trace, min(node[CPU] for node in nodes if node.get(CPU))))
    courses, end = Replay(world, config, jobs, on_end).run(seconds)
    return _result(courses, capacity, world.start, end)


def waits_of(waits: Sequence[float]) -> Waits | None:
    """A percentile is the wait of a real job, by the nearest rank."""
    if not waits:
        return None
    ranked = np.percentile(waits, [50, 95, 100], method="inverted_cdf")
    return Waits(*(round(float(each), 1) for each in (np.mean(waits), *ranked)))


def _result(courses: list[Course], capacity: Resources, start: float, end: float) -> Result:
    by_queue: dict[str, list[Course]] = {}
    for course in sorted(courses, key=lambda course: course.queue):
        by_queue.setdefault(course.queue, []).append(course)
    used = {
        name: {
            queue: _means(_shares(some, name, whole), start, end)
            for queue, some in by_queue.items()
        }
        for name, whole in capacity.items()
    }
    waiting = {
        queue: _means([(*wait, 1) for each in some for wait in each.waits], start, end)
        for queue, some in by_queue.items()
    }

    def figures(title: str, queues: Iterable[str], some: list[Course]) -> Figures:
        shares = {name: sum(sum(used[name][q]) for q in queues) / _PERIODS for name in used}
        return Figures(
            title,
            len(some),
            dict(sorted(Counter(each.state for each in some).items())),
            sum(each.evictions for each in some),
            {name: round(share, 4) for name, share in shares.items()},
            waits_of([_waited(each) for each in some if each.started is not None]),
        )

    return Result(
        round(end - start, 1),
        figures("root", by_queue, courses),
        [figures(queue, [queue], some) for queue, some in by_queue.items()],
        Timeline((end - start) / _PERIODS, used, waiting),
        [_job_result(course, start) for course in courses],
    )


def _shares(courses: list[Course], resource: str, whole: int) -> list[_Span]:
    return [
        (stay.start, stay.end, stay.pods * amount / whole)
        for course in courses
        for name, amount in course.job.request
        if name == resource
        for stay in course.stays
    ]


def _means(spans: list[_Span], start: float, end: float) -> list[float]:
    """For each period, the mean of the sum of the spans' sizes."""
    if not spans or end <= start:
        return [0.0] * _PERIODS
    starts, ends, sizes = np.array(spans).T
    times = np.concatenate((starts, ends)) - start
    order = times.argsort()
    times, levels = times[order], np.concatenate((sizes, -sizes))[order].cumsum()
    areas = np.concatenate(([0], (levels[:-1] * np.diff(times)).cumsum()))
    edges = np.linspace(0, end - start, _PERIODS + 1)
    means = np.diff(np.interp(edges, times, areas)) / edges[1]
    return [round(each, 6) for each in means.clip(0).tolist()]


def _waited(course: Course) -> float:
    return sum(until - since for since, until in course.waits)


def _job_result(course: Course, start: float) -> JobResult:
    started, ended = (
        None if time is None else round(time - start, 1) for time in (course.started, course.ended)
    )
    return JobResult(
        course.job.name,
        course.queue,
        course.job.pods,
        course.state,
        round(course.submitted - start, 1),
        started,
        ended,
        round(_waited(course), 1),
        course.evictions,
        course.message,
    )
