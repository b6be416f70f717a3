"""Each kind of answer from a running scheduler, and each suggested change made for real."""

from copy import deepcopy

import pytest
import yaml

from tests.cluster.gangs import in_task_group, task_group
from tests.cluster.waiting import eventually
from tests.cluster.world import NODES, queue, queue_file
from tests.why import changes

GPU = {"key": "gpu", "value": "true", "effect": "NoSchedule"}
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {
                "labelSelector": {"matchLabels": {"app": "x"}},
                "topologyKey": "kubernetes.io/hostname",
            }
        ]
    }
}
FILE = queue_file(
    queue("org", queue("a", max=6), queue("b", max=6), max=8, submitacl="*"),
    queue("one", maxapplications=1, submitacl="*"),
    queue("users", limits=[{"users": ["*"], "maxresources": {"vcore": 2}}], submitacl="*"),
    queue("lab", limits=[{"groups": ["lab"], "maxresources": {"vcore": 2}}], submitacl="*"),
    queue("free", submitacl="*"),
    queue("closed"),
    submitacl="",
)


def ask(replica, namespace, name, kind=""):
    return replica.get(f"/ws/v1/fairlead/why/{namespace}/{name}?kind={kind}")


def explanation(world, replica, name, kind=""):
    return ask(replica, world.work, name, kind).json()["explanations"][0]


def parent_max(world):
    world.pod("holder", 6, queue="root.org.a", user="ines")
    return {"cpu": 3, "queue": "root.org.b"}


def behind_others(world):
    world.many_pods("ahead", 8, queue="root.org.a")
    return {"queue": "root.org.a"}


def max_applications(world):
    world.pod("holder", queue="root.one")
    return {"queue": "root.one"}


def user_limit(world):
    world.pod("holder", 2, queue="root.users", user="ines")
    return {"queue": "root.users", "user": "ines"}


def group_limit(world):
    world.pod("holder", 2, queue="root.lab", user="omar", groups=["lab"])
    return {"queue": "root.lab", "user": "ines", "groups": ["lab"]}


def taint(world):
    world.node("gpu", 8, labels={"kind": "gpu"}, taints=[GPU])
    return {"queue": "root.free", "nodeSelector": {"kind": "gpu"}}


def cordon(world):
    world.node("resting", 64)
    world.api.patch(f"{NODES}/resting", {"spec": {"unschedulable": True}})
    return {"cpu": 40, "queue": "root.free"}


def full_node(world):
    world.pod("holder", 14, queue="root.free")
    return {"cpu": 4, "queue": "root.free"}


def anti_affinity(world):
    world.pod("holder", queue="root.free", labels={"app": "x"})
    return {"queue": "root.free", "affinity": APART}


def gang(world):
    declared = (task_group("driver", 1), task_group("workers", 3, cpu=8))
    return {"queue": "root.org.a", **in_task_group("train", "driver", *declared)}


CASES = [
    (parent_max, 0, "raise the max of root.org to 9 cores"),
    (parent_max, 1, "ask for at most 2 cores"),
    (
        behind_others,
        0,
        "raise the max of root.org.a to 9 cores; raise the max of root.org to 9 cores",
    ),
    (max_applications, 0, "raise the maxapplications of root.one to 2 apps"),
    (user_limit, 0, "raise the limit of user ines in root.users to 3 cores, in an entry"),
    (group_limit, 0, "raise the limit of group lab in root.lab to 3 cores"),
    (taint, 0, "tolerate gpu=true:NoSchedule"),
    (lambda _: {"queue": "root.free", "nodeSelector": {"a": "b"}}, 0, "remove a=b from its"),
    (lambda _: {"queue": "root.free", "nodeSelector": {"a": "b"}}, 1, "add a node labelled a=b"),
    (cordon, 1, "uncordon node resting"),
    (cordon, 0, "add a node like n1, with 40 cores"),
    (full_node, 0, "add a node like n1"),
    (anti_affinity, 1, "remove its required pod anti-affinity"),
    (
        gang,
        0,
        "raise the max of root.org.a to 25 cores; raise the max of root.org to 25 cores; add",
    ),
    (lambda _: {"queue": "root.fre"}, 0, "set the label yunikorn.apache.org/queue to root.free"),
    (
        lambda _: {"queue": "root.new", "user": "ines"},
        1,
        "add the queue root.new to the queue file",
    ),
    (
        lambda _: {"queue": "root.closed", "user": "ines"},
        1,
        "add ines to the submitacl of root.clo",
    ),
]


def make(world, fix, pod):
    file, edited = yaml.safe_load(FILE), deepcopy(pod)
    for change in fix["changes"]:
        if change["kind"] in changes.OF_QUEUE_FILE:
            changes.edit_queue_file(file, change)
        elif change["kind"] in changes.OF_POD:
            changes.edit_pod(edited, change)
        elif change["kind"] == "uncordon":
            world.api.patch(f"{NODES}/{change['target']}", {"spec": {"unschedulable": False}})
        else:
            model = world.api.get(f"{NODES}/{change['target']}") if "target" in change else None
            world.api.create_many(NODES, changes.new_nodes(model, pod, change))
    world.configure(yaml.safe_dump(file))
    if edited != pod:
        world.delete("subject")
        world.api.create(world.pods, edited)


def clear(world, replica):
    for name in world.all_pods():
        world.api.delete(f"{world.pods}/{name}", 0)
    for node in world.api.get(NODES)["items"]:
        world.api.delete(f"{NODES}/{node['metadata']['name']}")
    world.configure(FILE)
    world.node(cpu=16)
    replica.wait_for("nodes", 1)
    eventually(lambda: replica.get("/ws/v1/fairlead/config").json()["text"], FILE)


def test_each_suggested_change_starts_the_pod(world):
    replica = world.start()
    for arrange, number, words in CASES:
        clear(world, replica)
        pod = world.manifest("subject", **arrange(world))
        eventually(lambda: all(world.states().values()))
        replica.wait_for("nodes", len(world.api.get(NODES)["items"]))
        world.api.create(world.pods, pod)
        assert eventually(lambda: world.states()["subject"]) != "bound", words
        fix = explanation(world, replica, "subject")["fixes"][number]
        assert "; ".join(change["text"] for change in fix["changes"]).startswith(words)
        make(world, fix, pod)
        world.binds("subject")


def test_what_an_answer_tells(world):
    world.configure(FILE)
    world.node(cpu=16)
    replica = world.start()
    world.pod("holder", 6, queue="root.org.a", user="ines", app="etl")
    world.binds("holder")
    job = {"labels": {"batch.kubernetes.io/job-name": "nightly"}, "app": "night"}
    world.many_pods("p", 1, 3, queue="root.org.b", user="omar", **job)
    world.pod("p-1", 3, queue="root.org.b", user="omar", **job)
    world.pod("gated", schedulingGates=[{"name": "example.com/hold"}])
    world.pod("foreign", scheduler="default-scheduler")
    world.pod("done", queue="root.free")
    world.binds("done")
    world.finish("done")
    world.waits("p-1", "QueueMax")

    told = explanation(world, replica, "p-1")
    assert (told["queue"], told["user"], told["app"]) == ("root.org.b", "omar", "night")
    assert told["rule"] == "placement rule 1, provided: the queue that the pod names"
    assert told["place"] == {"position": 2, "waiting": 2}
    (obstacle,) = told["obstacles"]
    assert obstacle["message"] == (
        "Queue root.org has too little left of its max of 8 cpu. "
        "The pod asks for 3 cpu, with 2 left."
    )
    assert obstacle["topApps"] == [{"name": f"{world.work}/etl", "amount": 6000, "text": "6 cores"}]
    assert obstacle["topUsers"] == [{"name": "ines", "amount": 6000, "text": "6 cores"}]

    for name, kind in (("nightly", "job"), ("night", "app"), ("night", "")):
        answer = ask(replica, world.work, name, kind).json()
        (first,) = answer["explanations"]
        assert (answer["waiting"], first["pod"], first["alike"]) == (2, "p-0", 1)

    bound = explanation(world, replica, "holder")
    assert (bound["state"], bound["node"]) == ("bound", "n1")
    assert bound["boundAt"] == pytest.approx(
        replica.get("/ws/v1/fairlead/status").json()["startedAt"], abs=60
    )
    states = {n: explanation(world, replica, n)["state"] for n in ("gated", "foreign", "done")}
    assert states == {"gated": "gated", "foreign": "other-scheduler", "done": "finished"}
    for name in ("absent", "a%26b%3Dc", "..%2F..%2Fsecrets"):
        assert ask(replica, world.work, name).status == 404
