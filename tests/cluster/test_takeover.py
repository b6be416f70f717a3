"""Shadowing another scheduler, taking over from it and handing back.

kube-scheduler plays YuniKorn's part under its name, and the placeholders have YuniKorn's form.
"""

import json

from scheduler.sandbox.binaries import binary
from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.gangs import YUNIKORN, in_task_group, task_group
from tests.cluster.proxy import fail
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import NAMESPACES, queue, queue_file

RBAC = "/apis/rbac.authorization.k8s.io/v1"
AS_YUNIKORN = ("--scheduler-name=yunikorn", "--configmap=yunikorn-configs")
GANG = (task_group("driver", 1), task_group("executor", 3, cpu=2))


def start_rival(world):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(world.plane.kubeconfig)},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": "yunikorn"}],
    }
    path = world.plane.directory / "rival.json"
    path.write_text(json.dumps(config))
    command = [binary("kube-scheduler"), f"--config={path}", "--secure-port=0"]
    return world.plane.spawn("rival", command)


def submit(world, name, cpu=1, queue="root.a", **fields):
    return world.pod(name, cpu, queue=queue, scheduler="yunikorn", **fields)


def placeholder(world, name, app, role, cpu, **spec):
    fields = in_task_group(app, role, *GANG)
    fields["annotations"][f"internal.{YUNIKORN}placeholder"] = "true"
    body = world.manifest(f"tg-{name}", cpu, queue="root.a", scheduler="yunikorn", **fields, **spec)
    body["spec"]["containers"][0]["name"] = "pause"
    body["spec"]["terminationGracePeriodSeconds"] = 0
    world.api.create(world.pods, body)


def read_only_kubeconfig(world):
    """For an account that may list and watch, and nothing else."""
    accounts = f"{NAMESPACES}/{world.home}/serviceaccounts"
    world.api.create(accounts, {"metadata": {"name": "shadow"}})
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}
    named = {"metadata": {"name": world.home}}
    world.create(f"{RBAC}/clusterroles", named | {"rules": [rule]})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": world.home}
    subject = {"kind": "ServiceAccount", "name": "shadow", "namespace": world.home}
    world.create(f"{RBAC}/clusterrolebindings", named | {"roleRef": role, "subjects": [subject]})
    token = world.api.create(f"{accounts}/shadow/token", {"spec": {}})["status"]["token"]
    return world.plane.kubeconfig_for(token)


def test_shadow_take_over_and_hand_back(world):
    world.configure(queue_file(queue("a", max=3), queue("b")), name="yunikorn-configs")
    world.node(cpu=8)
    submit(world, "running", 2, nodeName="n1", user="ines")
    shadow = world.launch("--dry-run", *AS_YUNIKORN, kubeconfig=read_only_kubeconfig(world))
    shadow.wait_until_ready()

    def said(name, words):
        return eventually(lambda: shadow.logged(f"{world.work}/{name} {words}"))[-1]

    line = said("running", "runs on node n1.")
    assert "of user ines is in queue root.a, which uses 2 of 3 cpu, 1 pods." in line
    submit(world, "fits")
    assert "uses 3 of 3 cpu" in said("fits", "would be bound to node n1.")
    submit(world, "over")
    assert "max of 3 cpu" in said("over", "would wait (QueueMax).")
    submit(world, "lost", queue="root.absent")
    assert "root.absent" in said("lost", "would wait (NoQueue).")
    assert world.states() == {"running": "bound", "fits": None, "over": None, "lost": None}
    world.delete("lost")

    rival = start_rival(world)
    try:
        assert "uses 4 of 3 cpu" in said("over", "runs on node n1.")
        said("fits", "runs on node n1.")
        submit(world, "large", 5, "root.b")
        world.waits("large", "Unschedulable")
        assert (shadow.cores("root.a"), shadow.metric("api_errors_total")) == (4, None)
    finally:
        rival.kill()
    shadow.stop()
    rival.wait()

    uids = {name: pod["metadata"]["uid"] for name, pod in world.all_pods().items()}
    submit(world, "between")
    replica = world.start(*AS_YUNIKORN)
    world.waits("between", "QueueMax")
    assert replica.cores("root.a") == 4
    world.finish("running")
    world.binds("large")
    submit(world, "last", 1, "root.b")
    world.binds("between")
    world.waits("last", "Unschedulable")

    replica.stop()
    rival = start_rival(world)
    try:
        world.finish("large")
        world.binds("last")
    finally:
        rival.kill()
    assert (
        uids.items() <= {n: pod["metadata"]["uid"] for n, pod in world.all_pods().items()}.items()
    )
    assert set(world.states().values()) == {"bound"}


def test_a_dry_run_sends_no_write_of_any_kind(world, proxy):
    quick = {"properties": {"preemption.delay": "1s"}}
    world.configure(queue_file(queue("a", guaranteed=4, **quick), queue("b")))
    world.annotate_namespace({f"{YUNIKORN}namespace.quota": "unreadable"})
    world.node(cpu=4)
    submit(world, "victim", 4, "root.b", nodeName="n1")
    submit(world, "claimant", 4)
    submit(world, "driver", 1, "root.b", **in_task_group("spark", "driver", *GANG))
    huge = in_task_group("h", "all", task_group("all", 1, cpu=8), timeout=1, style="Hard")
    submit(world, "hard", 8, **huge)
    placeholder(world, "left", "old", "executor", 2)
    flags = ("--dry-run", "--scheduler-name=yunikorn", "--log-format=json")
    replica = world.start(*flags, proxy=proxy)

    def decisions():
        lines = map(json.loads, replica.logged('"decision"'))
        return {(line["pod"].partition("/")[2], line["decision"]) for line in lines}

    expected = {("victim", "evict"), ("tg-left", "evict"), ("driver", "wait"), ("hard", "fail")}
    eventually(lambda: expected - decisions(), set())
    replica.stop()
    assert {request.method for request in proxy.requests} == {"GET"}
    assert not proxy.seen("lease")


def test_placeholders_become_holds_that_outlast_a_restart(world, proxy):
    world.configure(queue_file(queue("a", max=7), queue("b")), name="yunikorn-configs")
    world.node(cpu=7)
    submit(world, "older", 2, "root.b")
    submit(world, "driver", nodeName="n1", **in_task_group("spark", "driver", *GANG))
    submit(world, "executor-0", 2, nodeName="n1", **in_task_group("spark", "executor"))
    submit(world, "executor-1", 2, **in_task_group("spark", "executor"))
    for name in "xy":
        placeholder(world, name, "spark", "executor", 2, nodeName="n1")
    refused = proxy.on("eviction", fail(403))
    replica = world.start(*AS_YUNIKORN, proxy=proxy)

    # While both are there, the queue counts the holds and the node the placeholders.
    eventually(lambda: refused.hits, 2)
    replica.wait_for("holds", 2)
    assert replica.cores("root.a") == 7
    eventually(lambda: "fairlead/gang" in world.get("driver")["metadata"]["annotations"])
    replica.stop()

    replica = world.start(*AS_YUNIKORN)
    world.binds("executor-1")
    eventually(lambda: sync_pods(world.api) or {"tg-x", "tg-y"} & set(world.all_pods()), set())
    assert replica.metric("evictions_total", cause="placeholder") == 2
    replica.stop()

    replica = world.start(*AS_YUNIKORN)
    replica.wait_for("holds", 1)
    stays(lambda: world.node_of("older"), None)
    submit(world, "executor-2", 2, **in_task_group("spark", "executor"))
    world.binds("executor-2")
    assert (replica.cores("root.a"), world.node_of("older")) == (7, None)


def test_a_gang_that_was_still_reserving_starts_whole(world):
    world.configure(queue_file(queue("a", max=7)), name="yunikorn-configs")
    world.node(cpu=7)
    submit(world, "driver", **in_task_group("spark", "driver", *GANG))
    placeholder(world, "bound", "spark", "executor", 2, nodeName="n1")
    placeholder(world, "pending", "spark", "executor", 2)
    replica = world.start(*AS_YUNIKORN)
    eventually(lambda: sync_pods(world.api) or world.states(), {"driver": "bound"})
    assert (replica.cores("root.a"), replica.metric("holds")) == (7, 3)
