"""Whoever owns a pod can write anything into its annotations, and nothing may raise."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scheduler.model.gang import Style
from scheduler.model.refusal import Why
from tests.batch.gang_support import driver, executor
from tests.batch.sim import VOLCANO, Batch, Y, group, in_group, noted, pod, role
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit
from tests.kube.pods import translate

VALID = {"name": "w", "minMember": 2, "minResource": {"cpu": "1"}}
RICH = {
    **VALID,
    "labels": {"app": "g"},
    "annotations": {"fairlead/preferred-topology": k8s.ZONE},
    **k8s.merged(
        k8s.only_in("a"),
        k8s.tolerating("gpu"),
        k8s.near(k8s.term("g", k8s.ZONE, namespaceSelector={})),
        k8s.apart(k8s.term("g"), weight=5),
        k8s.liking(a=5),
        k8s.spread("g", minDomains=1, matchLabelKeys=["app"]),
    )["spec"],
}
RECORD = {
    "started": 1_800_000_000,
    "step": 1,
    "held": {"executor": 2},
    "unshaped": {"cpu": 1000, "pods": 1},
    "domains": [[{"key": k8s.ZONE, "is_required": True}, "a"]],
}
ODD = [0, -1, 3, 2**31, 2**63, 10**400, 0.5, 1e300, "", "\0", "\ud800", "9Ei", "1e999", "Gt", "cpu"]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.sampled_from(ODD) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
fuzzed = settings(max_examples=120, deadline=None, derandomize=True, database=None)


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


def with_value(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = with_value(value[path[0]], path[1:], new)
    return copy


def damaged(value):
    """Its JSON, with any one part replaced by anything."""
    places = st.sampled_from(list(paths(value)))
    return st.builds(with_value, st.just(value), places, ANYTHING).map(json.dumps)


def declaring(text, parameters=""):
    notes = {f"{Y}task-groups": text, f"{Y}schedulingPolicyParameters": parameters}
    return pod("g0", noted(**notes), role("w"))


def ends_clean(sim):
    sim.wait(1000)
    sim.finish(*sim.pods)
    return not (sim.engine.ledger.grants or sim.engine.gangs.by_key)


@pytest.mark.parametrize(
    ("groups", "problem"),
    [
        ("{}", "Expected `array`"),
        ("[", "truncated"),
        pytest.param('[{"a":' + "[" * 100_000 + "]" * 100_000 + "}]", "nested", id="deep"),
        ([{"name": "w"}], "minMember"),
        ([VALID | {"name": ""}], "length >= 1"),
        ([VALID | {"minMember": -1}], ">= 0"),
        ([VALID | {"minMember": 10_001}], "at most 10,000 members"),
        ([VALID, VALID], "same name"),
        ([VALID | {"minResource": {"cpu": "-1"}}], "negative"),
        ([VALID | {"minResource": {"cpu": "1e99"}}], "too large"),
        ([VALID | {"minResource": {"pods": 1}}], "cannot name pods"),
        ([VALID | {"minResource": {"cpu": 1, "vcore": 1}}], "same resource"),
        ([VALID | {"minResource": {f"r{i}": 1 for i in range(33)}}], "more than 32 resources"),
        ([VALID | {"tolerations": [{"key": "k"}] * 2000}], "longer than"),
        ([VALID | k8s.apart(*[k8s.term("g")] * 33)["spec"]], "more than 32 rules"),
        ([VALID | k8s.apart(k8s.term("g"), weight=10**30)["spec"]], "weight"),
    ],
)
def test_a_bad_declaration_is_explained(groups, problem):
    sim = Batch(found=[declaring(groups if isinstance(groups, str) else json.dumps(groups))])
    assert sim.why("g0") is Why.INVALID
    assert problem in sim.refusal("g0").message


def test_keys_are_read_in_any_case_and_nulls_are_left_out():
    odd = {"NAME": "w", "minmember": 2, "MinResource": {"cpu": 1}, "affinity": None, "x": 1}
    declared = [translate(declaring(json.dumps([each]))).claim.gang for each in (odd, VALID)]
    assert declared[0] == declared[1]


@pytest.mark.parametrize(
    ("parameters", "timeout", "style"),
    [
        ("", 900, Style.SOFT),
        ("placeholderTimeoutInSeconds=5  gangSchedulingStyle=Hard", 5, Style.HARD),
        ("placeholderTimeoutInSeconds=-5 gangSchedulingStyle=hard = a=b=c", 900, Style.SOFT),
        ("placeholderTimeoutInSeconds=\u00b2", 900, Style.SOFT),
        pytest.param("placeholderTimeoutInSeconds=" + "9" * 5000, 900, Style.SOFT, id="huge"),
    ],
)
def test_bad_parameters_give_the_defaults(parameters, timeout, style):
    declaration = translate(declaring(json.dumps([VALID]), parameters)).claim.gang.declaration
    assert (declaration.timeout, declaration.style) == (timeout, style)


@fuzzed
@given(damaged([RICH]) | st.text(), st.text(max_size=10))
def test_any_declaration_binds_its_pod_or_says_why_not(text, parameters):
    sim = Batch(cores=(4, 4), found=[declaring(text, parameters)])
    sim.wait(2)
    assert "g0" in sim.bound() or sim.refusal("g0").message
    assert ends_clean(sim.restarted())


@fuzzed
@given(damaged(RECORD), st.booleans())
@example(json.dumps(RECORD | {"unshaped": {"cpu": 2**31}}), True)
@example(json.dumps(RECORD | {"started": 10**400}), False)
def test_a_forged_record_holds_no_more_than_was_declared(text, by_total):
    total = [group("g", 1, minResources={"cpu": 3}), pod("g99", in_group("g"))]
    sim = Batch(found=total if by_total else [driver(2)])
    sim.send(Edit("pods", "g99", noted(**{"fairlead/gang": text})))
    sim = sim.restarted()
    assert sim.cores("root.a") <= 3
    sim.send(pod("g0", in_group("g")) if by_total else executor(0))
    assert ends_clean(sim)


NUMBERS = st.sampled_from([0, -1, 1, 2, 2**31 - 1, -(2**31)])
QUANTITIES = st.sampled_from(["0", "1", "3", "1m", "7Ei", "9Ei", "-1", "x", 2, 0.5])
RESOURCES = st.sampled_from(["cpu", "vcore", "memory", "pods", "", "limits.cpu", "example.com/x"])


@fuzzed
@given(
    NUMBERS,
    NUMBERS,
    st.dictionaries(RESOURCES, QUANTITIES, max_size=3),
    st.dictionaries(st.text(max_size=1), NUMBERS, max_size=2),
    st.text(max_size=3),
)
def test_any_group_binds_its_pods_or_says_why_not(minimum, timeout, total, tasks, key):
    spec = {"scheduleTimeoutSeconds": timeout, "minResources": total, "minTaskMember": tasks}
    joined = k8s.merged(in_group("g", VOLCANO), noted(**{"fairlead/preferred-topology": key}))
    sim = Batch(found=[group("g", minimum, VOLCANO, **spec), pod("g0", joined)], audited=False)
    sim.send(pod("g1", joined, cpu=2))
    sim.wait(2)
    assert all(uid in sim.bound() or sim.refusal(uid).message for uid in ("g0", "g1"))
    assert ends_clean(sim)
