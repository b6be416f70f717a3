import pytest

from benchmarks import workloads
from benchmarks.checks import count_within_quota, find_problems
from scheduler.sandbox.objects import node, pod

TAINT = {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}
NODES = [
    node("small", cpu=2, memory="1Gi", pods=2),
    node("large", cpu=64, labels={"zone": "a"}),
    node("tainted", taints=[TAINT]),
]
LEAVES = [
    {"name": "a", "limits": [{"users": ["*"], "maxresources": {"vcore": "3"}}]},
    {"name": "b", "resources": {"max": {"vcore": "4"}}},
]
ORG = {"name": "org", "resources": {"max": {"vcore": "6"}}, "queues": LEAVES}
QUEUE_FILE = {"partitions": [{"queues": [{"name": "root", "queues": [ORG]}]}]}


def placed(name, cpu, on="large", queue="a", user="ines", **more):
    return pod(name, cpu, queue=f"root.org.{queue}", user=user, nodeName=on, **more)


@pytest.mark.parametrize(("pods", "problem"), [
    ([placed("p", 1, on=None)], "pod p is not bound"),
    ([placed("p", 1, on="gone")], "pod p is on the unknown node gone"),
    ([placed("p", 2, "small"), placed("q", "1m", "small")], "node small uses 2.001 cpu of 2"),
    ([placed(name, "1m", "small") for name in "pqr"], "node small uses 3 pods of 2"),
    ([placed("p", 1, nodeSelector={"zone": "b"})], "pod p on large violates the selector zone=b"),
    ([placed("p", 1, "tainted", tolerations=[TAINT | {"value": "other"}])],
     "pod p on tainted violates the taint dedicated"),
    ([placed("p", 5, queue="b")], "queue root.org.b uses 5 cpu of 4"),
    ([placed("p", 3), placed("q", 4, queue="b")], "queue root.org uses 7 cpu of 6"),
    ([placed("p", 2), placed("q", 2)], "user ines in root.org.a uses 4 cpu of 3"),
    ([placed("p", 3), placed("q", 1, on=None, user="omar")], "pod q is not bound"),
])  # fmt: skip
def test_each_fault_is_found(pods, problem):
    assert find_problems(NODES, pods, QUEUE_FILE) == [problem]


def test_exact_fits_and_a_pod_held_by_quota_pass():
    pods = [
        placed("fills-node", 2, "small", memory="1Gi"),
        placed("fills-user", 1, "tainted", tolerations=[TAINT]),
        placed("fills-parent", 3, user="omar", nodeSelector={"zone": "a"}),
        placed("held", 1, on=None, queue="b"),
    ]
    assert find_problems(NODES, pods, QUEUE_FILE) == []
    assert find_problems(NODES, pods, None) == ["pod held is not bound"]


def test_the_realistic_quotas_hold_back_three_pods_in_a_hundred_in_any_order():
    workload = workloads.realistic(100, 200)
    orders = (workload.pods, workload.pods[::-1])
    assert [count_within_quota(pods, workload.queue_file) for pods in orders] == [194, 194]


def test_unalike_pods_share_no_size_toleration_or_selector():
    specs = [each["spec"] for each in workloads.unalike(10, 2000).pods]
    fields = ("containers", "tolerations", "nodeSelector")
    assert [len({repr(spec[field]) for spec in specs}) for field in fields] == [2000] * 3
