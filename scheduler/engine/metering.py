"""Keeps the history in step with the ledger, and takes up what another process has saved."""

import math
from collections import Counter

from msgspec.structs import replace

from scheduler.engine.ledger import Ledger, Standing
from scheduler.model.account import Account, Holder
from scheduler.model.events import Event
from scheduler.model.resources import CPU, MEMORY, PODS, Resources
from scheduler.queues.history import NOTHING, WHOLE_QUEUE, Amounts, Meter, Meters, Subject
from scheduler.queues.order import FairOrder
from scheduler.queues.trackers import Trackers
from scheduler.queues.tree import QueueTree

# Changes this close together are booked as one, so that a burst costs little for each pod.
_BOOKING_SECONDS = 1.0
_ALWAYS_METERED = (CPU, MEMORY, PODS)


class HistoryFound(Event, frozen=True):
    meters: Meters


class Metering:
    def __init__(
        self,
        ledger: Ledger,
        tree: QueueTree,
        trackers: Trackers,
        order: FairOrder,
        cluster: Resources,
    ) -> None:
        self._ledger = ledger
        self._tree = tree
        self._trackers = trackers
        self._order = order
        self._cluster = cluster
        self._history = order.history
        self._unbooked: dict[tuple[Account, ...], None] = {}
        self._changed_at = 0.0
        self._book_at = math.inf
        # By queue, what this process had counted when a saved total was taken up, and that total.
        self._marks: dict[str, tuple[Amounts, Amounts]] = {}
        # It is taken up once the running pods are known.
        self.found: Meters | None = None

    def begin_step(self, now: float) -> None:
        self._history.now = now
        if now >= self._book_at:
            self._book()
        self._order.follow_time()

    def note_changes(self) -> None:
        if touched := self._ledger.touched:
            self._unbooked.update(touched)
            touched.clear()
            self._changed_at = self._history.now
            self._book_at = min(self._book_at, self._changed_at + _BOOKING_SECONDS)

    def read(self) -> Meters:
        self.note_changes()
        self._book()
        return self._history.meters

    def counters(self) -> dict[str, Amounts]:
        """What this process has counted for each queue. Unlike a total, it never steps back."""
        meters = self.read()
        found = ((path, meters.get((path, WHOLE_QUEUE))) for path in self._tree.queues)
        return {path: self._counted(path, meter) for path, meter in found if meter}

    def _counted(self, path: str, meter: Meter) -> Amounts:
        total = meter.total_at(self._history.now)
        if path not in self._marks:
            return total
        counted, then = self._marks[path]
        # In this order, rounding cannot make it fall, which Prometheus would take for a reset.
        return {
            name: counted.get(name, 0) + (total.get(name, 0) - then.get(name, 0))
            for name in {**counted, **total}
        }

    def follow_config(self) -> None:
        for subject, meter in list(self.read().items()):
            self._turn(subject, meter, self._history.now if meter.rate else meter.at, meter.rate)
        self._prune()

    def take_up_found(self) -> None:
        """A saved meter replaces ours, so nothing counts twice however often this happens."""
        found, self.found = self.found or {}, None
        meters, now = self.read(), self._history.now
        for subject, saved in found.items():
            own = meters.get(subject)
            rate = own.rate if own else NOTHING
            # What ran then and runs now is taken to have run in between.
            lasting = {name: min(n, rate[name]) for name, n in saved.rate.items() if name in rate}
            meter = replace(saved, at=min(saved.at, now), rate=lasting)
            self._turn(subject, meter, now if rate else meter.at, rate)
            path, user = subject
            if user == WHOLE_QUEUE:
                counted = self._counted(path, own) if own else NOTHING
                self._marks[path] = (counted, meters[subject].total_at(now))
        self._prune()
        self._order.history_changed()

    def _book(self) -> None:
        if not self._unbooked:
            return
        subjects: dict[Subject, None] = {}
        for accounts in self._unbooked:
            for account in accounts:
                if account.holder is not Holder.QUEUE:
                    # After the queues comes the user's account in the first of them.
                    subjects[account.queue, account.name] = None
                    break
                subjects[account.name, WHOLE_QUEUE] = None
        self._unbooked.clear()
        self._book_at, at = math.inf, self._changed_at
        for subject in subjects:
            meter, rate = self._history.meters.get(subject), self._in_use(subject)
            if meter or rate:
                self._turn(subject, meter or Meter(at, at, NOTHING, NOTHING, 0, NOTHING), at, rate)
        self._prune()

    def _in_use(self, subject: Subject) -> Amounts:
        path, user = subject
        if user == WHOLE_QUEUE:
            account = queue.account if (queue := self._tree.queues.get(path)) else None
        else:
            account = self._trackers.accounts.get((Holder.USER, user, path))
        if account is None:
            return NOTHING
        used: Resources = account.used
        if pledged := self._ledger.part(account, Standing.PLEDGED):
            used = Counter(used) - Counter(pledged)
        # A pod that names its own node may ask for resources of any name.
        return {n: a for n, a in used.items() if n in self._cluster or n in _ALWAYS_METERED}

    def _turn(self, subject: Subject, meter: Meter, at: float, rate: Amounts) -> None:
        path, user = subject
        queue, half_life, is_permanent = self._tree.queues.get(path), meter.half_life, False
        if queue and user != WHOLE_QUEUE:
            half_life = queue.properties.half_life
        elif queue:
            half_life = queue.parent.properties.half_life if queue.parent else 0
            is_permanent = queue.config is not None and not queue.draining
        self._history.put(subject, meter.turned(at, rate, half_life), is_permanent)

    def _prune(self) -> None:
        meters = self._history.meters
        before = len(meters)
        self._history.prune()
        if len(meters) < before:
            kept = self._marks.items()
            self._marks = {path: each for path, each in kept if (path, WHOLE_QUEUE) in meters}
