"""The changes to the queue file that raise limits."""

from collections.abc import Mapping

from scheduler.engine.why.explanation import Change
from scheduler.engine.why.lineup import Limit
from scheduler.engine.why.words import rounded, spoken_all
from scheduler.model.account import Account, Holder
from scheduler.model.refusal import APPS
from scheduler.queues.queue import Queue
from scheduler.queues.tree import QueueTree


def raise_limits(tree: QueueTree, limits: Mapping[Limit, int]) -> list[Change]:
    by_account: dict[tuple[Account, bool], dict[str, int]] = {}
    for (account, resource), needed in limits.items():
        by_account.setdefault((account, resource == APPS), {})[resource] = rounded(
            resource, needed, up=True
        )
    return [_raise(tree, account, amounts) for (account, _), amounts in by_account.items()]


def _raise(tree: QueueTree, account: Account, amounts: dict[str, int]) -> Change:
    name, size = account.name, spoken_all(amounts)
    if account.holder is Holder.QUEUE:
        what = APPS if amounts.keys() == {APPS} else "max"
        text = f"raise the {what} of {name} to {size}{_origin(tree, tree.queues[name])}"
        return Change(kind="queue-limit", text=text, target=name, amounts=amounts)
    text = f"raise the limit of {account.holder} {name} in {account.queue} to {size}"
    if account.holder is Holder.GROUP:
        return Change(
            kind="group-limit", text=text, target=account.queue, key=name, amounts=amounts
        )
    if name not in tree.queues[account.queue].user_limits:
        text += ', in an entry of their own before the one for "*"'
    return Change(kind="user-limit", text=text, target=account.queue, key=name, amounts=amounts)


def _origin(tree: QueueTree, queue: Queue) -> str:
    """Where a queue that is not in the file gets its quota from."""
    if queue.draining:
        return ", after putting it back in the queue file"
    if queue.config:
        return ""
    if namespaces := [name for name in queue.namespaces if name in tree.namespace_quotas]:
        return f", in the annotations of namespace {', '.join(namespaces[:3])}"
    above = next(each for each in queue.lineage if each.config and each.config.childtemplate)
    return f", in the childtemplate of {above.path}"
