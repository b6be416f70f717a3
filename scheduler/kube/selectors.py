"""Label selectors, node selectors and affinity terms, as Kubernetes writes them."""

from scheduler.kube.json_struct import Json
from scheduler.model.labels import NEVER, NodeTerm, Requirement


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
