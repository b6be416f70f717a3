"""Leader election, so that no two replicas ever bind at once."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

from scheduler.kube.api import Api, Reply, no_reply, timestamp
from scheduler.kube.complaints import Complaints
from scheduler.model.lease import ADDRESS, NAME, SCHEDULER_NAMES

logger = logging.getLogger(__name__)

DURATION_SECONDS = 15
# The leader stops this long after its last renewal began, well before anyone may take over.
RENEW_DEADLINE_SECONDS = 10.0
_RENEW_EVERY_SECONDS = 2.0
_RETRY_EVERY_SECONDS = 0.5
_TRY_SECONDS = 4.0
# A write that is sent at the deadline has this long to land, which leaves a second to spare.
_LANDING_SECONDS = DURATION_SECONDS - RENEW_DEADLINE_SECONDS - 1
_POD_VERSION = "fairlead/pod-version"


class Lease:
    def __init__(
        self,
        api: Api,
        namespace: str,
        identity: str,
        owners: list[dict[str, str]],
        scheduler_names: Sequence[str],
        address: str,
    ) -> None:
        self._api = api
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self.identity = identity
        self._owners = owners
        self._deadline = 0.0
        self._record: dict[str, Any] = {}
        # Expiry runs on our own clock, from when we saw the record change: clocks differ.
        self._record_seen_at = 0.0
        self._complaints = Complaints(logger)
        self._last_said = ""
        self._is_leading = False
        self._scheduler_names = scheduler_names
        self._address = address
        # A watch of pods that has reached it shows every write of the last leader.
        self.inherited_version: int | None = None

    @property
    def other_holder(self) -> str:
        holder = self._record.get("spec", {}).get("holderIdentity") or ""
        return "" if holder == self.identity else holder

    def _is_held(self) -> bool:
        return time.monotonic() < self._deadline

    def write_window(self) -> float:
        """The seconds in which a write must land. A Lease fences nothing by itself."""
        left = self._deadline - time.monotonic()
        return left + _LANDING_SECONDS if left > 0 else 0.0

    async def contend(self, on_change: Callable[[bool], None], is_wanted: bool = True) -> float:
        """Try once to take or keep the Lease. Returns the time until the next try."""
        started, renewed = time.monotonic(), False
        left = self._deadline - started if self._is_leading else _TRY_SECONDS
        try:
            async with asyncio.timeout(min(left, _TRY_SECONDS)):
                renewed = is_wanted and left > 0 and await self._take()
        except TimeoutError as error:
            self._failed(no_reply(error))
        # A renewal that ends after the deadline starts a new term, since writes have stopped.
        if self._is_leading and not self._is_held():
            logger.warning("Lost the Lease, and stopped binding")
            self._is_leading = False
            on_change(False)
            # Like any successor, we must let this term's writes land before we list the pods.
            return max(
                _RETRY_EVERY_SECONDS, self._deadline + _LANDING_SECONDS + 1 - time.monotonic()
            )
        if renewed:
            self._deadline = started + RENEW_DEADLINE_SECONDS
            if not self._is_leading:
                logger.info("Leading as %s", self.identity)
                self._is_leading = True
                on_change(True)
        return _RENEW_EVERY_SECONDS if renewed else _RETRY_EVERY_SECONDS

    async def release(self, pod_version: int | None) -> None:
        """Let the next replica start at once. Call it only when no bind of ours can still land."""
        if not self._is_held():
            return
        self._deadline = 0.0
        # A renewal that was cut short may have changed the version.
        found = await self._api.call("lease", "GET", f"{self._leases}/{NAME}")
        if found.ok and (record := found.json())["spec"].get("holderIdentity") == self.identity:
            record["spec"]["holderIdentity"] = ""
            if pod_version is not None:
                record["metadata"].setdefault("annotations", {})[_POD_VERSION] = str(pod_version)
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
        metadata = self._record["metadata"] if found.ok else self._new_metadata()
        notes = dict(metadata.get("annotations", {}))
        if holder and holder != self.identity:
            self._deadline = 0.0
            if now < self._record_seen_at + spec.get("leaseDurationSeconds", DURATION_SECONDS):
                self._stand_by(holder, notes.get(SCHEDULER_NAMES, ""))
                return False
        # It is taken out, or it would vouch for the writes of this term too.
        version = notes.pop(_POD_VERSION, "")
        self.inherited_version = int(version) if version.isdecimal() and not holder else None
        notes |= {SCHEDULER_NAMES: ",".join(self._scheduler_names), ADDRESS: self._address}
        spec = spec | {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION_SECONDS,
            "renewTime": timestamp(),
        }
        if holder != self.identity:
            spec["acquireTime"] = spec["renewTime"]
            spec["leaseTransitions"] = spec.get("leaseTransitions", -1) + 1
        method, path = ("PUT", f"{self._leases}/{NAME}") if found.ok else ("POST", self._leases)
        record = {"metadata": metadata | {"annotations": notes}, "spec": spec}
        written = await self._api.call("lease", method, path, record, expect=409)
        if not written.ok:
            return written.status != 409 and self._failed(written)
        self._record, self._last_said = written.json(), ""
        return True

    def _new_metadata(self) -> dict[str, Any]:
        return {"name": NAME, "ownerReferences": self._owners}

    def _stand_by(self, holder: str, names: str) -> None:
        if names and set(names.split(",")).isdisjoint(self._scheduler_names):
            text = (
                f"Standing by while {holder} leads, which schedules only for {names}. "
                "Instances that are to run side by side each need a --namespace of their own."
            )
            self._say(logging.WARNING, text)
        else:
            self._say(logging.INFO, f"Standing by while {holder} leads")

    def _failed(self, reply: Reply) -> bool:
        self._complaints.add(reply.status, f"Cannot take or renew the Lease: {reply.message}")
        return False

    def _say(self, level: int, text: str) -> None:
        if text != self._last_said:
            self._last_said = text
            logger.log(level, "%s", text)
