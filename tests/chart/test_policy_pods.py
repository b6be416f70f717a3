"""Fairlead's pods neither go round the scheduler nor become somebody else's."""

import pytest

from scheduler.kube import keys
from scheduler.sandbox.objects import USER_ANNOTATION
from tests.chart.cluster import Requester
from tests.chart.workloads import PODS, annotation_patch, collection, store, workload

OURS = {"schedulerName": "fairlead"}
AS_ANALYST = {USER_ANNOTATION: '{"user":"analyst","groups":["ml","staff"]}'}
AS_INTERN = {USER_ANNOTATION: '{"user":"intern","groups":["ml"]}'}
RECORD = {"fairlead/queue": "root.ml", "fairlead/app": "train", "fairlead/user": "analyst"}
DRIVER = [{"apiVersion": "v1", "kind": "Pod", "name": "driver", "uid": "1"}]
PLACING_LABELS = (keys.QUEUE, keys.APP_ID, *keys.OTHER_QUEUE_LABELS, *keys.OTHER_APP_ID_LABELS)
CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"


def metadata(**fields):
    return {"metadata": fields}


@pytest.mark.parametrize("user", ["analyst", "airflow", CONTROLLER])
def test_a_pod_cannot_choose_its_own_node(guarded, user):
    sender = Requester(guarded, user)
    assert "nodeName" in sender.denial("POST", PODS, workload("Pod", None, nodeName="n", **OURS))
    assert sender.denial("POST", PODS, workload("Pod", None, nodeName="n")) is None


@pytest.mark.parametrize("place", [{}, {"nodeName": "n"}], ids=["pending", "bound"])
def test_a_pods_identity_is_fixed(guarded, analyst, place):
    path = store(guarded, "Pod", AS_ANALYST, **OURS, **place)
    for stamp in (None, '{"user":"analyst","groups":["staff"]}'):
        patch = annotation_patch("Pod", {USER_ANNOTATION: stamp})
        assert "cannot be changed or removed" in analyst.denial("PATCH", path, patch)
    assert Requester(guarded, "airflow").denial("PATCH", path, patch) is None


def test_nobody_borrows_or_sheds_an_identity_through_an_owner(guarded, analyst):
    def owned(annotations):
        body = workload("Pod", annotations, **OURS)
        body["metadata"]["ownerReferences"] = DRIVER
        return body

    denied = "owned by another pod"
    assert denied in analyst.denial("POST", PODS, owned(None))
    assert analyst.denial("POST", PODS, owned(AS_ANALYST)) is None
    loose = store(guarded, "Pod", None, **OURS)
    assert denied in analyst.denial("PATCH", loose, metadata(ownerReferences=DRIVER))

    driver = Requester(guarded, "system:serviceaccount:default:spark")
    executor = f"{PODS}/{driver.send('POST', PODS, owned(None)).json()['metadata']['name']}"
    orphan = metadata(ownerReferences=None)
    assert denied in driver.denial("PATCH", executor, orphan)
    assert Requester(guarded, CONTROLLER).denial("PATCH", executor, orphan) is None


@pytest.mark.parametrize(
    "edit",
    [
        *(metadata(labels={key: "other"}) for key in PLACING_LABELS),
        *(metadata(annotations={key: "true"}) for key in (keys.APP_ID, *keys.PLACEHOLDER_MARKS)),
        metadata(annotations={keys.QUEUE: None}),
    ],
)
def test_a_running_pod_without_a_record_keeps_its_queue_and_app(guarded, analyst, edit):
    queue = {"yunikorn.apache.org/queue": "root.ml"}
    adopted = store(guarded, "Pod", queue, nodeName="n", **OURS)
    assert "has adopted" in analyst.denial("PATCH", adopted, edit)
    assert analyst.denial("PATCH", adopted, metadata(labels={"other": "x"})) is None
    # The scheduler admits the first afresh, and goes by the record of the second.
    assert analyst.denial("PATCH", store(guarded, "Pod", queue, **OURS), edit) is None
    recorded = store(guarded, "Pod", queue | RECORD, nodeName="n", **OURS)
    assert analyst.denial("PATCH", recorded, edit) is None


def test_a_running_pod_joins_no_gang(guarded, analyst):
    path = store(guarded, "Pod", RECORD, nodeName="n", **OURS)
    for edit in (
        metadata(labels={"scheduling.x-k8s.io/pod-group": "other"}),
        metadata(annotations={"yunikorn.apache.org/task-group-name": "other"}),
        # Each of these makes a gang of its app.
        metadata(annotations={keys.REQUIRED_TOPOLOGY: "zone"}),
        metadata(annotations={keys.PREFERRED_TOPOLOGY: "zone"}),
    ):
        assert "the gang" in analyst.denial("PATCH", path, edit)


def test_a_claim_made_to_another_scheduler_is_checked_when_it_comes_to_us(guarded, analyst):
    body = workload("Deployment", AS_INTERN, schedulerName="other")
    assert analyst.send("POST", collection("Deployment"), body).status == 201
    path = f"{collection('Deployment')}/{body['metadata']['name']}"
    for name in ("fairlead", "default-scheduler"):
        switch = {"spec": {"template": {"spec": {"schedulerName": name}}}}
        assert "names another user" in analyst.denial("PATCH", path, switch)


def test_anothers_workload_can_be_moved_to_the_default_scheduler(guarded, analyst):
    path = store(guarded, "Deployment", AS_INTERN, **OURS)
    switch = {"spec": {"template": {"spec": {"schedulerName": "default-scheduler"}}}}
    assert analyst.denial("PATCH", path, switch) is None
    switch["spec"]["template"]["metadata"] = {"annotations": {keys.USER_INFO: '{"user":"boss"}'}}
    assert "names another user" in analyst.denial("PATCH", path, switch)
