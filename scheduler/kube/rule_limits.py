"""How many placement rules one pod may have. Each costs a pass over all nodes or all pods."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from scheduler.model.labels import NEVER, NodeTerm, PodSelector, Requirement

MAX_POD_TERMS = 64
MAX_SELECTOR_WORDS = 1000
MAX_NODE_REQUIREMENTS = 2000
MAX_NODE_LABELS = 128
MAX_TOLERATIONS = 500
MAX_VOLUMES = 1000


class Weight(Struct, frozen=True, gc=False):
    """What a part of a pod's rules counts towards the limits."""

    pod_terms: int = 0
    # The namespaces, keys and values in the selectors of those terms.
    selector_words: int = 0
    node_requirements: int = 0
    node_labels: frozenset[str] = frozenset()

    def __add__(self, other: "Weight") -> "Weight":
        return Weight(
            self.pod_terms + other.pod_terms,
            self.selector_words + other.selector_words,
            self.node_requirements + other.node_requirements,
            self.node_labels | other.node_labels,
        )

    def excess_about_pods(self) -> str:
        return above(self.pod_terms, MAX_POD_TERMS, "pod affinity and spread terms") or above(
            self.selector_words, MAX_SELECTOR_WORDS, "namespaces, keys and values in pod selectors"
        )

    def excess(self) -> str:
        return (
            self.excess_about_pods()
            or above(self.node_requirements, MAX_NODE_REQUIREMENTS, "node affinity requirements")
            or above(len(self.node_labels), MAX_NODE_LABELS, "node labels in its rules")
        )


def above(count: int, limit: int, what: str) -> str:
    """What is wrong, or nothing."""
    return f"it has {count:,} {what}, and the limit is {limit:,}" if count > limit else ""


def weigh(selectors: Collection[PodSelector], node_terms: Iterable[NodeTerm] = ()) -> Weight:
    words = requirements = 0
    labels: set[str] = set()
    for selector in selectors:
        for scope in selector.scopes:
            words += len(scope.names) + _words(scope.labels or ())
        words += _words(selector.requirements)
    for term in node_terms:
        requirements += max(1, len(term.match_expressions) + len(term.match_fields))
        labels.update(each.key for each in term.match_expressions)
    return Weight(len(selectors), words, requirements, frozenset(labels))


def _words(requirements: Iterable[Requirement]) -> int:
    return sum(1 + len(each.values) for each in requirements if each is not NEVER)
