"""`manifests/` is the chart with its default values."""

from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.cluster import wait_for_policy
from tests.chart.tools import ROOT, by_kind, render, run

MANIFESTS = ROOT / "manifests"


def test_manifests_match_the_chart():
    # Objects are compared, not text, because Helm's versions differ in blank lines.
    committed = by_kind((MANIFESTS / "fairlead.yaml").read_text())
    assert committed == render(), "Run `make manifests`."


def test_manifests_apply_to_an_empty_cluster():
    with ControlPlane() as plane:
        # The namespace enforces `restricted`, so a pod template that breaks it would warn.
        run("kubectl", "apply", "--warnings-as-errors", "-f", MANIFESTS, plane=plane)
        deployment = plane.api.get("/apis/apps/v1/namespaces/fairlead/deployments/fairlead")
        assert deployment["spec"]["replicas"] == 2
        wait_for_policy(plane)
