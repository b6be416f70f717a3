"""A `fairlead run` process, seen from outside."""

import json
import secrets
import sys
from contextlib import suppress

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from scheduler.sandbox.control_plane import free_port
from tests.cluster.waiting import PATIENCE_SECONDS, eventually


def write_kubeconfig(path, server, token):
    config = {
        "clusters": [{"name": "test", "cluster": {"server": server}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    return path


class Replica:
    def __init__(self, plane, kubeconfig, namespace, flags, program=("scheduler",)):
        name = f"fairlead-{secrets.token_hex(4)}"
        self.kubeconfig = kubeconfig
        self.port = free_port()
        self._log = plane.directory / f"{name}.log"
        options = [f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"]
        options += [f"--listen=127.0.0.1:{self.port}", *flags]
        self.process = plane.spawn(name, [sys.executable, "-m", *program, "run", *options])
        self.has_ended = False

    def get(self, path, port=None):
        url = f"http://127.0.0.1:{port or self.port}{path}"
        headers = {"Connection": "close"}
        return urllib3.request("GET", url, headers=headers, retries=False, timeout=PATIENCE_SECONDS)

    def probe(self, path):
        """The status, or None while nothing listens."""
        assert self.process.poll() is None, "the scheduler has exited"
        with suppress(urllib3.exceptions.HTTPError):
            return self.get(path).status

    def wait_until_ready(self):
        eventually(lambda: self.probe("/readyz"), 200)

    def stop(self):
        self.process.terminate()
        assert self.exit_status() == 0

    def exit_status(self):
        self.has_ended = True
        return self.process.wait(PATIENCE_SECONDS)

    def logged(self, words=""):
        return [line for line in self._log.read_text().splitlines() if words in line]

    def families(self):
        return list(text_string_to_metric_families(self.get("/metrics").data.decode()))

    def samples(self):
        return [sample for family in self.families() for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the series with these labels, or None if there is none."""
        values = [
            sample.value
            for sample in self.samples()
            if sample.name == f"fairlead_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait_for(self, name, value, **labels):
        __tracebackhide__ = True
        eventually(lambda: self.metric(name, **labels), value)

    def cores(self, queue="root"):
        return self.metric("queue_allocated", queue=queue, resource="cpu")

    def wait_for_cores(self, cores, queue="root"):
        __tracebackhide__ = True
        eventually(lambda: self.cores(queue), cores)
