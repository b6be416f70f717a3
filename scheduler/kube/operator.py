"""The kopf operator, which runs every list and watch and writes nothing."""

import asyncio
import itertools
import logging
from collections.abc import Collection
from typing import Any

import kopf
import msgspec

from scheduler.kube.adapter import RETRY_SECONDS, Adapter
from scheduler.kube.api import SILENCE_SECONDS, WATCH_SECONDS
from scheduler.kube.mirror import Mirror

_GROUPS = {
    "priorityclasses": "scheduling.k8s.io",
    "poddisruptionbudgets": "policy",
    **dict.fromkeys(
        ("storageclasses", "csidrivers", "csinodes", "csistoragecapacities", "volumeattachments"),
        "storage.k8s.io",
    ),
}
_PAGE_SIZE = 1000


class _NoDiffBase(kopf.DiffBaseStorage):
    """By default kopf copies every body, and hides objects whose annotation it cannot parse."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


async def start_operator(
    adapter: Adapter, mirrors: Collection[Mirror[Any, Any]], server: str, stop: asyncio.Event
) -> Collection[asyncio.Task[Any]]:
    """Returns the tasks for `kopf.run_tasks`. Also takes over SIGINT and SIGTERM."""
    registry = kopf.OperatorRegistry()
    # It would log every try at every kind. The adapter logs each cause.
    for name in ("kopf._cogs.clients.watching", "kopf._core.reactor.observation"):
        logging.getLogger(name).setLevel(logging.CRITICAL)

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=server, aiohttp_session=adapter.session())

    for mirror in mirrors:
        _watch(registry, mirror)
    return await kopf.spawn_tasks(
        registry=registry,
        settings=_settings(),
        identity="fairlead",  # type: ignore[arg-type]
        clusterwide=True,
        standalone=True,
        stop_flag=stop,
    )


def _watch(registry: kopf.OperatorRegistry, mirror: Mirror[Any, Any]) -> None:
    group = _GROUPS.get(mirror.plural, "")

    @kopf.on.event(group, "v1", mirror.plural, id=mirror.plural, registry=registry)
    async def on_event(event: kopf.RawEvent, **_: Any) -> None:
        mirror.update_late(msgspec.json.encode(event["object"]), event["type"] == "DELETED")


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.persistence.diffbase_storage = _NoDiffBase()
    # kopf strips a finalizer of this name from whatever it watches, so it must be nobody's.
    settings.persistence.finalizer = "fairlead/never-used"
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.queueing.idle_timeout = 0.05
    settings.watching.chunk_size = _PAGE_SIZE
    settings.watching.field_selectors["v1", "pods"] = "status.phase!=Succeeded,status.phase!=Failed"
    settings.watching.server_timeout = WATCH_SECONDS
    # For a request that gets no answer at all. The adapter ends a watch that falls silent.
    settings.watching.inactivity_timeout = SILENCE_SECONDS + 2
    settings.networking.connect_timeout = 10
    # The API server itself gives a page up after a minute.
    settings.networking.request_timeout = 65
    # By default the operator ends after a minute of errors, and we would lose our warm view.
    settings.networking.error_backoffs = itertools.repeat(RETRY_SECONDS)
    settings.process.ultimate_exiting_timeout = None
    return settings
