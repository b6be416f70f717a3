import pytest

from scheduler.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="session")
def plane():
    """One real control plane for the whole run. Tests remove what they create."""
    with ControlPlane() as running:
        yield running
