"""What refused asks wait for, and which changes wake them."""

from collections.abc import Iterator

from scheduler.engine.ledger import Ledger
from scheduler.model.account import Account
from scheduler.model.refusal import Shortage
from scheduler.model.shape import Shape
from scheduler.nodes.table import Host, NodeTable
from scheduler.nodes.waiting_shapes import WaitingShapes
from scheduler.queues.app import Blocker, Cause, Cohort


class Blockers:
    """Only closed blockers are indexed: an open one needs no waking."""

    def __init__(self, ledger: Ledger, nodes: NodeTable) -> None:
        self._ledger = ledger
        self.by_cause: dict[Cause, Blocker] = {}
        self._shortages: dict[Account, dict[Shortage, None]] = {}
        self._shapes = WaitingShapes(nodes)
        self._changed_hosts: dict[Host, None] = {}

    def close(self, cause: Cause) -> Blocker:
        blocker = self.by_cause.get(cause)
        if blocker is None:
            blocker = self.by_cause[cause] = Blocker(cause)
        elif not blocker.is_open:
            return blocker
        blocker.is_open = False
        if isinstance(cause, Shape):
            self._shapes.add(cause)
        else:
            self._shortages.setdefault(cause.account, {})[cause] = None
        return blocker

    def is_closed(self, cause: Cause) -> bool:
        blocker = self.by_cause.get(cause)
        return blocker is not None and not blocker.is_open

    def drop(self, blocker: Blocker) -> None:
        del self.by_cause[blocker.cause]
        if not blocker.is_open:
            self._unindex(blocker.cause)

    def node_changed(self, host: Host) -> None:
        self._changed_hosts[host] = None

    def limits_changed(self, account: Account | None = None) -> None:
        """Of one account, or of all."""
        self._ledger.relieved_accounts.update(
            dict.fromkeys([account] if account else self._shortages)
        )

    def take_cleared(self) -> list[Blocker]:
        """The blockers that the changes since the last call may have cleared. Open them."""
        accounts, hosts = self._ledger.relieved_accounts, self._ledger.relieved_hosts
        causes: list[Cause] = [
            shortage
            for account in accounts
            for shortage in self._shortages.get(account, ())
            if not shortage.persists()
        ]
        if self.by_cause:
            changed = self._changed_hosts
            causes += self._shapes.helped_by(hosts | changed, specs_changed=bool(changed))
        accounts.clear()
        hosts.clear()
        self._changed_hosts.clear()
        for cause in causes:
            self._unindex(cause)
        return [self.by_cause[cause] for cause in causes]

    def parked(self) -> Iterator[Cohort]:
        for blocker in self.by_cause.values():
            for lot in blocker.lots.values():
                for cohorts in lot.cohorts.values():
                    yield from cohorts

    def _unindex(self, cause: Cause) -> None:
        if isinstance(cause, Shape):
            self._shapes.discard(cause)
            return
        del self._shortages[cause.account][cause]
        if not self._shortages[cause.account]:
            del self._shortages[cause.account]
