"""The engine's view of the cluster, which `fairlead plan` simulates in its own process."""

import asyncio
import time
from typing import Any

import msgspec
from aiohttp import web

from scheduler.engine.state import state_of
from scheduler.web.calls import JSON, Call, Parameters, route

# About a millisecond of encoding.
_ITEMS_AT_ONCE = 250


@route("/fairlead/state", dict[str, Any])
async def state(call: Call, _: Parameters) -> object:
    """What `fairlead plan` starts from. Its form is that of this release alone."""
    lists = msgspec.structs.asdict(await call.ask(state_of))
    del lists["now"]
    response = web.StreamResponse(headers={"Content-Type": f"{JSON}; charset=UTF-8"})
    response.enable_compression()
    await response.prepare(call.request)
    # An idle engine's clock stands still.
    await response.write(b'{"now":%f' % time.time())
    for name, items in lists.items():
        await response.write(b',"%b":[' % name.encode())
        for first in range(0, len(items), _ITEMS_AT_ONCE):
            some = msgspec.json.encode(items[first : first + _ITEMS_AT_ONCE])[1:-1]
            await response.write(b"," + some if first else some)
            await asyncio.sleep(0)
        await response.write(b"]")
    await response.write_eof(b"}")
    return response
