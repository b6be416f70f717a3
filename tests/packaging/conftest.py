"""Installations outside the checkout. Each fixture named for one returns its `fairlead` command."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging.dockerfile import copy_context, replay

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", autouse=True)
def outside_the_checkout(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        patch.delenv("PYTHONPATH", raising=False)
        # Compiling modules that are never imported would take most of an install's time.
        patch.setenv("PIP_COMPILE", "false")
        patch.setenv("PIP_QUIET", "1")
        patch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "true")
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    copy_context(ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def image(source, tmp_path_factory):
    """The Dockerfile builds the wheel and installs it, with no extra, in a fresh environment."""
    return replay(ROOT / "Dockerfile", source, tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module")
def from_image(image):
    variables = [f"{name}={value}" for name, value in image.environment.items()]
    return ["env", "-i", *variables, *image.entry_point]


@pytest.fixture(scope="module")
def from_wheel_with_extra(image, tmp_path_factory):
    (wheel,) = image.root.glob("source/dist/*.whl")
    return install_with_extra(wheel.as_uri(), tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def from_git_with_extra(source, tmp_path_factory):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    commit = ["commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message=Snapshot"]
    for command in (["init", "--quiet"], ["add", "."], commit):
        subprocess.run([*git, *command], check=True)
    # Older versions of pip refuse a named requirement whose URL has no host.
    return install_with_extra(f"git+file://localhost{source}", tmp_path_factory.mktemp("git"))


def install_with_extra(url, prefix):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    requirement = f"fairlead-scheduler[sandbox] @ {url}"
    subprocess.run([*pip, "install", "-c", ROOT / "constraints.txt", requirement], check=True)
    return [prefix / "bin/fairlead"]
