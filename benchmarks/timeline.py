"""When each pod was created and bound, by the API server's own audit log.

A watch would be no neutral observer: the server encodes each change once per format, so a JSON
watch is nearly free beside a JSON client and costs extra beside kube-scheduler's protobuf.
"""

import json
from datetime import datetime
from pathlib import Path

LOG_NAME = "audit.log"
API_SERVER_FLAGS = (
    f"--audit-policy-file={Path(__file__).absolute().with_name('audit-policy.yaml')}",
    f"--audit-log-path={LOG_NAME}",
    "--audit-log-maxsize=100000",  # In megabytes: the log must not rotate.
)


class Timeline:
    def __init__(self, plane_directory: Path) -> None:
        self._log = plane_directory / LOG_NAME
        self._offset = 0
        self._binds = 0

    def count_binds(self) -> int:
        """Successful binds so far. It runs beside the contender, so it parses nothing."""
        with self._log.open("rb") as log:
            log.seek(self._offset)
            *lines, _unfinished = log.read().split(b"\n")
        self._offset += sum(len(line) + 1 for line in lines)
        self._binds += sum(
            b'"subresource":"binding"' in line and b'"code":201' in line for line in lines
        )
        return self._binds

    def read(self) -> tuple[dict[str, float], dict[str, float]]:
        """By pod name: when its creation reached the server, and when its bind was complete."""
        created, bound = {}, {}
        for line in self._log.read_bytes().split(b"\n")[:-1]:
            entry = json.loads(line)
            if entry["responseStatus"]["code"] != 201:
                continue
            pod = entry["objectRef"]
            if pod.get("subresource") == "binding":
                bound[pod["name"]] = _seconds(entry["stageTimestamp"])
            else:
                created[pod["name"]] = _seconds(entry["requestReceivedTimestamp"])
        return created, bound


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
