"""The shared control plane, and how the tests are dealt out to parallel workers."""

import signal

import pytest

from scheduler.sandbox.binaries import binary
from scheduler.sandbox.control_plane import ControlPlane

# They need the sandbox's programs. The longest groups start first, so that none ends the run alone.
SLOW_FOLDERS = (
    "demo",
    "prometheus",
    "differential",
    "packaging",
    "benchmarks",
    "cluster",
    "dashboard",
    "cli",
    "webhook",
    "chart",
    "web",
)
# One worker takes each of these whole: kept demos would race for port 9080, and kube-scheduler's
# verdicts are costly to collect twice. Elsewhere a file is a group, for its module's fixtures.
UNDIVIDED_FOLDERS = ("demo", "differential")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def plane():
    """One real control plane for each worker. Tests remove what they create."""
    with ControlPlane() as running:
        yield running


# Before pytest-xdist reads the marks.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folder = folder_of(item)
        group = folder if folder in UNDIVIDED_FOLDERS else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
    ranks = {folder: rank for rank, folder in enumerate(SLOW_FOLDERS)}
    items.sort(key=lambda item: ranks.get(folder_of(item), len(ranks)))


def pytest_runtest_setup(item):
    if folder_of(item) in SLOW_FOLDERS:
        # One worker fetches and the others wait for its lock, before any test's clock runs.
        binary("etcd")


def folder_of(item):
    return item.path.parent.name
