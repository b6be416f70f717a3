"""What the demo prints, how it ends, and that it leaves nothing behind."""

import os
import pty
import re
import signal
import socket
import subprocess
from contextlib import suppress

import pytest
import urllib3

from scheduler.cli.demo import play as demo_command
from scheduler.sandbox.objects import APP_LABEL
from tests.chart.tools import ROOT
from tests.demo.process import DemoProcess, KeptDemo


def test_demo_in_a_pipe(tmp_path):
    (tmp_path / "scheduler.py").write_text("raise SystemExit('not the package')")
    with DemoProcess(tmp_path) as demo:
        demo.scheduler()
        children = demo.children()
        assert demo.wait() == 0, demo.stderr
    demo.assert_cleaned_up(children)

    text = demo.stdout
    assert re.findall(r"(root\.\w+) +(\d+) +(\S+) +(\d+) +(\d+)  #", text) == [
        ("root.training", "12", "-", "23", "18"),
        ("root.analytics", "6", "-", "22", "9"),
        ("root.ci", "4", "5", "8", "5"),
        ("root.training", "12", "-", "11", "10"),
        ("root.analytics", "6", "-", "22", "17"),
        ("root.ci", "4", "5", "8", "5"),
    ]
    words = " ".join(text.split())
    for expected in (
        "UserLimit: backfill User analyst-1 in queue root.analytics has too little left",
        "Unschedulable: vision (asks an autoscaler for a node) 0/4 nodes are available",
        "sweep researcher-2 6 -> 10",
        "report analyst-3 0 -> 5 1 Unschedulable",
    ):
        assert expected in words
    for line in text.splitlines():
        assert re.fullmatch(r"([ -~]{0,79}[!-~])?", line)
    excerpt = re.search(r"```\n(  Queue.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert set(excerpt.splitlines()) <= set(text.splitlines())


def test_demo_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    variables = {"TERM": "xterm", "COLUMNS": "90", "NO_COLOR": "", "PYTHONUTF8": "1"}
    with DemoProcess(tmp_path, stdout=theirs, **variables) as demo, open(ours, "rb", 0) as terminal:
        os.close(theirs)
        output = b""
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := terminal.read(4096):
                output += chunk
        assert demo.wait() == 0, demo.stderr
    plain, colours = re.subn(r"\x1b\[[\d;]*m", "", output.decode())
    assert colours
    assert "8    5  █████░░░" in plain
    assert 80 < max(map(len, plain.splitlines())) <= 90


def test_a_scheduler_that_dies_fails_the_demo(tmp_path):
    with DemoProcess(tmp_path) as demo:
        scheduler, children = demo.scheduler(), demo.children()
        scheduler.kill()
        assert demo.wait() == 1
    assert "Fairlead exited with status -9. Its log ends:" in demo.stderr
    assert "Traceback" not in demo.stderr
    demo.assert_cleaned_up(children)


def test_an_interrupted_demo_does_not_report_success(tmp_path):
    with DemoProcess(tmp_path) as demo:
        demo.scheduler()
        children = demo.children()
        demo.process.send_signal(signal.SIGINT)
        assert demo.wait() == 130
    demo.assert_cleaned_up(children)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_kept_demo_stops_on_a_signal(tmp_path, number):
    with KeptDemo(tmp_path) as demo:
        children = demo.children()
        demo.process.send_signal(number)
        assert demo.wait() == 0
    assert "Traceback" not in demo.stderr
    demo.assert_cleaned_up(children)


def test_the_usual_port_is_used_only_if_free(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(demo_command, "USUAL_PORT", port)
        assert demo_command._usual_port_if_free() != port
    assert demo_command._usual_port_if_free() == port


def test_the_suggested_questions_are_answered(kept, tmp_path):
    lines = re.findall(r"^  ((?:export|alias|fairlead) .*)", kept.stdout, re.M)
    script = "\n".join(["shopt -s expand_aliases", *lines])
    variables = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    shell = subprocess.run(
        ["/bin/bash", "-ec", script], env=variables, capture_output=True, text=True, timeout=120
    )
    assert (shell.returncode, shell.stderr) == (0, "")
    assert re.search(r"root.ci +5 +4 +5 +3 +1 +100% of max", shell.stdout)
    assert "Pod vision-0 waits: no node fits." in shell.stdout
    assert urllib3.request("GET", kept.printed["dashboard"]).headers["Content-Type"] == "text/html"


def test_the_suggested_commands_make_room_for_waiting_pods(kept):
    assert kept.phases(f"{APP_LABEL}=vision") == ["Pending"]
    kept.kubectl("label", "nodes", "--all", "accelerator=gpu")
    kept.kubectl("delete", "pods", "-l", f"{APP_LABEL}=sweep")
    assert kept.pods(f"{APP_LABEL}=sweep") == []
    kept.until(lambda: kept.phases(f"{APP_LABEL} in (vision,report)") == ["Running"] * 7)
    assert re.search(rb"vision-0 +1/1 +Running", kept.kubectl("get", "pods"))
