"""Who may put which identity in user.info."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.sandbox.objects import USER_ANNOTATION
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

AS_ANALYST = {USER_ANNOTATION: '{"user":"analyst","groups":["ml"]}'}
AS_INTERN = {USER_ANNOTATION: '{"user":"intern","groups":["ml"]}'}
OTHER_USER = "names another user than you"
OTHER_GROUP = "one or more of your groups and no others"
MALFORMED = "must have the form"


def denial_of_claim(requester, claim):
    return requester.denial("POST", PODS, workload("Pod", {USER_ANNOTATION: claim}))


@pytest.mark.parametrize(
    "claim",
    [
        '{"user":"analyst","groups":["ml"]}',
        '{"user": "analyst", "groups": ["staff", "ml", "system:authenticated"]}',
        '{"groups":["ml","staff"],"user":"analyst"}',
        ' {\n\t"user" : "analyst" ,\r\n  "groups" : [ "ml" ]\n}\n',
    ],
)
def test_own_identity_is_admitted(analyst, claim):
    assert denial_of_claim(analyst, claim) is None


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ('{"user":"intern","groups":["ml"]}', OTHER_USER),
        ('{"user":"Analyst","groups":["ml"]}', OTHER_USER),
        ('{"user":"analyst ","groups":["ml"]}', OTHER_USER),
        ('{"groups":["analyst"],"user":"intern"}', OTHER_USER),
        ('{"user":"analyst","groups":["admins"]}', OTHER_GROUP),
        ('{"groups":["ml","admins","staff"],"user":"analyst"}', OTHER_GROUP),
        ('{"user":"analyst","groups":["ml","user"]}', OTHER_GROUP),
        ('{"user":"analyst","groups":["ml,staff"]}', OTHER_GROUP),
        # These two would be put in a group named analyst.
        ('{"user":"analyst"}', OTHER_GROUP),
        ('{"user":"analyst","groups":[]}', OTHER_GROUP),
        ('{"user":"analyst","groups":["ml"],"user":"intern"}', MALFORMED),
        ('{"groups":["ml"],"user":"analyst","groups":["admins"]}', MALFORMED),
        ('{"user":"analyst","groups":["ml"],"User":"intern"}', MALFORMED),
        (r'{"user":"analyst","groups":["ml"],"\u0075ser":"intern"}', MALFORMED),
        (r'{"user":"\u0061nalyst","groups":["ml"]}', MALFORMED),
        ('{"user":"analyst","groups":["ml"]}\n{"user":"intern"}', MALFORMED),
        ('{"user":"analyst","groups":"ml"}', MALFORMED),
        ('{"user":"analyst","groups":null}', MALFORMED),
        ('{"user":"","groups":["ml"]}', MALFORMED),
        ('{"groups":["ml"]}', MALFORMED),
        ("analyst", MALFORMED),
        ("", MALFORMED),
    ],
)
def test_other_claims_are_denied(analyst, claim, reason):
    assert reason in denial_of_claim(analyst, claim)


def test_groups_may_be_left_out_by_a_member_of_the_namesake_group(guarded):
    assert denial_of_claim(Requester(guarded, "auditor", "auditor"), '{"user":"auditor"}') is None


def test_a_directory_user_with_hundreds_of_groups_is_admitted(guarded):
    groups = [f"CN=team-{number},OU=Groups,DC=example,DC=org" for number in range(300)]
    claim = json.dumps({"user": "CORP\\ingénieur", "groups": groups}, ensure_ascii=False)
    requester = Requester(guarded, "CORP\\ingénieur".encode().decode("latin-1"), *groups)
    assert denial_of_claim(requester, claim) is None


AWKWARD_NAMES = st.lists(
    st.sampled_from(["user", "groups", "a", "a b", *'"\\[]{},:']), min_size=1, max_size=3
).map("".join)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(AWKWARD_NAMES, min_size=3, max_size=3), st.data())
def test_policy_reads_a_claim_as_a_json_parser_does(guarded, names, data):
    user, groups = names[0], names[:2] if data.draw(st.booleans()) else names[1:2]
    claim = {
        "user": data.draw(st.sampled_from(names)),
        "groups": data.draw(st.lists(st.sampled_from(names), max_size=2)),
    }
    text = json.dumps(claim, sort_keys=data.draw(st.booleans()))
    is_own = claim["user"] == user and set(claim["groups"] or [user]) <= set(groups)
    assert (denial_of_claim(Requester(guarded, user, *groups), text) is None) == is_own


@pytest.mark.parametrize(
    ("identity", "is_trusted"),
    [
        (["system:serviceaccount:kube-system:job-controller"], True),
        (["system:kube-controller-manager"], True),
        (["root", "system:masters"], True),
        (["airflow"], True),
        (["hub-12"], True),
        (["hub-12x"], False),
        (["not-airflow"], False),
        (["web", "portals-2"], False),
        (["web", "portals"], True),
        (["system:serviceaccount:kube-system-2:job-controller"], False),
        (["system:serviceaccount:fairlead:fairlead"], False),
        (["portals", "airflow"], False),
        (["restorer"], False),
    ],
)
def test_only_the_trusted_submit_for_others(guarded, identity, is_trusted):
    denial = Requester(guarded, *identity).denial("POST", PODS, workload("Pod", AS_INTERN))
    assert (denial is None) == is_trusted


@pytest.mark.parametrize("kind", KINDS)
def test_creating(analyst, kind):
    def denial(annotations):
        return analyst.denial("POST", collection(kind), workload(kind, annotations))

    assert denial(None) is None
    assert denial({"unrelated": "x"}) is None
    assert denial(AS_ANALYST) is None
    assert OTHER_USER in denial(AS_INTERN)


@pytest.mark.parametrize("before", [None, AS_ANALYST], ids=["added", "changed"])
@pytest.mark.parametrize("kind", KINDS)
def test_updating(guarded, analyst, kind, before):
    path = store(guarded, kind, before)
    assert OTHER_USER in analyst.denial("PATCH", path, annotation_patch(kind, AS_INTERN))


@pytest.mark.parametrize("kind", KINDS)
def test_anothers_workload_can_be_edited_and_taken_over(guarded, analyst, kind):
    path = store(guarded, kind, AS_INTERN)
    for change in ({"unrelated": "x"}, AS_ANALYST, {USER_ANNOTATION: None}):
        assert analyst.denial("PATCH", path, annotation_patch(kind, change)) is None


@pytest.mark.parametrize("subresource", ["", "/scale"])
def test_anothers_deployment_can_be_scaled(guarded, analyst, subresource):
    path = store(guarded, "Deployment", AS_INTERN)
    assert analyst.denial("PATCH", path + subresource, {"spec": {"replicas": 3}}) is None


def test_status_cannot_change_the_identity(guarded, analyst):
    path = store(guarded, "Pod", AS_ANALYST)
    assert OTHER_USER in analyst.denial(
        "PATCH", f"{path}/status", annotation_patch("Pod", AS_INTERN)
    )


def test_a_binding_cannot_change_the_identity(guarded, analyst):
    path = store(guarded, "Pod", AS_ANALYST)
    for endpoint in (f"{path}/binding", "/api/v1/namespaces/default/bindings"):
        assert OTHER_USER in analyst.denial("POST", endpoint, binding(path, AS_INTERN))


def test_real_controllers_carry_an_identity_to_the_pods(guarded, analyst):
    deployment = workload("Deployment", AS_ANALYST)
    assert analyst.send("POST", collection("Deployment"), deployment).status == 201
    selector = f"name={deployment['metadata']['name']}"
    manager = guarded.start_controller_manager("deployment", "replicaset")
    try:
        (pod,) = eventually(lambda: guarded.api.get(PODS, labelSelector=selector)["items"])
    finally:
        manager.kill()
    assert pod["metadata"]["annotations"] == AS_ANALYST
