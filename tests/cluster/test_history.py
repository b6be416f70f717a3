"""The history of usage across restarts and failovers."""

import base64
import re
import subprocess
import sys
import time

from pytest import approx

from scheduler.kube.saved_history import unpack_history
from scheduler.kube.state import HISTORY_KEY
from tests.cluster.waiting import eventually
from tests.cluster.world import STATE, queue, queue_file

QUEUES = queue_file(queue("a"), queue("b"), queue("c"))
REMEMBERING = QUEUES.replace(
    "name: root\n", "name: root\n    properties: {fairshare.halflife: 1h}\n"
)
# The program itself, saving every second.
HASTY = (
    "import runpy, scheduler.kube.config_source as source\n"
    "source.SAVE_HISTORY_SECONDS = 1\n"
    "runpy.run_module('scheduler', run_name='__main__')\n"
)


def core_seconds(replica, path):
    eventually(lambda: replica.get("/ws/v1/fairlead/hours/queues").status, 200)
    found = {each["queue"]: each for each in replica.get("/ws/v1/fairlead/hours/queues").json()}
    return found[path]["resourceHours"].get("cpu", 0) * 3600 if path in found else None


def stored(world):
    return world.api.get(f"{world.configmaps}/{STATE}")


def test_the_history_outlasts_a_restart_and_a_crash(world, tmp_path, monkeypatch):
    world.configure(REMEMBERING)
    world.node(cpu=5)
    first = world.start()
    world.pod("steady", 1, queue="root.c")
    world.binds("steady")
    began = time.time()
    world.pod("past", 4, queue="root.a")
    world.binds("past")
    eventually(lambda: core_seconds(first, "root.a") > 8, True)
    world.delete("past")
    first.wait_for_cores(1)
    used = core_seconds(first, "root.a")
    assert first.metric("queue_resource_seconds_total", queue="root.a", resource="cpu") == approx(
        used
    )
    assert HISTORY_KEY not in stored(world)["binaryData"]
    first.stop()

    # With no past, the tie would go to `a`.
    world.pod("again", 4, queue="root.a")
    world.pod("new", 4, queue="root.b")
    (tmp_path / "hasty.py").write_text(HASTY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    second = world.launch(program=("hasty",))
    world.binds("new")
    assert not world.node_of("again")
    assert core_seconds(second, "root.a") == approx(used)

    standby = world.start()
    started = time.time()

    def saved_at():
        return unpack_history(stored(world)["binaryData"][HISTORY_KEY])[1]["root.c", ""].at

    eventually(lambda: saved_at() > started, True)
    second.process.kill()
    second.exit_status()
    assert core_seconds(standby, "root.a") == approx(used)
    before = time.time()
    steady = core_seconds(standby, "root.c")
    assert before - began - 2 < steady < time.time() - began + 2
    [user] = standby.get("/ws/v1/fairlead/hours/users").json()
    by_queue = {each["queue"]: each for each in user["queues"]}
    assert by_queue["root.a"]["resourceHours"]["cpu"] == approx(used / 3600)
    assert by_queue["root.a"]["recentAverage"]["cpu"] > 0

    def table(*words):
        command = [sys.executable, "-m", "scheduler", "usage", *words, "-r", "cpu"]
        server = f"--server=http://127.0.0.1:{standby.port}"
        lines = subprocess.check_output([*command, server], text=True).splitlines()
        return [re.split(" {2,}", line) for line in lines]

    header, row = table("root.a")
    assert header == ["QUEUE", "CPU HOURS", "CPU RECENT", "OVER"]
    assert row[:2] == ["root.a", f"{used / 3600:.2f}"]
    assert [row[:2] for row in table("--users")[1:]] == [
        [user["user"], q] for q in sorted(by_queue)
    ]


def test_a_damaged_history_is_reported_and_spares_the_last_good_config(world):
    world.configure(QUEUES)
    world.node()
    first = world.start()
    world.wait_until_saved()
    first.stop()
    damaged = base64.b64encode(b"not gzip").decode()
    world.api.patch(f"{world.configmaps}/{STATE}", {"binaryData": {HISTORY_KEY: damaged}})
    world.configure("partitions: [")

    second = world.start()
    world.pod("p", queue="root.b")
    world.binds("p")
    assert second.logged("Restored the last good config")
    assert len(second.logged(f"Ignoring {HISTORY_KEY}")) == 1
    eventually(lambda: len(world.events("HistoryIgnored", STATE, world.home)), 1)
    second.stop()
    assert ("root.b", "") in unpack_history(stored(world)["binaryData"][HISTORY_KEY])[1]
