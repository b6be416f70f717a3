"""Whether an ask is within every quota above it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from scheduler.model.account import Account
from scheduler.model.refusal import APPS, Shortage
from scheduler.model.resources import Resources
from scheduler.model.shape import Request
from scheduler.queues.app import Member

_NOTHING: Mapping[Account, Resources] = MappingProxyType({})


def find_shortage(member: Member, request: Request) -> Shortage | None:
    """The first limit that one more such pod would break."""
    if not member.slots:
        app = member.app
        for account in member.accounts:
            if 0 < account.max_apps <= len(account.apps) and app not in account.apps:
                return Shortage(account, APPS, 1)
    for account in member.accounts:
        if limits := account.max:
            used = account.used
            for name, amount in request:
                if name in limits and used.get(name, 0) + amount > limits[name]:
                    return Shortage(account, name, amount)
    return None


def find_shortages(
    demand: Mapping[Member, Request], left_out: Mapping[Account, Resources] = _NOTHING
) -> Iterator[Shortage]:
    """Every limit that all this together would break, if `left_out` were not in use."""
    apps = {(each, member.app): None for member in demand for each in member.accounts}
    newcomers = Counter(each for each, app in apps if each.max_apps and app not in each.apps)
    for account, number in newcomers.items():
        if len(account.apps) + number > account.max_apps:
            yield Shortage(account, APPS, number)
    for account, amounts in totals_by_account(demand).items():
        used, less = account.used, left_out.get(account, {})
        for name, amount in amounts.items():
            if used.get(name, 0) - less.get(name, 0) + amount > account.max[name]:
                yield Shortage(account, name, amount)


def find_withheld(demand: Mapping[Member, Request]) -> Shortage | None:
    """The first limit that would hold all this, but for what a reservation keeps there."""
    if not any(account.withheld for member in demand for account in member.accounts):
        return None
    asked = totals_by_account(demand).items()
    shortages = (Shortage(each, *pair) for each, amounts in asked for pair in amounts.items())
    return next((each for each in shortages if each.account.withheld and each.persists()), None)


def totals_by_account(demand: Mapping[Member, Request]) -> dict[Account, Counter[str]]:
    """Of the resources that each account limits."""
    totals: dict[Account, Counter[str]] = {}
    for member, request in demand.items():
        for account in member.accounts:
            for name, amount in request if account.max else ():
                if name in account.max:
                    totals.setdefault(account, Counter())[name] += amount
    return totals
