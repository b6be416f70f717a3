import pytest

from benchmarks import rule_workloads as workloads
from benchmarks.rule_checks import find_broken_rules
from benchmarks.rule_workloads import ZONE


def problems(workload, node_numbers):
    """Node n is in zone a, b or c as n % 3 is 0, 1 or 2."""
    for pod, number in zip(workload.pods, node_numbers, strict=True):
        pod["spec"]["nodeName"] = f"node-{number}"
    return find_broken_rules(workload.nodes, workload.pods, workload.storage)


@pytest.mark.parametrize(("build", "node_numbers", "expected"), [
    (workloads.zone_spread, [0, 1, 2, 0], []),
    (workloads.zone_spread, [0, 1, 3, 4],
     [f"the pods with app=app-0 have a skew of 2 over {ZONE}"]),
    (workloads.anti_affinity, [0, 3], []),
    (workloads.anti_affinity, [0, 1, 0],
     [f"pod pod-{n} on node-0 violates its anti-affinity to app=app-0" for n in (0, 2)]),
    (workloads.pod_affinity, [0], []),
    (workloads.pod_affinity, [1, 4, 4], []),
    (workloads.pod_affinity, [0, 0, 1, 1],
     ["the pods with app=app-0 are split over zone-a, zone-b"]),
    (workloads.bound_volumes, [0, 3, 1], []),
    (workloads.bound_volumes, [0, 1, 1],
     ["pod pod-1 on node-1 violates the node affinity of volume-1"]),
    (workloads.preferences, [0, 0, 0], []),
])  # fmt: skip
def test_each_broken_rule_is_found_and_nothing_else(build, node_numbers, expected):
    assert problems(build(6, len(node_numbers)), node_numbers) == expected


def test_apps_are_judged_apart():
    assert problems(workloads.anti_affinity(50, 100), [*range(50), *range(50)]) == []
    assert problems(workloads.pod_affinity(50, 100), [0] * 50 + [1] * 50) == []
    # Together the two apps fill the zones evenly.
    assert len(problems(workloads.zone_spread(50, 100), [0] * 33 + [1] * 34 + [2] * 33)) == 2


def test_a_node_outside_every_zone_breaks_spreading_and_affinity():
    for build in (workloads.zone_spread, workloads.pod_affinity):
        workload = build(6, 1)
        del workload.nodes[0]["metadata"]["labels"][ZONE]
        assert len(problems(workload, [0])) == 1


def test_affinity_to_other_pods_needs_one_of_them_near():
    workload = workloads.pod_affinity(6, 2)
    sought, seeker = workload.pods
    del sought["spec"]["affinity"], seeker["metadata"]["labels"]["app"]
    assert problems(workload, [0, 3]) == []
    assert problems(workload, [0, 1]) == ["pod pod-1 on node-1 violates its affinity to app=app-0"]
