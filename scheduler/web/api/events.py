"""The journal's events, in batches and as a stream."""

import asyncio
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated, Any

from aiohttp import web
from pydantic import Field, TypeAdapter

from scheduler.config.settings import Settings
from scheduler.engine.engine import Engine
from scheduler.engine.journal import Entry
from scheduler.model.reply import Reply
from scheduler.web.access import check_again
from scheduler.web.api.units import named, nanoseconds
from scheduler.web.calls import (
    ApiError,
    Asker,
    Call,
    Parameters,
    as_json,
    aside,
    check_leading,
    route,
)
from scheduler.web.listing import in_slices, write_list
from scheduler.web.sending import Sender

_PER_WRITE = 500
_LOOK_EVERY_SECONDS = 0.1


class Quantity(Reply):
    value: int = 0


class EventResource(Reply):
    resources: dict[str, Quantity]


class Event(Reply):
    type: int
    object_id: str = Field(alias="objectID")
    reference_id: str = Field(default="", alias="referenceID")
    message: str = ""
    timestamp_nano: int
    event_change_type: int = 0
    event_change_detail: int = 0
    resource: EventResource | None = None
    # Fairlead's own.
    namespace: str = ""


class Instance(Reply):
    instance_uuid: str = Field(alias="InstanceUUID", description="Ids start over when it changes.")


class _Ids(Instance):
    lowest_id: int = Field(alias="LowestID")
    highest_id: int = Field(alias="HighestID")


class Batch(_Ids):
    event_records: list[Event] = Field(alias="EventRecords")


class _Range(Parameters):
    start: Annotated[int | None, Field(ge=0, description="By default the lowest id.")] = None
    count: Annotated[int | None, Field(gt=0, description="At most event.RESTResponseSize.")] = None


class _Backlog(Parameters):
    count: Annotated[int, Field(ge=0, description="The number of past events to begin with.")] = 0


class Streams:
    def __init__(self, ask: Asker) -> None:
        self._ask = ask
        self.instance = str(uuid.uuid4())
        # Each one's host, and when it began.
        self.open: dict[object, tuple[str, float]] = {}
        self._next_id = 0
        self._looking = asyncio.Lock()

    @contextmanager
    def slot(self, host: str, settings: Settings) -> Iterator[None]:
        own = sum(other == host for other, _ in self.open.values())
        if len(self.open) >= settings.max_streams or own >= settings.max_streams_per_host:
            raise ApiError(503, "Maximum number of streaming connections reached")
        self.open[key := object()] = (host, time.time())
        try:
            yield
        finally:
            del self.open[key]

    async def has_come(self, event_id: int) -> bool:
        """Waits a moment for it. Idle streams take turns, and so cost no more than one does."""
        if self._next_id <= event_id:
            async with self._looking:
                if self._next_id <= event_id:
                    await asyncio.sleep(_LOOK_EVERY_SECONDS)
                    self._next_id = await self._ask(lambda engine: engine.journal.next_id)
        return self._next_id > event_id


STREAMS = web.AppKey("streams", Streams)
_EVENT, _INSTANCE, _IDS = TypeAdapter(Event), TypeAdapter(Instance), TypeAdapter(_Ids)


@route("/events/batch", Batch, _Range)
async def batch(call: Call, given: _Range) -> object:
    """Events from the id `start` on."""

    def question(engine: Engine) -> tuple[dict[str, Any], list[Entry]]:
        journal, most = engine.journal, _tracking(engine).events_per_reply
        start = journal.lowest_id if given.start is None else given.start
        entries = journal.read(start, min(most, given.count or most))
        return {"lowest_id": journal.lowest_id, "highest_id": max(0, journal.next_id - 1)}, entries

    ids, entries = await call.ask(question)
    ids["instance_uuid"] = call.request.config_dict[STREAMS].instance
    async with Sender(call.request) as sender:
        await sender.write(as_json(_IDS, ids)[:-1] + b',"EventRecords":')
        await write_list(sender, Event, in_slices(call, entries, lambda _, each: _describe(each)))
        await sender.write(b"}")
    return sender.response


@route("/events/stream", Instance | Event, _Backlog)
async def stream(call: Call, given: _Backlog) -> object:
    """One object on each line: the instance, then events as they happen."""

    def question(engine: Engine) -> tuple[Settings, int]:
        journal = engine.journal
        return _tracking(engine), max(journal.lowest_id, journal.next_id - given.count)

    streams = call.request.config_dict[STREAMS]
    settings, start = await call.ask(question)
    with streams.slot(call.request.remote or "", settings):
        async with Sender(call.request) as sender:
            # Sent at once and so never gzipped, which would hold lines back.
            await sender.write(as_json(_INSTANCE, {"instance_uuid": streams.instance}) + b"\n")
            await sender.flush()
            with suppress(ApiError):
                await _follow(call, streams, sender, start)
    return sender.response


async def _follow(call: Call, streams: Streams, sender: Sender, start: int) -> None:
    """Ends rather than skip events, once the ring has overtaken the client."""
    while True:
        check_leading(call.replica.status())
        await check_again(call.request)
        if await streams.has_come(start):
            entries = await call.ask(partial(_read, start))
            if not entries:
                return
            start += len(entries)
            await sender.write(await aside(partial(_as_lines, entries)))


def _read(start: int, engine: Engine) -> list[Entry]:
    return engine.journal.read(start, _PER_WRITE)


def _tracking(engine: Engine) -> Settings:
    settings = engine.pods.admission.settings
    if not settings.tracks_events:
        raise ApiError(500, "Event tracking is disabled")
    return settings


def _as_lines(entries: list[Entry]) -> bytes:
    return b"".join(as_json(_EVENT, _describe(entry)) + b"\n" for entry in entries)


def _describe(entry: Entry) -> dict[str, Any]:
    kind, change, detail = entry.kind
    resources = {named(name): {"value": amount} for name, amount in entry.resource}
    return {
        "type": kind,
        "object_id": entry.subject,
        "reference_id": entry.reference,
        "message": entry.message,
        "timestamp_nano": nanoseconds(entry.at),
        "event_change_type": change,
        "event_change_detail": detail,
        "resource": {"resources": resources} if resources else None,
        "namespace": entry.namespace,
    }
