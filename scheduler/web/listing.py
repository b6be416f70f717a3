"""Long lists: paged on request, and always built and sent a few items at a time."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from heapq import nsmallest
from typing import Annotated, Any, TypeVar

from aiohttp import web
from pydantic import Field, TypeAdapter

from scheduler.engine.engine import Engine
from scheduler.web.calls import Call, Parameters, encode
from scheduler.web.sending import Sender

T = TypeVar("T")
Item = TypeVar("Item")
# A name, or a namespace and a name.
Key = TypeVar("Key", str, tuple[str, str])

_SLICE_SECONDS = 0.004


class Paging(Parameters):
    limit: Annotated[int | None, Field(gt=0, description="The most items to return.")] = None
    after: str = Field(
        default="", description="The last item seen. The header Link has it filled in."
    )
    q: str = Field(default="", description="Only items whose name contains this, in any case.")


async def send_list(
    call: Call,
    paging: Paging,
    model: type,
    select: Callable[[Engine], Mapping[Key, Item]],
    describe: Callable[[Engine, Item], object],
) -> web.StreamResponse:
    """Both functions run on the scheduling thread. An item may have ended by its turn."""
    items, total, last = await call.ask(lambda engine: _page(select(engine), paging))
    headers = {"X-Total-Count": str(total)}
    if last:
        headers["Link"] = f'<{call.request.rel_url.update_query(after=last)}>; rel="next"'
    async with Sender(call.request, headers) as sender:
        await write_list(sender, model, in_slices(call, items, describe))
    return sender.response


async def in_slices(
    call: Call, items: Iterable[Item], describe: Callable[[Engine, Item], T]
) -> AsyncIterator[list[T]]:
    """The engine schedules between any two slices."""
    rest = iter(items)
    while some := await call.ask(partial(_describe_some, describe, rest)):
        yield some


async def write_list(sender: Sender, model: type, slices: AsyncIterator[list[Any]]) -> None:
    await sender.write(b"[")
    comma = b""
    async for some in slices:
        await sender.write(comma + (await encode(_list_of(model), some))[1:-1])
        comma = b","
    await sender.write(b"]")


def _page(found: Mapping[Key, Item], paging: Paging) -> tuple[list[Item], int, str]:
    keys: list[Any] = list(found)
    are_pairs = bool(keys) and isinstance(keys[0], tuple)
    text_of = "/".join if are_pairs else str
    if needle := paging.q.lower():
        keys = [key for key in keys if needle in text_of(key).lower()]
    total = len(keys)
    if paging.after:
        after = paging.after.partition("/")[::2] if are_pairs else paging.after
        keys = [key for key in keys if key > after]
    if paging.limit is None:
        return [found[key] for key in keys], total, ""
    page = nsmallest(paging.limit, keys)
    return [found[key] for key in page], total, text_of(page[-1]) if len(keys) > len(page) else ""


def _describe_some(
    describe: Callable[[Engine, Item], T], items: Iterator[Item], engine: Engine
) -> list[T]:
    some, until = [], time.monotonic() + _SLICE_SECONDS
    for item in items:
        some.append(describe(engine, item))
        if time.monotonic() > until:
            break
    return some


@cache
def _list_of(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[model])
