"""Identities and records, as annotations hold them."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from scheduler.kube import keys
from scheduler.kube.text_cache import cached_by_length
from scheduler.model.objects import Identity, Record

# Room for a thousand directory groups. The Binding repeats the text, and must stay small.
MAX_IDENTITY_LENGTH = 65_536
# A record can be longer than its source: it always has `groups`, and a resolver may add some.
_MAX_RECORDED_LENGTH = 2 * MAX_IDENTITY_LENGTH


class _UserInfo(msgspec.Struct):
    user: str
    groups: tuple[str, ...] | None = None


def read_identity(text: str, max_length: int = MAX_IDENTITY_LENGTH) -> Identity:
    """Raises ValueError with a message for users."""
    if len(text) > max_length:
        raise ValueError(f"it is longer than {max_length:,} characters")
    return _read_identity(text)


@cached_by_length
def _read_identity(text: str) -> Identity:
    try:
        info = msgspec.json.decode(text, type=_UserInfo)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if not info.user:
        raise ValueError("the user is empty")
    return Identity(info.user, info.groups or ())


@lru_cache(maxsize=4096)
def service_account(namespace: str, name: str) -> Identity:
    groups = ("system:serviceaccounts", f"system:serviceaccounts:{namespace}")
    user = f"system:serviceaccount:{namespace}:{name or 'default'}"
    return Identity(user, (*groups, "system:authenticated"))


def record_annotations(record: Record) -> dict[str, str]:
    return {
        keys.RECORDED_QUEUE: record.queue,
        keys.RECORDED_APP: record.app,
        keys.RECORDED_USER: msgspec.json.encode(record.identity).decode(),
    }


def read_record(annotations: Mapping[str, str]) -> Record | None:
    try:
        queue, app = annotations[keys.RECORDED_QUEUE], annotations[keys.RECORDED_APP]
        identity = read_identity(annotations[keys.RECORDED_USER], _MAX_RECORDED_LENGTH)
        return Record(queue, app, identity)
    except (KeyError, ValueError):
        return None
