"""What the engine asks to be done."""

from msgspec import Struct

from scheduler.model.objects import Pod, Record
from scheduler.model.refusal import Refusal
from scheduler.model.storage import VolumePlan


class Bind(Struct, frozen=True, gc=False):
    pod: Pod
    node: str
    record: Record
    # If there are any, only they are written. A `Bind` without follows once the claims are bound.
    volumes: tuple[VolumePlan, ...] = ()


class Report(Struct, frozen=True, gc=False):
    """Show on the pod why it waits."""

    pod: Pod
    refusal: Refusal


Effect = Bind | Report
