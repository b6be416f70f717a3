"""A real etcd and kube-apiserver on loopback, for the demo, the tests and the benchmarks."""

import base64
import json
import os
import platform
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, cast

from scheduler.sandbox import janitor
from scheduler.sandbox.api import Api
from scheduler.sandbox.binaries import binary
from scheduler.sandbox.errors import SandboxError
from scheduler.sandbox.keys import write_keys

START_SECONDS = 120
# Unix sockets in the private folder keep other local users out. etcd wants the form host:port,
# and a relative name stays within the length limit of socket paths.
ETCD_CLIENT_URL = "unix://etcd-client:0"
ETCD_PEER_URL = "unix://etcd-peer:0"


class ControlPlane:
    """Runs inside a `with` block, and leaves no process and no file behind.

    `saved_state` is a folder that `stop_and_save` wrote. The plane starts from a copy of it.
    With `checks_service_accounts`, a pod needs its service account, which the caller must create.
    `api_server_gib` is a soft limit: near it, the API server collects its garbage more often.
    """

    directory: Path
    url: str
    ca_file: Path
    token: str
    kubeconfig: Path
    api: Api

    def __init__(
        self,
        saved_state: Path | None = None,
        api_server_flags: Sequence[str] = (),
        checks_service_accounts: bool = False,
        api_server_gib: int | None = None,
    ) -> None:
        self._api_server_gib = api_server_gib
        self._saved_state = saved_state
        self._api_server_flags = api_server_flags
        # No controller lifts a new node's not-ready taint or creates service accounts.
        self._disabled_plugins = ["TaintNodesByCondition"]
        if not checks_service_accounts:
            self._disabled_plugins.append("ServiceAccount")
        self._clean_up = ExitStack()
        self._servers: dict[str, subprocess.Popen[bytes]] = {}
        self._children: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        etcd, api_server = binary("etcd"), binary("kube-apiserver")
        try:
            self._make_directory()
            self._make_credentials()
            self._start_etcd(etcd)
            self._start_api_server(api_server)
            self._wait_until_ready()
        except BaseException:
            self._clean_up.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._clean_up.close()

    def kubeconfig_for(self, token: str) -> Path:
        """A new kubeconfig file for whoever the token names."""
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        path = self.directory / f"kubeconfig-{secrets.token_hex(4)}"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def spawn(self, name: str, argv: Sequence[str | Path]) -> subprocess.Popen[bytes]:
        """Start a child that logs to `<name>.log` in the directory and stops with the plane."""
        return self._spawn(name, argv, cwd=None)

    def environment(self) -> dict[str, str]:
        """This process's environment, changed so that a client reaches only this plane."""
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.lower().endswith("_proxy")
            and not key.startswith(("ETCD_", "KUBERNETES_SERVICE_", "HELM_KUBE"))
        }
        return inherited | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "kube-cache"),
            # Children are killed, so they cannot remove their own temporary files.
            "TMPDIR": str(self.directory),
        }

    def pid_of(self, server: str) -> int:
        """Of "etcd" or "kube-apiserver"."""
        return self._servers[server].pid

    def log_tail(self, name: str, lines: int = 20) -> str:
        log = (self.directory / f"{name}.log").read_text(errors="replace")
        return "\n".join(log.splitlines()[-lines:])

    def start_controller_manager(self, *controllers: str) -> subprocess.Popen[bytes]:
        """Run the named controllers, such as "job", or else the default set."""
        return self.spawn(
            "kube-controller-manager",
            [
                binary("kube-controller-manager"),
                f"--kubeconfig={self.kubeconfig}",
                f"--controllers={','.join(controllers) or '*'}",
                f"--service-account-private-key-file={self.directory / 'signing.key'}",
                f"--root-ca-file={self.ca_file}",
                f"--flex-volume-plugin-dir={self.directory / 'volume-plugins'}",
                # As in a real cluster, each controller acts under its own name.
                "--use-service-account-credentials",
                "--leader-elect=false",
                "--secure-port=0",
            ],
        )

    @contextmanager
    def outage(self, server: str, ending: signal.Signals = signal.SIGKILL) -> Iterator[None]:
        """End "etcd" or "kube-apiserver" for a `with` block, then start it again in place."""
        ended = self._servers[server]
        ended.send_signal(ending)
        ended.wait()
        if server == "etcd":
            # A killed etcd leaves its sockets behind, and the next will not replace them.
            for url in (ETCD_CLIENT_URL, ETCD_PEER_URL):
                (self.directory / url.removeprefix("unix://")).unlink(missing_ok=True)
        try:
            yield
        finally:
            argv = cast(Sequence[str], ended.args)
            self._servers[server] = self._spawn(server, argv, cwd=self.directory)
            self._wait_until_ready()

    def stop_and_save(self, destination: Path) -> None:
        """Stop the servers and keep every object, for later planes to start from."""
        self._servers["kube-apiserver"].kill()
        self._servers["etcd"].terminate()
        self._servers["etcd"].wait()
        shutil.move(self.directory / "etcd", destination)

    def _make_directory(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="fairlead-sandbox-"))
        self._clean_up.callback(shutil.rmtree, self.directory, ignore_errors=True)
        # A group of their own also keeps a terminal's Ctrl-C from the children, so that the
        # owner can still use the plane while it winds down.
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, self.directory],
            stdin=subprocess.PIPE,
            process_group=0,
        )
        self._clean_up.enter_context(self._janitor)
        self._clean_up.callback(self._kill_children)

    def _kill_children(self) -> None:
        # Their data is thrown away, so a graceful stop would only cost seconds.
        with suppress(ProcessLookupError):
            os.killpg(self._janitor.pid, signal.SIGKILL)
        for child in self._children:
            child.wait()

    def _make_credentials(self) -> None:
        self._port = free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.ca_file = self.directory / "serving.crt"
        write_keys(self.ca_file, self.directory / "serving.key", self.directory / "signing.key")
        self.token = secrets.token_hex(24)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.kubeconfig_for(self.token)
        self.api = Api(self.url, self.ca_file, self.token)
        self._clean_up.callback(self.api.close)

    def _start_etcd(self, program: Path) -> None:
        if self._saved_state:
            shutil.copytree(self._saved_state, self.directory / "etcd")
        flags = [
            "--data-dir=etcd",
            f"--listen-client-urls={ETCD_CLIENT_URL}",
            f"--advertise-client-urls={ETCD_CLIENT_URL}",
            f"--listen-peer-urls={ETCD_PEER_URL}",
            f"--initial-advertise-peer-urls={ETCD_PEER_URL}",
            f"--initial-cluster=default={ETCD_PEER_URL}",
            # A lone member has nobody to wait for before it elects itself.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            # The default of 2 GB is too tight for 150,000 pods.
            f"--quota-backend-bytes={8 * 2**30}",
        ]
        self._servers["etcd"] = self._spawn("etcd", [program, *flags], cwd=self.directory)

    def _start_api_server(self, program: Path) -> None:
        flags = [
            f"--etcd-servers={ETCD_CLIENT_URL}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--cert-dir=.",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--authorization-mode=RBAC",
            "--anonymous-auth=false",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
            f"--disable-admission-plugins={','.join(self._disabled_plugins)}",
            *self._api_server_flags,
        ]
        self._servers["kube-apiserver"] = self._spawn(
            "kube-apiserver", [program, *flags], cwd=self.directory
        )

    def _spawn(
        self, name: str, argv: Sequence[str | Path], cwd: Path | None
    ) -> subprocess.Popen[bytes]:
        environment = self.environment()
        if platform.machine() in ("arm64", "aarch64"):
            environment["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # etcd 3.4 refuses to start without.
        if name == "kube-apiserver" and self._api_server_gib:
            environment["GOMEMLIMIT"] = f"{self._api_server_gib}GiB"
        with (self.directory / f"{name}.log").open("ab") as log:
            try:
                child = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=cwd,
                    env=environment,
                    process_group=self._janitor.pid,
                )
            except OSError as error:
                raise SandboxError(f"Cannot start {name}: {error}") from error
        self._children.append(child)
        return child

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            for name, child in self._servers.items():
                if child.poll() is not None:
                    raise SandboxError(
                        f"{name} exited with status {child.returncode}. "
                        f"Its log ends:\n{self.log_tail(name)}"
                    )
            if self.api.is_ready():
                return
            if time.monotonic() > deadline:
                raise SandboxError(
                    f"kube-apiserver is not ready after {START_SECONDS} s. "
                    f"Its log ends:\n{self.log_tail('kube-apiserver')}"
                )
            time.sleep(0.05)


def free_port() -> int:
    """A loopback port for a server that starts within a minute and sets SO_REUSEADDR."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        # The side that closes first stays in TIME_WAIT, so the kernel gives nobody else the port.
        with socket.create_connection(address):
            listener.accept()[0].close()
        return int(address[1])
