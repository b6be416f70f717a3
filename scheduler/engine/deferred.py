"""Pods that belong to no queue yet, each waiting for the things that could change that."""

from collections.abc import Hashable

from msgspec import Struct

from scheduler.model.refusal import Refusal
from scheduler.model.subscriptions import Subscriptions
from scheduler.queues.app import Ask

Deferred = Subscriptions[Ask]


class Deferral(Struct, frozen=True):
    refusal: Refusal
    # Namespace names, (namespace, app id) pairs and queue paths. A new config wakes them all.
    wake_on: tuple[Hashable, ...] = ()
