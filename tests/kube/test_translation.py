import json

import msgspec
import pytest

from scheduler.kube.identities import record_annotations
from scheduler.kube.schema import Object
from scheduler.kube.translate_cluster import translate_namespace
from scheduler.model.objects import Identity, Quota, Record
from scheduler.model.refusal import Why
from tests.kube.pods import pod, translate

Y = "yunikorn.apache.org/"
USER_INFO = f"{Y}user.info"

# The strongest first.
SOURCES = {
    "app": [
        ("labels", f"{Y}app-id"),
        ("annotations", f"{Y}app-id"),
        ("labels", "applicationId"),
        ("labels", "spark-app-selector"),
    ],
    "queue": [("labels", f"{Y}queue"), ("annotations", f"{Y}queue"), ("labels", "queue")],
}


def claim(**metadata):
    return translate(pod(metadata)).claim


@pytest.mark.parametrize("stronger_ones", ["absent", "empty"])
@pytest.mark.parametrize(
    ("field", "rank"),
    [(field, rank) for field, sources in SOURCES.items() for rank in range(len(sources) + 1)],
)
def test_the_first_source_with_a_value_wins(field, rank, stronger_ones):
    metadata = {"labels": {}, "annotations": {}}
    for each, (part, key) in enumerate(SOURCES[field]):
        if each >= rank:
            metadata[part][key] = f"value-{each}"
        elif stronger_ones == "empty":
            metadata[part][key] = ""
    expected = f"value-{rank}" if rank < len(SOURCES[field]) else ""
    assert getattr(claim(**metadata), field) == expected


def test_the_legacy_keys_count_only_as_labels():
    found = claim(annotations={"applicationId": "a", "spark-app-selector": "b", "queue": "c"})
    assert (found.app, found.queue) == ("", "")


def owner(kind, name, controller=True):
    return {"kind": kind, "name": name, "uid": f"uid-of-{name}", "controller": controller}


@pytest.mark.parametrize(
    ("owners", "template_hash", "app"),
    [
        pytest.param([], None, "pod-p", id="bare pod"),
        pytest.param([owner("Job", "etl")], None, "job-etl", id="job"),
        pytest.param([owner("Job", "etl", False)], None, "pod-p", id="owner that does not control"),
        pytest.param([owner("Pod", "a", False), owner("Job", "b")], None, "job-b", id="two owners"),
        pytest.param([owner("ReplicaSet", "web-7d")], "7d", "deployment-web", id="deployment"),
        pytest.param([owner("ReplicaSet", "web-7d")], None, "replicaset-web-7d", id="replica set"),
    ],
)
def test_a_pod_without_an_id_belongs_to_its_controller(owners, template_hash, app):
    labels = {"pod-template-hash": template_hash} if template_hash else {}
    assert claim(ownerReferences=owners, labels=labels).default_app == app


def test_an_executor_names_its_driver():
    owners = [owner("ConfigMap", "settings", False), owner("Pod", "driver")]
    assert claim(ownerReferences=owners).owner_pod == "uid-of-driver"


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ('{"user": "analyst", "groups": ["lab", "staff"]}', Identity("analyst", ("lab", "staff"))),
        ('{"user": "analyst"}', Identity("analyst")),
        ('{"user": "analyst", "groups": null}', Identity("analyst")),
        ('{"user": "oidc:ingénieur", "extra": 1}', Identity("oidc:ingénieur")),
    ],
)
def test_the_user_comes_from_the_annotation(text, stamp):
    found = claim(annotations={USER_INFO: text})
    assert (found.stamp, found.obstacle) == (stamp, None)


@pytest.mark.parametrize(("account", "name"), [("", "default"), ("spark", "spark")])
def test_without_the_annotation_the_user_is_the_service_account(account, name):
    found = translate(pod(serviceAccountName=account)).claim
    groups = ("system:serviceaccounts", "system:serviceaccounts:ns", "system:authenticated")
    assert found.stamp is None
    assert found.service_account == Identity(f"system:serviceaccount:ns:{name}", groups)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "analyst",
        "null",
        "{}",
        '{"user": ""}',
        '{"user": 7}',
        '{"user": "analyst", "groups": "lab"}',
        r'{"user": "\ud800"}',
        pytest.param('{"user": "analyst", "x": ' + "[" * 30_000 + "]" * 30_000 + "}", id="deep"),
        pytest.param(json.dumps({"user": "x" * 70_000}), id="long"),
    ],
)
def test_a_malformed_identity_is_an_obstacle(text):
    found = claim(annotations={USER_INFO: text})
    assert (found.stamp, found.obstacle.why) == (None, Why.INVALID)
    assert USER_INFO in found.obstacle.message


@pytest.mark.parametrize("key", [f"{Y}app-id", f"{Y}queue"])
def test_an_overlong_name_is_an_obstacle(key):
    assert key in claim(annotations={key: "x" * 3000}).obstacle.message


def test_a_record_counts_only_when_it_is_whole_and_its_pod_is_bound():
    record = Record("root.a", "job", Identity("analyst", ("lab",)))
    annotations = record_annotations(record)
    assert translate(pod({"annotations": annotations}, nodeName="n1")).record == record
    assert translate(pod({"annotations": annotations})).record is None
    for missing in annotations:
        rest = {key: value for key, value in annotations.items() if key != missing}
        assert translate(pod({"annotations": rest}, nodeName="n1")).record is None


def test_the_longest_identity_that_is_accepted_can_be_read_back_from_its_record():
    def stamp(length):
        return claim(annotations={USER_INFO: '{"user":"' + "x" * length + '"}'}).stamp

    identity = next(filter(None, map(stamp, range(2**16, 0, -1))))
    record = Record("root.a", "job", identity)
    bound = translate(pod({"annotations": record_annotations(record)}, nodeName="n1"))
    assert bound.record == record


DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("body", "role"),
    [
        pytest.param(pod(), "ours", id="waiting"),
        pytest.param(pod(DELETED, nodeName="n1"), "ours", id="terminating"),
        pytest.param(pod(schedulerName="other", nodeName="n1"), "occupant", id="foreign, bound"),
        pytest.param(pod(schedulerName="other"), None, id="foreign, waiting"),
        pytest.param(pod(DELETED), None, id="deleted while waiting"),
        pytest.param(pod(schedulingGates=[{"name": "gate"}]), None, id="gated"),
        pytest.param(pod(status={"phase": "Succeeded"}, nodeName="n1"), None, id="succeeded"),
        pytest.param(pod(status={"phase": "Failed"}), None, id="failed"),
    ],
)
def test_which_pods_matter(body, role):
    translated = translate(body)
    assert (translated and ("ours" if translated.claim else "occupant")) == role


def namespace(annotations):
    annotations = {f"{Y}namespace.{key}": value for key, value in annotations.items()}
    body = {"metadata": {"name": "ns", "annotations": annotations}}
    return translate_namespace(msgspec.json.decode(json.dumps(body), type=Object))


@pytest.mark.parametrize(
    ("annotations", "quota"),
    [
        ({}, None),
        ({"quota": " ", "maxApps": "0"}, None),
        ({"quota": '{"cpu": "12.5", "memory": "1Ki"}'}, Quota({"cpu": 12_500, "memory": 1024})),
        (
            {"quota": '{"vcore": 0.5, "nvidia.com/gpu": 0}'},
            Quota({"cpu": 500, "nvidia.com/gpu": 0}),
        ),
        ({"max.cpu": "2", "max.memory": "1k"}, Quota({"cpu": 2000, "memory": 1000})),
        ({"quota": '{"cpu": "1"}', "max.memory": "1k"}, Quota({"cpu": 1000})),
        ({"guaranteed": '{"cpu": "1"}', "maxApps": "3"}, Quota({}, {"cpu": 1000}, 3)),
    ],
)
def test_namespace_quotas(annotations, quota):
    found = namespace(annotations)
    assert (found.quota, found.problem) == (quota, "")


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("quota", "cpu: 1"),
        ("quota", "null"),
        ("quota", '{"cpu": "-1"}'),
        ("quota", '{"cpu": true}'),
        ("quota", '{"cpu": 1e999}'),
        ("quota", '{"memory": "100Ei"}'),
        ("quota", '{"cpu": "1", "vcore": "2"}'),
        ("guaranteed", '{"memory": "1GB"}'),
        ("max.cpu", "many"),
        ("maxApps", "-1"),
        ("maxApps", "²"),
    ],
)
def test_an_unreadable_namespace_quota_names_its_annotation(key, text):
    found = namespace({key: text})
    assert found.quota is None
    assert f"{Y}namespace.{key} " in found.problem
