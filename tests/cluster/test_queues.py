"""Quotas, limits and shares."""

import json
from collections import Counter

from tests.cluster.waiting import eventually
from tests.cluster.world import queue, queue_file

QUOTA = "yunikorn.apache.org/namespace.quota"


def test_maxapplications_counts_apps_not_pods(world):
    world.configure(queue_file(queue("q", maxapplications=2)))
    world.node(cpu=64)
    world.start()
    for app in "abc":
        world.pod(app, app=app, queue="root.q")
    world.many_pods("a", 3, app="a", queue="root.q")
    assert "maxapplications of 2" in world.waits("c", "MaxApplications")
    eventually(world.tally, {"bound": 5, "MaxApplications": 1})

    world.finish("b")
    world.binds("c")


def test_a_reload_keeps_the_limits_that_it_did_not_touch(world):
    def lab(cores):
        return [{"limit": "lab", "groups": ["lab"], "maxresources": {"vcore": cores}}]

    member = {"queue": "root.p.c", "groups": ["lab"]}
    world.configure(queue_file(queue("p", queue("c", limits=lab(4)), limits=lab(10))))
    world.node(cpu=64)
    world.pod("running", 3, user="analyst", **member)
    replica = world.start()
    world.binds("running")

    world.configure(queue_file(queue("p", queue("c", limits=lab(4)))))
    replica.wait_for("config_loads_total", 2, result="loaded")
    world.pod("first", user="intern", **member)
    world.pod("second", user="intern", **member)
    world.binds("first")
    message = world.waits("second", "GroupLimit")
    assert "limit of 4 cpu" in message and "with 0 left" in message


def test_siblings_share_in_proportion_to_their_guarantees(world):
    world.configure(queue_file(queue("a", guaranteed=2), queue("b", guaranteed=6)))
    world.many_pods("a", 20, queue="root.a")
    world.many_pods("b", 20, queue="root.b")
    world.start()
    eventually(world.tally, {"Unschedulable": 40})

    world.node(cpu=12)
    eventually(world.tally, {"bound": 12, "Unschedulable": 28})
    bound = Counter(name[0] for name, state in world.states().items() if state == "bound")
    assert bound == {"a": 3, "b": 9}


def test_a_missing_queue_is_a_wait_not_a_failure(world):
    world.configure(queue_file(queue("other")))
    world.node()
    world.start()
    world.pod("p", queue="root.etl")
    assert "root.etl" in world.waits("p", "NoQueue")

    world.configure(queue_file(queue("other"), queue("etl")))
    world.binds("p")


def test_headroom_is_per_resource(world):
    world.configure(queue_file(queue("q", max={"memory": "99G", "vcore": 99})))
    world.node(cpu=200, memory="200G")
    world.start()
    world.pod("running", 10, "90G", queue="root.q")
    world.binds("running")

    world.pod("over", 10, "10G", queue="root.q")
    assert "10G memory, with 9G left" in world.waits("over", "QueueMax")
    world.pod("exact", 10, "9G", queue="root.q")
    world.binds("exact")
    assert world.node_of("over") is None


def test_an_acl_admits_stamped_groups_and_service_accounts(world):
    acl = f"system:serviceaccount:{world.work}:robot lab"
    world.configure(queue_file(queue("q", submitacl=acl), submitacl=""))
    world.node()
    world.pod("member", queue="root.q", user="analyst", groups=["lab"])
    world.pod("robot", queue="root.q", serviceAccountName="robot")
    world.pod("stranger", queue="root.q", user="intern")
    world.start()
    eventually(world.states, {"member": "bound", "robot": "bound", "stranger": "NoQueue"})


def test_a_dropped_queue_drains(world):
    world.configure(queue_file(queue("old"), queue("kept")))
    world.node()
    world.pod("running", queue="root.old")
    replica = world.start()
    world.binds("running")

    world.configure(queue_file(queue("kept")))
    replica.wait_for("queue_draining", 1, queue="root.old")
    world.pod("late", queue="root.old")
    assert "root.old" in world.waits("late", "NoQueue")
    assert replica.cores("root.old") == 1


def test_edits_of_a_namespace_quota_apply_at_once(world):
    path = f"root.{world.work}"
    world.annotate_namespace({QUOTA: json.dumps({"cpu": "2"})})
    world.node(cpu=64)
    world.many_pods("p", 5)
    replica = world.start()
    eventually(world.tally, {"bound": 2, "QueueMax": 3})

    guarantee = {"yunikorn.apache.org/namespace.guaranteed": json.dumps({"cpu": "1500m"})}
    world.annotate_namespace({QUOTA: json.dumps({"cpu": "3"}), **guarantee})
    eventually(world.tally, {"bound": 3, "QueueMax": 2})
    assert replica.metric("queue_guaranteed", queue=path, resource="cpu") == 1.5

    world.annotate_namespace({QUOTA: None, "yunikorn.apache.org/namespace.maxApps": "4"})
    eventually(world.tally, {"bound": 4, "MaxApplications": 1})
    assert replica.metric("queue_max", queue=path) is None


def test_an_unreadable_namespace_quota_lifts_nothing(world):
    world.annotate_namespace({QUOTA: "cpu: 1"})
    world.node(cpu=64)
    world.pod("first")
    replica = world.start()
    assert QUOTA in world.waits("first", "InvalidAnnotation")
    (event,) = eventually(lambda: world.events("QuotaRefused", world.work, "default"))
    assert QUOTA in event["note"]

    world.annotate_namespace({QUOTA: json.dumps({"cpu": "1"})})
    world.binds("first")

    world.annotate_namespace({QUOTA: json.dumps({"cpu": "plenty"})})
    eventually(lambda: replica.logged("'plenty' is not a quantity"))
    world.pod("second")
    assert "max of 1 cpu" in world.waits("second", "QueueMax")


def test_a_namespace_names_its_parent_queue(world):
    parent = {"name": "tag", "value": "namespace.parentqueue"}
    rule = {"name": "tag", "value": "namespace", "create": True, "parent": parent}
    world.configure(queue_file(queue("org", parent=True), rules=[rule]))
    world.node()
    world.pod("p")
    world.start()
    world.waits("p", "NoQueue")

    world.annotate_namespace({"yunikorn.apache.org/parentqueue": "root.org"})
    world.binds("p")
    assert world.get("p")["metadata"]["annotations"]["fairlead/queue"] == f"root.org.{world.work}"


def test_a_pod_waits_until_its_namespace_has_been_seen(world, proxy):
    world.node()
    world.start(proxy=proxy)
    proxy.hold("namespaces")
    fresh = world.namespace(annotations={QUOTA: json.dumps({"cpu": "1"})})
    world.pod("p", 2, namespace=fresh)
    world.waits("p", "NoNamespace", fresh)

    proxy.release("namespaces")
    world.waits("p", "QueueMax", fresh)
