import json
import subprocess
import sys

import pytest

from benchmarks import churn, large_cluster, largest
from benchmarks.large_store import saved_store
from benchmarks.largest import Failover, Start
from benchmarks.limits import conclude
from scheduler.sandbox.control_plane import ControlPlane
from tests.chart.tools import ROOT


def run(module, *options):
    command = [sys.executable, "-m", f"benchmarks.{module}", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def missed(limits):
    return [each.figure.partition(":")[0] for each in limits if not each.met]


def test_the_largest_cluster_is_saved_reused_and_measured(tmp_path):
    with ControlPlane(saved_store(tmp_path, nodes=20, running=250)) as plane:
        pods = plane.api.get("/api/v1/pods")["items"]
    assert len({pod["metadata"]["uid"] for pod in pods}) == 250
    marks = large_cluster.marks_of(249, 20)
    [copy] = [pod for pod in pods if pod["metadata"]["name"] == marks.name]
    assert (copy["spec"]["nodeName"], copy["status"]["podIP"]) == (marks.node, marks.pod_ip)
    assert copy["metadata"]["annotations"]["fairlead/queue"] == "root.org-0.unit-02.team-024"
    managers = [each["manager"] for each in copy["metadata"]["managedFields"]]
    assert managers == ["kube-controller-manager", "kubelet"]

    sizes = ("--nodes=20", "--pods=255", "--runs=1", f"--state={tmp_path}")
    assert "Name another folder" in run("largest", *sizes, "--pending=6").stderr
    result = run("largest", *sizes, "--pending=5")
    rows = {line[2:].split()[0]: line.split(" | ") for line in result.stdout.splitlines()[-5:]}
    # With so few pods, the interpreter alone outweighs half of kube-scheduler.
    assert (result.returncode, result.stderr, rows["peak_mib:"][-1]) == (1, "", "**no** |")
    # A killed leader's Lease must run out first, and it was last renewed 2 s before at most.
    assert float(rows["handover"][1]) > 0
    assert float(rows["takeover"][1]) > 12


def test_the_largest_cluster_stops_before_memory_runs_out():
    result = run("largest", "--reserve-gib=1000000")
    assert result.returncode == 1
    assert "under the reserve" in result.stderr


@pytest.mark.parametrize(("ours", "handover", "takeover", "misses"), [
    (Start(20, 500, 400), 2, 23, []),
    (Start(21, 501, 401), 2, 23, ["first_bind_seconds", "peak_mib", "settled_mib"]),
    (Start(20, 500, 400), 2.1, 23.1, ["handover seconds", "takeover seconds"]),
])  # fmt: skip
def test_the_targets_of_the_largest_cluster(ours, handover, takeover, misses):
    failovers = Failover(handover, 5, 0), Failover(takeover, 5, 0)
    limits = largest.judge([ours], [Start(10, 1000, 800)], *failovers)
    assert (missed(limits), conclude(limits)) == (misses, 1 if misses else 0)


def test_churn_leaves_nothing_behind_and_its_verdict_sees_growth():
    samples, leftovers = churn.measure(minutes=0.2, rate=10)
    assert set(leftovers.values()) == {0}
    assert 0 < samples[-1]["bound"] <= samples[-1]["created"]

    busy = {"seconds": 10, "created": 100, "bound": 80, "reloads": 3}
    steady = [dict.fromkeys(samples[-1], 100) | busy for _ in range(10)]
    assert missed(churn.judge(steady, leftovers, rate=10)) == []
    steady[0]["inbox_depth"] = 101
    for sample in steady[-2:]:
        sample |= {"mib": 104, "files": 151, "series": 116, "bound": 0}
    assert missed(churn.judge(steady, leftovers | {"holds": 1}, rate=10)) == [
        *("mib", "files", "series", "highest inbox_depth"),
        *("holds at the end", "share of them bound"),
    ]


def test_the_large_engine_is_measured_and_fails_if_pods_stay_unplaced():
    figures = json.loads(run("large_engine", "--nodes=20", "--pods=600", "--pending=100").stdout)
    assert figures["placements_per_second"] > 0
    overfull = run("large_engine", "--nodes=1", "--pods=600", "--pending=100")
    assert overfull.stderr == "Placed 0 of 100 pods, and charged 500 of 600.\n"


def test_every_question_is_timed_beside_the_binds():
    result = run("observing", "--nodes=10", "--running=30", "--rounds=2", "--size=20")
    rows = [line.split(" | ") for line in result.stdout.splitlines() if line.startswith("| ")][2:]
    assert (result.stderr, len(rows)) == ("", 15)
    assert all(float(row[1].replace(",", "")) > 0 for row in rows)
