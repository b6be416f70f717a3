"""A trace, whichever format it came in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from msgspec import Struct

from scheduler.model.shape import Request
from scheduler.simulator.errors import InputError

MAX_BYTES = 200 * 2**20
MAX_JOBS = 1_000_000
MAX_YEARS = 10
MAX_SECONDS = MAX_YEARS * 366 * 86_400


class Job(Struct, frozen=True, gc=False):
    name: str
    # In seconds, from any origin.
    submit: float
    run_time: float
    # Of each pod.
    request: Request
    pods: int = 1
    # 0 if it has no deadline.
    requested_time: float = 0
    queue: str = ""
    namespace: str = ""
    user: str = ""
    group: str = ""
    priority: int = 0


@dataclass
class Trace:
    name: str
    # In the order of submission.
    jobs: list[Job]
    problems: list[str] = field(default_factory=list)
    # Those that it describes itself, in the form of `--nodes`.
    nodes: str = ""
    # Its jobs name a total of processors, which is still to be divided into pods.
    counts_processors: bool = False


def in_order(name: str, jobs: Iterable[Job]) -> list[Job]:
    found = sorted(islice(jobs, MAX_JOBS + 1), key=lambda job: job.submit)
    if not found:
        raise InputError(f"{name}: has no job to simulate")
    if len(found) > MAX_JOBS:
        raise InputError(f"{name}: has more than {MAX_JOBS:,} jobs. Split it.")
    if found[-1].submit - found[0].submit > MAX_SECONDS:
        raise InputError(
            f"{name}: jobs {found[0].name} and {found[-1].name} are submitted more than "
            f"{MAX_YEARS} years apart. Give all times in seconds, or all as dates."
        )
    return found
