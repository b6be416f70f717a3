"""Rules for placement rules: each is complete, and a fixed path suits the queue tree."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from scheduler.config.names import QUEUE_NAME, QUEUE_NAME_HINT, ROOT
from scheduler.config.problems import Finding, Location, closest, describe
from scheduler.config.schema import Rule
from scheduler.config.tree import Placed

# Comparing a name with every sibling of a very wide tree would take quadratic time.
_SIBLINGS_COMPARED = 200
_VALUE_HINTS = {
    "fixed": "Name the queue, as in `value: root.batch`.",
    "tag": "Name the tag, as in `value: namespace`.",
}


def check_rules(rules: Sequence[Rule], at: Location, root: Placed) -> Iterator[Finding]:
    for index, rule in enumerate(rules):
        chain = chain_of(rule, (*at, index))
        findings = [finding for link in chain for finding in _check_rule(*link)]
        yield from findings or _check_fixed_path(chain, root)


def chain_of(rule: Rule, at: Location) -> list[tuple[Rule, Location]]:
    """A rule and its parents, in the order of the path that they build."""
    return [*(chain_of(rule.parent, (*at, "parent")) if rule.parent else ()), (rule, at)]


def _check_rule(rule: Rule, at: Location) -> Iterator[Finding]:
    if rule.name in _VALUE_HINTS and not rule.value:
        yield Finding((*at, "value"), f"a {rule.name} rule needs a value", _VALUE_HINTS[rule.name])
    elif rule.name == "fixed":
        segments = rule.value.split(".")
        if not all(map(QUEUE_NAME.fullmatch, segments)):
            message = f"{describe(rule.value)} is not a queue path"
            yield Finding((*at, "value"), message, QUEUE_NAME_HINT)
        elif segments[0] == ROOT and rule.parent:
            yield Finding(
                (*at, "value"),
                f"{describe(rule.value)} is a full path, so the rule cannot have a parent rule",
                "Remove the parent rule, or give a name that does not start at root.",
            )


def _check_fixed_path(chain: list[tuple[Rule, Location]], root: Placed) -> Iterator[Finding]:
    fixed = list(takewhile(lambda link: link[0].name == "fixed", chain))
    if not fixed:
        return
    segments = [segment for rule, _ in fixed for segment in rule.value.split(".")]
    at = (*fixed[-1][1], "value")
    last_rule, last_at = chain[-1]
    ends_here = len(fixed) == len(chain)
    queue = root
    for segment in segments[1:] if segments[0] == ROOT else segments:
        if not queue.config.is_parent:
            yield _is_a_leaf(queue, at)
            return
        if segment not in queue.children:
            if not last_rule.create:
                match = closest(segment, islice(queue.children, _SIBLINGS_COMPARED))
                yield Finding(
                    at,
                    f"{queue.path} has no queue {segment!r}",
                    f"Did you mean {match!r}?" if match else "Add it, or set `create: true`.",
                    relies_on=((*last_at, "create"),),
                )
            return
        queue = queue.children[segment]
    if not ends_here and not queue.config.is_parent:
        yield _is_a_leaf(queue, at)
    elif ends_here and queue.config.is_parent:
        yield Finding(
            at, f"{queue.path} is a parent queue, and apps run only in leaves", "Name a leaf."
        )


def _is_a_leaf(queue: Placed, at: Location) -> Finding:
    return Finding(
        at,
        f"{queue.path} is a leaf, so no queue can be placed below it",
        "Give it `parent: true`.",
        relies_on=(queue.at("parent"), queue.at("queues")),
    )
