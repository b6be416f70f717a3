"""A synchronous, thread-safe Kubernetes client on plain dicts."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import msgspec
import urllib3

Json = dict[str, Any]

CONNECTIONS = 16
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}


class ApiError(Exception):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Api:
    def __init__(self, url: str, ca_file: Path, token: str) -> None:
        self._authorization = f"Bearer {token}"
        # urllib3 reads no proxy variables, which suits loopback.
        self._pool = urllib3.connection_from_url(
            url, ca_certs=str(ca_file), maxsize=CONNECTIONS, block=True, retries=False, timeout=120
        )

    def get(self, path: str, **params: object) -> Json:
        return self._request("GET", f"{path}?{urlencode(params)}" if params else path)

    def create(self, path: str, body: Json) -> Json:
        return self._request("POST", path, body)

    def create_many(self, path: str, bodies: Iterable[Json]) -> list[Json]:
        """Create concurrently, so in no fixed order. The replies follow the order of `bodies`."""
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            return list(threads.map(partial(self.create, path), bodies))

    def patch(self, path: str, body: Json, kind: Literal["merge", "strategic"] = "merge") -> Json:
        return self._request("PATCH", path, body, PATCH_TYPES[kind])

    def replace(self, path: str, body: Json) -> Json:
        return self._request("PUT", path, body)

    def delete(self, path: str, grace: int = 0, uid: str | None = None) -> Json:
        """With a grace period a bound pod stays terminating, until a kubelet ends it."""
        options = {"gracePeriodSeconds": grace, "preconditions": {"uid": uid}}
        return self._request("DELETE", path, options)

    def is_ready(self) -> bool:
        try:
            self.get("/readyz")
            # The server creates its own namespaces in the background.
            self.get("/api/v1/namespaces/default")
        except (ApiError, urllib3.exceptions.HTTPError):
            return False
        return True

    def close(self) -> None:
        self._pool.close()

    def _request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = "application/json",
    ) -> Json:
        response = self._pool.urlopen(
            method,
            path,
            body=None if body is None else msgspec.json.encode(body),
            headers={"Authorization": self._authorization, "Content-Type": content_type},
        )
        if response.headers.get("Content-Type", "").startswith("application/json"):
            reply = msgspec.json.decode(response.data, type=Json)
        else:
            reply = {"message": response.data.decode(errors="replace")}
        if response.status >= 400:
            raise ApiError(response.status, reply.get("message", ""))
        return reply
