import json
import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks import rule_workloads, workloads
from benchmarks.cases import Case
from benchmarks.cluster import save_cluster
from benchmarks.contenders import BARE_LOOP
from benchmarks.report import judge
from benchmarks.trial import Run, run_on_cluster
from tests.chart.tools import ROOT


def test_a_real_run_that_ignores_quotas_is_measured_and_fails_the_check(tmp_path):
    case = Case("tiny", workloads.realistic, nodes=5, pods=10)
    cluster = save_cluster(case.workload(5, 10), tmp_path / "state", with_pods=True)
    run = run_on_cluster(case, cluster, replace(BARE_LOOP, knows_quotas=True))
    assert (run.figures["bound"], run.figures["events"]) == (10, 0)
    assert 0 < run.figures["first_bind_seconds"] < run.figures["last_bind_seconds"] < 60
    assert run.problems[0] == "queue root.org-0.unit-0.team-0 uses 10 cpu of 9"


def test_a_real_run_that_ignores_volumes_fails_the_check(tmp_path):
    case = Case("tiny", rule_workloads.bound_volumes, nodes=3, pods=2)
    cluster = save_cluster(case.workload(3, 2), tmp_path / "state", with_pods=True)
    run = run_on_cluster(case, cluster, BARE_LOOP)
    assert run.problems == ["pod pod-1 on node-1 violates the node affinity of volume-1"]


def test_a_resumed_benchmark_adds_the_missing_runs_and_ends_with_a_table(tmp_path):
    path = tmp_path / "results.json"

    def bench(*options):
        command = [sys.executable, "-m", "benchmarks", "--cases=crowded", f"--json={path}"]
        return subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True)

    bench("--scale=0.02", "--runs=1")
    first = json.loads(path.read_text())["runs"]
    resumed = bench("--scale=0.02", "--runs=2", "--resume")
    runs = json.loads(path.read_text())["runs"]
    assert (resumed.returncode, len(runs), runs[:2]) == (0, 4, first)
    headings, rule, row = resumed.stdout.split("\n\n")[-1].splitlines()
    assert (headings[:6], set(rule), row[:9]) == ("| case", set("|- "), "| crowded")
    assert "measured at scale 0.02" in bench("--scale=0.03", "--resume").stderr


@pytest.mark.parametrize(("rates", "problems", "ratio", "met"), [
    pytest.param([100, 400, 410], [], 4, True, id="the median reaches the target"),
    pytest.param([390, 399, 900], [], 3.99, False, id="the best run does not count"),
    pytest.param([900, 900, 900], ["overfilled"], 9, False, id="fast but wrong"),
])  # fmt: skip
def test_verdicts(rates, problems, ratio, met):
    runs = [Run("unalike", "fairlead", {"binds_per_second": rate}, problems) for rate in rates]
    [verdict] = judge([*runs, Run("unalike", "kube-scheduler", {"binds_per_second": 100})])
    assert (verdict.ratio, verdict.met) == (ratio, met)
