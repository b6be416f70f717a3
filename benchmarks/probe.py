"""A running Fairlead, read through its HTTP port."""

import subprocess
import time
from collections.abc import Callable

import urllib3
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from benchmarks.contenders import fairlead_command
from benchmarks.usage import PATIENCE_SECONDS
from scheduler.sandbox.control_plane import ControlPlane, free_port


class Scrape:
    def __init__(self, text: str) -> None:
        families = text_string_to_metric_families(text)
        self.series = [sample for family in families for sample in family.samples]

    def named(self, name: str) -> list[Sample]:
        """A missing gauge must not pass for a zero. A counter may have no series yet."""
        named = [each for each in self.series if each.name == f"fairlead_{name}"]
        if not named and not name.endswith("_total"):
            raise LookupError(f"there is no metric fairlead_{name}")
        return named

    def total(self, name: str, **labels: str) -> float:
        return sum(each.value for each in self.named(name) if labels.items() <= each.labels.items())


class Child:
    def __init__(self, plane: ControlPlane, name: str, command: list[str]) -> None:
        self._plane, self._name = plane, name
        self.started = time.time()
        self.process: subprocess.Popen[bytes] = plane.spawn(name, command)

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            self._give_up(f"exited with status {self.process.returncode}")

    def wait_until(self, has_happened: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS
        while not has_happened():
            self.require_alive()
            if time.monotonic() > deadline:
                self._give_up(f"did not {what} in {2 * PATIENCE_SECONDS} s")
            time.sleep(0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _give_up(self, cause: str) -> None:
        raise SystemExit(f"{self._name} {cause}. Its log ends:\n{self._plane.log_tail(self._name)}")


class Replica(Child):
    def __init__(self, plane: ControlPlane) -> None:
        port = free_port()
        self._http = urllib3.HTTPConnectionPool("127.0.0.1", port, retries=False, timeout=120)
        super().__init__(plane, f"fairlead-{port}", fairlead_command(plane, port))

    def wait_until_ready(self) -> float:
        """Returns the seconds from opening its port to having listed everything."""
        self.wait_until(self._readiness, "open its port")
        opened = time.monotonic()
        self.wait_until(lambda: self._readiness() == 200, "become ready")
        return time.monotonic() - opened

    def scrape(self) -> Scrape:
        return Scrape(self.get("/metrics").decode())

    def get(self, path: str) -> bytes:
        self.require_alive()
        # Browsers and Prometheus ask for compression.
        response = self._http.request("GET", path, headers={"Accept-Encoding": "gzip"})
        if response.status != 200:
            raise RuntimeError(f"{path} gave {response.status}: {response.data[:200]!r}")
        return response.data

    def _readiness(self) -> int | None:
        try:
            return self._http.request("GET", "/readyz").status
        except urllib3.exceptions.NewConnectionError:
            return None
