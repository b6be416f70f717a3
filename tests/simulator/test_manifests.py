"""What `simulate` makes of files."""

import json
import math
from pathlib import Path

import pytest
import yaml

from scheduler.cli.what_if import Setup
from scheduler.kube import state
from scheduler.kube.saved_history import pack_history
from scheduler.queues.history import Meter
from scheduler.sandbox.objects import config_map, node, pod
from scheduler.simulator.configs import changed_config, choose_config
from scheduler.simulator.errors import InputError
from scheduler.simulator.files import read_files
from scheduler.simulator.outcome import play
from scheduler.simulator.world import World
from tests.cluster.victims import A, B, rivals
from tests.cluster.world import queue, queue_file
from tests.simulator.commands import as_json, by_pod, fairlead

CLUSTER, QUEUES = "examples/what-if/cluster.yaml", "examples/what-if/queues.yaml"


def simulate_files(*paths):
    files, setup = read_files(map(str, paths)), Setup().completed()
    world = setup.read(World(problems=files.problems), files.items)
    config = choose_config(setup.configmaps, world.configmaps, files.queue_files, world.problems)
    return play(world.cluster(config), math.inf, world.aside), world


@pytest.fixture
def simulate(tmp_path):
    def run(*objects, problems=0):
        (file := tmp_path / "all.yaml").write_text(yaml.safe_dump_all(objects))
        outcome, run.world = simulate_files(file)
        assert len(run.world.problems) == problems, run.world.problems
        return outcome

    return run


def placed(outcome):
    return {each.pod: each.node for each in outcome.placements}


def waiting(outcome):
    return {each.pod: each.reason for each in outcome.pending}


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def workload(kind, name, template=None, **spec):
    template = template or pod("", 1)
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return manifest(version, kind, name, spec={"template": template, **spec})


def owned(body, kind, name):
    body["metadata"]["ownerReferences"] = [
        {"kind": kind, "name": name, "uid": "u", "controller": True}
    ]
    return body


def test_the_example_with_and_without_its_queue_file():
    found = as_json("simulate", "-f", CLUSTER, "--compare", QUEUES)
    assert by_pod(found["placements"], "node") == {"train-0": "node-2", "train-1": "node-2"}
    assert by_pod(found["pending"], "reason") == {"train-2": "Unschedulable"}
    assert "2 Insufficient cpu" in found["pending"][0]["message"]
    other = found["compared"]
    assert by_pod(other["evictions"], "cause") == {"report": "guarantee"}
    # The preemption delay, then the grace period.
    assert by_pod(other["placements"], "after")["train-2"] == pytest.approx(60, abs=1)
    table = fairlead("simulate", "-f", "-", QUEUES, stdin=Path(CLUSTER).read_text()).stdout
    assert table.endswith("3 pods placed, 0 waiting, 1 evicted.\n")
    failed = fairlead("simulate", "-f", "absent.yaml")
    assert failed.returncode == 1
    assert failed.stderr == "error: absent.yaml: cannot be read: No such file or directory\n"


def test_every_form_of_the_same_objects_gives_the_same_result(tmp_path):
    nodes, pods = [node("n", 2)], [pod(f"p{n}", 1) for n in range(3)]
    listed = {"apiVersion": "v1", "kind": "List", "items": nodes + pods}
    bare = [{key: each[key] for key in ("metadata", "spec")} for each in pods]
    forms = {
        "list.json": json.dumps(listed).encode(),
        "list.yaml": yaml.safe_dump(listed).replace("\n", "\r\n").encode("utf-8-sig"),
        "powershell.json": json.dumps(listed, indent=4).encode("utf-16"),
        "array.json": json.dumps(nodes + pods).encode(),
        "folder/nodes.yml": yaml.safe_dump_all([None, *nodes]).encode(),
        "folder/pods.json": json.dumps(
            {"apiVersion": "v1", "kind": "PodList", "items": bare}
        ).encode(),
    }
    (tmp_path / "folder").mkdir()
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
    for path in tmp_path.iterdir():
        outcome, world = simulate_files(path)
        assert (placed(outcome), waiting(outcome), world.problems) == (
            {"p0": "n", "p1": "n"},
            {"p2": "Unschedulable"},
            [],
        ), path


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "f.yaml: is empty"),
        (b"a: b\n c: d\n", "f.yaml:2: neither YAML nor JSON"),
        (b'{"kind": "List", "items": [', "neither YAML nor JSON"),
        (b"NAME READY\nweb 1/1\n", "not a Kubernetes object"),
        (b"metadata: {name: x}", "has no `kind`"),
        (b"kind: caf\xe9", "not UTF-8"),
        (b"# A note.\npartitions:\n- queues:\n  - name: root\n    qeues: []", "line 5"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(tmp_path, content, words):
    (file := tmp_path / "f.yaml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        simulate_files(file)


def test_one_bad_object_does_not_stop_the_rest(simulate):
    numeric = pod("numeric")
    numeric["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 0.5}, "limits": None}
    numeric["metadata"] = {"generateName": "numeric-", "creationTimestamp": None}
    outcome = simulate(
        node("n"),
        node("odd", memory="16 gigs"),
        pod("size", "two"),
        pod("class", 1, priorityClassName="absent"),
        pod("selector", 1, nodeSelector={"gpu": True}),
        manifest("batch/v1", "Job", "empty", spec={}),
        manifest("v1", "Service", "web"),
        manifest("batch.volcano.sh/v1alpha1", "Job", "theirs"),
        manifest("v1", "NODE", "loud"),
        manifest("v1", "Node", "roomless"),
        pod("slip", containers=[{"name": "main", "resources": {"cpu": "1"}}]),
        numeric,
        pod("other", 1, scheduler="yunikorn"),
        pod("gated", 1, schedulingGates=[{"name": "x"}]),
        problems=8,
    )
    assert placed(outcome) == {"numeric-1": "n"}
    assert waiting(outcome) == {"other": "OtherScheduler", "gated": "SchedulingGated"}
    assert "--scheduler-name yunikorn" in outcome.pending[0].message
    assert simulate.world.skipped == {"Service": 1, "Job": 1}
    problems = "\n".join(simulate.world.problems)
    for words in (
        "Node odd is left out: memory: '16 gigs' is not a quantity",
        "Pod size is left out: cpu: 'two' is not a quantity",
        "Did you mean Node",
        "'status.capacity' is missing",
        "unknown field `cpu`",
        "there is no PriorityClass absent",
        "the value of gpu must be text",
        "Job empty is left out: 'template' is missing",
    ):
        assert words in problems


def test_admission_fills_in_priorities_and_host_ports(simulate):
    classes = [
        manifest("scheduling.k8s.io/v1", "PriorityClass", "usual", value=5, globalDefault=True),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "low", value=1),
    ]
    pods = [pod("low", 4, priorityClassName="low"), pod("usual", 4)]
    assert placed(simulate(node("n"), *pods, *classes)) == {"usual": "n"}
    servers = [pod(name, hostNetwork=True) for name in "ab"]
    for each in servers:
        each["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
    assert waiting(simulate(node("n"), *servers)) == {"b": "Unschedulable"}


def test_workloads_get_only_the_pods_that_they_lack(simulate):
    running = pod("web-abc-x", 1, nodeName="n", labels={"pod-template-hash": "abc"})
    outcome = simulate(
        node("n", 100),
        workload("Deployment", "web", replicas=3),
        owned(workload("ReplicaSet", "web-abc", replicas=3), "Deployment", "web"),
        owned(running, "ReplicaSet", "web-abc"),
        workload("StatefulSet", "db", replicas=2),
        owned(pod("db-0", 1, nodeName="n"), "StatefulSet", "db"),
        workload("Job", "last", parallelism=5, completions=4) | {"status": {"succeeded": 3}},
        workload("Job", "paused", suspend=True),
        workload("Job", "over")
        | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}},
    )
    assert set(placed(outcome)) == {"web-0", "web-1", "db-1", "last-0"}


@pytest.mark.parametrize("mode", ["WaitForFirstConsumer", "Immediate"])
def test_claims_get_volumes(simulate, mode):
    fast = manifest(
        "storage.k8s.io/v1", "StorageClass", "fast", provisioner="csi", volumeBindingMode=mode
    )
    fast["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    claim = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": 1000}}}}
    database = workload("StatefulSet", "db", replicas=2, volumeClaimTemplates=[claim])
    assert set(placed(simulate(node("n"), database, fast))) == {"db-0", "db-1"}
    assert set(waiting(simulate(node("n"), database))) == {"db-0", "db-1"}


def test_a_gang_starts_whole_when_a_deadline_has_made_room(simulate):
    group = manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", spec={"minMember": 2})
    job = workload(
        "Job", "g", pod("", 2, labels={"scheduling.x-k8s.io/pod-group": "g"}), parallelism=2
    )
    assert placed(simulate(node("n"), pod("old", 1, nodeName="n"), group, job)) == {}
    old = pod("old", 1, nodeName="n", activeDeadlineSeconds=86_400, terminationGracePeriodSeconds=5)
    outcome = simulate(node("n"), old, group, job)
    assert [each.after for each in outcome.placements] == [86_405, 86_405]


@pytest.mark.parametrize(("available", "evicted"), [(4, 0), (3, 1), ("50%", 2), (0, 4)])
def test_evictions_keep_to_a_budget(simulate, available, evicted):
    spec = {"minAvailable": available, "selector": {"matchLabels": {"role": "b"}}}
    outcome = simulate(
        node("n"),
        config_map("fairlead-configs", "fairlead", {"queues.yaml": rivals(4)}),
        manifest("policy/v1", "PodDisruptionBudget", "b", spec=spec),
        *(pod(f"b{n}", 1, nodeName="n", labels={"role": "b"}, **B) for n in range(4)),
        *(pod(f"a{n}", 1, **A) for n in range(4)),
    )
    assert (len(outcome.evictions), len(outcome.placements)) == (evicted, evicted)


def test_a_delay_of_days_is_waited_for(simulate):
    slow = queue("a", guaranteed=4, properties={"preemption.delay": "72h"})
    config = yaml.safe_load(queue_file(slow, queue("b")))
    outcome = simulate(config, node("n"), pod("b", 4, nodeName="n", **B), pod("a", 4, **A))
    assert outcome.evictions[0].after == pytest.approx(72 * 3600, abs=2)


def test_a_configmap_that_is_not_read_is_pointed_out(simulate):
    simulate(config_map("yunikorn-configs", "x", {"queues.yaml": rivals(1)}), problems=1)
    assert "--configmap yunikorn-configs" in simulate.world.problems[0]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", ["{0}\n---\n{1}", "{1}\n---\n{0}", "{1}\n---\n{0}\n"])
def test_a_queue_file_among_manifests_is_read_to_its_last_line(tmp_path, form, line_end):
    text = form.format(Path(QUEUES).read_text().strip(), Path(CLUSTER).read_text().strip())
    (file := tmp_path / "all.yaml").write_text(text, newline=line_end)
    assert [each.pod for each in simulate_files(file)[0].evictions] == ["report"]


def test_a_change_that_the_scheduler_would_refuse_is_an_error(simulate):
    name, layers = "fairlead-configs", []
    for data in ({"queues.yaml": rivals(1)}, {}):
        simulate(config_map(name, "fairlead", data))
        layers.append(simulate.world.configmaps)
    with pytest.raises(InputError, match=r"queues\.yaml is gone"):
        changed_config([name], *layers, (), choose_config([name], layers[0], (), []))


@pytest.mark.parametrize(("heavy", "light"), ["ab", "ba"])
def test_saved_past_usage_decides_who_goes_first(simulate, heavy, light):
    config = yaml.safe_load(queue_file(queue("a"), queue("b")))
    config["partitions"][0]["queues"][0]["properties"] = {"fairshare.halflife": "1h"}
    meters = {(f"root.{heavy}", ""): Meter(0, 5000, {}, {"cpu": 1e7}, 3600, {"cpu": 4000})}
    saved = state.config_keys(state.StoredConfig("", "", {}))
    saved[state.HISTORY_KEY] = pack_history("writer", meters, 5000, 10**6)
    header = {"apiVersion": "fairlead/v1", "kind": "Snapshot", "takenAt": 5000}
    pods = pod("a", 4, **A), pod("b", 4, **B)
    outcome = simulate(header, state.state_manifest(saved, [], ""), config, node("n"), *pods)
    assert placed(outcome) == {light: "n"}


def started(outcome):
    return {each.pod: round(each.after) for each in outcome.placements}


def test_a_job_backfills_by_its_deadline_and_is_ended_by_it(simulate):
    outcome = simulate(
        node("n", 4),
        pod("running", 2, nodeName="n", activeDeadlineSeconds=1000),
        pod("first", 2, nodeName="n", activeDeadlineSeconds=70),
        pod("large", 4),
        pod("endless", 2),
        workload("Job", "short", pod("", 2), activeDeadlineSeconds=500),
        workload("Job", "late", pod("", 4), activeDeadlineSeconds=50),
    )
    assert started(outcome) == {"short-0": 100, "large": 1030}
    assert waiting(outcome) == {"endless": "Unschedulable", "late-0": "Failed"}


def test_the_queues_run_time_ends_a_pod(simulate):
    file = queue_file(queue("default", properties={"pod.maxruntime": "100s"}))
    outcome = simulate(node("n", 1), pod("a", 1), pod("b", 1), yaml.safe_load(file))
    assert started(outcome) == {"a": 0, "b": 130}


@pytest.mark.parametrize("hours", [1, 30])
def test_room_reserved_in_vain_goes_to_others_and_the_clock_stops(simulate, hours):
    settings = {"service.reservationTimeout": f"{hours}h"}
    outcome = simulate(
        manifest("v1", "ConfigMap", "fairlead-configs", data=settings),
        node("n", 4),
        pod("running", 2, nodeName="n"),
        pod("first", 2, nodeName="n", activeDeadlineSeconds=70),
        pod("large", 4),
        pod("small", 2),
    )
    assert started(outcome) == {"small": pytest.approx(hours * 3600, abs=110)}
    assert waiting(outcome) == {"large": "Unschedulable"}
