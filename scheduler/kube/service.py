"""One running replica: watches, engine, election and writers, from start to stop."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import kopf

from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured
from scheduler.engine.thread import EngineThread
from scheduler.kube.adapter import Adapter
from scheduler.kube.api import TIMEOUT_SECONDS, Api
from scheduler.kube.cluster import BUSY_KINDS, Cluster
from scheduler.kube.config_source import ConfigSource
from scheduler.kube.connection import Connection
from scheduler.kube.desk import Desk
from scheduler.kube.gangs.group_watch import follow
from scheduler.kube.gangs.stand_ins import StandInKeeper
from scheduler.kube.gangs.writer import GangWriter
from scheduler.kube.inbox import Inbox
from scheduler.kube.jobs import JobReader
from scheduler.kube.leader_label import keep_label, remove_label
from scheduler.kube.leadership import Leadership
from scheduler.kube.lease import Lease
from scheduler.kube.operator import start_operator
from scheduler.kube.preflight import check_access
from scheduler.kube.reporter import Reporter
from scheduler.kube.saved_history import SavedHistory
from scheduler.kube.shadow import Shadow
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.term import Term
from scheduler.kube.unbound import Unbound
from scheduler.model.effects import CountSucceeded, Effect, ReadJob, Report
from scheduler.model.events import LeadershipChanged
from scheduler.model.gang import GangKey
from scheduler.model.labels import Requirement

logger = logging.getLogger(__name__)

# Far longer than the largest list or reload takes.
ENGINE_PATIENCE_SECONDS = 60.0


@dataclass(frozen=True)
class Options:
    namespace: str
    scheduler_names: Sequence[str]
    configmaps: Sequence[str]
    elect_leader: bool
    # The service account that owns the Lease and the state, so that they go when it does.
    owner: str | None
    # The nodes that pods may be placed on.
    pool: tuple[Requirement, ...]
    is_dry_run: bool
    # Our own pod, if we run in one.
    pod: str | None
    # The first loopback address that serves everything, as HOST:PORT, if there is one.
    address: str


class Service:
    def __init__(
        self,
        options: Options,
        connection: Connection,
        telemetry: Telemetry,
        on_settings: Callable[[Settings], None],
    ) -> None:
        loop = asyncio.get_running_loop()
        identity = f"{options.pod or socket.gethostname()}_{secrets.token_hex(4)}"
        self._options = options
        self._connection = connection
        self._on_settings = on_settings
        self._owners: list[dict[str, str]] = []
        self._api = api = Api(connection, telemetry, self._write_window)
        # For what a standby sends too.
        self._unfenced = Api(connection, telemetry)
        self._lease = Lease(
            self._unfenced,
            options.namespace,
            identity,
            self._owners,
            options.scheduler_names,
            options.address,
        )

        # The engine compares its time with those in objects, and needs it never to jump.
        epoch = time.time() - time.monotonic()
        self.engine = EngineThread(
            lambda: epoch + time.monotonic(),
            lambda effects: loop.call_soon_threadsafe(self._carry_out, effects),
        )
        self._inbox = Inbox(self.engine)
        self._shadow = (
            Shadow(self.engine, self._inbox.post, self._read_for_shadow)
            if options.is_dry_run
            else None
        )
        self._unbound = Unbound()
        self._reporter = Reporter(api, self._unbound, telemetry, identity, self._may_write)
        self._config = ConfigSource(
            api,
            self._reporter,
            telemetry,
            options.namespace,
            options.configmaps,
            self._owners,
            self._may_write,
            SavedHistory(self.engine),
        )
        self.cluster = Cluster(
            options.scheduler_names,
            options.pool,
            self._unbound,
            StandInKeeper(
                api, self._reporter, options.scheduler_names[0], self._may_write, self._start
            ),
            self._reporter,
            self._config,
            telemetry,
            (self._shadow or self._inbox).post,
            self._admit_group,
        )
        self._adapter = Adapter(
            connection, telemetry, self.cluster.mirrors, BUSY_KINDS, options.namespace
        )
        self.desk = Desk(
            self._unfenced,
            self.engine,
            self.cluster,
            self._config,
            self._lease,
            options.namespace,
            options.scheduler_names,
            options.configmaps,
            options.is_dry_run,
            self._may_write,
        )
        post, reporter = self._inbox.post, self._reporter
        # For a dry run, which has no term. Its `api` lets only reads through.
        self._job_reader = JobReader(api, post)
        self._gang_reader = GangWriter(
            api, self._unbound, reporter, self.cluster.groups, post, lambda: True
        )
        self._leadership = Leadership(
            self._lease,
            self.engine,
            self.cluster,
            self._adapter,
            self._config,
            reporter,
            telemetry,
            post,
            self._start,
            partial(
                Term, api, self.cluster, reporter, telemetry, post, self._may_write, self._start
            ),
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[None] = loop.create_future()
        telemetry.inbox_depth.set_function(lambda: self.engine.inbox_depth)

    async def run(self, stop_on_signals: Callable[[], asyncio.Event]) -> None:
        """Returns after a clean stop, and raises if any part fails."""
        options, server = self._options, self._connection.server
        self._owners += await check_access(self._api, server, options.namespace, options.owner)
        self.engine.start()
        # The first try comes before the first list, so that a lone replica lists only once.
        await self._take_up_role()
        stop_operator = asyncio.Event()
        operator_tasks = await start_operator(
            self._adapter, self.cluster.mirrors, server, stop_operator
        )
        # After kopf has taken the signals: binds must drain while the watches still run.
        stop = stop_on_signals()
        operator = asyncio.create_task(kopf.run_tasks(operator_tasks, ignored=asyncio.all_tasks()))
        self._start(self._connection.keep_credentials_fresh())
        self._start(self._config.run(self.cluster.configmaps, self._configure))
        self._start(self._config.keep_history_saved())
        self._start((self._shadow or self._reporter).run())
        self._start(self._adapter.keep_vigil())
        self._start(self._watch_engine())
        labelling = None
        if options.pod and not options.is_dry_run:
            own_pod = (self._unfenced, options.namespace, options.pod)
            labelling = self._start(keep_label(*own_pod, self._may_write))
        for path, mirror in self.cluster.group_mirrors.items():
            self._start(follow(self._api, path, mirror))
        stopping = asyncio.create_task(stop.wait())
        engine = asyncio.wrap_future(self.engine.ended)
        endings: list[asyncio.Future[Any]] = [stopping, operator, engine, self._failure]
        try:
            done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            logger.info("Stopping")
            # Also after a failure, so that the standby need not wait for the Lease to expire.
            await self._leadership.hand_over()
            if labelling:
                await remove_label(*own_pod, labelling)
            for ending in done:
                ending.result()
        finally:
            self.engine.stop()
            for task in (stopping, *self._tasks):
                task.cancel()
            stop_operator.set()
            await asyncio.wait([operator], timeout=2)

    async def _take_up_role(self) -> None:
        if self._shadow:
            logger.info("This is a dry run: nothing is written to the cluster")
            self._inbox.post(LeadershipChanged(True))
        elif self._options.elect_leader:
            await self._leadership.join_election()
        else:
            self._leadership.lead(True)

    def _write_window(self) -> float:
        if self._shadow:
            return 0
        return self._lease.write_window() if self._options.elect_leader else TIMEOUT_SECONDS

    def _may_write(self) -> bool:
        return self._write_window() > 0

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)

    def _configure(self, configured: Configured) -> None:
        settings = configured.settings
        self._on_settings(settings)
        self.cluster.stand_ins.image = settings.stand_in_image
        self._leadership.configure(settings)
        self._inbox.post(configured)
        self.cluster.config_delivered()

    def _admit_group(self, key: GangKey) -> None:
        if term := self._leadership.term:
            term.admit_group(key)

    def _read_for_shadow(self, effect: CountSucceeded | ReadJob) -> None:
        if isinstance(effect, ReadJob):
            self._start(self._job_reader.read(effect))
        else:
            self._start(self._gang_reader.count_succeeded(effect.gang))

    def _carry_out(self, effects: list[Effect]) -> None:
        for effect in effects:
            if term := self._leadership.term:
                term.carry_out(effect)
            elif self._shadow:
                self._shadow.carry_out(effect)
            elif isinstance(effect, Report):
                # It is written once this replica leads, since the engine reports a cause only once.
                self._reporter.report(effect)

    async def _watch_engine(self) -> None:
        """A leader that renews its Lease and places nothing is worse than none."""
        while self.engine.busy_for < ENGINE_PATIENCE_SECONDS:
            await asyncio.sleep(1)
        raise RuntimeError(f"The scheduling thread is stuck here:\n{self.engine.whereabouts()}")
