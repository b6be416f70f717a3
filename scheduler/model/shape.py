"""What a pod needs from a node. Equal pods have equal shapes, so a verdict serves them all."""

from msgspec import Struct

# Positive amounts only, sorted by name. Pairs are hashable and faster to walk than a mapping.
Request = tuple[tuple[str, int], ...]


class Taint(Struct, frozen=True, gc=False):
    key: str
    effect: str
    value: str = ""


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class Requirement(Struct, frozen=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class NodeTerm(Struct, frozen=True, gc=False, rename="camel"):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class Constraints(Struct, frozen=True, gc=False, cache_hash=True):
    node_selector: tuple[tuple[str, str], ...] = ()
    # None admits every node; no terms admit none.
    node_terms: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()


class Shape(Struct, frozen=True, gc=False, cache_hash=True):
    request: Request
    constraints: Constraints = Constraints()
