from dataclasses import replace

import pytest

from benchmarks import batch_workloads, stalls
from benchmarks.batch_checks import find_needless_victims, find_split_gangs, find_victims
from benchmarks.cases import CASES
from benchmarks.cluster import save_cluster
from benchmarks.contenders import KUBE_SCHEDULER
from benchmarks.full_cluster import FullCluster
from benchmarks.report import judge
from benchmarks.trial import Run, run_on_cluster
from scheduler.sandbox.objects import node, pod

CASE = {case.name: case for case in CASES}


@pytest.mark.parametrize(("bound", "problems"), [
    (0, []),
    (2, ["gang g is split: 2 of 3 members are bound"]),
    (3, []),
])  # fmt: skip
def test_a_split_gang_is_found(bound, problems):
    members = batch_workloads.gang("g", 3, 1, "root.a")
    for member in members[:bound]:
        member["spec"]["nodeName"] = "n"
    assert list(find_split_gangs(members)) == problems


@pytest.mark.parametrize(("cores", "needless"), [(3, 0), (2, 1), (1, 2)])
def test_victims_that_would_still_fit_are_found(cores, needless):
    before = [pod(f"old-{n}", 1, nodeName="n") for n in range(4)]
    after = [before[0], pod("new", cores, nodeName="n")]
    victims = find_victims(before, after)
    assert victims == before[1:]
    assert len(list(find_needless_victims([node("n", cpu=4)], after, victims))) == needless


def test_a_real_run_that_ignores_gangs_fails_the_check(tmp_path):
    workload = batch_workloads.gangs(50, 100)
    confined = replace(workload, pods=workload.pods[:102])
    cluster = save_cluster(confined, tmp_path / "state", with_pods=True)
    run = run_on_cluster(CASE["gangs"], cluster, KUBE_SCHEDULER)
    assert any(problem.startswith("gang gang-0 is split") for problem in run.problems)


def test_both_schedulers_preempt_for_the_same_pods(tmp_path):
    case = CASE["preemption"]
    cluster = save_cluster(case.workload(3, 2), tmp_path / "state", with_pods=False)
    for contender in case.contenders:
        run = run_on_cluster(case, cluster, contender)
        assert (run.problems, run.figures["bound"]) == ([], 2)
        assert run.figures["victims"] >= 6


def test_gangs_are_compared_with_the_plain_backlog():
    rates = [("gangs", "fairlead", 79), ("backlog", "fairlead", 100), ("backlog", "bare-loop", 50)]
    runs = [Run(case, name, {"binds_per_second": rate}) for case, name, rate in rates]
    [verdict] = [each for each in judge(runs) if each.comparison.case == "gangs"]
    assert (verdict.ratio, verdict.met) == (0.79, False)


@pytest.mark.parametrize("name", stalls.SCENARIOS)
def test_each_stall_scenario_has_its_outcome(name):
    cluster, problems = stalls.SCENARIOS[name](lambda **options: FullCluster(100, **options))
    assert (problems, cluster.longest_step > 0) == ([], True)
