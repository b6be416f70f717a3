"""`fairlead demo` as a process, with its temporary files in a folder of the test's."""

import json
import os
import re
import subprocess
import sys

import psutil

from tests.chart.cluster import eventually


class DemoProcess:
    def __init__(self, folder, *options, stdout=None, **variables):
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self._out, self._err = folder / "stdout", folder / "stderr"
        inherited = {key: os.environ[key] for key in os.environ.keys() - {"FORCE_COLOR", "COLUMNS"}}
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "scheduler", "demo", *options],
                stdin=subprocess.DEVNULL,
                stdout=stdout or out,
                stderr=err,
                cwd=folder,
                env=inherited | {"TMPDIR": str(self.scratch), **variables},
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.wait()

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait(self):
        return self.process.wait(timeout=180)

    def until(self, probe):
        def while_running():
            assert self.process.poll() is None, self.stderr
            return probe()

        return eventually(while_running, seconds=180)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def scheduler(self):
        return self.until(lambda: [each for each in self.children() if "run" in each.cmdline()])[0]

    def assert_cleaned_up(self, children):
        assert not list(self.scratch.iterdir())
        assert not [child for child in children if child.is_running()]


class KeptDemo(DemoProcess):
    def __init__(self, folder):
        super().__init__(folder, "--keep")

    def __enter__(self):
        try:
            self.until(lambda: "curl" in self.stdout)
        except BaseException:
            self.__exit__()
            raise
        self.printed = dict(
            re.findall(r"^  (dashboard|kubeconfig|kubectl|metrics)  +(.+)", self.stdout, re.M)
        )
        return self

    def kubectl(self, *arguments):
        command = [self.printed["kubectl"], f"--kubeconfig={self.printed['kubeconfig']}"]
        command += [f"--cache-dir={self.scratch.parent / 'cache'}", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout

    def pods(self, selector):
        return json.loads(self.kubectl("get", "pods", "-l", selector, "-o", "json"))["items"]

    def phases(self, selector):
        return [pod["status"]["phase"] for pod in self.pods(selector)]
