"""Finds etcd, the Kubernetes programs, helm and Prometheus, and fetches them on first use."""

import asyncio
import fcntl
import os
import platform
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from scheduler.sandbox.errors import SandboxError

KUBERNETES_VERSION = "1.34"


class Bundle(NamedTuple):
    """Packages that are fetched together."""

    folder: str
    title: str
    packages: tuple[str, ...]

    @property
    def prefix(self) -> Path:
        return cache_folder() / f"{self.folder}-{sys.platform}-{platform.machine()}"


SANDBOX = Bundle(
    f"kubernetes-{KUBERNETES_VERSION}",
    f"etcd, Kubernetes {KUBERNETES_VERSION} and helm",
    (
        f"kubernetes-server {KUBERNETES_VERSION}.*",
        f"kubernetes-client {KUBERNETES_VERSION}.*",
        "etcd",
        "kubernetes-helm",
    ),
)
# Apart from the rest, since only the tests need it.
PROMETHEUS = Bundle("prometheus", "Prometheus", ("prometheus >=2.34",))
# A folder that lacks one of these is a mistake, not a wish for the cached copy.
REQUIRED_IN_OVERRIDE = ("etcd", "kube-apiserver")


def binary(name: str) -> Path:
    """The path of a program, from KUBEBUILDER_ASSETS if it is there, else from the cache."""
    if override := os.environ.get("KUBEBUILDER_ASSETS"):
        path = Path(override, name).absolute()
        if path.is_file():
            return path
        if name in REQUIRED_IN_OVERRIDE:
            raise SandboxError(f"KUBEBUILDER_ASSETS is {override}, but {path} does not exist.")
    path = _installed_prefix(PROMETHEUS if name == "prometheus" else SANDBOX) / "bin" / name
    if not path.is_file():
        raise SandboxError(f"{path} does not exist. Delete {cache_folder()} to fetch it again.")
    return path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "fairlead"


def _installed_prefix(bundle: Bundle) -> Path:
    prefix = bundle.prefix
    # Written last, so that an interrupted fetch is never taken for a whole one.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _fetch(prefix)
                complete.touch()
    except OSError as error:
        raise SandboxError(
            f"Cannot write to the cache: {error}. Set XDG_CACHE_HOME to a writable folder."
        ) from error
    return prefix


def _fetch(prefix: Path) -> None:
    bundle = PROMETHEUS if prefix == PROMETHEUS.prefix else SANDBOX
    try:
        import rattler
    except ImportError as error:
        raise SandboxError.missing_extra("rattler") from error

    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False)
    console.print(f"Fetching {bundle.title} into {prefix}, once.")
    downloads = prefix / ".downloads"

    async def solve_and_install() -> None:
        with console.status("Reading the conda-forge index"):
            records = await rattler.solve(
                ["conda-forge"],
                bundle.packages,
                gateway=rattler.Gateway(cache_dir=downloads / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
        console.print(f"Downloading {sum(record.size or 0 for record in records) / 1e6:.0f} MB.")
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=True)

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no narrower base class.
        raise SandboxError(
            f"Cannot fetch the sandbox's programs from conda-forge: {error}\n"
            "Check the network, or set KUBEBUILDER_ASSETS to a folder "
            "that holds etcd and kube-apiserver."
        ) from error
    shutil.rmtree(downloads)
