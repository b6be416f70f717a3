"""One running replica: watches, engine, election and writers, from start to stop."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import kopf

from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured
from scheduler.engine.thread import EngineThread
from scheduler.kube.adapter import Adapter
from scheduler.kube.api import Api
from scheduler.kube.cluster import BUSY_KINDS, Cluster
from scheduler.kube.config_source import ConfigSource
from scheduler.kube.connection import ClusterError, Connection
from scheduler.kube.gangs.group_watch import follow
from scheduler.kube.gangs.stand_ins import StandInKeeper
from scheduler.kube.inbox import Inbox
from scheduler.kube.lease import Lease
from scheduler.kube.operator import start_operator
from scheduler.kube.reporter import Reporter
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.term import Term
from scheduler.kube.unbound import Unbound
from scheduler.model.effects import Effect, Report
from scheduler.model.events import LeadershipChanged
from scheduler.model.gang import GangKey

logger = logging.getLogger(__name__)

_DRAIN_WRITES_SECONDS = 5.0
_DRAIN_REPORTS_SECONDS = 1.0


@dataclass(frozen=True)
class Options:
    namespace: str
    scheduler_names: Sequence[str]
    configmaps: Sequence[str]
    elect_leader: bool
    # The service account that owns the Lease and the state, so that they go when it does.
    owner: str | None


class Service:
    def __init__(
        self,
        options: Options,
        connection: Connection,
        telemetry: Telemetry,
        on_settings: Callable[[Settings], None],
    ) -> None:
        loop = asyncio.get_running_loop()
        identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._options = options
        self._connection = connection
        self._telemetry = telemetry
        self._on_settings = on_settings
        self._owners: list[dict[str, str]] = []
        self._api = api = Api(connection, telemetry)
        self._lease = Lease(api, options.namespace, identity, self._owners)
        self._may_write = self._lease.is_held if options.elect_leader else lambda: True

        # The engine compares its time with those in objects, and needs it never to jump.
        epoch = time.time() - time.monotonic()
        self.engine = EngineThread(
            lambda: epoch + time.monotonic(),
            lambda effects: loop.call_soon_threadsafe(self._carry_out, effects),
        )
        self._inbox = Inbox(self.engine)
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
        )
        self.cluster = Cluster(
            options.scheduler_names,
            self._unbound,
            StandInKeeper(
                api, self._reporter, options.scheduler_names[0], self._may_write, self._start
            ),
            self._reporter,
            self._config,
            telemetry,
            self._inbox.post,
            self._admit_group,
        )
        self._adapter = Adapter(
            connection, telemetry, self.cluster.mirrors, BUSY_KINDS, options.namespace
        )
        self._term: Term | None = None
        self._settings = Settings()
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[None] = loop.create_future()
        telemetry.inbox_depth.set_function(lambda: self.engine.inbox_depth)

    async def run(self, stop_on_signals: Callable[[], asyncio.Event]) -> None:
        """Returns after a clean stop, and raises if any part fails."""
        await self._check_access()
        self.engine.start()
        # The first try comes before the first list, so that a lone replica lists only once.
        if self._options.elect_leader:
            election = self._start(self._elect(await self._lease.contend(self._lead)))
        else:
            election = None
            self._lead(True)
        stop_operator = asyncio.Event()
        operator_tasks = await start_operator(
            self._adapter, self.cluster.mirrors, self._connection.server, stop_operator
        )
        # After kopf has taken the signals: binds must drain while the watches still run.
        stop = stop_on_signals()
        operator = asyncio.create_task(kopf.run_tasks(operator_tasks, ignored=asyncio.all_tasks()))
        self._start(self._connection.keep_credentials_fresh())
        self._start(self._config.run(self.cluster.configmaps, self._configure))
        self._start(self._reporter.run())
        for path, mirror in self.cluster.group_mirrors.items():
            self._start(follow(self._api, path, mirror))
        stopping = asyncio.create_task(stop.wait())
        engine = asyncio.wrap_future(self.engine.ended)
        endings: list[asyncio.Future[Any]] = [stopping, operator, engine, self._failure]
        try:
            done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            for ending in done:
                ending.result()
            logger.info("Stopping")
            await self._drain(election)
        finally:
            self.engine.stop()
            for task in (stopping, *self._tasks):
                task.cancel()
            stop_operator.set()
            await asyncio.wait([operator], timeout=2)

    async def _check_access(self) -> None:
        """Fail at once, and clearly, on the commonest mistakes of a first start."""
        namespace, owner = self._options.namespace, self._options.owner
        base = f"/api/v1/namespaces/{namespace}"
        # A list, because the chart does not let us get a namespace.
        named = f"/api/v1/namespaces?limit=1&fieldSelector=metadata.name%3D{namespace}"
        if not (await self._read_or_fail(named))["items"]:
            raise ClusterError(
                f"Namespace {namespace} does not exist on {self._connection.server}. "
                "Create it, or name another with --namespace."
            )
        await self._read_or_fail(f"{base}/configmaps?limit=1")
        if owner:
            uid = (await self._read_or_fail(f"{base}/serviceaccounts/{owner}"))["metadata"]["uid"]
            self._owners.append(
                {"apiVersion": "v1", "kind": "ServiceAccount", "name": owner, "uid": uid}
            )

    async def _read_or_fail(self, path: str) -> Any:
        reply = await self._api.call("start", "GET", path)
        if not reply.ok:
            raise ClusterError(f"Cannot use {self._connection.server}: {reply.message}")
        return reply.json()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)

    async def _elect(self, pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            if self._term is None:
                # Once the engine answers, no bind that it decided in our last term is on its way.
                await asyncio.wrap_future(self.engine.ask(lambda _: None))
            pause = await self._lease.contend(self._lead)

    def _lead(self, leading: bool) -> None:
        self._telemetry.leader.set(leading)
        self.cluster.stand_ins.change_leadership()
        if self._term:
            self._term.end()
            self._term = None
        if leading:
            # A warm watch may not yet show the last binds of the replica before us.
            self._adapter.list_again("pods")
            self._term = Term(
                self._api,
                self.cluster,
                self._reporter,
                self._telemetry,
                self._inbox.post,
                self._may_write,
                self._start,
            )
            self._term.configure(self._settings)
            self._config.review()
        self._inbox.post(LeadershipChanged(leading))

    def _configure(self, configured: Configured) -> None:
        self._settings = settings = configured.settings
        self._on_settings(settings)
        self.cluster.stand_ins.image = settings.stand_in_image
        if self._term:
            self._term.configure(settings)
        self._inbox.post(configured)
        self.cluster.config_delivered()

    def _admit_group(self, key: GangKey) -> None:
        if self._term:
            self._term.admit_group(key)

    def _carry_out(self, effects: list[Effect]) -> None:
        for effect in effects:
            if self._term:
                self._term.carry_out(effect)
            elif isinstance(effect, Report):
                # It is written once this replica leads, since the engine reports a cause only once.
                self._reporter.report(effect)

    async def _drain(self, election: asyncio.Task[None] | None) -> None:
        if self._term is None:
            return
        try:
            await asyncio.wait_for(self._term.drain(), _DRAIN_WRITES_SECONDS)
        except TimeoutError:
            logger.warning("A bind or an eviction may still land, so the Lease is left to expire")
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._reporter.drain(), _DRAIN_REPORTS_SECONDS)
        if election:
            election.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._lease.release(), 2)
