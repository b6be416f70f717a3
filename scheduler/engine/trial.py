"""The undo log. A trial changes the ledger to see what would fit, and always changes it back."""

from collections.abc import Callable
from functools import partial
from typing import Self

from scheduler.engine.ledger import Grant, Ledger
from scheduler.nodes.fit import Choice, Fit
from scheduler.queues.gang import Want


class Trial:
    """Nothing that waits is woken by what happens within one."""

    def __init__(self, ledger: Ledger, fit: Fit) -> None:
        self.ledger = ledger
        self.fit = fit
        self._undo: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        assert not self.ledger.is_trying
        self.ledger.is_trying = True
        return self

    def __exit__(self, *_: object) -> None:
        self.roll_back(0)
        self.ledger.is_trying = False

    def place(self, want: Want, choice: Choice) -> None:
        self.ledger.charge(want.pod, choice.host.name, want.member.accounts)
        self._undo.append(partial(self.ledger.release, want.pod.uid))
        for plan in choice.volumes:
            self.fit.storage.promise(plan, choice.host.name)
            self._undo.append(partial(self.fit.storage.end_promise, plan.claim.name))

    def lift(self, uid: str) -> Grant | None:
        if grant := self.ledger.release(uid):
            self._undo.append(partial(self.ledger.restore, grant))
        return grant

    def put_back(self, grant: Grant) -> None:
        self.ledger.restore(grant)
        self._undo.append(partial(self.ledger.release, grant.pod.uid))

    def on_undo(self, callback: Callable[[], object]) -> None:
        self._undo.append(callback)

    def checkpoint(self) -> int:
        return len(self._undo)

    def roll_back(self, checkpoint: int) -> None:
        undo = self._undo
        while len(undo) > checkpoint:
            undo.pop()()
