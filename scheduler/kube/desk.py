"""Answers the web layer's questions about this replica and about the API server."""

import asyncio
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version

import msgspec

from scheduler.config.configmap import read_keys
from scheduler.config.settings import QUEUE_FILE_SUFFIX, SETTING_KEYS, Settings
from scheduler.engine.thread import EngineThread
from scheduler.kube.admission.config_check import Change
from scheduler.kube.admission.config_guard import judge_apart
from scheduler.kube.api import Api
from scheduler.kube.cluster import Cluster
from scheduler.kube.config_source import ConfigSource
from scheduler.kube.connection import ClusterError
from scheduler.kube.lease import Lease
from scheduler.kube.reviews import Reviews
from scheduler.kube.schema import ConfigMapJson
from scheduler.kube.sightings import find_pods
from scheduler.model.replica import Access, ConfigInForce, Sighting, Status


class Desk:
    def __init__(
        self,
        api: Api,
        engine: EngineThread,
        cluster: Cluster,
        config: ConfigSource,
        lease: Lease,
        namespace: str,
        scheduler_names: Sequence[str],
        configmaps: Sequence[str],
        is_dry_run: bool,
        is_leader: Callable[[], bool],
    ) -> None:
        self.engine = engine
        self._api = api
        self._cluster = cluster
        self._config = config
        self._configmaps = configmaps
        self._lease = lease
        self._is_leader = is_leader
        self._reviews = Reviews(api, namespace)
        self._at_start = Status(
            identity=lease.identity,
            is_leader=False,
            leader="",
            is_dry_run=is_dry_run,
            version=version("fairlead-scheduler"),
            namespace=namespace,
            scheduler_names=list(scheduler_names),
            started_at=time.time(),
            stale=[],
        )

    def status(self) -> Status:
        is_leader = self._is_leader()
        leader = self._lease.identity if is_leader else self._lease.other_holder
        now = {"is_leader": is_leader, "leader": leader, "stale": self._cluster.problems()}
        now["is_config_refused"] = self._config.is_refused
        return self._at_start.model_copy(update=now)

    def config(self) -> ConfigInForce:
        return self._config.describe()

    async def other_keys(self) -> dict[str, str]:
        """All but the queue files. Those that are settings have the values in force."""
        found, keys = self._cluster.configmaps() or {}, {}
        for each in (found[name] for name in self._configmaps if name in found):
            keys.update((await asyncio.to_thread(read_keys, each.data, each.binary_data))[0])
        unused = (k for k in keys if k not in SETTING_KEYS and not k.endswith(QUEUE_FILE_SUFFIX))
        return {key: keys[key] for key in unused} | self.config().settings

    async def check_queue_file(self, text: str) -> str:
        """Why it would be refused, if it would. Raises OSError if there is no verdict."""
        name = self._configmaps[-1]
        manifest = {"metadata": {"name": name}, "data": {Settings().queue_key: text}}
        try:
            change = Change([name], {}, name, msgspec.convert(manifest, ConfigMapJson))
            return (await judge_apart(change)).refusal.removeprefix(f"ConfigMap {name}: ")
        except ClusterError as error:
            raise OSError(str(error)) from None

    async def find_pods(self, namespace: str, name: str, of_job: bool) -> list[Sighting] | None:
        return await find_pods(self._api, namespace, name, of_job)

    async def review(self, token: str) -> Access:
        return await self._reviews.review(token)
