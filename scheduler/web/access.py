"""Who may call: anyone on this machine at a loopback address, else the holder of a token."""

from contextlib import suppress
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from scheduler.model.replica import Access
from scheduler.web.calls import REPLICA, ApiError

_ASK_FOR_TOKEN = {"WWW-Authenticate": "Bearer"}
_MAX_TOKEN_LENGTH = 8000


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


@web.middleware
async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web page could otherwise read the answers, by pointing its own name at this machine."""
    host = ""
    with suppress(ValueError):
        host = URL.build(scheme="http", authority=request.headers.get("Host", "")).host or ""
    if not is_loopback(host):
        raise ApiError(403, "At a loopback address, the Host header must name localhost.")
    # A page cannot read the answer to its POST, but could still keep the validator busy.
    own = f"{request.scheme}://{request.host}"
    if request.method == "POST" and request.headers.get("Origin", own) != own:
        raise ApiError(403, "Pages of other sites may not post here.")
    return await handler(request)


@web.middleware
async def check_token(request: web.Request, handler: Handler) -> web.StreamResponse:
    await _review(request)
    return await handler(request)


async def check_again(request: web.Request) -> None:
    """For a reply without end, which must not outlast its caller's rights."""
    if check_token in request.app.middlewares:
        await _review(request)


async def _review(request: web.Request) -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not (token.isascii() and 0 < len(token) <= _MAX_TOKEN_LENGTH):
        raise ApiError(401, "Send a Kubernetes token as `Authorization: Bearer`.", _ASK_FOR_TOKEN)
    match await request.config_dict[REPLICA].review(token):
        case Access.GRANTED:
            return
        case Access.UNKNOWN_TOKEN:
            raise ApiError(401, "Kubernetes does not accept this token.", _ASK_FOR_TOKEN)
        case Access.FORBIDDEN:
            raise ApiError(403, "This user lacks Fairlead's viewer role.")
    raise ApiError(503, "The token cannot be checked at present.", {"Retry-After": "1"})
