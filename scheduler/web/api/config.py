"""The config in force, its placement rules, and the check of another."""

import asyncio
import hashlib
from typing import Any

import yaml
from aiohttp import web

from scheduler.config.document import MAX_TEXT_LENGTH
from scheduler.config.names import ROOT, looks_like_regex
from scheduler.config.schema import Filter, QueueFile, Rule
from scheduler.model.reply import Reply
from scheduler.queues.queue import RECOVERY
from scheduler.web.api.config_file import SchedulerConfig
from scheduler.web.calls import (
    IN_PARTITION,
    JSON,
    YAML,
    ApiError,
    Call,
    InPartition,
    Parameters,
    Replica,
    aside,
    route,
)
from scheduler.web.sending import whole

_MAX_CHECKS_WAITING = 4
_CHECK_SECONDS = 60


class FilterInfo(Reply):
    type: str
    user_list: list[str] = []
    group_list: list[str] = []
    user_exp: str = ""
    group_exp: str = ""


class RuleInfo(Reply):
    name: str
    parameters: dict[str, str]
    filter: FilterInfo | None = None
    parent_rule: "RuleInfo | None" = None


class Verdict(Reply):
    allowed: bool
    reason: str = ""


class Validator:
    """Bounds the memory that checks take: one runs, and only a few bodies wait."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._places = asyncio.Semaphore(_MAX_CHECKS_WAITING)
        self._turn = asyncio.Lock()

    async def refusal(self, request: web.Request) -> str:
        if self._places.locked():
            raise ApiError(503, "Too many files are being checked.", {"Retry-After": "2"})
        try:
            async with self._places, asyncio.timeout(_CHECK_SECONDS):
                text = (await request.clone(client_max_size=MAX_TEXT_LENGTH).read()).decode()
                async with self._turn:
                    return await self._replica.check_queue_file(text)
        except web.HTTPRequestEntityTooLarge:
            return f"the file is larger than {MAX_TEXT_LENGTH:,} bytes"
        except UnicodeDecodeError:
            return "the file is not UTF-8 text"
        except web.RequestPayloadError:
            raise ApiError(400, "The body is not encoded as its headers say.") from None
        except OSError as error:
            cause = str(error) or f"it took more than {_CHECK_SECONDS} s"
            raise ApiError(503, f"The file could not be checked: {cause}.") from None


VALIDATOR = web.AppKey("validator", Validator)


@route("/validate-conf", Verdict, method="POST", needs_leader=False)
async def validate(call: Call, _: Parameters) -> object:
    """Whether the queue file in the body is valid. Nothing is changed."""
    reason = await call.request.config_dict[VALIDATOR].refusal(call.request)
    return {"allowed": not reason, "reason": reason}


@route("/config", SchedulerConfig, needs_leader=False, media=(YAML, JSON))
async def config(call: Call, _: Parameters) -> object:
    """The config in force, normalised. YAML, unless the header Accept is application/json."""
    described = await describe_config(call, await file_in_force(call))
    if call.request.headers.get("Accept") == JSON:
        return described

    def as_yaml() -> bytes:
        plain = described.model_dump(exclude_defaults=True)
        return yaml.dump(plain, Dumper=yaml.CSafeDumper, sort_keys=False, encoding="utf-8")

    return whole(call.request, await aside(as_yaml), f"{YAML}; charset=UTF-8")


@route(f"{IN_PARTITION}/placementrules", list[RuleInfo], InPartition, needs_leader=False)
async def placement_rules(call: Call, _: InPartition) -> object:
    """The rules, in the order in which they are tried."""
    return describe_rules(await file_in_force(call))


async def file_in_force(call: Call) -> QueueFile:
    if file := await call.ask(lambda engine: engine.file):
        return file
    raise ApiError(503, f"No config is in force. {call.replica.config().error}".strip())


async def describe_config(call: Call, file: QueueFile) -> SchedulerConfig:
    text = call.replica.config().text
    described = {
        "partitions": file.partitions,
        "checksum": await aside(lambda: hashlib.sha256(text.encode()).hexdigest().upper()),
        "extra": await call.replica.other_keys(),
        "deadlockdetectionenabled": False,
        "deadlocktimeoutseconds": 0,
    }
    return await aside(lambda: SchedulerConfig.model_validate(described))


def describe_rules(file: QueueFile) -> list[dict[str, Any]]:
    recovery = {"name": "recovery", "parameters": {"queue": f"{ROOT}.{RECOVERY}"}}
    return [*map(_describe_rule, file.partition.placementrules), recovery]


def _describe_rule(rule: Rule) -> dict[str, Any]:
    parameters = {"create": str(rule.create).lower()}
    if rule.name == "tag":
        parameters["tagName"] = rule.value
    elif rule.name == "fixed":
        is_qualified = rule.value.partition(".")[0] == ROOT
        parameters |= {"queue": rule.value, "qualified": str(is_qualified).lower()}
    return {
        "name": rule.name,
        "parameters": parameters,
        "filter": None if rule.filter == Filter() else _describe_filter(rule.filter),
        "parent_rule": _describe_rule(rule.parent) if rule.parent else None,
    }


def _describe_filter(written: Filter) -> dict[str, Any]:
    described: dict[str, Any] = {"type": written.type}
    for kind, entries in (("user", written.users), ("group", written.groups)):
        if len(entries) == 1 and looks_like_regex(entries[0]):
            described[f"{kind}_exp"] = entries[0]
        else:
            described[f"{kind}_list"] = entries
    return described
