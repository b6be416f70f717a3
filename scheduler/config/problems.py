"""What is wrong with a configuration, where, and what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

# The keys and list indexes that lead from the top of a document to a value.
Location = tuple[str | int, ...]

_LONGEST_QUOTE = 80


@dataclass(frozen=True, slots=True)
class Problem:
    line: int | None
    path: str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        parts = (f"line {self.line}" if self.line else "", self.path, self.message)
        text = ": ".join(part for part in parts if part)
        return printable(f"{text}. {self.hint}" if self.hint else text)


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem that has yet to be given its line and path."""

    location: Location
    message: str
    hint: str
    # A value that is unreadable counts as absent. If one is at `location` or at these,
    # the finding may only echo that error, and is left out.
    relies_on: tuple[Location, ...] = ()


class BadValue(ValueError):
    """Raised by validators, so that the hint travels through pydantic with the message."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def printable(text: str) -> str:
    """Escape line breaks and terminal controls, which may come from the user's file."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def describe(value: object) -> str:
    """A value from the file, as a message mentions it."""
    if value is None:
        return "an empty value"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    return repr(shorten(str(value)))


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The choice that `word` is probably a slip for."""
    return _closest(shorten(word).lower(), tuple(choices), cutoff)


@lru_cache(maxsize=1024)
def _closest(word: str, choices: tuple[str, ...], cutoff: float) -> str | None:
    spellings = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word, spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the likely choice, or else all of them."""
    choices = tuple(choices)
    match = closest(word, choices)
    return f"Did you mean {match!r}?" if match else f"Use one of: {', '.join(choices)}."
