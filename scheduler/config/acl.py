"""Who may submit to a queue."""

from collections.abc import Iterable
from dataclasses import dataclass

from scheduler.config.problems import BadValue, describe

WILDCARD = "*"


@dataclass(frozen=True, slots=True)
class Acl:
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    everybody: bool = False

    def allows(self, user: str, groups: Iterable[str]) -> bool:
        return self.everybody or user in self.users or not self.groups.isdisjoint(groups)


def parse_acl(text: str) -> Acl:
    """Read `users` or `users groups`, where each is a comma-separated list or a lone `*`."""
    # A block scalar ends in a line break that nobody means as part of a name.
    users, _, groups = text.rstrip("\n").partition(" ")
    if any(char.isspace() for char in users + groups):
        raise BadValue(
            f"{describe(text)} is not a list of users, one space, and a list of groups",
            'Separate names with commas alone, as in "analyst,intern admins,ops".',
        )
    if WILDCARD in (users, groups):
        return Acl(everybody=True)
    return Acl(_names(users), _names(groups))


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split(",")) - {"", WILDCARD}
