"""What the engine asks to be done."""

from msgspec import Struct

from scheduler.model.eviction import Motive
from scheduler.model.gang import GangKey, Progress, Template
from scheduler.model.lifetime import JobKey
from scheduler.model.objects import Pod, Record
from scheduler.model.refusal import Refusal
from scheduler.model.storage import VolumePlan


class Bind(Struct, frozen=True, gc=False):
    pod: Pod
    node: str
    record: Record
    # If there are any, only they are written. A `Bind` without follows once the claims are bound.
    volumes: tuple[VolumePlan, ...] = ()
    # Its stand-ins must be removed first.
    gang: GangKey | None = None
    progress: Progress | None = None
    # The `activeDeadlineSeconds` to give the pod first, or 0.
    deadline: int = 0


class Report(Struct, frozen=True, gc=False):
    """Show on the pod why it waits."""

    pod: Pod
    refusal: Refusal


class Victim(Struct, frozen=True, gc=False):
    pod: Pod
    motive: Motive
    note: str


class Evict(Struct, frozen=True, gc=False):
    """The victims of one plan. If one cannot be evicted, the others should be left alone."""

    victims: tuple[Victim, ...]


class Fail(Struct, frozen=True, gc=False):
    """End a waiting pod whose gang has timed out."""

    pod: Pod
    message: str


class RecordProgress(Struct, frozen=True, gc=False):
    pod: Pod
    progress: Progress


class StandIns(Struct, frozen=True, gc=False):
    """All the stand-in pods that a gang should have from now on."""

    gang: GangKey
    owner: Pod
    pods: tuple[tuple[Template, int], ...]


class CountSucceeded(Struct, frozen=True, gc=False):
    """The watch leaves out pods that have ended, so only a list can tell."""

    gang: GangKey


class ReadJob(Struct, frozen=True, gc=False):
    job: JobKey


Effect = Bind | Report | Evict | Fail | RecordProgress | StandIns | CountSucceeded | ReadJob
