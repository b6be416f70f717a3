"""Our copy of one kind of object. It turns lists and watch events into changes."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

import msgspec

from scheduler.kube.complaints import Complaints
from scheduler.kube.nesting import decode
from scheduler.kube.schema import Object

logger = logging.getLogger(__name__)

J = TypeVar("J", bound=Object)
V = TypeVar("V")


class Hooks(NamedTuple):
    on_completeness: Callable[[], None]
    on_unreadable: Callable[[str], None]


class Mirror(Generic[J, V]):
    """Keeps translated values, and passes on only those that differ: most updates do not."""

    def __init__(
        self,
        plural: str,
        schema: type[J],
        translate: Callable[[J], V | None],
        on_seen: Callable[[V], None],
        on_gone: Callable[[str], None],
        hooks: Hooks,
    ) -> None:
        self.plural = plural
        self.values: dict[str, V] = {}
        self.is_complete = False
        # A list counts as complete only if this has not moved since it was requested.
        self.doubts = 0
        # Why it is incomplete, if that is more than a list in progress.
        self.problem = ""
        # Of the last change to an object. A list's own version may be that of any other kind.
        self._newest = "0"
        self._progressed_at = time.monotonic()
        self._decoder = msgspec.json.Decoder(schema)
        self._translate = translate
        self._on_seen = on_seen
        self._on_gone = on_gone
        self._hooks = hooks
        self._complaints = Complaints(logger, logging.ERROR)
        self._listed: list[tuple[int, str, V | None]] = []
        self._list_version = 0
        self._late_versions: dict[str, int] = {}

    @property
    def newest_change(self) -> int:
        """A version that every other watch of this kind will come to show."""
        return int(self._newest)

    @property
    def stuck_for(self) -> float:
        """For how long it has been incomplete, with no page arriving."""
        return 0.0 if self.is_complete else time.monotonic() - self._progressed_at

    def has_reached(self, version: int) -> bool:
        return max(self.newest_change, self._list_version) >= version

    def doubt(self) -> None:
        """Something may have been missed, so only a new list will do."""
        self.doubts += 1
        self._set_complete(False)

    def make_do(self) -> None:
        """No list is to be had, and what the last one showed must serve."""
        self._set_complete(True)

    def begin_list(self) -> None:
        self._listed = []
        self._set_complete(False)

    def add_page(self, items: Iterable[msgspec.Raw]) -> None:
        self._progressed_at = time.monotonic()
        for item in items:
            if body := self._decode(item):
                version = int(body.metadata.resource_version)
                self._listed.append((version, self._key(body), self._value_of(body)))

    def end_list(self, version: str, is_current: bool) -> None:
        # Creation times are whole seconds. Versions tell who came first within one.
        listed, self._listed = sorted(self._listed, key=lambda entry: entry[0]), []
        self._list_version, self._late_versions = int(version), {}
        self._newest = str(listed[-1][0]) if listed else "0"
        for key in self.values.keys() - {key for _, key, _ in listed}:
            self._set(key, None)
        for _, key, value in listed:
            self._set(key, value)
        self._set_complete(is_current)

    def update(self, item: msgspec.Raw | bytes, deleted: bool) -> str | None:
        """Apply a watch event in the order of the stream. Returns its version."""
        body = self._decode(item)
        if body is None:
            return None
        self._set(self._key(body), None if deleted else self._value_of(body))
        self._newest = body.metadata.resource_version
        return self._newest

    def update_late(self, item: bytes, deleted: bool) -> None:
        """Apply an event that a newer list, or a namesake's event, may have overtaken."""
        if (body := self._decode(item)) is None:
            return
        key, version = self._key(body), int(body.metadata.resource_version)
        if version > self._late_versions.get(key, self._list_version):
            self._set(key, None if deleted else self._value_of(body))
            if key in self.values:
                self._late_versions[key] = version
            else:
                self._late_versions.pop(key, None)

    def _key(self, body: J) -> str:
        # A recreated pod is another pod. A recreated node is the same place.
        return body.metadata.uid if self.plural == "pods" else body.metadata.key

    def _decode(self, item: msgspec.Raw | bytes) -> J | None:
        try:
            return decode(self._decoder, item)
        except msgspec.DecodeError as error:
            self._skip(f"one of the {self.plural}: {error}: {bytes(item)[:200]!r}")
            return None

    def _value_of(self, body: J) -> V | None:
        try:
            return self._translate(body)
        except Exception as error:
            # Otherwise one object would end every replica, again and again.
            self._skip(f"{body.metadata.key} of the {self.plural}", error)
            return self.values.get(self._key(body))

    def _skip(self, what: str, error: Exception | None = None) -> None:
        self._complaints.add(error is None, f"Skipping {what}", error)
        self._hooks.on_unreadable(self.plural)

    def _set(self, key: str, value: V | None) -> None:
        if value is None:
            if self.values.pop(key, None) is not None:
                self._on_gone(key)
        elif value != self.values.get(key):
            self.values[key] = value
            self._on_seen(value)

    def _set_complete(self, complete: bool) -> None:
        if complete != self.is_complete:
            self.is_complete, self._progressed_at = complete, time.monotonic()
            if complete:
                self.problem = ""
            self._hooks.on_completeness()
