"""Leader election, so that no two replicas ever bind at once."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scheduler.kube.api import Api, Reply, timestamp

logger = logging.getLogger(__name__)

NAME = "fairlead"
DURATION_SECONDS = 15
# The leader stops this long after its last renewal began, well before anyone may take over.
RENEW_DEADLINE_SECONDS = 10.0
_RENEW_EVERY_SECONDS = 2.0
_RETRY_EVERY_SECONDS = 0.5
_TRY_SECONDS = 4.0


class Lease:
    def __init__(
        self, api: Api, namespace: str, identity: str, owners: list[dict[str, str]]
    ) -> None:
        self._api = api
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._identity = identity
        self._owners = owners
        self._deadline = 0.0
        self._record: dict[str, Any] = {}
        # Expiry runs on our own clock, from when we saw the record change: clocks differ.
        self._record_seen_at = 0.0
        self._last_complaint = ""
        self._is_leading = False

    def is_held(self) -> bool:
        """Checked before each write, because a Lease fences nothing by itself."""
        return time.monotonic() < self._deadline

    async def contend(self, on_change: Callable[[bool], None]) -> float:
        """Try once to take or keep the Lease. Returns the time until the next try."""
        started, renewed = time.monotonic(), False
        left = self._deadline - started if self._is_leading else _TRY_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(min(left, _TRY_SECONDS)):
                renewed = left > 0 and await self._take()
        # A renewal that ends after the deadline starts a new term, since writes have stopped.
        if self._is_leading and not self.is_held():
            logger.warning("Lost the Lease, and stopped binding")
            self._is_leading = False
            on_change(False)
        elif renewed:
            self._deadline = started + RENEW_DEADLINE_SECONDS
            if not self._is_leading:
                logger.info("Leading as %s", self._identity)
                self._is_leading = True
                on_change(True)
        return _RENEW_EVERY_SECONDS if renewed else _RETRY_EVERY_SECONDS

    async def release(self) -> None:
        """Let the next replica start at once. Call it only when no bind of ours can still land."""
        if not self.is_held():
            return
        self._deadline = 0.0
        # A renewal that was cut short may have changed the version.
        found = await self._api.call("lease", "GET", f"{self._leases}/{NAME}")
        if found.ok and (record := found.json())["spec"].get("holderIdentity") == self._identity:
            record["spec"]["holderIdentity"] = ""
            await self._api.call("lease", "PUT", f"{self._leases}/{NAME}", record)

    async def _take(self) -> bool:
        found = await self._api.call("lease", "GET", f"{self._leases}/{NAME}", expect=404)
        if not found.ok and found.status != 404:
            return self._failed(found)
        now = time.monotonic()
        if found.ok and (record := found.json()) != self._record:
            self._record, self._record_seen_at = record, now
        # If the Lease was deleted, the holder that we last saw may still be writing.
        spec = self._record.get("spec", {})
        holder = spec.get("holderIdentity")
        if holder and holder != self._identity:
            self._deadline = 0.0
            if now < self._record_seen_at + spec.get("leaseDurationSeconds", DURATION_SECONDS):
                self._say(logging.INFO, f"Standing by while {holder} leads")
                return False
        spec = spec | {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": DURATION_SECONDS,
            "renewTime": timestamp(),
        }
        if holder != self._identity:
            spec["acquireTime"] = spec["renewTime"]
            spec["leaseTransitions"] = spec.get("leaseTransitions", -1) + 1
        if found.ok:
            path, record = f"{self._leases}/{NAME}", self._record | {"spec": spec}
            written = await self._api.call("lease", "PUT", path, record, expect=409)
        else:
            record = {"metadata": {"name": NAME, "ownerReferences": self._owners}, "spec": spec}
            written = await self._api.call("lease", "POST", self._leases, record, expect=409)
        if not written.ok:
            return written.status != 409 and self._failed(written)
        self._record, self._last_complaint = written.json(), ""
        return True

    def _failed(self, reply: Reply) -> bool:
        self._say(logging.WARNING, f"Cannot take or renew the Lease: {reply.message}")
        return False

    def _say(self, level: int, text: str) -> None:
        if text != self._last_complaint:
            self._last_complaint = text
            logger.log(level, "%s", text)
