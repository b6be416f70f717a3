"""What each user and group has, against their limits."""

from collections import defaultdict
from functools import partial
from typing import Any, cast

from pydantic import Field

from scheduler.config.names import is_identity
from scheduler.engine.engine import Engine
from scheduler.engine.views import allocated
from scheduler.model.account import Account, Holder
from scheduler.model.reply import Reply
from scheduler.queues.app import App
from scheduler.web.api.units import Amounts, amounts
from scheduler.web.calls import IN_PARTITION, ApiError, Call, Parameters, route
from scheduler.web.listing import Paging, send_list

_USAGE = f"{IN_PARTITION}/usage"


class Usage(Reply):
    queue_path: str
    resource_usage: Amounts = {}
    running_applications: list[str] = []
    max_resources: Amounts = {}
    max_applications: int = 0
    children: list["Usage"] = []


class UserUsage(Reply):
    user_name: str
    groups: dict[str, str] = Field(
        default={}, description="By app id, the group that it is charged to."
    )
    queues: Usage


class GroupUsage(Reply):
    group_name: str
    applications: list[str] = []
    queues: Usage


class _All(Paging):
    partition: str


class _One(Parameters):
    partition: str
    name: str


@route(f"{_USAGE}/users", list[UserUsage], _All)
async def users(call: Call, given: _All) -> object:
    """Every user that has pods."""
    return await send_list(call, given, UserUsage, partial(_accounts, Holder.USER), _describe)


@route(f"{_USAGE}/groups", list[GroupUsage], _All)
async def groups(call: Call, given: _All) -> object:
    """Every group that pods are charged to. Only a group that has a limit can be one."""
    return await send_list(call, given, GroupUsage, partial(_accounts, Holder.GROUP), _describe)


@route(f"{_USAGE}/user/{{name}}", UserUsage, _One)
async def one_user(call: Call, given: _One) -> object:
    """One user."""
    return await call.ask(partial(_find, Holder.USER, given.name))


@route(f"{_USAGE}/group/{{name}}", GroupUsage, _One)
async def one_group(call: Call, given: _One) -> object:
    """One group."""
    return await call.ask(partial(_find, Holder.GROUP, given.name))


def _accounts(holder: Holder, engine: Engine) -> dict[str, list[Account]]:
    by_name = defaultdict(list)
    for account in engine.apps.trackers.accounts.values():
        if account.holder is holder:
            by_name[account.name].append(account)
    return by_name


def _find(holder: Holder, name: str, engine: Engine) -> dict[str, Any]:
    if not (accounts := _accounts(holder, engine).get(name)):
        # Only now, because Kubernetes allows names that a queue file does not.
        if not is_identity("user" if holder is Holder.USER else "group", name):
            raise ApiError(400, f"invalid {holder.lower()} name")
        raise ApiError(404, f"{holder.capitalize()} not found")
    return _describe(engine, accounts)


def _describe(engine: Engine, accounts: list[Account]) -> dict[str, Any]:
    levels: dict[str, dict[str, Any]] = {}
    # In this order, each comes after its parent.
    for account in sorted(accounts, key=lambda each: each.queue):
        levels[account.queue] = {
            "queue_path": account.queue,
            "resource_usage": amounts(allocated(account, engine.ledger)),
            "running_applications": [app.id for app in _apps(account)],
            "max_resources": amounts(account.max),
            "max_applications": account.max_apps,
            "children": [],
        }
        if parent := levels.get(account.queue.rpartition(".")[0]):
            parent["children"].append(levels[account.queue])
    root = min(accounts, key=lambda each: len(each.queue))
    tree = levels[root.queue]
    if root.holder is Holder.GROUP:
        return {
            "group_name": root.name,
            "applications": tree["running_applications"],
            "queues": tree,
        }
    charged = {
        app.id: member.route.group
        for app in _apps(root)
        for identity, member in app.members.items()
        if identity.user == root.name and member.route.group
    }
    return {"user_name": root.name, "groups": charged, "queues": tree}


def _apps(account: Account) -> list[App]:
    return cast(list[App], list(account.apps))
