"""Which Fairlead the user means."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Target:
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    certificate_authority: Path | None = None
    kubeconfig: Path | None = None
    context: str | None = None
    scheduler_namespace: str | None = None
