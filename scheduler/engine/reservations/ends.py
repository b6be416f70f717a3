"""By when pods are sure to have ended."""

import math

from scheduler.engine.ledger import Grant, Standing
from scheduler.engine.timers import Timers
from scheduler.model.effects import Effect, ReadJob
from scheduler.model.lifetime import USUAL, JobKey
from scheduler.queues.app import Ask

# A pod that outstays its end by this much is no longer counted on to go.
OVERDUE_SECONDS = 30.0
# A Job's deadline can be edited, so it is read again after this long.
_JOB_SECONDS = 60.0
_MAX_JOBS = 1000


class Ends:
    def __init__(self, asks: dict[str, Ask], timers: Timers, effects: list[Effect]) -> None:
        self._asks = asks
        self._timers = timers
        self._effects = effects
        # Infinite while it is being read, and for a Job that has no deadline.
        self._jobs: dict[JobKey, float] = {}

    def of_placed(self, grant: Grant) -> float:
        pod, ask = grant.pod, self._asks.get(grant.pod.uid)
        if pod.node:
            # It was bound no later than it was first seen so.
            bound = ask.runs_since if ask else None
            end = (pod.lifetime or USUAL).end_from(math.inf if bound is None else bound)
        else:
            is_sent = grant.standing is not Standing.PLEDGED
            end = ask.ends_at if ask and ask.ends_at and is_sent else math.inf
        if pod.terminating and pod.grace_ends:
            end = min(end, pod.grace_ends)
        return end if end + OVERDUE_SECONDS > self._timers.now else math.inf

    def if_backfilled(self, ask: Ask) -> float:
        """Its end, were it bound now under the shortest deadline that may be given to it."""
        deadline = min(self._deadline(ask), self._left_of_job(ask))
        return self._timers.now + deadline + (ask.pod.lifetime or USUAL).grace

    def confine(self, ask: Ask) -> None:
        """It backfills, so its own deadline must enforce what its Job's has promised."""
        if (left := self._left_of_job(ask)) < self._deadline(ask):
            ask.confined_to = int(left)

    def begin(self, ask: Ask) -> int:
        """For a pod whose bind is being sent. Returns the deadline to write first, or 0."""
        lifetime = ask.pod.lifetime or USUAL
        deadline, ask.confined_to = ask.confined_to or self._deadline(ask), 0
        if deadline == math.inf:
            ask.ends_at = 0.0
            return 0
        ask.ends_at = self._timers.now + deadline + lifetime.grace
        return 0 if deadline == lifetime.deadline else int(deadline)

    def ask_about_job(self, ask: Ask) -> None:
        job = ask.pod.lifetime.job if ask.pod.lifetime else None
        if job and job not in self._jobs and len(self._jobs) < _MAX_JOBS:
            self.note_job(job, math.inf)
            self._effects.append(ReadJob(job))

    def note_job(self, job: JobKey, end: float) -> None:
        self._jobs[job] = end
        self._timers.call_later(_JOB_SECONDS, self._jobs.__delitem__, job)

    def _deadline(self, ask: Ask) -> float:
        assert ask.member
        own = ask.pod.lifetime.deadline if ask.pod.lifetime else 0
        most = math.ceil(ask.member.app.queue.max_run_time)
        return min(own or math.inf, most or math.inf)

    def _left_of_job(self, ask: Ask) -> float:
        job = ask.pod.lifetime.job if ask.pod.lifetime else None
        end = self._jobs.get(job, math.inf) if job else math.inf
        return end if end == math.inf else max(1, math.ceil(end - self._timers.now))
