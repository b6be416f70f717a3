"""The parts of the engine, and how they are wired together."""

from collections.abc import Hashable

from scheduler.engine.apps import Apps
from scheduler.engine.blockers import Blockers
from scheduler.engine.deferred import Deferred
from scheduler.engine.gangs.holds import Holds
from scheduler.engine.gangs.planner import Planner
from scheduler.engine.gangs.roster import Gangs
from scheduler.engine.gangs.waiting import Waiting
from scheduler.engine.journal import Journal
from scheduler.engine.ledger import Grant, Ledger
from scheduler.engine.metering import Metering
from scheduler.engine.placer import Placer
from scheduler.engine.pods import Pods
from scheduler.engine.preemption.evictions import Evictions
from scheduler.engine.preemption.over_quota import OverQuota
from scheduler.engine.preemption.pledges import Pledges
from scheduler.engine.preemption.preemptor import Preemptor
from scheduler.engine.preemption.protections import Protections
from scheduler.engine.preemption.search import Search
from scheduler.engine.reports import Reports
from scheduler.engine.reservations.book import Book
from scheduler.engine.reservations.ends import Ends
from scheduler.engine.reservations.passes import Passes
from scheduler.engine.reservations.rounds import Rounds
from scheduler.engine.survey import Survey
from scheduler.engine.timers import Timers
from scheduler.engine.volume_waits import VolumeWaits
from scheduler.model.effects import Effect
from scheduler.model.objects import PriorityClass
from scheduler.model.shape import Shape
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import NodeTable
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang
from scheduler.queues.order import FairOrder
from scheduler.queues.tree import QueueTree


class Parts:
    def __init__(self) -> None:
        self._effects: list[Effect] = []
        self.timers = Timers()
        self.journal = Journal(self.timers)
        self.nodes = NodeTable()
        grants: dict[str, Grant] = {}
        self._waiting_shapes: Subscriptions[Shape] = Subscriptions()
        self._waiting_for_volumes: Subscriptions[Ask] = Subscriptions()
        self.fit = Fit(self.nodes, grants, self._announce)
        self.ledger = Ledger(grants, self.fit)
        self.deferred = Deferred()
        self.tree = QueueTree(self.deferred.wake, self.journal.queue_came_or_went)
        self.blockers = Blockers(self.ledger, self.fit, self._waiting_shapes)
        self.order = FairOrder(self.tree.root, self.nodes.capacity, self.blockers.drop)
        self.reports = Reports(self._effects, self.journal)
        self.apps = Apps(
            self.tree,
            self.order,
            self.ledger,
            self.blockers,
            self.deferred,
            self.timers,
            self.journal,
        )
        self.metering = Metering(
            self.ledger, self.tree, self.apps.trackers, self.order, self.nodes.capacity
        )
        self.volume_waits = VolumeWaits(self.fit.storage, self.timers, self._waiting_for_volumes)
        self._priority_classes: dict[str, PriorityClass] = {}
        self._assemble()

    def _assemble(self) -> None:
        ledger, fit, order, timers = self.ledger, self.fit, self.order, self.timers
        reports, effects = self.reports, self._effects
        self.waiting_gangs = Waiting(ledger, fit, order, timers, reports, effects)
        self.holds = Holds(ledger, fit, self.apps, order)
        self.gangs = Gangs(
            ledger, fit, order, timers, self.holds, self.waiting_gangs, effects, self._end_gang
        )
        self.protections = Protections(self._priority_classes)
        self.evictions = Evictions(
            ledger, self.protections, self.gangs, timers, effects, self.journal
        )
        self.pledges = Pledges(ledger, fit)
        self.pods = Pods(
            self.tree,
            order,
            ledger,
            self.apps,
            self.deferred,
            reports,
            timers,
            fit.neighbours,
            self.volume_waits,
            self.gangs,
            self.pledges,
            self.evictions,
            self._priority_classes,
            self.journal,
        )
        self.ends = Ends(self.pods.asks, timers, effects)
        self.book = Book(ledger, self.nodes, order)
        self.passes = Passes(ledger, fit, self.book, self.ends, timers, self.protections)
        self.rounds = Rounds(
            ledger, fit, order, self.blockers, self.book, self.passes, self.ends, timers
        )
        self.over_quota = OverQuota(ledger, fit, self.protections, self.evictions)
        self.preemptor = Preemptor(
            ledger,
            order,
            self.blockers,
            timers,
            self.protections,
            Search(ledger, fit, self.tree, self.pods.asks, self.holds, self.protections),
            self.evictions,
            self.pledges,
            self.over_quota,
            self.book,
            self.passes,
            self.tree.root,
        )
        self.placer = Placer(
            fit,
            order,
            self.blockers,
            timers,
            self.pods,
            self.volume_waits,
            self.gangs,
            Planner(ledger, fit, self.blockers, order, timers),
            self.preemptor,
            self.pledges,
            self.evictions,
            self.book,
            self.passes,
            self.ends,
            reports,
            effects,
        )
        self.survey = Survey(self.blockers, fit, reports, self.waiting_gangs, self.book)

    def _announce(self, change: Hashable) -> None:
        if not self.ledger.is_trying:
            self._waiting_shapes.wake(change)
            self._waiting_for_volumes.wake(change)

    def _end_gang(self, gang: Gang, running: list[Ask]) -> None:
        self.evictions.end_gang(gang, running)
