"""What a shape that fits nowhere has to wait for."""

from collections.abc import Iterator

from scheduler.model.resources import roundest_between
from scheduler.model.shape import ANYWHERE, Constraints, Shape
from scheduler.nodes.table import NodeTable

_ANY_TAINT = ANYWHERE.tolerations


def simplest_misfit(nodes: NodeTable, shape: Shape) -> Shape:
    """A shape that asks for no more than this one, and fits nowhere either.

    Thousands of distinct shapes come down to a few of these, so new room wakes a few blockers.
    """
    for constraints in _loosest_first(shape.constraints):
        eligible = nodes.filters().eligible(constraints)
        if not eligible.any() and constraints is not ANYWHERE:
            return Shape((), constraints)
        for name, amount in shape.request:
            if amount > (free := nodes.most_free_among(eligible, name)):
                return Shape(((name, roundest_between(free, amount)),), constraints)
    # Each resource is free somewhere, but no node has them all.
    for digits in (1, 3, 5):
        request = tuple((name, _leading(amount, digits)) for name, amount in shape.request)
        if nodes.find(rounded := Shape(request, shape.constraints)) is None:
            return rounded
    return shape


def _loosest_first(constraints: Constraints) -> Iterator[Constraints]:
    yield ANYWHERE
    for label in constraints.node_selector:
        yield Constraints((label,), None, _ANY_TAINT)
    if constraints.node_terms is not None:
        yield Constraints((), constraints.node_terms, _ANY_TAINT)
    yield constraints


def _leading(amount: int, digits: int) -> int:
    dropped = max(0, amount.bit_length() - digits)
    return amount >> dropped << dropped
