"""Keeps the engine on the newest good config, and keeps it and the history across restarts."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence

from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured
from scheduler.kube import state
from scheduler.kube.api import Api
from scheduler.kube.complaints import Complaints
from scheduler.kube.config_layers import Config, ConfigError, load, merge
from scheduler.kube.reporter import Reporter, Subject
from scheduler.kube.saved_history import SavedHistory
from scheduler.kube.schema import ConfigMapJson
from scheduler.kube.telemetry import Telemetry
from scheduler.model.replica import ConfigInForce

logger = logging.getLogger(__name__)

_SAVE_AGAIN_SECONDS = 5.0
SAVE_HISTORY_SECONDS = 60.0


class ConfigSource:
    def __init__(
        self,
        api: Api,
        reporter: Reporter,
        telemetry: Telemetry,
        namespace: str,
        names: Sequence[str],
        owners: list[dict[str, str]],
        may_write: Callable[[], bool],
        history: SavedHistory,
    ) -> None:
        self._history = history
        self._is_history_due = False
        self._history_problem = ""
        self._saving = asyncio.Lock()
        self._saved: ConfigMapJson | None = None
        self._api = api
        self._reporter = reporter
        self._telemetry = telemetry
        self._namespace = namespace
        self._names = names
        self._owners = owners
        self._may_write = may_write
        self._complaints = Complaints(logger)
        self._changed = asyncio.Event()
        self._in_force: Config | None = None
        self._error = ""
        self._unreported: tuple[str, str, str] | None = None
        self._logged_unused: set[str] = set()
        for result in ("loaded", "refused"):
            telemetry.config_loads.labels(result)

    def reads(self, name: str) -> bool:
        return name in self._names or name == state.NAME

    @property
    def is_refused(self) -> bool:
        return bool(self._error)

    def describe(self) -> ConfigInForce:
        config = self._in_force
        stored = config.stored if config else state.StoredConfig("", "", {})
        return ConfigInForce(
            text=stored.queues,
            source=stored.source,
            settings=stored.settings,
            warnings=[str(each) for each in config.warnings] if config else [],
            error=self._error,
            exists=config is not None,
        )

    def review(self) -> None:
        self._changed.set()

    async def keep_history_saved(self) -> None:
        while True:
            await asyncio.sleep(SAVE_HISTORY_SECONDS)
            if self._may_write():
                self._is_history_due = True
                self.review()

    async def save_history(self) -> None:
        self._is_history_due = True
        await self._save()

    async def run(
        self,
        configmaps: Callable[[], Mapping[str, ConfigMapJson] | None],
        on_config: Callable[[Configured], None],
    ) -> None:
        """`configmaps` gives a snapshot, or None while the list is incomplete."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            if (snapshot := configmaps()) is None:
                continue
            # Before the config, which lets the engine place pods.
            await self._read_history(snapshot.get(state.NAME))
            before = (self._in_force, self._error)
            # A restored config must not freeze out the mending of the one that was refused.
            if self._in_force is None or self._error or self._in_force.settings.hot_refresh:
                # A large file takes a second to read, and the Lease must be renewed meanwhile.
                await asyncio.to_thread(self._choose, snapshot)
            if self._in_force is None:
                if self._error != before[1]:
                    on_config(Configured(None, Settings(), self._error))
            elif self._in_force is not before[0]:
                on_config(Configured(self._in_force.file, self._in_force.settings))
            if self._may_write():
                self._report(snapshot)
                await self._save()

    async def _read_history(self, saved: ConfigMapJson | None) -> None:
        keys = saved.binary_data if saved and state.is_ours_to_write(saved) else {}
        try:
            await self._history.take_up(keys.get(state.HISTORY_KEY))
        except ValueError as error:
            self._history_problem = f"Ignoring {state.HISTORY_KEY} in {state.NAME}: {error}"
            logger.warning("%s", self._history_problem)
        self._saved = saved

    def _choose(self, configmaps: Mapping[str, ConfigMapJson]) -> None:
        try:
            if self._in_force is None and state.NAME in configmaps:
                self._restore(configmaps)
            current = self._in_force.stored if self._in_force else None
            stored, unused = merge(self._names, configmaps, current)
            if stored != current:
                self._in_force = load(stored)
            if stored != current or self._error:
                self._announce(stored)
            self._log_unused(unused)
        except ConfigError as error:
            self._refuse(error)
        self._telemetry.config_valid.set(not self._error)

    def _restore(self, configmaps: Mapping[str, ConfigMapJson]) -> None:
        try:
            self._in_force = load(state.read_state(configmaps[state.NAME]))
            logger.info("Restored the last good config from ConfigMap %s", state.NAME)
        except (ValueError, ConfigError) as error:
            if not merge(self._names, configmaps, None)[0].source:
                # It may have held quotas, which the open default would lift.
                raise ConfigError(state.NAME, [f"cannot be read: {error}"]) from None
            logger.warning("Ignoring ConfigMap %s: %s", state.NAME, error)

    def _announce(self, stored: state.StoredConfig) -> None:
        assert self._in_force
        self._error = ""
        self._telemetry.config_loads.labels("loaded").inc()
        origin = f"ConfigMap {stored.source}" if stored.source else "the built-in default"
        logger.info("Loaded the queues from %s", origin)
        for warning in self._in_force.warnings:
            logger.warning("%s: %s", origin, warning)
        note = " ".join(["The config is in force.", *map(str, self._in_force.warnings)])
        self._unreported = (stored.source, "ConfigLoaded", note) if stored.source else None

    def _refuse(self, error: ConfigError) -> None:
        if str(error) == self._error:
            return
        self._error = str(error)
        self._telemetry.config_loads.labels("refused").inc()
        effect = "The last good config stays in force" if self._in_force else "Nothing is bound"
        logger.error("Config refused. %s. %s", effect, error)
        self._unreported = (error.configmap, "ConfigRefused", f"{effect}. {error}")

    def _log_unused(self, keys: Sequence[str]) -> None:
        if new := sorted(set(keys) - self._logged_unused):
            self._logged_unused.update(new)
            logger.warning("These ConfigMap keys are unused: %s", ", ".join(new))

    def _report(self, configmaps: Mapping[str, ConfigMapJson]) -> None:
        if self._unreported:
            (name, reason, note), self._unreported = self._unreported, None
            subject = self._subject(name, configmaps)
            self._reporter.notify(subject, reason, note, is_warning=bool(self._error))
        if self._history_problem:
            note, self._history_problem = self._history_problem, ""
            subject = self._subject(state.NAME, configmaps)
            self._reporter.notify(subject, "HistoryIgnored", note, is_warning=True)

    def _subject(self, name: str, configmaps: Mapping[str, ConfigMapJson]) -> Subject:
        uid = configmaps[name].metadata.uid if name in configmaps else ""
        return Subject("v1", "ConfigMap", name, self._namespace, uid)

    async def _save(self) -> None:
        async with self._saving:
            await self._write(self._saved)

    async def _write(self, saved: ConfigMapJson | None) -> None:
        if self._in_force is None or (saved and not state.is_ours_to_write(saved)):
            return
        keys = await asyncio.to_thread(state.config_keys, self._in_force.stored)
        if saved and state.without_history(saved) == keys and not self._is_history_due:
            return
        if history := await self._history.packed(state.MAX_LENGTH - sum(map(len, keys.values()))):
            keys[state.HISTORY_KEY] = history
        if saved and saved.binary_data == keys:
            self._is_history_due = False
            return
        version = saved.metadata.resource_version if saved else ""
        manifest = state.state_manifest(keys, self._owners, version)
        path = f"/api/v1/namespaces/{self._namespace}/configmaps"
        method, path = ("PUT", f"{path}/{state.NAME}") if saved else ("POST", path)
        reply = await self._api.call("state", method, path, manifest, expect=409)
        if reply.ok:
            self._is_history_due = False
        # After a conflict, the watch brings the newer version and another review.
        elif reply.status != 409:
            self._complaints.add(
                reply.status, f"Cannot save the config in {state.NAME}: {reply.message}"
            )
            asyncio.get_running_loop().call_later(_SAVE_AGAIN_SECONDS, self.review)
