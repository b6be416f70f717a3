"""Groups for a user whose pod names none."""

import grp
import os
import pwd

from scheduler.model.objects import Identity

# YuniKorn's cache time. A lookup may go to a directory server.
_CACHE_SECONDS = 300.0


class GroupResolver:
    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._cache: dict[str, Identity | None] = {}
        self._cleared = 0.0

    def resolve(self, identity: Identity, now: float) -> Identity | None:
        """None if the system does not know the user."""
        user = identity.user
        if identity.groups:
            return identity
        if self._kind != "os":
            return Identity(user, (user,))
        if now - self._cleared > _CACHE_SECONDS:
            self._cache, self._cleared = {}, now
        if user not in self._cache:
            self._cache[user] = _look_up(user)
        return self._cache[user]


def _look_up(user: str) -> Identity | None:
    try:
        primary = pwd.getpwnam(user).pw_gid
        ids = dict.fromkeys([primary, *os.getgrouplist(user, primary)])
        return Identity(user, tuple(grp.getgrgid(group).gr_name for group in ids))
    except KeyError:
        return None
