"""Fairlead and the real kube-scheduler, asked about the same random clusters and pods.

For a long run: FAIRLEAD_DIFFERENTIAL_CASES=5000 make test ARGS=tests/differential
"""

import pytest

from tests.differential.fairlead import Fairlead
from tests.differential.verdict import differences


def test_the_same_nodes_are_admitted_and_the_rest_counted_under_the_same_causes(hearings):
    found = []
    for hearing in hearings:
        fairlead = Fairlead(hearing.listed, hearing.seed)
        fairlead.churn()
        assert fairlead.waiting.keys() == hearing.verdicts.keys() == hearing.rules.keys()
        found += [
            f"seed {hearing.seed}, {name} {sorted(hearing.rules[name])}: {difference}"
            for name, theirs in hearing.verdicts.items()
            if (difference := differences(fairlead.verdict(name), theirs))
        ]
    assert not found, "\n".join(found)


def test_choosing_a_node_accepts_exactly_the_nodes_of_kube_scheduler(hearings):
    for hearing in hearings:
        fairlead = Fairlead(hearing.listed, hearing.seed)
        for name, theirs in hearing.verdicts.items():
            assert fairlead.choices(name) == theirs.nodes, f"seed {hearing.seed}, {name}"


def test_the_cycle_places_a_pod_on_one_of_those_nodes_whenever_there_is_one(hearings):
    for hearing in hearings:
        placed = Fairlead(hearing.listed, hearing.seed).placements()
        for name, theirs in hearing.verdicts.items():
            assert placed[name] in (theirs.nodes or {None}), f"seed {hearing.seed}, {name}"


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("resources", "Insufficient cpu"),
        ("resources", "Insufficient memory"),
        ("resources", "Insufficient example.com/gpu"),
        ("resources", "Too many pods"),
        ("tolerations", "were unschedulable"),
        ("tolerations", "untolerated taint(s)"),
        ("node_selector", "Pod's node affinity/selector"),
        ("node_affinity", "Pod's node affinity/selector"),
        ("node_affinity", "plugin(s) [NodeAffinity]"),
        ("host_ports", "the requested pod ports"),
        ("pod_affinity", "match pod affinity rules"),
        ("pod_anti_affinity", "match pod anti-affinity rules"),
        ("preferences", "existing pods anti-affinity rules"),
        ("spread", "topology spread constraints"),
        ("spread", "(missing required label)"),
        ("inline_disks", "no available disk"),
        ("inline_disks", "max volume count"),
        ("bound_claim", "PersistentVolume's node affinity"),
        ("bound_claim", "no available volume zone"),
        ("bound_claim", "max volume count"),
        ("waiting_claims", "persistent volumes to bind"),
        ("waiting_claims", "enough free storage"),
        ("waiting_claims", "max volume count"),
        ("shared_claim", "already in-use by another pod"),
    ],
)
def test_each_rule_both_bars_and_admits(hearings, rule, cause):
    verdicts = [
        verdict
        for hearing in hearings
        for name, verdict in hearing.verdicts.items()
        if rule in hearing.rules[name]
    ]
    assert any(each.endswith(cause) for v in verdicts for each in v.causes)
    assert any(verdict.nodes for verdict in verdicts)
