"""The Standard Workload Format of the Parallel Workloads Archive, version 2.2."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO

from msgspec.structs import replace

from scheduler.config.problems import describe
from scheduler.model.gang import MAX_MEMBERS
from scheduler.model.resources import CPU
from scheduler.simulator.errors import InputError
from scheduler.simulator.traces.jobs import MAX_SECONDS, Job, Trace, in_order

_FIELDS = 18
# Those that are read, numbered as in the standard.
_NAMES = {
    1: "job number",
    2: "submit time",
    4: "run time",
    5: "allocated processors",
    8: "requested processors",
    9: "requested time",
    11: "status",
    12: "user",
    13: "group",
    15: "queue",
}
_NUMBER = re.compile(r"-1(\.0*)?|\d{1,12}(\.\d*)?", re.ASCII)
_SIZE = re.compile(r"^[ \t]*;[ \t]*Max(Nodes|Procs)[ \t]*:[ \t]*([1-9]\d{0,8})\s", re.M | re.I)
_START = re.compile(rf"\s*(;|(-?[\d.]+[ \t]+){{{_FIELDS - 1}}}-?\d)")
# The stretches of a job that was swapped out. Another line has the whole job.
_PARTIAL = (2, 3, 4)
_USUAL_MAX_PODS = 110


def is_swf(start: str) -> bool:
    return _START.match(start) is not None


def read_swf(name: str, text: str) -> Trace:
    text, left_out = StringIO(text, newline=None).read(), Counter[str]()
    jobs = in_order(name, _jobs(name, text, left_out))
    problems = [f"{name}: left out {why}: {number:,}" for why, number in left_out.items()]
    return Trace(name, jobs, problems, _nodes(text), counts_processors=True)


def _jobs(name: str, text: str, left_out: Counter[str]) -> Iterator[Job]:
    for number, line in enumerate(text.split("\n"), 1):
        if not (words := line.partition(";")[0].split()):
            continue
        fields = _fields(f"{name}:{number}", words)
        processors = fields[5] if fields[5] > 0 else fields[8]
        if fields[11] in _PARTIAL:
            left_out["lines for a part of a job's run"] += 1
        elif fields[2] < 0 or fields[4] < 0 or processors <= 0:
            left_out["jobs with no submit time, run time or processors"] += 1
        else:
            user, group, queue = (
                f"{letter}{int(fields[index])}" if fields[index] >= 0 else ""
                for letter, index in (("u", 12), ("g", 13), ("q", 15))
            )
            yield Job(
                words[0],
                fields[2],
                fields[4],
                ((CPU, math.ceil(processors * 1000)),),
                requested_time=max(0, fields[9]),
                queue=queue,
                user=user,
                group=group,
            )


def _fields(place: str, words: list[str]) -> dict[int, float]:
    if len(words) != _FIELDS:
        raise InputError(
            f"{place}: has {len(words)} fields. The Standard Workload Format has {_FIELDS}, "
            "with spaces between them."
        )
    fields = {}
    for index, title in _NAMES.items():
        word, problem = words[index - 1], ""
        if not _NUMBER.fullmatch(word):
            problem = "is not a number such as 60 or 1.5, nor -1 for unknown"
        elif index in (4, 9) and float(word) > MAX_SECONDS:
            problem = "is too long a time"
        if problem:
            raise InputError(f"{place}, field {index} ({title}): {describe(word)} {problem}")
        fields[index] = float(word)
    return fields


def _nodes(text: str) -> str:
    sizes = {word.lower(): int(number) for word, number in _SIZE.findall(text)}
    if not sizes:
        return ""
    nodes = sizes.get("nodes") or sizes["procs"]
    cpu = math.ceil(1000 * sizes.get("procs", nodes) / nodes)
    return f"{nodes}:cpu={cpu}m,pods={max(_USUAL_MAX_PODS, cpu // 1000)}"


def in_pods(trace: Trace, node_cpu: int) -> Iterator[Job]:
    """Each job as the fewest equal pods that nodes of this size can hold."""
    for job in trace.jobs:
        cpu = dict(job.request)[CPU]
        if (pods := math.ceil(cpu / node_cpu)) > MAX_MEMBERS:
            raise InputError(
                f"{trace.name}: job {job.name} needs {pods:,} pods, and a gang has at most "
                f"{MAX_MEMBERS:,}. Give larger nodes with --nodes."
            )
        yield replace(job, pods=pods, request=((CPU, cpu // pods),))
