"""What the commands print, for the demo's cluster and a few odd pods."""

import json
import re
import signal
import sys

import pytest
import yaml

from scheduler.cli.demo import scenario
from scheduler.sandbox import kubelet, objects
from tests.chart.cluster import eventually
from tests.cli.harness import Replica, read_screen

ODD_APP = "[bold]$(x)/\x1b[31m\x9b?#%"
ODD_USER = "名前\x1b]0;title\x07"
ODD_PODS = "/api/v1/namespaces/odd/pods"


@pytest.fixture(scope="module", autouse=True)
def replica(own_plane):
    api = own_plane.api
    scenario.fill(api)
    api.create("/api/v1/namespaces", {"metadata": {"name": "odd"}})
    taint = {"key": "gpu", "value": "true", "effect": "NoSchedule"}
    api.create("/api/v1/nodes", objects.node("gpu-1", taints=[taint], extra={"nvidia.com/gpu": 2}))
    named = {"yunikorn.apache.org/app-id": ODD_APP}
    job = {"batch.kubernetes.io/job-name": "nightly"}
    for pod in (
        objects.pod("odd", 99, namespace="odd", queue="root.ci", user=ODD_USER, annotations=named),
        objects.pod("foreign", 1, namespace="odd", scheduler="other", nodeName="gpu-1"),
        objects.pod("nightly-x", 1, namespace="odd", queue="root.missing", labels=job),
    ):
        api.create(ODD_PODS, pod)
    replica = Replica(own_plane).wait_to_lead()
    pods = len(api.get(scenario.PODS)["items"]) + 2
    eventually(lambda: replica.get("/fairlead/waiting").get("pods") == pods - 32)
    eventually(lambda: len(api.get(scenario.PODS, fieldSelector="spec.nodeName!=")["items"]) == 32)
    return replica


@pytest.fixture(scope="module")
def over_max(own_plane, replica):
    """One of the pods that wait in root.ci."""
    selectors = {"fieldSelector": "spec.nodeName=", "labelSelector": f"{objects.APP_LABEL}=build"}
    return own_plane.api.get(scenario.PODS, **selectors)["items"][0]["metadata"]["name"]


def rows(text):
    return [re.split("  +", line) for line in text.splitlines()]


def words(text):
    return " ".join(text.split())


def test_why_gives_the_verdict_first_and_the_fix_last(fairlead, over_max):
    text = fairlead("why", over_max)
    assert text.startswith(f"Pod {over_max} waits: a queue's max leaves no room.\n")
    assert re.search(
        "Queue root.ci Chosen by placement rule 1, provided.* Owner app build, user ci-runner "
        r"Waiting for \w+, number \d of \d in .* Blocker Queue root.ci .* max of 5 cpu.* "
        "Held by app default/build 5 cores user ci-runner 5 cores Also 0/5 nodes .* "
        r"To start raise the max of root.ci to \d+ cores and ",
        words(text),
    )
    assert fairlead("why", "build").startswith("App build: 3 pods waiting, 5 bound.\n\nPod build-")


def test_why_for_bound_foreign_and_unplaced_pods(fairlead):
    bound = fairlead("why", "po", "finetune-0")
    assert re.match(
        r"Pod finetune-0 is bound to node node-\d.\n.*Bound +\w+ ago, at 2", bound, re.S
    )
    assert "belongs to the scheduler other" in fairlead("why", "foreign", "-n", "odd")
    job = fairlead("why", "jobs.batch/nightly", "-n", "odd")
    assert job.startswith("Job nightly: 1 pod waiting, 0 bound.\n\nPod nightly-x waits: no queue")


def test_tables_in_a_pipe(fairlead):
    queues = rows(fairlead("queues"))
    assert queues[0] == ["QUEUE", "CPU", "GUARANTEED", "MAX", "PENDING", "APPS", "USAGE"]
    assert ["root.training", "18", "12", "-", "5", "2", "150% of guarantee"] in queues
    assert rows(fairlead("queues", "root.ci", "-r", "memory"))[1:] == [
        ["root.ci", "5Gi", "-", "-", "3Gi", "1", "-"]
    ]
    (_, build) = rows(fairlead("apps", "--queue=root.ci", "--waiting"))
    assert re.fullmatch(r"build root.ci ci-runner 5 3 5 5Gi \w+ QueueMax", " ".join(build))
    nodes = rows(fairlead("nodes"))
    assert nodes[0][3] == "NVIDIA.COM/GPU"
    assert nodes[1] == [
        "gpu-1",
        "1/4",
        "0/16Gi",
        "0/2",
        "1/110",
        "25% of cpu",
        "gpu=true:NoSchedule",
    ]
    (_, user) = rows(fairlead("users", "analyst-1"))
    assert re.fullmatch(r"user analyst-1 root.analytics 1 \d/6 \dGi \d+% of cpu", " ".join(user))


def test_json_and_yaml_are_the_reply(fairlead, replica):
    reply = replica.get("/partition/default/queues")
    assert json.loads(fairlead("queues", "-o", "json")) == reply
    assert yaml.safe_load(fairlead("queues", "-oyaml")) == reply


def test_limits_and_empty_lists_are_told_on_stderr(fairlead):
    status, out, err = fairlead.run("nodes", "--limit=2")
    assert (status, len(rows(out)), err) == (0, 3, "3 more are beyond --limit.\n")
    status, out, err = fairlead.run("apps", "-n", "empty")
    assert (status, out) == (0, "") and "No apps found in namespace empty" in err


def test_the_namespace_is_that_of_the_first_file_that_chooses(fairlead, own_plane, tmp_path):
    context = {"name": "mine", "context": {"cluster": "sandbox", "user": "sandbox"}}
    context["context"]["namespace"] = "odd"
    (tmp_path / "first").write_text(json.dumps({"current-context": "mine", "contexts": [context]}))
    (tmp_path / "empty").touch()
    fairlead.variables["KUBECONFIG"] = f"{tmp_path}/empty:{tmp_path}/first:{own_plane.kubeconfig}"
    assert len(rows(fairlead("apps"))) == 2
    assert len(rows(fairlead("apps", "--context=sandbox"))) == 8
    assert [row[0] for row in rows(fairlead("apps", "-A"))] == [
        "NAMESPACE",
        *["default"] * 7,
        "odd",
    ]


def test_names_stay_text(fairlead):
    table = fairlead.on_screen("apps", "-n", "odd", NO_COLOR="1")
    why = fairlead.on_screen("why", f"app/{ODD_APP}", "-n", "odd", NO_COLOR="1", COLUMNS="200")
    as_json, as_yaml = (fairlead("apps", "-n", "odd", "-o", form) for form in ("json", "yaml"))
    for text in (table, why):
        assert r"[bold]$(x)/\x1b[31m\x9b?#%" in text and r"名前\x1b]0;title\x07" in text
    for text in (table, why, as_json, as_yaml, fairlead.error("why", ODD_USER)):
        assert "".join(text.splitlines()).isprintable()
    assert json.loads(as_json)[0]["user"] == yaml.safe_load(as_yaml)[0]["user"] == ODD_USER
    header, row = table.splitlines()
    # Each of the two ideographs takes two cells.
    assert header.index("REASON") == row.index("QueueMax") + 2


def test_a_terminal_gets_a_tree_bars_colours_and_wrapping(fairlead, over_max):
    assert re.search(r"├─ ci .*\x1b\[31m██████████ 100% of max", fairlead.on_screen("queues"))
    why = fairlead.on_screen("why", over_max, COLUMNS="60", NO_COLOR="1")
    assert 50 < max(map(len, why.splitlines())) <= 60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["why", "nobody"], "no pod or app nobody in namespace default"),
        (["why", "odd/odd"], "in namespace default. Choose a namespace with -n."),
        (["queues", "a b"], "error: queue: invalid queue name"),
        (["why", "job/"], "is not POD, APP or KIND/NAME"),
        (["why"], "Missing argument"),
        (["apps", "-n", "../x"], "not a Kubernetes name"),
        (["queues", "root.nope"], "There is no queue root.nope."),
        (["apps", "--queue=ci"], "There is no queue ci. A queue's path begins with root."),
        (["apps", "-r", "gpu"], "no gpu, only cpu, memory, nvidia.com/gpu, pods"),
    ],
)
def test_errors_are_one_line(fairlead, replica, arguments, message):
    assert message in fairlead.error(*arguments, FAIRLEAD_SERVER=replica.address)


def test_server_spares_the_slow_imports(fairlead, over_max, replica):
    _, _, log = fairlead.run("why", over_max, "--server", replica.address, PYTHONVERBOSE="1")
    imported = set(re.findall(r"^import '(\w+)", log, re.M))
    assert "typer" in imported
    assert not imported & {"kubernetes", "aiohttp", "numpy", "rich", "urllib3"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("why vi", ["vision", "vision-0"]),
        ("why pod/vi", ["pod/vision-0"]),
        ("why -n odd ", ["odd"]),
        ("queues root.t", ["root.training"]),
        ("nodes -r nv", ["nvidia.com/gpu"]),
        ("nodes --context ", ["sandbox"]),
        ("why --context missing ", []),
    ],
)
def test_completion(fairlead, typed, offered):
    line = f"fairlead {typed}"
    position = str(line.count(" "))
    text = fairlead(_FAIRLEAD_COMPLETE="complete_bash", COMP_WORDS=line, COMP_CWORD=position)
    assert text.split() == offered


def test_a_watch_prints_changes_and_ends_with_its_reader(fairlead, own_plane):
    watch = fairlead.start("nodes", "late", "--watch")
    assert watch.stderr.readline() == "No nodes found.\n"
    own_plane.api.create("/api/v1/nodes", objects.node("late", cpu=0))
    try:
        assert any(line.startswith("late ") for line in iter(watch.stdout.readline, ""))
        watch.stdout.close()
        assert (watch.wait(30), watch.stderr.read()) == (141, "")
    finally:
        own_plane.api.delete("/api/v1/nodes/late")


def test_a_watch_fits_the_screen_and_restores_it(fairlead):
    watch, screen = fairlead.start_on_screen("apps", "-w", LINES="6")
    frame = read_screen(screen, until="\x1b[J")
    assert frame.count("\n") == 5 and "and 4 more" in frame
    watch.send_signal(signal.SIGINT)
    assert read_screen(screen).endswith("\x1b[?1049l")
    assert (watch.wait(30), watch.stderr.read()) == (130, "")


def test_dashboard_opens_the_browser(fairlead, tmp_path):
    browser, page = tmp_path / "browser", tmp_path / "page"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request\n"
        f"urllib.request.urlretrieve(sys.argv[1], {str(page)!r})"
    )
    browser.chmod(0o700)
    dashboard = fairlead.start("dashboard", BROWSER=str(browser))
    eventually(lambda: page.exists() and "Fairlead" in page.read_text())
    port = re.search(r":(\d+)/", dashboard.stdout.readline())[1]
    assert "Address already in use" in fairlead.error("dashboard", "--port", port)
    dashboard.send_signal(signal.SIGINT)
    assert (dashboard.wait(30), dashboard.stderr.read()) == (0, "")


def test_why_for_an_app_that_has_finished(fairlead, own_plane):
    """It comes last, as it frees room."""
    selector = f"{objects.APP_LABEL}={scenario.FINISHING_JOB}"
    for pod in own_plane.api.get(scenario.PODS, labelSelector=selector)["items"]:
        kubelet.finish_pod(own_plane.api, pod)
    eventually(lambda: "has finished" in fairlead("why", scenario.FINISHING_JOB))
    assert re.fullmatch(
        r"App finetune has finished: its last pod ended \w+ ago. "
        "Queue root.training Owner user researcher-1",
        words(fairlead("why", "app/finetune")),
    )
    assert "no pod finetune in" in fairlead.error("why", "pod/finetune")
