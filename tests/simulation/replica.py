"""One process: an engine, and watches that each lag behind the API server on their own."""

from scheduler.config.settings import Settings
from scheduler.engine.audit import audit
from scheduler.engine.engine import Configured, Engine
from scheduler.model import effects as fx
from scheduler.model import events as ev
from tests.simulation.api import KINDS
from tests.simulation.objects import Config, Namespace, Pod
from tests.simulation.promises import promises_of
from tests.simulation.term import Term


class Replica:
    def __init__(self, name, api, trace):
        self.name = name
        self._api = api
        self._trace = trace
        self.engine = Engine()
        self.term = None
        # All that the engine has been told, or will be at its next step.
        self.view = {kind: {} for kind in KINDS}
        self._latest = {kind: {} for kind in KINDS}
        self._positions = dict.fromkeys(KINDS, 0)
        # Kinds that only a new list can bring up to date.
        self.doubted = list(KINDS)
        self._inbox = []
        self.reasons = {}
        self.reasons_at_bind = {}
        # By claimant: the reservations after the latest step, and before it.
        self.promises, self.earlier_promises = {}, {}
        # When it last learned of something that can put usage above a limit.
        self.squeezed_at = 0

    @property
    def policy(self):
        return next((config.policy for config in self.view[Config].values()), None)

    @property
    def has_work(self):
        return bool(self._inbox) or self.engine.next_due <= self._trace.now

    def post(self, event):
        self._inbox.append(event)

    def watch(self, kind, up_to):
        """Follow the kind's log as far as this position."""
        if kind not in self.doubted:
            for change in self._api.logs[kind][self._positions[kind] : up_to]:
                self._show(kind, change)
                self._positions[kind] += 1

    def lag(self, kind):
        return range(self._positions[kind], len(self._api.logs[kind]))

    def repeat(self, kind, name):
        self.post(self._latest[kind][name].event)

    def doubt(self, kind):
        if not self.doubted:
            self.post(ev.ViewChanged(False))
        if kind not in self.doubted:
            self.doubted.append(kind)

    def relist(self, kind):
        """It skips every state but the latest, and tells of deletions first."""
        log, latest = self._api.logs[kind], {}
        for change in log[self._positions[kind] :]:
            latest.pop(change.name, None)
            latest[change.name] = change
        for change in sorted(latest.values(), key=lambda each: each.value is not None):
            if change.value or change.name in self.view[kind]:
                self._show(kind, change)
        if kind is Config and not log:
            self.post(Configured(None, Settings(), "it is invalid"))
        self._positions[kind] = len(log)
        self.doubted.remove(kind)
        if not self.doubted:
            self._trace.note(self.name, "has a complete view")
            self.post(ev.ViewChanged(True))

    def catch_up(self):
        for kind in KINDS:
            if kind in self.doubted:
                self.relist(kind)
            self.watch(kind, None)

    def lead(self, is_graceful):
        self._trace.count("new leader", who=self.name)
        if is_graceful:
            self.watch(Pod, self._api.last_bind)
        else:
            self.doubt(Pod)
        self.term = Term(self, self._api, self._trace)
        self.post(ev.LeadershipChanged(True))

    def stand_down(self):
        self.term, self.promises = None, {}
        self.post(ev.LeadershipChanged(False))

    def step(self):
        """Returns the effects that would change the cluster."""
        events, self._inbox = self._inbox, []
        self._trace.counts["engine step"] += 1
        effects = self.engine.step(events, self._trace.now)
        assert not (problems := audit(self.engine)), f"the audit fails: {problems}"
        self.promises, self.earlier_promises = promises_of(self), self.promises
        for effect in effects:
            if isinstance(effect, fx.Report):
                name, refusal = effect.pod.uid, effect.refusal
                self._trace.count(f"reason {refusal.why}", name, refusal.message, who=self.name)
                self.reasons[name] = refusal.why
            elif isinstance(effect, fx.Bind):
                self.reasons_at_bind[effect.pod.uid] = self.reasons.pop(effect.pod.uid, None)
        # A timer can fire in the step that ends a term. What it asks for is dropped.
        unsent = () if self.term else (fx.CountSucceeded, fx.RecordProgress)
        return [each for each in effects if not isinstance(each, (fx.Report, fx.StandIns, *unsent))]

    def _show(self, kind, change):
        name, value, event = change
        self._trace.note(self.name, "sees", kind.__name__, name, value or "gone")
        before = self.view[kind].pop(name, None)
        if value:
            self.view[kind][name] = value
        self._latest[kind][name] = change
        if kind in (Config, Namespace) or (kind is Pod and value and self._grows(before, value)):
            self.squeezed_at = len(self._trace)
        self.post(event)

    def _grows(self, before, pod):
        is_ours = self.term and pod.name in self.term.sent
        return (before and pod.cpu > before.cpu) or (pod.node and not is_ours)
