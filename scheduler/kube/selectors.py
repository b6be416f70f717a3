"""Label selectors, node selectors and affinity terms, as Kubernetes writes them."""

import re

from scheduler.kube.json_struct import Json
from scheduler.model.labels import NEVER, NodeTerm, Requirement

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9][a-z0-9.-]{{0,252}}/)?{_NAME}"
_CLAUSE = re.compile(
    rf"!\s*(?P<absent>{_KEY})|(?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_NAME}|)"
    rf"|\s+(?P<word>in|notin)\s*\(\s*(?P<values>{_NAME}(?:\s*,\s*{_NAME})*)\s*\))?"
)
_COMMA_BETWEEN_CLAUSES = re.compile(r",(?![^()]*\))")


class LabelSelector(Json, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelector(Json, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] | None = None


def requirements_of(selector: LabelSelector | None) -> tuple[Requirement, ...]:
    """An absent selector matches nothing, and an empty one everything."""
    if selector is None:
        return (NEVER,)
    equalities = (Requirement(key, "In", (value,)) for key, value in selector.match_labels.items())
    return tuple(sorted({*equalities, *selector.match_expressions}))


def terms_of(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    return None if selector is None else selector.node_selector_terms or ()


def parse_selector(text: str) -> tuple[Requirement, ...]:
    """As in `kubectl get --selector`. Raises ValueError with a message for users."""
    return tuple(_parse_clause(each.strip()) for each in _COMMA_BETWEEN_CLAUSES.split(text))


def _parse_clause(text: str) -> Requirement:
    found = _CLAUSE.fullmatch(text)
    if found is None:
        forms = "KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY"
        raise ValueError(f"{text!r} is none of {forms}")
    if found["absent"]:
        return Requirement(found["absent"], "DoesNotExist")
    if not (operator := found["sign"] or found["word"]):
        return Requirement(found["key"], "Exists")
    values = map(str.strip, (found["values"] or found["value"]).split(","))
    return Requirement(found["key"], "NotIn" if operator in ("!=", "notin") else "In", (*values,))
