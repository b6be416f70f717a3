import pytest

from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.cluster import Requester, eventually, wait_for_policy
from tests.chart.tools import install, run


@pytest.fixture(scope="session")
def guarded():
    """A control plane with the chart installed, where only the policy stands in a user's way."""
    with ControlPlane() as plane:
        trusted = {
            "trustedUsers": ["airflow", "hub-[0-9]+"],
            "trustedGroups": ["system:masters", "portals"],
            "trustedRecorders": ["restorer"],
        }
        install(plane, admissionPolicy=trusted)
        grant = ["create", "rolebinding", "everyone", "--namespace=default"]
        run(
            "kubectl",
            *grant,
            "--clusterrole=cluster-admin",
            "--group=system:authenticated",
            plane=plane,
        )
        anybody = Requester(plane, "anybody")
        eventually(lambda: anybody.send("GET", "/api/v1/namespaces/default/pods").status == 200)
        wait_for_policy(plane)
        yield plane


@pytest.fixture
def analyst(guarded):
    return Requester(guarded, "analyst", "ml", "staff")
