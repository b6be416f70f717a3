"""Evicts the victims of one plan through the Eviction API, all of them or as few as can be."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from scheduler.kube.api import NO_REPLY, Api, Reply, pod_path
from scheduler.kube.complaints import Complaints
from scheduler.kube.polling import until
from scheduler.kube.reporter import Reporter, subject_of
from scheduler.kube.telemetry import Telemetry
from scheduler.model.effects import Evict, Victim
from scheduler.model.events import Event, EvictionsStopped

logger = logging.getLogger(__name__)

CONCURRENCY = 32
_MAX_TRIES = 4


class Evictor:
    """Serves one term of leadership."""

    def __init__(
        self,
        api: Api,
        reporter: Reporter,
        telemetry: Telemetry,
        stays: Callable[[str], bool],
        post: Callable[[Event], None],
        may_write: Callable[[], bool],
    ) -> None:
        self._api = api
        self._reporter = reporter
        self._telemetry = telemetry
        self._stays = stays
        self._complaints = Complaints(logger)
        self._post = post
        self._may_write = may_write
        self._slots = asyncio.Semaphore(CONCURRENCY)
        self._plans_begun = 0
        self._unreflected: set[str] = set()
        self._is_draining = False
        self.is_paused = False

    async def evict(self, effect: Evict, is_recording: Callable[[str], bool]) -> None:
        if self._is_draining:
            return
        self._plans_begun += 1
        try:
            # From those records, a new leader knows of a gang that is half evicted.
            await until(lambda: not any(is_recording(each.pod.uid) for each in effect.victims))
            await self._evict_all(effect.victims)
        finally:
            self._plans_begun -= 1

    async def drain(self) -> None:
        """Begin no more plans, and finish the others: the next leader would not know of them."""
        self._is_draining = True
        while self._plans_begun:
            await asyncio.sleep(0.01)

    def is_reflected(self) -> bool:
        """Whether the watch has shown every eviction that succeeded."""
        return not any(map(self._stays, self._unreflected))

    async def _evict_all(self, victims: Sequence[Victim]) -> None:
        # A dry run meets the same budgets and webhooks, so most refusals come before any harm.
        for is_dry_run in (True, False) if len(victims) > 1 else (False,):
            # Victims of one plan often share a budget, and the API server makes rivals wait.
            done, batch = 0, CONCURRENCY if is_dry_run else 1
            while done < len(victims):
                some = victims[done : done + batch]
                done, batch = done + batch, min(CONCURRENCY, batch + done // 2)
                went = await asyncio.gather(*(self._send(victim, is_dry_run) for victim in some))
                if not all(went):
                    refused = [victim for victim, ok in zip(some, went, strict=True) if not ok]
                    self._stop(refused, victims if is_dry_run else victims[done:])
                    return

    def _stop(self, refused: Sequence[Victim], others: Sequence[Victim]) -> None:
        uids = tuple(victim.pod.uid for victim in refused)
        spared = tuple(victim.pod.uid for victim in others if victim.pod.uid not in uids)
        self._post(
            EvictionsStopped((), uids + spared)
            if self.is_paused
            else EvictionsStopped(uids, spared)
        )

    async def _send(self, victim: Victim, is_dry_run: bool) -> bool:
        """Whether the pod is, or would be, on its way out."""
        pod = victim.pod
        # Without the UID, a namesake created meanwhile would be evicted in its place.
        options = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if is_dry_run else []}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            "deleteOptions": options,
        }
        path = f"{pod_path(pod.namespace, pod.name)}/eviction{'?dryRun=All' * is_dry_run}"
        may_have_landed = False
        for _ in range(_MAX_TRIES):
            async with self._slots:
                await until(self._may_write)
                if self.is_paused:
                    return False
                # Evicting a pod that has finished meanwhile would delete it, and its logs.
                if not (may_have_landed or self._stays(pod.uid)):
                    return True
                reply = await self._api.call("evict", "POST", path, eviction, expect=404)
            if reply.ok or (may_have_landed and _is_gone(reply)):
                if not is_dry_run:
                    self._announce(victim)
                return True
            if _is_gone(reply):
                return True
            if not (reply.is_transient or reply.status == 409) or _is_final(reply):
                break
            may_have_landed |= (reply.status == NO_REPLY or reply.status >= 500) and not is_dry_run
            await asyncio.sleep(reply.retry_after)
        self._telemetry.evictions_refused.inc()
        self._complaints.add(
            reply.status, f"Cannot evict {pod.namespace}/{pod.name}: {reply.message}"
        )
        return False

    def _announce(self, victim: Victim) -> None:
        pod = victim.pod
        self._unreflected = {*filter(self._stays, self._unreflected), pod.uid}
        self._telemetry.evictions.labels(victim.motive).inc()
        logger.info("Evicted %s/%s. %s", pod.namespace, pod.name, victim.note)
        subject = subject_of(pod)
        self._reporter.notify(subject, "Preempted", victim.note, "Preempting", is_warning=False)


def _is_gone(reply: Reply) -> bool:
    return reply.status == 404 or (reply.status == 409 and "UID" in reply.message)


def _is_final(reply: Reply) -> bool:
    """A budget or a webhook refuses with the statuses that elsewhere mean to try again."""
    words = ("disruption budget", "PodDisruptionBudget", "admission webhook")
    return any(each in reply.message for each in words)
