"""One difference: what each scheduler does, and how to keep what YuniKorn does."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from scheduler.config.document import Document
from scheduler.config.problems import Finding, Location, Problem


class Difference(NamedTuple):
    """`there` and `here` continue a sentence that starts with the scheduler's name."""

    there: str
    here: str
    # Continues "To keep the old behaviour, ". Empty if nothing does.
    keep: str = ""

    def at(self, location: Location) -> Finding:
        return Finding(location, *self._sentences())

    def on_line(self, line: int | None, path: str) -> Problem:
        return Problem(line, path, *self._sentences())

    def once(self, locations: Sequence[Location]) -> Iterator[Finding]:
        """For what no edit of the file changes, so that a list of every place helps nobody."""
        if locations:
            more = f" ({len(locations):,} places, listed once)" if len(locations) > 1 else ""
            yield self._replace(here=self.here + more).at(locations[0])

    def _sentences(self) -> tuple[str, str]:
        hint = (
            f"To keep the old behaviour, {self.keep}." if self.keep else "No setting undoes this."
        )
        return f"YuniKorn {self.there}. Fairlead {self.here}", hint


def text_at(document: Document, location: Location) -> str:
    value, _ = document.find(location)
    return value if isinstance(value, str) else ""


def mapping_at(document: Document, location: Location) -> dict[str, Any]:
    value, _ = document.find(location)
    return value if isinstance(value, dict) else {}
