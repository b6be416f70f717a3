"""Which changes of a node could help a refused shape, apart from more room."""

from collections.abc import Hashable, Iterator
from enum import Enum, auto

from scheduler.model.objects import Node
from scheduler.model.shape import Crowd, Shape
from scheduler.nodes.failure import Change


class _NodeChange(Enum):
    CAME = auto()
    WENT = auto()
    TAINTS = auto()
    # Paired with the label's key.
    LABEL = auto()


def changes_between(old: Node | None, new: Node | None) -> Iterator[Hashable]:
    if old is None or new is None:
        yield _NodeChange.CAME if new else _NodeChange.WENT
        return
    if (old.taints, old.cordoned, old.in_pool) != (new.taints, new.cordoned, new.in_pool):
        yield _NodeChange.TAINTS
    for key in (*old.labels, *new.labels):
        if old.labels.get(key) != new.labels.get(key):
            yield _NodeChange.LABEL, key


def changes_that_help(shape: Shape) -> Iterator[Hashable]:
    constraints, needs = shape.constraints, shape.needs
    if isinstance(shape, Crowd) or (needs and needs.mounts):
        # Any volume of a claim's class may select nodes by any label, and so may any member.
        yield Change.NODES
        return
    yield from (_NodeChange.CAME, _NodeChange.TAINTS)
    keys = [key for key, _ in constraints.node_selector]
    keys += [each.key for term in constraints.node_terms or () for each in term.match_expressions]
    if needs:
        # The node's pods stop counting, and its domain may end.
        yield _NodeChange.WENT
        keys += needs.affinity.keys if needs.affinity else ()
        keys += [spread.key for spread in needs.spreads]
        keys += [stance.key for stance in (*needs.anti_affinity, *needs.barred_by)]
    yield from ((_NodeChange.LABEL, key) for key in keys)
