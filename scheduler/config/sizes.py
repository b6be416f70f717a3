"""Counts what is costly to check or to apply, before any of that work is done."""

from collections.abc import Iterator
from typing import Any

from scheduler.config.names import MAX_REGEXES, looks_like_regex
from scheduler.config.problems import Finding, Location

MAX_QUEUES = 20_000
# Every new app may try them all.
MAX_RULES = 2000
MAX_LIMITED_NAMES = 100_000
MAX_REGEX_TEXT = 65_536


def oversized(written: Any) -> Iterator[Finding]:
    """`written` has not passed the schema, so anything in it may have any type."""
    patterns: set[str] = set()
    for index, partition in enumerate(_items(written, "partitions")):
        at = ("partitions", index)
        queues = list(_items(partition, "queues"))
        has_root = len(queues) == 1 and _get(queues[0], "name") == "root"
        for queue in queues:
            queues += _items(queue, "queues")
        hint = "Let placement rules create queues when they are needed."
        yield from _above(len(queues) + (not has_root), MAX_QUEUES, "queues", (*at, "queues"), hint)

        limits = [limit for holder in (partition, *queues) for limit in _items(holder, "limits")]
        names = sum(len(_items(limit, key)) for limit in limits for key in ("users", "groups"))
        hint = 'Use "*" for the limit that most users have.'
        yield from _above(names, MAX_LIMITED_NAMES, "names in limits", (*at, "queues"), hint)

        rules = list(_items(partition, "placementrules"))
        for rule in rules:
            rules += filter(None, [_get(rule, "parent")])
            patterns.update(_patterns(_get(rule, "filter")))
        rules_at = (*at, "placementrules")
        hint = "A user or tag rule can replace many fixed ones."
        yield from _above(len(rules), MAX_RULES, "rules, parent rules included", rules_at, hint)
    hint = "A list of exact names needs no regex."
    yield from _above(len(patterns), MAX_REGEXES, "different regexes", ("partitions",), hint)
    length = sum(map(len, patterns))
    yield from _above(length, MAX_REGEX_TEXT, "characters in regexes", ("partitions",), hint)


def _above(count: int, limit: int, what: str, at: Location, hint: str) -> Iterator[Finding]:
    if count > limit:
        yield Finding(at, f"there are {count:,} {what}, and at most {limit:,} are allowed", hint)


def _patterns(written_filter: Any) -> Iterator[str]:
    for key in ("users", "groups"):
        match _items(written_filter, key):
            case [str(entry)] if looks_like_regex(entry):
                yield entry


def _get(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, dict) else None


def _items(holder: Any, key: str) -> list[Any]:
    items = _get(holder, key)
    return items if isinstance(items, list) else []
