"""The level between a queue and its apps, where the queue orders users by their past."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scheduler.model.account import Account
from scheduler.queues.lots import Level

if TYPE_CHECKING:
    from scheduler.queues.app import App


class UserLine(Level):
    """One user's waiting apps of one priority. A bind moves the line, and none of its apps.

    With one line for all priorities, an urgent pod that fits nowhere would lift its user's others.
    """

    __slots__ = ("account", "apps", "priority", "queue", "seniority")

    def __init__(self, first: App, account: Account, priority: int) -> None:
        super().__init__(first.queue)
        self.queue = first.queue
        self.account = account
        self.priority = priority
        self.seniority = (first.submitted, first.serial)
        self.apps: dict[App, None] = {}
