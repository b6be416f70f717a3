"""What becomes of a trace's jobs. The numbers are worked out by hand."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from benchmarks import traces as study
from scheduler.cli.simulate import Simulation
from scheduler.cli.what_if import Setup
from scheduler.simulator.traces import replay
from tests.cluster.world import queue, queue_file
from tests.dashboard.browser import Tab, running_browser
from tests.simulator.commands import as_json, fairlead

EXAMPLE = ("-f", "examples/what-if/trace.csv", "--nodes", "2:cpu=8,memory=32Gi")
OFF = ("--compare", "examples/what-if/no-reservations.yaml")
HEADER = "job,submit,runtime,requested_time,pods,cpu,queue\n"
RIVALS = queue_file(queue("a"), queue("b", guaranteed=4))


@pytest.fixture
def simulate(tmp_path, capsys):
    def run(rows, queues="", nodes="2:cpu=4", **setup):
        names = []
        for name, text in (("t.csv", HEADER + rows), ("queues.yaml", queues)):
            if text:
                (tmp_path / name).write_text(text)
                names.append(str(tmp_path / name))
        Simulation(names, Setup(**setup), nodes=[nodes], as_json=True).run()
        return json.loads(capsys.readouterr().out)

    return run


def of_jobs(result, *fields):
    def value(found):
        return round(found) if isinstance(found, float) else found

    return {each["job"]: tuple(value(each[field]) for field in fields) for each in result["jobs"]}


def test_a_gang_gets_its_turn_and_only_a_job_that_ends_in_time_passes_it(simulate):
    result = simulate(
        "first,100,1000,1000,1,4,a\n"
        "gang,110,500,600,2,4,b\n"
        "long,120,500,2000,1,4,a\n"
        "short,130,200,300,1,2,a\n"
    )
    assert of_jobs(result, "started", "ended", "wait") == {
        "first": (0, 1000, 0),
        "gang": (1000, 1500, 990),
        "long": (1500, 2000, 1480),
        "short": (30, 230, 0),
    }
    a, b = result["queues"]
    assert (a["queue"], a["jobs"], b["queue"], b["jobs"]) == ("root.a", 3, "root.b", 1)
    assert [each["utilisation"]["cpu"] for each in (a, b, result["total"])] == [0.4, 0.25, 0.65]
    waits = {"mean": 617.5, "median": 0, "p95": 1480, "max": 1480}
    assert result["total"]["wait"] == pytest.approx(waits, abs=0.2)
    timeline = result["timeline"]
    assert timeline["utilisation"]["cpu"]["root.b"] == [0] * 100 + [1] * 50 + [0] * 50
    assert timeline["waiting"]["root.b"] == [0] + [1] * 99 + [0] * 100


def test_an_evicted_gang_stops_whole_and_starts_again(simulate, monkeypatch):
    rows = "victim,0,1000,,2,4,a\nowed,100,200,,1,4,b\n"
    result = simulate(rows, RIVALS)
    # The preemption delay, then the grace period.
    assert of_jobs(result, "state", "started", "ended", "wait", "evictions") == {
        "victim": ("finished", 0, 1360, 200, 1),
        "owed": ("finished", 160, 360, 60, 0),
    }
    assert [each["evictions"] for each in result["queues"]] == [1, 0]
    used = (8 * 160 + 8 * 1000 + 4 * 200) / (8 * 1360)
    assert result["total"]["utilisation"]["cpu"] == pytest.approx(used, abs=1e-3)
    monkeypatch.setattr(replay, "MAX_EVICTIONS", 1)
    assert simulate(rows, RIVALS)["total"]["states"] == {"evicted": 1, "finished": 1}


def test_jobs_that_overrun_never_fit_or_take_no_time(simulate):
    capped = queue_file(queue("a"), queue("b", properties={"pod.maxruntime": "50s"}))
    result = simulate(
        "overrun,0,900,100,1,1,a\ncapped,0,900,,2,1,b\nhuge,0,9,,3,4,a\nlost,0,9,,1,1,c\n"
        "instant,0,0,,1,1,a\n",
        capped,
    )
    assert of_jobs(result, "state", "queue", "ended") == {
        "overrun": ("cut", "root.a", 130),
        "capped": ("cut", "root.b", 80),
        "huge": ("waiting", "root.a", None),
        "lost": ("waiting", "", None),
        "instant": ("finished", "root.a", 0),
    }
    assert "No placement rule" in of_jobs(result, "message")["lost"][0]
    assert (result["seconds"], result["total"]["wait"]["max"]) == (130, 0)


def test_the_clock_can_be_stopped(simulate):
    result = simulate("a,0,900,,1,4,\nb,10,900,,2,4,\nc,500,9,,1,1,\n", seconds=100)
    assert of_jobs(result, "state", "wait") == {"a": ("running", 0), "b": ("waiting", 90)}
    assert (result["seconds"], result["total"]["utilisation"]) == (100, {"cpu": 0.5})


def test_a_log_brings_its_own_nodes_and_a_table_needs_some():
    log = "; MaxNodes: 2\n; MaxProcs: 8\n" + "".join(
        f"{n} 0 -1 100 8 -1 -1 8 200 -1 1 1 1 -1 3 -1 -1 -1\n" for n in (1, 2)
    )
    result = as_json("simulate", "-f", "-", stdin=log)
    assert of_jobs(result, "queue", "pods", "ended") == {
        "1": ("root.q3", 2, 100),
        "2": ("root.q3", 2, 200),
    }
    for more, words in (((), "has no nodes"), (("--nodes", "2:cpu=8"), "memory, which no node")):
        done = fairlead("simulate", *EXAMPLE[:2], *more)
        assert (done.returncode, words in done.stderr) == (1, True)


def test_the_manual_shows_what_the_example_prints():
    done = fairlead("simulate", *EXAMPLE, *OFF)
    with open("docs/what-if.md") as manual:
        assert f"\n{done.stdout}```" in manual.read()
    assert done.stderr == ""


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "scheduler", "simulate", *EXAMPLE, "-o", "json"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env=environment, timeout=120
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, suppress(OSError):
        while part := screen.read(4096):
            shown += part
    assert b"8/8" in shown
    assert json.loads(done.stdout)["total"]["jobs"] == 8


def test_reports_draw_their_plots_offline_and_keep_text_as_text(tmp_path):
    name = "</script><img src=x>'&amp;"
    (trace := tmp_path / "<b>.csv").write_text(f"{HEADER}{name},0,9,,9,4,a\nb,0,900,,1,4,b\n")
    manifests = ("examples/what-if/cluster.yaml", "--compare", "examples/what-if/queues.yaml")
    cases = [
        ((trace, "--nodes", "2:cpu=4", *OFF), 6, [name, "<b>.csv", "50.0%"]),
        (manifests, 2, ["analytics/report", "evicted (guarantee)"]),
    ]
    with running_browser() as browser:
        for words, plots, texts in cases:
            file, tab = tmp_path / f"{plots}.html", Tab(browser)
            assert fairlead("simulate", "-f", *words, "--html", file).returncode == 0
            tab.base = file.as_uri()
            tab.page.goto(tab.base)
            tab.page.wait_for_selector(f".plot .cartesianlayer >> nth={plots - 1}")
            shown = tab.page.inner_text("body")
            assert [text for text in texts if text not in shown] == []
            assert (tab.faults, tab.requests, tab.page.locator("img, b").count()) == ([], [""], 0)


def test_a_report_never_replaces_an_input():
    done = fairlead("simulate", *EXAMPLE, "--html", "missing/trace.csv")
    assert (done.returncode, "must end in .html" in done.stderr) == (1, True)


def test_the_study_offers_its_load_and_runs():
    jobs = study.workload(1, days=5).jobs
    work = sum(job.pods * job.request[0][1] / 1000 * job.run_time for job in jobs)
    assert work / (512 * 5 * study.DAY) == pytest.approx(0.9, abs=0.01)
    assert all(job.requested_time > job.run_time for job in jobs)
    found = study.measure(1, "Both", days=0.05)
    assert 0 < found.utilisation_to_end < found.utilisation <= 1
