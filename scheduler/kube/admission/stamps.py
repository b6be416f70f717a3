"""Whose name a pod or a pod template carries."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import re2

from scheduler.kube import keys
from scheduler.kube.admission.templates import SPEC_DIGEST, Json, Kind, pod_in, stamp_of
from scheduler.kube.identities import MAX_IDENTITY_LENGTH, read_identity
from scheduler.model.objects import Identity

# The policy takes no escapes for control characters, and no ACL or limit can name such a group.
_WRITABLE = re.compile(r"[^\x00-\x1f]+")


class StampError(Exception):
    """The request is refused. The message is for its sender."""


class Verdict(NamedTuple):
    stamp: str | None
    warning: str = ""


class Trust:
    """Who may submit for others. The patterns are RE2 and match whole names, as in the policy."""

    def __init__(self, users: Sequence[str], groups: Sequence[str]) -> None:
        self._users = [re2.compile(pattern) for pattern in users]
        self._groups = [re2.compile(pattern) for pattern in groups]

    def covers(self, sender: Identity) -> bool:
        return any(pattern.fullmatch(sender.user) for pattern in self._users) or any(
            pattern.fullmatch(group) for pattern in self._groups for group in sender.groups
        )


def decide(kind: Kind, new: Json, old: Json | None, sender: Identity, trust: Trust) -> Verdict:
    """The stamp that `new` must have. Deciding again on the result changes nothing."""
    pod, old_pod = pod_in(new, kind), pod_in(old or {}, kind)
    given, before = stamp_of(pod), stamp_of(old_pod)
    is_new_work = old is None or (
        kind.is_reusable and pod["spec"][SPEC_DIGEST] != old_pod["spec"][SPEC_DIGEST]
    )
    if trust.covers(sender):
        if given is not None and given != before:
            _check_form(given)
        # A controller that finds its child changed makes another, for ever.
        is_child = any(owner.get("controller") for owner in new["metadata"]["ownerReferences"])
        return Verdict(
            given or before or (_own_stamp(sender) if is_new_work and not is_child else None)
        )

    names_other = given is not None and _user_in(given) != sender.user
    if is_new_work:
        if names_other and not kind.path_to_pod:
            raise StampError(
                f"{keys.USER_INFO} does not name you, {sender.user}. "
                "Only controllers and trusted submitters may submit for others"
            )
        # `rollout undo` and `create job --from` copy other people's templates.
        warning = f"Its pods will run as you, {sender.user}: {keys.USER_INFO} was replaced."
        return Verdict(_own_stamp(sender), warning if names_other else "")
    takes_over = given is not None and not names_other and _user_in(before) != sender.user
    # Any other change would restart a Deployment's pods, and a Job's would be refused.
    return Verdict(_own_stamp(sender) if takes_over and kind.is_reusable else before)


def _own_stamp(sender: Identity) -> str:
    if not _WRITABLE.fullmatch(sender.user):
        raise StampError("your user name has a control character, so Fairlead cannot record it")
    groups = tuple(filter(_WRITABLE.fullmatch, sender.groups))
    stamp = msgspec.json.encode(Identity(sender.user, groups)).decode()
    if len(stamp) > MAX_IDENTITY_LENGTH:
        raise StampError(
            f"your name and {len(groups):,} groups take more than the "
            f"{MAX_IDENTITY_LENGTH:,} characters that Fairlead records"
        )
    return stamp


def _check_form(stamp: str) -> None:
    try:
        read_identity(stamp)
    except ValueError as error:
        form = '{"user": "NAME", "groups": ["GROUP"]}'
        raise StampError(f"{keys.USER_INFO} must be {form}: {error}") from None


def _user_in(stamp: str | None) -> str | None:
    try:
        return read_identity(stamp or "").user
    except ValueError:
        return None
