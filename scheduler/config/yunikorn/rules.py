"""The differences in placement rules, and where the rules can create queues."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from scheduler.config.document import Document
from scheduler.config.names import ROOT, Kind, is_identity, looks_like_regex
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.rule_checks import chain_of
from scheduler.config.schema import Filter, Rule
from scheduler.config.tree import Placed
from scheduler.config.yunikorn.access import compare_names, is_capitalised
from scheduler.config.yunikorn.difference import Difference, text_at

_ROOT_AS_PARENT = Difference(
    "reads the parent 'root' as root.root", "reads it as root", "write root.root"
)


class _Level(NamedTuple):
    """One level of the paths that a rule gives."""

    # None if it depends on the pod.
    name: str | None
    creates: bool


def compare(rules: Sequence[Rule], at: Location, root: Placed, doc: Document) -> Iterator[Finding]:
    for index, top in enumerate(rules):
        chain = chain_of(top, (*at, index))
        for rule, rule_at in chain:
            yield from _compare_filter(rule.filter, (*rule_at, "filter"), doc)
            name = text_at(doc, (*rule_at, "name"))
            if name and name.lower() != rule.name:
                yield Difference(
                    f"has no rule {describe(name)}: it refuses a reload, and after a restart "
                    "rejects every app",
                    "refuses the file",
                ).at((*rule_at, "name"))
            elif rule.name == "fixed" and rule.value == ROOT and rule is not top:
                yield _ROOT_AS_PARENT.at((*rule_at, "value"))
            elif rule.name == "fixed" and _only_starts_like_root(rule.value):
                yield Difference(
                    f"takes {describe(rule.value)} for a full path, so the rule never works",
                    "reads it as a name below the parent",
                    "remove the rule",
                ).at((*rule_at, "value"))
        yield from _compare_fixed_path(chain, root, doc)


def _only_starts_like_root(path: str) -> bool:
    return path.startswith(ROOT) and path.partition(".")[0] != ROOT


def _compare_filter(read: Filter, at: Location, doc: Document) -> Iterator[Finding]:
    written = text_at(doc, (*at, "type"))
    if read.type == "deny" and written != "deny":
        there = f"reads {describe(written)} as allow, since case counts"
        yield Difference(there, "reads it as deny", "write allow").at((*at, "type"))
    lists: dict[Kind, tuple[str, ...]] = {"user": read.users, "group": read.groups}
    for kind, names in lists.items():
        yield from compare_names(names, (*at, f"{kind}s"))
        for index, name in enumerate(names):
            if name and not (is_identity(kind, name) or looks_like_regex(name)):
                yield Difference(
                    f"drops {describe(name)} from the filter, as a name that it does not allow",
                    "matches it",
                    "remove the name",
                ).at((*at, f"{kind}s", index))


def _compare_fixed_path(
    chain: list[tuple[Rule, Location]], root: Placed, doc: Document
) -> Iterator[Finding]:
    """YuniKorn's check of the path goes by the letter of the file, and ours by its meaning."""
    fixed = list(takewhile(lambda link: text_at(doc, (*link[1], "name")) == "fixed", chain))
    if not fixed or _only_starts_like_root(fixed[0][0].value):
        return
    queue, at = root, (*fixed[-1][1], "value")
    for level in _levels(fixed[-1][0]) or ():
        if level.name not in queue.children:
            return
        queue = queue.children[level.name]
        if is_capitalised(queue, doc):
            if not chain[-1][0].create:
                yield Difference(
                    f"refuses the file, because the name of {queue.path} has a capital",
                    "ignores case",
                    "write that name in lower case, which both read alike",
                ).at(at)
            return
    if queue.children and not queue.config.parent:
        if len(fixed) < len(chain):
            yield Difference(
                f"refuses the file, because {queue.path} lacks `parent: true`",
                "takes any queue with children for a parent",
                "add `parent: true`, which both read alike",
            ).at(at)
        else:
            there = f"passes over this rule, because {queue.path} has children"
            yield Difference(there, "refuses the file", "remove the rule").at(at)


def hosts_of_created_queues(rules: Sequence[Rule], queues: list[Placed]) -> set[Placed]:
    """The queues of the file to which some rule could add a child."""
    parents = [queue for queue in queues if queue.config.is_parent]
    hosts: set[Placed] = set()
    for levels in {_levels(rule) for rule in rules if rule.create}:
        if levels is None:
            return set(parents)
        reached = queues[:1]
        for name, creates in levels:
            hosts.update(q for q in reached if creates and name not in q.children)
            reached = [
                child for q in reached for child in _named(q, name) if child.config.is_parent
            ]
    return hosts


def _named(queue: Placed, name: str | None) -> list[Placed]:
    if name is None:
        return list(queue.children.values())
    return [queue.children[name]] if name in queue.children else []


def _levels(rule: Rule) -> tuple[_Level, ...] | None:
    """Below the root. None if the pod or its namespace can give a full path."""
    if rule.name == "provided" or (rule.name == "tag" and rule.value != "namespace"):
        return None
    names = rule.value.split(".") if rule.name == "fixed" else (None,)
    own = tuple(_Level(name, rule.create) for name in names)
    if names[0] == ROOT:
        return own[1:]
    above = _levels(rule.parent) if rule.parent else ()
    return None if above is None else (*above, *own)
