"""A replica's life as a leader: the election, catching up, each term, and the handover."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from scheduler.config.settings import Settings
from scheduler.engine.thread import EngineThread
from scheduler.kube.adapter import Adapter
from scheduler.kube.cluster import Cluster
from scheduler.kube.config_source import ConfigSource
from scheduler.kube.lease import Lease
from scheduler.kube.polling import until
from scheduler.kube.reporter import Reporter
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.term import Term
from scheduler.model.events import Event, LeadershipChanged

logger = logging.getLogger(__name__)

_DRAIN_WRITES_SECONDS = 5.0
_DRAIN_REPORTS_SECONDS = 0.5
_REFLECTION_SECONDS = 1.0
_SAVE_HISTORY_SECONDS = 2.0
# After this long, a new list is quicker than waiting for a watch that lags.
_CATCH_UP_SECONDS = 3.0
# A standby may have a view. But its takeover costs a list, so a short fault is waited out.
STALE_PATIENCE_SECONDS = 45.0


class Leadership:
    def __init__(
        self,
        lease: Lease,
        engine: EngineThread,
        cluster: Cluster,
        adapter: Adapter,
        config: ConfigSource,
        reporter: Reporter,
        telemetry: Telemetry,
        post: Callable[[Event], None],
        start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
        new_term: Callable[[], Term],
    ) -> None:
        self._lease = lease
        self._engine = engine
        self._cluster = cluster
        self._adapter = adapter
        self._config = config
        self._reporter = reporter
        self._telemetry = telemetry
        self._post = post
        self._start = start
        self._new_term = new_term
        self.term: Term | None = None
        self._election: asyncio.Task[None] | None = None
        self._has_caught_up = False
        self._settings = Settings()

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        if self.term:
            self.term.configure(settings)

    async def join_election(self) -> None:
        """Returns after the first try."""
        self._election = self._start(self._keep_contending(await self._lease.contend(self.lead)))

    async def _keep_contending(self, pause: float) -> None:
        was_fit = True
        while True:
            await asyncio.sleep(pause)
            if self.term is None:
                # Once the engine answers, no bind that it decided in our last term is on its way.
                await asyncio.wrap_future(self._engine.ask(lambda _: None))
            is_fit = all(each.stuck_for < STALE_PATIENCE_SECONDS for each in self._cluster.mirrors)
            if was_fit and not is_fit:
                logger.warning("Leaving the Lease to others until the view is complete again")
            pause, was_fit = await self._lease.contend(self.lead, is_fit), is_fit

    def lead(self, leading: bool) -> None:
        self._telemetry.leader.set(leading)
        self._cluster.stand_ins.change_leadership()
        if self.term:
            self.term.end()
            self.term = None
        self._has_caught_up = False
        if not leading:
            self._post(LeadershipChanged(False))
        else:
            self.term = self._new_term()
            self.term.configure(self._settings)
            self.term.start(self._catch_up(self._lease.inherited_version))
            self._config.review()

    async def _catch_up(self, version: int | None) -> None:
        """A warm watch may not yet show the last binds of the replica before us."""
        pods = self._cluster.pods
        if version is not None:
            await until(lambda: pods.is_complete)
        if version is None or not await _in_time(
            until(lambda: pods.has_reached(version)), _CATCH_UP_SECONDS
        ):
            self._adapter.list_again("pods")
        self._has_caught_up = True
        self._post(LeadershipChanged(True))
        await until(lambda: pods.is_complete)
        self._reporter.review(pods.values)

    async def hand_over(self) -> None:
        if (term := self.term) is None:
            return
        reports = asyncio.create_task(_in_time(self._reporter.drain(), _DRAIN_REPORTS_SECONDS))
        saving = asyncio.create_task(_in_time(self._config.save_history(), _SAVE_HISTORY_SECONDS))
        if not await _in_time(term.drain(), _DRAIN_WRITES_SECONDS):
            logger.warning("A bind or an eviction may still land, so the Lease is left to expire")
            return
        # The reply to a bind has no version, so our own watch must show it first.
        is_reflected = await _in_time(until(term.is_reflected), _REFLECTION_SECONDS)
        await asyncio.gather(reports, saving)
        if self._election:
            self._election.cancel()
            pods = self._cluster.pods
            can_vouch = is_reflected and self._has_caught_up and pods.is_complete
            await _in_time(self._lease.release(pods.newest_change if can_vouch else None), 2)


async def _in_time(work: Awaitable[None], seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(work, seconds)
        return True
    return False
