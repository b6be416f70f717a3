"""What each waiting pod has been told, so that a cause is reported once."""

from collections import Counter
from collections.abc import Iterable

from scheduler.engine.journal import Journal
from scheduler.model.effects import Effect, Report
from scheduler.model.refusal import Refusal, Why
from scheduler.queues.app import Ask


class Reports:
    def __init__(self, effects: list[Effect], journal: Journal) -> None:
        self._journal = journal
        self._effects = effects
        self.counts: Counter[Why] = Counter()
        self.showing: dict[Refusal, dict[Ask, None]] = {}
        # When those pods were created, by queue and reason. A pod without a queue has "".
        self.created: dict[tuple[str, Why], dict[Ask, int]] = {}
        self._filed_under: dict[Ask, str] = {}

    def show(self, ask: Ask, refusal: Refusal) -> None:
        if ask.shown and refusal.is_shown_by(ask.shown.why, ask.shown.message):
            return
        self.clear(ask)
        ask.shown = refusal
        self.counts[refusal.why] += 1
        self.showing.setdefault(refusal, {})[ask] = None
        path = self._filed_under[ask] = ask.member.record.queue if ask.member else ""
        self.created.setdefault((path, refusal.why), {})[ask] = ask.pod.created
        self._effects.append(Report(ask.pod, refusal))
        self._journal.pod_waits(ask, refusal)

    def show_to_parked(self, asks: Iterable[Ask], refusal: Refusal) -> None:
        good_enough = refusal
        for ask in asks:
            shown = ask.shown
            # A refused bind would be refused again, so it matters more than any lack of room.
            if shown is good_enough or (shown and shown.why is Why.BIND_REFUSED):
                continue
            self.show(ask, refusal)
            good_enough = ask.shown or refusal

    def clear(self, ask: Ask) -> None:
        if ask.shown:
            self.counts[ask.shown.why] -= 1
            del self.showing[ask.shown][ask]
            if not self.showing[ask.shown]:
                del self.showing[ask.shown]
            key = (self._filed_under.pop(ask), ask.shown.why)
            del self.created[key][ask]
            if not self.created[key]:
                del self.created[key]
            ask.shown = None
