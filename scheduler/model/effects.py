"""What the engine asks to be done."""

from msgspec import Struct

from scheduler.model.objects import Pod, Record
from scheduler.model.refusal import Refusal


class Bind(Struct, frozen=True, gc=False):
    pod: Pod
    node: str
    record: Record


class Report(Struct, frozen=True, gc=False):
    """Show on the pod why it waits."""

    pod: Pod
    refusal: Refusal


Effect = Bind | Report
