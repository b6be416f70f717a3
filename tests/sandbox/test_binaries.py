import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from scheduler.sandbox import binaries
from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.errors import SandboxError


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)


@pytest.fixture
def fetches(empty_cache, monkeypatch):
    prefixes = []

    def fetch(prefix):
        prefixes.append(prefix)
        (prefix / "bin").mkdir(parents=True)
        time.sleep(0.1)
        (prefix / "bin" / "helm").write_text("whole")

    monkeypatch.setattr(binaries, "_fetch", fetch)
    return prefixes


def test_the_override_wins_and_the_cache_fills_its_gaps(fetches, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    (tmp_path / "etcd").touch()
    assert (binary("etcd"), fetches) == (tmp_path / "etcd", [])
    assert binary("helm").is_relative_to(tmp_path / "cache" / "fairlead")
    with pytest.raises(
        SandboxError, match=r"KUBEBUILDER_ASSETS is .*kube-apiserver does not exist"
    ):
        binary("kube-apiserver")


def test_concurrent_callers_share_one_fetch(fetches):
    with ThreadPoolExecutor(4) as threads:
        contents = list(threads.map(lambda name: binary(name).read_text(), ["helm"] * 4))
    assert (contents, len(fetches)) == (["whole"] * 4, 1)


def test_an_interrupted_fetch_is_done_again(fetches, monkeypatch):
    def interrupted(prefix):
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "helm").write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(binaries, "_fetch", interrupted)
        binary("helm")
    assert binary("helm").read_text() == "whole"


def test_a_failed_download_names_the_way_out(empty_cache, monkeypatch):
    async def offline(*args, **kwargs):
        raise RuntimeError("dns error")

    monkeypatch.setattr(rattler, "solve", offline)
    with pytest.raises(SandboxError, match=r"dns error\nCheck the network, or set KUBEBUILDER"):
        binary("etcd")


def test_a_missing_extra_is_named(empty_cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(SandboxError, match=r"pip install 'fairlead-scheduler\[sandbox\]'"):
        binary("etcd")


def test_a_server_that_dies_shows_its_log_and_leaves_nothing(tmp_path, monkeypatch):
    for name, script in {"etcd": "echo disk is full; exit 3", "kube-apiserver": "sleep 60"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    message = "etcd exited with status 3. Its log ends:\ndisk is full"
    with pytest.raises(SandboxError, match=message), ControlPlane():
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["etcd", "kube-apiserver"]
