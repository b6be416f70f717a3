"""One term of leadership: hands each of the engine's effects to its writer."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from scheduler.config.settings import Settings
from scheduler.kube.api import Api
from scheduler.kube.binder import Binder
from scheduler.kube.cluster import Cluster
from scheduler.kube.evictor import Evictor
from scheduler.kube.gangs.phases import Phases
from scheduler.kube.gangs.pod_groups import VOLCANO
from scheduler.kube.gangs.writer import GangWriter
from scheduler.kube.jobs import JobReader
from scheduler.kube.reporter import Reporter
from scheduler.kube.telemetry import Telemetry
from scheduler.model import effects as fx
from scheduler.model.events import Event
from scheduler.model.gang import GangKey


class Term:
    def __init__(
        self,
        api: Api,
        cluster: Cluster,
        reporter: Reporter,
        telemetry: Telemetry,
        post: Callable[[Event], None],
        may_write: Callable[[], bool],
        start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        self._cluster = cluster
        self._reporter = reporter
        self._start_task = start
        self._tasks: set[asyncio.Task[None]] = set()
        self._binder = Binder(api, cluster.unbound, reporter, telemetry, post, may_write)
        # A decided bind is always sent, or its gang would be split. A victim may have ended unseen.
        self._evictor = Evictor(
            api,
            reporter,
            telemetry,
            cluster.stays,
            post,
            lambda: may_write() and cluster.is_complete,
        )
        self._gangs = GangWriter(api, cluster.unbound, reporter, cluster.groups, post, may_write)
        self._jobs = JobReader(api, post)
        self._phases = Phases(api, cluster.volcano_phases, may_write, self.start)
        self.start(self._binder.run())

    def end(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def drain(self) -> None:
        await asyncio.gather(self._binder.drain(), self._evictor.drain())

    def is_reflected(self) -> bool:
        return self._binder.is_reflected() and self._evictor.is_reflected()

    def configure(self, settings: Settings) -> None:
        self._evictor.is_paused = settings.evictions_per_minute == 0
        self._phases.is_enabled = settings.claims_volcano_groups
        for key in list(self._cluster.volcano_phases):
            self.admit_group(key)

    def admit_group(self, key: GangKey) -> None:
        """Volcano's operators create no pods before this. The pods then wait as a gang."""
        self._phases.advance(key, "Inqueue")

    def carry_out(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Bind():
                self._bind(effect)
            case fx.Report():
                self._reporter.report(effect)
            case fx.Evict():
                self.start(self._evictor.evict(effect, self._gangs.is_recording))
            case fx.Fail():
                self._reporter.withdraw(effect.pod.uid)
                self.start(self._gangs.fail(effect))
            case fx.RecordProgress():
                self.start(self._gangs.record(effect))
            case fx.ReadJob():
                self.start(self._jobs.read(effect))
            case fx.StandIns():
                self._cluster.stand_ins.want(effect)
            case fx.CountSucceeded(key):
                self.start(self._gangs.count_succeeded(key))

    def _bind(self, bind: fx.Bind) -> None:
        self._reporter.withdraw(bind.pod.uid)
        if bind.gang and bind.gang.source == VOLCANO.source:
            self._phases.advance(bind.gang, "Running")
        if bind.gang and self._cluster.stand_ins.has_any(bind.gang):
            self.start(self._bind_without_stand_ins(bind, bind.gang))
        else:
            self._binder.submit(bind)

    async def _bind_without_stand_ins(self, bind: fx.Bind, gang: GangKey) -> None:
        await self._cluster.stand_ins.remove(gang)
        self._binder.submit(bind)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """The work is cancelled when the term ends."""
        task = self._start_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
