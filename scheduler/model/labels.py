"""Label selectors, and selectors of pods."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

Labels = Mapping[str, str]


class Requirement(Struct, frozen=True, gc=False, order=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


NEVER = Requirement("", "In")
ALWAYS = Requirement("", "NotIn")


class NodeTerm(Struct, frozen=True, gc=False, rename="camel"):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


def matches(requirements: Iterable[Requirement], labels: Labels) -> bool:
    for requirement in requirements:
        value = labels.get(requirement.key)
        match requirement.operator:
            case "In":
                holds = value in requirement.values
            case "NotIn":
                holds = value not in requirement.values
            case "Exists":
                holds = value is not None
            case _:
                holds = value is None
        if not holds:
            return False
    return True


class Scope(Struct, frozen=True, gc=False):
    """Namespaces: those named, and those that `labels` selects if it is given."""

    names: tuple[str, ...]
    labels: tuple[Requirement, ...] | None = None


class PodSelector(Struct, frozen=True, gc=False, cache_hash=True):
    # A pod must lie in every one of them.
    scopes: tuple[Scope, ...]
    requirements: tuple[Requirement, ...]
    skips_terminating: bool = False

    def covers(self, namespace: str, namespace_labels: Labels) -> bool:
        for scope in self.scopes:
            if namespace not in scope.names and (
                scope.labels is None or not matches(scope.labels, namespace_labels)
            ):
                return False
        return True
