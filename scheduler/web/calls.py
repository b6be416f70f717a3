"""How a route is declared, and what its handler is given."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from scheduler.engine.engine import Engine
from scheduler.engine.thread import EngineThread
from scheduler.model.replica import Access, ConfigInForce, Sighting, Status
from scheduler.web.sending import JSON_TYPE, whole

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

BASE = "/ws/v1"
PARTITION = "default"
IN_PARTITION = "/partition/{partition}"
CLUSTER_ID = "mycluster"
JSON = "application/json"
TEXT = "text/plain"
YAML = "application/x-yaml"
# Each further thread would take another share of the interpreter from scheduling.
_ENCODER = ThreadPoolExecutor(1, "encoding")


class Replica(Protocol):
    @property
    def engine(self) -> EngineThread: ...
    def status(self) -> Status: ...
    def config(self) -> ConfigInForce: ...
    async def other_keys(self) -> dict[str, str]: ...
    async def check_queue_file(self, text: str) -> str: ...
    async def find_pods(self, namespace: str, name: str, of_job: bool) -> list[Sighting] | None: ...
    async def review(self, token: str) -> Access: ...


class ErrorReply(BaseModel):
    status_code: int
    message: str
    description: str


class ApiError(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}

    def response(self) -> web.Response:
        body = ErrorReply(status_code=self.status, message=str(self), description=str(self))
        headers = {"Content-Type": JSON_TYPE, **self.headers}
        return web.Response(
            status=self.status, body=body.model_dump_json().encode(), headers=headers
        )


class Parameters(BaseModel):
    """Of the path and the query together."""

    model_config = ConfigDict(frozen=True)


class InPartition(Parameters):
    partition: str

    def model_post_init(self, _: Any) -> None:
        if self.partition.lower() != PARTITION:
            raise ApiError(404, "Partition not found")


class Asker:
    """Puts one question at a time, so that the engine schedules between any two of them."""

    def __init__(self, engine: EngineThread) -> None:
        self._engine = engine
        self._turn = asyncio.Lock()

    async def __call__(self, question: Callable[[Engine], T]) -> T:
        async with self._turn:
            return await asyncio.wrap_future(self._engine.ask(question))


REPLICA = web.AppKey("replica", Replica)
ASK = web.AppKey("ask", Asker)


@dataclass(frozen=True)
class Call:
    request: web.Request
    replica: Replica
    ask: Asker


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    parameters: type[Parameters]
    reply: TypeAdapter[Any]
    handler: Callable[[Call, Any], Awaitable[Any]]
    # A standby has no holds and no reasons, so it answers only what needs neither.
    needs_leader: bool
    # JSON, which `reply` describes, and any others, which are text.
    media: tuple[str, ...]
    status: int

    async def handle(self, request: web.Request) -> web.StreamResponse:
        call = Call(request, request.config_dict[REPLICA], request.config_dict[ASK])
        if self.needs_leader:
            check_leading(call.replica.status())
        try:
            given = self.parameters.model_validate({**request.query, **request.match_info})
        except ValidationError as failure:
            causes = (
                f"{each['loc'][0]}: {each['msg'].removeprefix('Value error, ')}"
                for each in failure.errors()
            )
            raise ApiError(400, "; ".join(causes)) from None
        result = await self.handler(call, given)
        if isinstance(result, web.StreamResponse):
            return result
        return whole(request, await encode(self.reply, result))


ROUTES: list[Route] = []


def route(
    path: str,
    reply: Any,
    parameters: type[Parameters] = Parameters,
    method: str = "GET",
    needs_leader: bool = True,
    media: tuple[str, ...] = (JSON,),
    status: int = 200,
    base: str = BASE,
) -> Callable[[Handler], Handler]:
    """The handler's docstring and these types make up the OpenAPI document.

    The handler returns a response, a `reply`, or plain data that is validated as one.
    """

    def register(handler: Handler) -> Handler:
        adapter = TypeAdapter(reply)
        ROUTES.append(
            Route(method, base + path, parameters, adapter, handler, needs_leader, media, status)
        )
        return handler

    return register


async def aside(work: Callable[[], T]) -> T:
    """Keeps it off the event loop, which binds pods and renews the Lease."""
    return await asyncio.wrap_future(_ENCODER.submit(work))


async def encode(adapter: TypeAdapter[Any], data: object) -> bytes:
    return await aside(lambda: as_json(adapter, data))


def as_json(adapter: TypeAdapter[Any], data: object) -> bytes:
    return adapter.dump_json(adapter.validate_python(data), by_alias=True, exclude_defaults=True)


def check_leading(status: Status) -> None:
    if not (status.is_leader or status.is_dry_run):
        who = f"{status.leader} leads" if status.leader else "no replica leads at present"
        raise ApiError(503, f"This replica stands by, and {who}.", {"Retry-After": "2"})
