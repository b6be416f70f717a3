"""The commands and the scheduler as processes."""

import os
import pty
import select
import subprocess
import sys
from contextlib import ExitStack, suppress

import urllib3

from scheduler.sandbox.control_plane import free_port
from tests.chart.cluster import eventually
from tests.chart.tools import ROOT

# The last resort is a port of the test's, since 9080 may be anybody's.
_LAUNCHER = """
import os
from scheduler.cli.commands import options
options.DEFAULT_ADDRESS = os.environ["LAST_RESORT"]
from scheduler.cli.main import app
app(prog_name="fairlead")
"""


class Terminal(ExitStack):
    """Inherits no variable, so it finds nothing of the user's."""

    def __init__(self, home, kubeconfig, last_resort):
        super().__init__()
        self.variables = {
            "HOME": str(home),
            "KUBECONFIG": str(kubeconfig),
            "LAST_RESORT": last_resort,
            "PYTHONPATH": str(ROOT),
            "PYTHONUTF8": "1",
            "TERM": "xterm",
        }

    def start(self, *arguments, stdout=subprocess.PIPE, **variables):
        process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCHER, *map(str, arguments)],
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *arguments, **variables):
        process = self.start(*arguments, **variables)
        out, err = process.communicate(timeout=60)
        return process.returncode, out, err

    def __call__(self, *arguments, **variables):
        status, out, err = self.run(*arguments, **variables)
        assert (status, err) == (0, "")
        return out

    def error(self, *arguments, **variables):
        status, out, err = self.run(*arguments, **variables)
        assert status in (1, 2) and not out
        (line,) = err.splitlines()
        assert line.startswith("error: ")
        return line

    def start_on_screen(self, *arguments, **variables):
        ours, theirs = pty.openpty()
        process = self.start(*arguments, stdout=theirs, **variables)
        os.close(theirs)
        return process, self.enter_context(open(ours, "rb", 0))

    def on_screen(self, *arguments, **variables):
        return read_screen(self.start_on_screen(*arguments, **variables)[1])


def read_screen(screen, until=None):
    output = b""
    # Linux reports the end of a terminal's output as an error.
    with suppress(OSError):
        while not (until and until.encode() in output):
            assert select.select([screen], [], [], 60)[0], f"nothing more after {output}"
            if not (chunk := screen.read(4096)):
                break
            output += chunk
    return output.decode()


class Replica:
    def __init__(self, plane, *options):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        command = [sys.executable, "-m", "scheduler", "run", f"--listen={self.address}"]
        self.process = plane.spawn(f"fairlead-{self.port}", [*command, *options])
        self.identity = eventually(self.status)["identity"]

    def get(self, path):
        return urllib3.request("GET", f"http://{self.address}/ws/v1{path}", retries=False).json()

    def status(self):
        assert self.process.poll() is None
        with suppress(urllib3.exceptions.HTTPError):
            return self.get("/fairlead/status")

    def wait_to_lead(self):
        eventually(lambda: self.status()["isLeader"])
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)
