"""What queues, users and groups may be called, and the patterns that filters match them by."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal

from scheduler.config.problems import BadValue, describe

ROOT = "root"
MAX_REGEXES = 256
# RE2's memory limit does not cover its parser.
MAX_REGEX_LENGTH = 4096
MAX_REGEX_MEMORY = 2**20
MAX_QUEUE_NAME = 64
QUEUE_NAME = re.compile(rf"[a-zA-Z0-9_:#/@-]{{1,{MAX_QUEUE_NAME}}}")
QUEUE_NAME_HINT = "Use 1 to 64 letters, digits and _ : # / @ -. Dots separate levels."

Kind = Literal["user", "group"]

_IDENTITIES = {
    "user": (re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*\$?"), ": # / _ . @ -"),
    "group": (re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*"), ": _ . -"),
}
_REGEX_SIGNS = frozenset("^$*+?()[{}|")


def check_queue_name(name: str) -> str:
    if not QUEUE_NAME.fullmatch(name):
        raise BadValue(f"{describe(name)} is not a queue name", QUEUE_NAME_HINT)
    return name.lower()


def is_identity(kind: Kind, name: str) -> bool:
    return _IDENTITIES[kind][0].fullmatch(name) is not None


def check_identity(kind: Kind, name: str) -> str:
    if not is_identity(kind, name):
        _, signs = _IDENTITIES[kind]
        raise BadValue(
            f"{describe(name)} is not a {kind} name",
            f"Give each name its own list item. It starts with a letter or _, "
            f"and continues with letters, digits and {signs}",
        )
    return name


def looks_like_regex(entry: str) -> bool:
    return not _REGEX_SIGNS.isdisjoint(entry)


def check_filter_list(kind: Kind, entries: tuple[str, ...]) -> tuple[str, ...]:
    if len(entries) == 1 and not looks_like_regex(entries[0]):
        check_identity(kind, entries[0])
    matcher(entries)
    return entries


def matcher(entries: tuple[str, ...]) -> Callable[[Iterable[str]], bool]:
    """Whether any of some names is in a filter's list. A lone entry may be a regex."""
    if len(entries) == 1 and looks_like_regex(entries[0]):
        search = _compile(entries[0])
        return lambda names: any(map(search, names))
    listed = frozenset(entries)
    return lambda names: not listed.isdisjoint(names)


@lru_cache(maxsize=MAX_REGEXES)
def _compile(pattern: str) -> Callable[[str], object]:
    if len(pattern) > MAX_REGEX_LENGTH:
        raise BadValue(
            f"the regex is longer than {MAX_REGEX_LENGTH:,} characters",
            "Give exact names as a list, one item each.",
        )
    # RE2 takes linear time on any name. Few files need it, so few pay for the import.
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = MAX_REGEX_MEMORY
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise BadValue(
            f"{describe(pattern)} is not a regular expression: {reason}",
            'A lone entry with regex signs is read as RE2. To match everybody, write ".*".',
        ) from None
    return search
