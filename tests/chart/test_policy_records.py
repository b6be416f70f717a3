"""A restarted scheduler trusts what it recorded on a bound pod, so nobody else may write there."""

import pytest

from tests.chart.cluster import Requester, eventually
from tests.chart.workloads import (
    KINDS,
    PODS,
    annotation_patch,
    binding,
    collection,
    store,
    workload,
)

FAIRLEAD = "system:serviceaccount:fairlead:fairlead"
RECORD = {
    "fairlead/queue": "root.ml",
    "fairlead/app": "train",
    "fairlead/user": "analyst",
    "fairlead/gang": '{"started":1,"held":{"worker":3}}',
}
DENIED = "only Fairlead writes"


@pytest.fixture
def recorded_pod(guarded):
    path = store(guarded, "Pod", None)
    reply = Requester(guarded, FAIRLEAD).send("POST", f"{path}/binding", binding(path, RECORD))
    assert reply.status == 201
    assert guarded.api.get(path)["metadata"]["annotations"] == RECORD
    return path


@pytest.mark.parametrize("subresource", ["", "/status"])
@pytest.mark.parametrize("key", RECORD)
def test_a_record_cannot_be_changed_removed_or_added(
    guarded, analyst, recorded_pod, key, subresource
):
    unrecorded_pod = store(guarded, "Pod", None, nodeName="node")
    for path, value in [(recorded_pod, "other"), (recorded_pod, None), (unrecorded_pod, "other")]:
        patch = annotation_patch("Pod", {key: value})
        assert DENIED in analyst.denial("PATCH", path + subresource, patch)


def test_all_annotations_cannot_be_dropped_at_once(analyst, recorded_pod):
    assert DENIED in analyst.denial("PATCH", recorded_pod, annotation_patch("Pod", None))


@pytest.mark.parametrize(
    "identity",
    [
        ["system:serviceaccount:kube-system:job-controller"],
        ["web", "portals"],
        ["system:masters"],
        ["airflow"],
        ["system:serviceaccount:default:fairlead"],
    ],
)
def test_nobody_else_is_exempt(guarded, recorded_pod, identity):
    requester = Requester(guarded, *identity)
    patch = annotation_patch("Pod", {"fairlead/queue": "root.other"})
    assert DENIED in requester.denial("PATCH", recorded_pod, patch)
    assert DENIED in requester.denial("POST", PODS, workload("Pod", RECORD, nodeName="node"))


@pytest.mark.parametrize("identity", [["restorer"], ["root", "system:masters"]])
def test_a_listed_recorder_is_exempt(guarded, identity):
    requester = Requester(guarded, *identity)
    assert requester.denial("POST", PODS, workload("Pod", RECORD, nodeName="node")) is None
    path = store(guarded, "Pod", None)
    assert requester.denial("POST", f"{path}/binding", binding(path, RECORD)) is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_record_cannot_be_prepared_before_binding(guarded, analyst, kind):
    assert DENIED in analyst.denial("POST", collection(kind), workload(kind, RECORD))
    assert DENIED in analyst.denial(
        "PATCH", store(guarded, kind, None), annotation_patch(kind, RECORD)
    )


def test_a_gangs_progress_cannot_be_forged_alone(guarded, analyst):
    forged = {"fairlead/gang": RECORD["fairlead/gang"]}
    assert DENIED in analyst.denial("POST", PODS, workload("Pod", forged, nodeName="node"))
    path = store(guarded, "Pod", None)
    assert DENIED in analyst.denial("POST", f"{path}/binding", binding(path, forged))


def test_others_bind_only_without_a_record(guarded, analyst):
    path = store(guarded, "Pod", None)
    for endpoint in (f"{path}/binding", "/api/v1/namespaces/default/bindings"):
        assert DENIED in analyst.denial("POST", endpoint, binding(path, RECORD))
        assert analyst.denial("POST", endpoint, binding(path, None)) is None


@pytest.mark.parametrize("kind", ["Pod", "Deployment"])
def test_a_stray_record_can_be_removed_before_binding(guarded, analyst, kind):
    body = workload(kind, RECORD)
    assert Requester(guarded, "restorer").send("POST", collection(kind), body).status == 201
    path = f"{collection(kind)}/{body['metadata']['name']}"
    assert analyst.denial("PATCH", path, annotation_patch(kind, None)) is None


def test_a_recorded_pod_lives_its_usual_life(guarded, analyst, recorded_pod):
    name = recorded_pod.rpartition("/")[2]
    debugger = {"name": "debug", "image": "shell"}
    sized = {"name": "main", "image": "pause", "resizePolicy": []}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    for method, subresource, body in [
        ("PATCH", "", {"metadata": {"labels": {"a": "b"}, "annotations": {"fairlead/x": "y"}}}),
        ("PATCH", "/status", {"status": {"phase": "Running"}}),
        ("PATCH", "/ephemeralcontainers", {"spec": {"ephemeralContainers": [debugger]}}),
        ("PATCH", "/resize", {"spec": {"containers": [sized]}}),
        ("POST", "/eviction", eviction),
        ("DELETE", "", None),
    ]:
        assert analyst.denial(method, recorded_pod + subresource, body) is None


def test_policies_pass_the_type_check(guarded):
    def verdicts():
        policies = guarded.api.get(
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
        )
        return {
            each["metadata"]["name"]: each["status"].get("typeChecking")
            for each in policies["items"]
        }

    manager = guarded.start_controller_manager("validatingadmissionpolicy-status-controller")
    try:
        eventually(lambda: None not in verdicts().values())
    finally:
        manager.kill()
    suffixes = ("", "-pods", "-stand-ins", "-deadlines")
    assert verdicts() == {f"fairlead{suffix}": {} for suffix in suffixes}
