import socket

import pytest

from scheduler.sandbox.control_plane import ControlPlane
from tests.cli.harness import Terminal


@pytest.fixture(scope="module")
def own_plane():
    """The commands see every Lease and node of a cluster, so they cannot share one."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def closed_address():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


@pytest.fixture
def fairlead(own_plane, tmp_path, closed_address):
    with Terminal(tmp_path, own_plane.kubeconfig, closed_address) as terminal:
        yield terminal
