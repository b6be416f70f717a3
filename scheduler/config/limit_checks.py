"""Rules for user and group limits, on one queue and across levels."""

from collections.abc import Iterator

from scheduler.config.acl import WILDCARD
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.schema import Limit
from scheduler.config.tree import Placed, excesses

# Each queue's limits by name, for users or for groups.
_Index = dict[Placed, dict[str, Limit]]


def check_limits(queues: list[Placed]) -> Iterator[Finding]:
    """Parents come before their children in `queues`."""
    indexes: dict[str, _Index] = {"users": {}, "groups": {}}
    for queue in queues:
        for position, limit in enumerate(queue.config.limits):
            at = (*queue.limits_location, position)
            yield from _check_entry(limit, at, queue)
            # Its names mostly have the same limits above them, and a comparison is costly.
            passed: set[tuple[int, ...]] = set()
            for key, names in (("users", limit.users), ("groups", limit.groups)):
                for place, name in enumerate(names):
                    earlier = indexes[key].setdefault(queue, {})
                    yield from _check_order(name, key, (*at, key, place), earlier, queue)
                    earlier.setdefault(name, limit)
                    wanted, above = _limits_above(name, queue, indexes[key])
                    if above and (outer := tuple(map(id, above.values()))) not in passed:
                        findings = list(_check_against(above, wanted, name, limit, at))
                        yield from findings
                        if not findings:
                            passed.add(outer)


def _check_entry(limit: Limit, at: Location, queue: Placed) -> Iterator[Finding]:
    if not limit.users and not limit.groups:
        yield Finding(at, "the limit names nobody", 'Add users or groups. "*" is everybody.')
    if not limit.maxresources and not limit.maxapplications:
        yield Finding(at, "the limit limits nothing", "Add maxresources or maxapplications.")
    if limit.maxresources and not any(limit.maxresources.values()):
        yield Finding(
            (*at, "maxresources"),
            "every amount in the limit is zero",
            "To forbid a resource, list a positive amount of another beside it, such as pods. "
            "To keep somebody out, use the ACL.",
        )
    allowed = queue.config.maxapplications
    if 0 < allowed < limit.maxapplications:
        yield Finding(
            (*at, "maxapplications"),
            f"the limit is {limit.maxapplications} apps, but {queue.path} allows {allowed}",
            f"Set it to at most {allowed}.",
        )
    if queue.config.resources.max:
        own_max = [(queue.config.resources.max, f"the max of {queue.path}")]
        yield from excesses(limit.maxresources, (*at, "maxresources"), own_max, "the limit")


def _check_order(
    name: str, key: str, at: Location, earlier: dict[str, Limit], queue: Placed
) -> Iterator[Finding]:
    if name in earlier:
        yield Finding(
            at, f"{describe(name)} already has a limit on this queue", "Merge the two entries."
        )
    elif WILDCARD in earlier:
        yield Finding(at, f"{describe(name)} comes after '*'", f"Put '*' last among the {key}.")
    elif name == WILDCARD and key == "groups" and not earlier:
        yield Finding(
            at,
            "the group '*' has no named group before it",
            "It is one pool for all other groups. To cap everybody together, use the queue's max.",
            relies_on=(queue.limits_location,),
        )


def _limits_above(name: str, queue: Placed, index: _Index) -> tuple[str, dict[Placed, Limit]]:
    """The ancestors' limits for a name, or else for everybody, nearest first, and for whom."""
    for wanted in (name, WILDCARD):
        found = {q: index[q][wanted] for q in queue.ancestors() if wanted in index.get(q, ())}
        if found:
            break
    return wanted, found


def _check_against(
    limits: dict[Placed, Limit], wanted: str, name: str, limit: Limit, at: Location
) -> Iterator[Finding]:
    above = [(each, f"the limit for {describe(wanted)} on {q.path}") for q, each in limits.items()]
    what = f"the limit for {describe(name)}"
    bounds = [(outer.maxresources, outer_name) for outer, outer_name in above]
    yield from excesses(limit.maxresources, (*at, "maxresources"), bounds, what)
    nearest, nearest_name = above[0]
    allowed = nearest.maxapplications
    if allowed and not 0 < limit.maxapplications <= allowed:
        yield Finding(
            (*at, "maxapplications"),
            f"{what} is {limit.maxapplications or 'unlimited'} apps, "
            f"but {nearest_name} is {allowed}",
            f"Set maxapplications to a positive number, at most {allowed}.",
        )
