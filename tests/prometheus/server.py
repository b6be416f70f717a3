"""A real Prometheus on loopback, and the chart's dashboard as Grafana would query it."""

import json
import re
from contextlib import suppress

import urllib3

from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import free_port
from tests.cluster.waiting import eventually


class Prometheus:
    def __init__(self, plane, targets, rule_texts):
        """`targets` has the ports of each (namespace, job), labelled as by the operator."""
        folder = plane.directory / "prometheus"
        folder.mkdir()
        for number, text in enumerate(rule_texts):
            (folder / f"rules-{number}.yaml").write_text(text)
        groups = [
            {"targets": [f"127.0.0.1:{port}"], "labels": {"namespace": namespace, "job": job}}
            for (namespace, job), ports in targets.items()
            for port in ports
        ]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
            "rule_files": ["rules-*.yaml"],
            "scrape_configs": [{"job_name": "all", "static_configs": groups}],
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        self._address = f"127.0.0.1:{free_port()}"
        flags = [f"--config.file={folder}/config.yaml", f"--storage.tsdb.path={folder}/data"]
        flags.append(f"--web.listen-address={self._address}")
        process = plane.spawn("prometheus", [binary("prometheus"), *flags])

        def is_ready():
            assert process.poll() is None, plane.log_tail("prometheus")
            with suppress(urllib3.exceptions.HTTPError):
                return self._request("/-/ready").status == 200

        eventually(is_ready)

    def _request(self, path, **fields):
        return urllib3.request("GET", f"http://{self._address}{path}", fields=fields, retries=False)

    def get(self, path, **fields):
        reply = self._request(f"/api/v1/{path}", **fields).json()
        assert reply["status"] == "success", (fields, reply)
        return reply["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def values(self, expression):
        return [float(each["value"][1]) for each in self.query(expression)]

    def alerts(self, source=""):
        """Those whose condition holds, whether or not their `for` has passed."""
        found = self.get("alerts")["alerts"]
        return [alert for alert in found if alert["labels"].get("source", "") == source]


def fill_in(expression, variables):
    return re.sub(r"\$(\w+)", lambda match: variables[match[1]], expression)
