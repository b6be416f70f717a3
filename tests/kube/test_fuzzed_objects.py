"""Whatever the API server lets a user write, the engine stays sound and binds the other pods."""

import json
from contextlib import suppress

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from scheduler.kube import keys, nesting
from scheduler.kube.gangs.pod_groups import VOLCANO, PodGroupJson
from scheduler.kube.identities import read_identity, read_record, record_annotations
from scheduler.model.objects import Record
from tests.batch import sim as batch
from tests.engine import manifests as k8s
from tests.engine.cluster import decode
from tests.engine.sim import tree
from tests.fuzzing import JSON, SEEDED, WORDS, damaged_json, reshaped, retyped

CONFIG = tree(partition="placementrules: [{name: provided, create: true}]")
IDENTITY = {"user": "analyst", "groups": ["ops", "ml"]}
ZONE_IS = {"matchExpressions": [{"key": k8s.ZONE, "operator": "NotIn", "values": ["7"]}]}
NAME_IS = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a0"]}]}
RULES = k8s.merged(
    k8s.apart(k8s.term("x", namespaces=["default"], namespaceSelector=ZONE_IS)),
    k8s.near(k8s.term("bad"), weight=5),
    k8s.liking(a=3),
    k8s.spread("bad", minDomains=1, matchLabelKeys=["app"]),
    k8s.tolerating("gpu"),
    k8s.only_in("a"),
    {
        "spec": {
            "affinity": {"nodeAffinity": {k8s.REQUIRED: {"nodeSelectorTerms": [ZONE_IS, NAME_IS]}}}
        }
    },
)["spec"]
WORKERS = {"name": "w", "minMember": 2, "minResource": {"cpu": "1", "memory": 0}}
TOPOLOGY = {keys.REQUIRED_TOPOLOGY: k8s.ZONE}
GROUPS = [{**WORKERS, **RULES, "labels": {"app": "bad"}, "annotations": TOPOLOGY}]
PROGRESS = {
    "started": batch.EPOCH,
    "step": 1,
    "held": {"w": 1},
    "unshaped": {"cpu": 1000},
    "domains": [[{"key": k8s.ZONE, "is_required": True, "pod_set": "p"}, "a"]],
}
SOUND = {
    keys.TASK_GROUPS: json.dumps([WORKERS]),
    keys.TASK_GROUP: "w",
    keys.RECORDED_QUEUE: "root.a",
    keys.RECORDED_APP: "bad",
    keys.RECORDED_USER: json.dumps(IDENTITY),
}
DAMAGED = {
    keys.TASK_GROUPS: damaged_json(GROUPS),
    keys.GANG_PARAMETERS: retyped("placeholderTimeoutInSeconds=5 gangSchedulingStyle=Hard"),
    keys.RECORDED_GANG: damaged_json(PROGRESS),
    keys.USER_INFO: damaged_json(IDENTITY),
    keys.RECORDED_USER: damaged_json(IDENTITY),
    keys.QUEUE: retyped("root.a", "root.new.leaf"),
    keys.RECORDED_QUEUE: retyped("root.a", "root.new.leaf"),
    **dict.fromkeys((keys.APP_ID, keys.RECORDED_APP, keys.TASK_GROUP, *TOPOLOGY), WORDS),
}
BOUND = {"spec": {"nodeName": "a0"}}
# The forms that the API server takes for a request.
REQUESTS = st.sampled_from(["1", "1", "1", "0", "1n", "9223372036854775807", "1e999", "10e99999"])


def annotations(choices):
    chosen = st.lists(st.sampled_from(list(choices)), min_size=1, max_size=3)
    return chosen.flatmap(lambda names: st.fixed_dictionaries({n: choices[n] for n in names}))


def assert_harmless(*found):
    """The cluster audits its ledger after every step."""
    own_node = k8s.node("b1", k8s.tainted("good"))
    cluster = batch.Batch(CONFIG, cores=(4, 4), found=[own_node, *found])
    cluster.send(batch.pod("good", k8s.only_in("b"), k8s.tolerating("good"), queue="b"))
    cluster.wait(10)
    assert "good" in cluster.bound()
    for uid, pod in cluster.pods.items():
        if pod.node:
            assert uid in cluster.engine.ledger.grants
        else:
            assert 0 < len(cluster.shown[uid].message) < 20_000
    cluster.finish(*cluster.pods)
    cluster.wait(1000)
    assert not cluster.engine.ledger.grants


@SEEDED
@given(damaged_json(IDENTITY))
def test_an_identity_that_is_read_survives_being_recorded(text):
    with suppress(ValueError):
        record = Record("root.a", "app", read_identity(text))
        assert read_record(record_annotations(record)) == record


@SEEDED
@given(damaged_json(GROUPS))
def test_task_groups(text):
    assert_harmless(batch.pod("bad", batch.noted(**{keys.TASK_GROUPS: text}), batch.role("w")))


@SEEDED
@given(damaged_json(PROGRESS), st.booleans())
def test_progress(text, has_group):
    notes = {keys.RECORDED_GANG: text}
    member = batch.in_group("g", VOLCANO) if has_group else batch.noted(**SOUND)
    group = batch.group("g", 3, VOLCANO, minResources={"cpu": "3"})
    pods = [batch.pod("bad1", member, batch.noted(**notes), BOUND), batch.pod("bad2", member)]
    assert_harmless(group, *pods)


@SEEDED
@given(annotations(DAMAGED), st.booleans(), st.booleans(), REQUESTS)
def test_whole_pods(notes, in_gang, is_bound, cpu):
    noted = batch.noted(**(SOUND if in_gang else {}) | notes)
    first = batch.pod("bad1", noted, BOUND if is_bound else {}, cpu=cpu)
    assert_harmless(first, batch.pod("bad2", noted))


QUOTAS = {
    keys.NAMESPACE_QUOTA: damaged_json({"cpu": "2", "memory": "1Gi"}),
    keys.NAMESPACE_GUARANTEED: damaged_json({"cpu": 1, "pods": "5"}),
    keys.NAMESPACE_MAX_PREFIX + "cpu": retyped("2"),
    keys.NAMESPACE_MAX_APPS: retyped("2"),
    keys.PARENT_QUEUE: retyped("root.a"),
}


@SEEDED
@given(annotations(QUOTAS))
def test_namespace_quotas(notes):
    pods = [k8s.pod(n, batch.noted(**{keys.QUEUE: "new"}), namespace="team") for n in "xy"]
    assert_harmless(k8s.merged(k8s.namespace("team"), batch.noted(**notes)), *pods)


POD_GROUP = {
    "minMember": 2,
    "minResources": {"cpu": "3", "requests.cpu": "3", "memory": 0},
    "minTaskMember": {"w": 1, "ps": 1},
    "scheduleTimeoutSeconds": 5,
    "queue": "root.a",
}


@SEEDED
@given(reshaped(POD_GROUP))
def test_pod_groups(spec):
    found = []
    # The watch skips an object that does not decode.
    with suppress(msgspec.DecodeError):
        group = batch.group("g", 0, VOLCANO) | {"spec": spec}
        decode(group, PodGroupJson)
        found.append(group)
    for role in ("w", "ps"):
        notes = batch.noted(**{"volcano.sh/task-spec": role, keys.QUEUE: None})
        found.append(batch.pod(role, batch.in_group("g", VOLCANO), notes))
    assert_harmless(*found)


def cut(value, levels):
    if not isinstance(value, dict | list):
        return value
    if levels == 1:
        return type(value)()
    if isinstance(value, dict):
        return {key: cut(each, levels - 1) for key, each in value.items()}
    return [cut(each, levels - 1) for each in value]


@SEEDED
@given(JSON, st.text('[]{}"\\a', max_size=5), st.integers(0, 70), st.binary(max_size=20))
def test_only_what_is_too_deep_is_dropped_from_json(value, text, depth, junk):
    for level in range(depth):
        value = [text, value, {}] if level % 2 else {text: value, "next": [text]}
    data = json.dumps(value).encode()
    assert json.loads(nesting.without_depths(data)) == cut(value, 64)
    assert isinstance(nesting.without_depths(data[: len(data) // 2] + junk), bytes)
