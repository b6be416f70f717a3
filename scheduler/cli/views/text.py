"""Tables, bars and amounts. rich takes seconds to lay out a long list, so these are strings."""

import os
import shutil
import sys
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from scheduler.config.problems import printable
from scheduler.model.resources import CPU, MEMORY, canonical_name, format_amount

Amounts = Mapping[str, int]
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


class Style(StrEnum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    GOOD = "32"
    WARNING = "33"
    BAD = "31"
    NAME = "36"


class Styled(NamedTuple):
    text: str
    style: str


Cell = str | Styled


@dataclass(frozen=True)
class Look:
    """The defaults are for a pipe."""

    width: int | None = None
    has_colour: bool = False
    has_graphics: bool = False

    @classmethod
    def of_stdout(cls) -> "Look":
        if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
            return cls()
        is_unicode = sys.stdout.encoding.lower().startswith("utf")
        return cls(shutil.get_terminal_size().columns, not os.environ.get("NO_COLOR"), is_unicode)

    def paint(self, text: str, style: str = "") -> str:
        return self._coloured(printable(text), style)

    def _coloured(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if style and text and self.has_colour else text

    def gauge(self, used: int, whole: int, note: str = "", cells: int = 10) -> Styled:
        """A bar on a terminal, and the percentage."""
        if whole <= 0:
            return Styled("-", Style.DIM)
        percent = 100 * used // whole
        style = Style.BAD if percent >= 100 else Style.WARNING if percent >= 80 else Style.GOOD
        if not self.has_graphics:
            return Styled(f"{percent}%{note}", style)
        full = min(cells, max(used > 0, cells * used // whole))
        return Styled(f"{'█' * full}{'░' * (cells - full)} {percent:3}%{note}", style)

    def table(
        self, headers: Sequence[str], rows: Sequence[Sequence[Cell]], numbers: Container[int] = ()
    ) -> list[str]:
        """No cell is cut. The columns in `numbers` are aligned to the right."""
        titles = [Styled(each, Style.BOLD) for each in headers]
        columns = [
            self._column(cells, index in numbers)
            for index, cells in enumerate(zip(*([titles] if titles else []), *rows, strict=True))
        ]
        return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]

    def _column(self, cells: Sequence[Cell], to_the_right: bool) -> list[str]:
        # Most columns repeat a few values.
        shown: dict[Cell, tuple[str, int]] = {}
        for cell in set(cells):
            text, style = (cell, "") if isinstance(cell, str) else cell
            text = printable(text)
            shown[cell] = self._coloured(text, style), width_of(text)
        widest = max(width for _, width in shown.values())
        padded = {
            cell: " " * (widest - width) + text if to_the_right else text + " " * (widest - width)
            for cell, (text, width) in shown.items()
        }
        return [padded[cell] for cell in cells]


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@lru_cache(maxsize=4096)
def amount(resource: str, number: int | None) -> str:
    return "-" if number is None else format_amount(canonical_name(resource), number)


def out_of(resource: str, used: Amounts, limits: Amounts) -> str:
    text = amount(resource, used.get(resource, 0))
    return f"{text}/{amount(resource, limits[resource])}" if resource in limits else text


def as_served(resource: str) -> str:
    return "vcore" if resource == CPU else resource


def title(resource: str) -> str:
    return canonical_name(resource).upper()


def shown_resources(chosen: Sequence[str] | None, present: set[str]) -> list[str]:
    """By default cpu, memory and devices such as GPUs."""
    if not chosen:
        return [as_served(CPU), MEMORY, *sorted(name for name in present if "/" in name)]
    return list(dict.fromkeys(map(as_served, chosen)))


def duration(seconds: float) -> str:
    """In the two largest units, such as `3h12m`."""
    left = max(0, int(seconds))
    parts: list[str] = []
    for unit, size in _UNITS:
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:2]) or "0s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
