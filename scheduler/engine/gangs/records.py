"""What a gang's members carry for the next leader, who knows only what the API shows.

Binds and evictions go one pod at a time, so a term can end in the middle of either. Members
therefore name a few of their fellows, which tells a gang that was cut short from one whose members
have merely finished.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from scheduler.engine.gangs.holds import Holds
from scheduler.engine.ledger import Ledger
from scheduler.model.effects import Bind, Effect, RecordProgress
from scheduler.model.gang import MAX_NAMED, Progress
from scheduler.queues.app import Ask
from scheduler.queues.gang import Gang

# No pod has this UID, so it counts as a victim that has gone.
_LOST_ALREADY = "-"


class Records:
    def __init__(self, ledger: Ledger, holds: Holds, effects: list[Effect]) -> None:
        self._ledger = ledger
        self._holds = holds
        self._effects = effects

    def stamp(self, bind: Bind, gang: Gang) -> Bind:
        progress = self._progress(bind.pod.uid, gang) if gang.started or gang.domains else None
        return replace(bind, gang=gang.key, progress=progress)

    def note_holds(self, gang: Gang) -> None:
        """On a member that stays, since those that have filled the holds may leave."""
        placed = (ask for ask in gang.members if ask.pod.uid in self._ledger.grants)
        first = next(placed, None)
        if leader := first and next((a for a in gang.members if a.claim.conduct.leads), first):
            self._write(leader, gang)

    def link_founders(self, gang: Gang) -> None:
        """In a ring, so that while only some are bound, one of those names one that is not."""
        uids = [ask.pod.uid for ask, is_certain in gang.founders.items() if is_certain]
        ring, named = uids * 2, min(MAX_NAMED, len(uids) - 1)
        for index, uid in enumerate(uids, 1):
            gang.next_founders[uid] = tuple(ring[index : index + named])

    def note_victims(self, gang: Gang, victims: Sequence[Ask], is_broken: bool) -> None:
        """The last to go name the first."""
        gang.victims = (_LOST_ALREADY,) if is_broken else tuple(ask.pod.uid for ask in victims)
        for ask in victims[-MAX_NAMED:]:
            gang.witnesses.add(ask.pod.uid)
            self._write(ask, gang)

    def forget_victims(self, gang: Gang) -> None:
        """The gang has come through, so what its members do later is their own affair."""
        witnesses, gang.witnesses, gang.victims = gang.witnesses, set(), ()
        for ask in gang.members if witnesses else ():
            if ask.pod.uid in witnesses and not ask.pod.terminating:
                self._write(ask, gang)

    def recall(self, gang: Gang, running: Iterable[Ask]) -> Progress | None:
        """Take up what these members name. Returns the latest of their records."""
        recorded = {ask.pod.uid: ask.pod.progress for ask in running if ask.pod.progress}
        for uid, progress in recorded.items():
            gang.next_founders[uid] = progress.founders[:MAX_NAMED]
            self.recall_victims(gang, uid, progress)
        return max(recorded.values(), key=lambda each: (each.started, each.step), default=None)

    def recall_victims(self, gang: Gang, uid: str, progress: Progress | None) -> bool:
        """Returns whether this member's record is news."""
        if not (progress and progress.victims) or uid in gang.witnesses:
            return False
        gang.witnesses.add(uid)
        gang.victims = gang.victims or progress.victims
        return True

    def _progress(self, uid: str, gang: Gang) -> Progress:
        founders = gang.next_founders.get(uid)
        if founders is None:
            # A member beyond the minimum can overtake them all.
            first = islice(gang.founders.items(), MAX_NAMED)
            founders = tuple(ask.pod.uid for ask, is_certain in first if is_certain)
        return replace(self._holds.progress(gang), founders=founders)

    def _write(self, ask: Ask, gang: Gang) -> None:
        pod = ask.pod
        # While all its members are about to be evicted, the gang has forgotten its start.
        progress = (not gang.started and pod.progress) or self._progress(pod.uid, gang)
        victims = gang.victims[:MAX_NAMED] if pod.uid in gang.witnesses else ()
        self._effects.append(RecordProgress(pod, replace(progress, victims=victims)))
