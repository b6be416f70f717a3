"""A table that both the terminal and the HTML report show."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from scheduler.cli.views.text import Look, Style

SIDES = ("A, the config of the input", "B, that of --compare")


class Sheet(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The columns that are aligned to the right.
    numbers: Container[int] = ()


class Summary(NamedTuple):
    """Sheets that have no rows are not shown."""

    sheets: Sequence[Sheet]
    notes: Sequence[str]

    def lines(self, look: Look) -> list[str]:
        lines = []
        for title, headers, rows, numbers in self.sheets:
            if rows:
                lines += [
                    look.paint(f"{title}:", Style.BOLD),
                    *look.table(headers, rows, numbers),
                    "",
                ]
        return [*lines, *map(look.paint, self.notes)]


def some(names: Sequence[str], shown: int = 3) -> str:
    return ", ".join(names) if len(names) <= shown else f"{names[0]} and {len(names) - 1:,} more"
