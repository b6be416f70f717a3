"""Whether an ask is within every quota above it."""

from scheduler.model.refusal import APPS, Shortage
from scheduler.model.shape import Request
from scheduler.queues.app import Member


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
