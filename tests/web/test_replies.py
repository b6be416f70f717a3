"""One small cluster, and every reply about it, field by field as YuniKorn names them."""

import gzip
import hashlib
import json
import platform
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace
from unittest.mock import ANY

import jsonschema
import openapi_spec_validator
import pytest
import yaml
from prometheus_client import CollectorRegistry

from scheduler.config.document import MAX_TEXT_LENGTH
from scheduler.config.loader import load_queue_file
from scheduler.web.server import Server
from tests.cluster.gangs import in_task_group, task_group
from tests.cluster.waiting import eventually
from tests.cluster.world import World, queue, queue_file
from tests.web.client import V1, Client, P, escaped

GI = 2**30
ODD = """<img src=x onerror="a('b')"> {c}/100%25 &?#+é日本"""
ODD_QUEUE = "root.a/b#c:d@e"
NOT_STARTED = -62135596800000
QUEUES = """
partitions:
  - name: default
    placementrules:
      - name: provided
      - name: tag
        value: namespace
        filter: {type: deny, users: ["^.*$"], groups: [ops, dev]}
        parent: {name: fixed, value: root.teams}
    nodesortpolicy: {type: binpacking, resourceweights: {vcore: 2}}
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: Batch
            adminacl: "bo,al ops"
            maxapplications: 5
            properties: {preemption.delay: 2m, priority.offset: "3"}
            resources:
              max: {vcore: 2500m, memory: 4Gi}
              guaranteed: {vcore: 1}
            limits:
              - {limit: each, users: [ann], maxresources: {vcore: 2500m}, maxapplications: 2}
              - {limit: all, groups: [dev], maxapplications: 3}
          - name: "a/b#c:d@e"
          - name: teams
            parent: true
            childtemplate: {maxapplications: 2, resources: {max: {vcore: 3}}}
"""
USED = {"vcore": 2000, "memory": GI, "pods": 1}
WANTED = {"vcore": 1000, "pods": 1}


class Recent:
    """Equals a time of the last ten minutes, in units of which a second has `per_second`."""

    def __init__(self, per_second=10**9):
        self._per_second = per_second

    def __eq__(self, other):
        return isinstance(other, int) and -5 < time.time() - other / self._per_second < 600


NANOS, MILLIS = Recent(), Recent(1000)


@pytest.fixture(scope="module")
def site(plane):
    world = World(plane)
    try:
        world.configure(name="fairlead-defaults", keys={"kubernetes.qps": "1", "a.yaml": ""})
        world.configure(QUEUES, keys={"kubernetes.qps": ODD, "event.maxStreams": "7"})
        world.node("n1", 10, labels={"pool": "a"})
        world.node("n2", 1)
        world.api.patch("/api/v1/nodes/n2", {"spec": {"unschedulable": True}})
        world.pod("foreign", 3, scheduler="other", nodeName="n1")
        world.pod("odd", 0, queue=None, user=ODD, groups=[ODD], **_named(ODD, ODD_QUEUE))
        ann = {"queue": "root.batch", "app": "etl", "user": "ann", "groups": ["dev"]}
        world.pod("first", 2, "1Gi", **ann)
        earlier = world.start()
        world.binds("first"), world.binds("odd")
        earlier.stop()
        replica = world.start()
        world.pod("second", 1, **ann)
        world.pod("lost", 1, queue="root.nowhere", app="lost", user="bo")
        world.waits("second", "QueueMax"), world.waits("lost", "NoQueue")
        client = Client(replica.port)
        yield SimpleNamespace(world=world, client=client, get=client.get, pods=world.all_pods())
        assert not replica.logged("Traceback")
    finally:
        world.close()


def _named(app, path):
    return {"annotations": {"yunikorn.apache.org/app-id": app, "yunikorn.apache.org/queue": path}}


def uid(site, name):
    return site.pods[name]["metadata"]["uid"]


def as_pod(site, name, resource):
    """What asks and allocations share."""
    metadata = site.pods[name]["metadata"]
    created = int(datetime.fromisoformat(metadata["creationTimestamp"]).timestamp())
    labels = {f"kubernetes.io/label/{k}": v for k, v in metadata.get("labels", {}).items()}
    return {
        "allocationKey": metadata["uid"],
        "allocationTags": {
            "kubernetes.io/meta/namespace": site.world.work,
            "kubernetes.io/meta/podName": name,
            "creationTime": str(created),
            **labels,
        },
        "requestTime": created * 10**9,
        "resource": resource,
        "priority": "0",
    }


def first_allocation(site):
    placed = {"nodeId": "n1", "allocationTime": NANOS}
    return as_pod(site, "first", USED) | placed | {"applicationId": "etl", "originator": True}


def test_cluster_and_partition(site):
    build = {"buildVersion": ANY, "arch": platform.machine(), "rmId": "mycluster"}
    assert site.get(f"{V1}/clusters") == [
        {
            "startTime": NANOS,
            "rmBuildInformation": [build],
            "partition": "default",
            "clusterName": "kubernetes",
        }
    ]
    assert site.get(f"{V1}/partitions") == [
        {
            "clusterId": "mycluster",
            "name": "default",
            "capacity": {
                "capacity": {"vcore": 11000, "memory": 32 * GI, "pods": 220},
                "usedCapacity": USED | {"pods": 2},
                "utilization": {"vcore": 18, "memory": 3, "pods": 0},
            },
            "nodeSortingPolicy": {"type": "binpacking", "resourceWeights": {"vcore": 2}},
            "preemptionEnabled": True,
            "quotaPreemptionEnabled": False,
            "totalNodes": 2,
            "totalContainers": 2,
            "applications": {"Running": 2, "total": 2},
            "state": "Active",
            "lastStateTransitionTime": NANOS,
        }
    ]


def test_queues(site):
    batch = {
        "queuename": "root.batch",
        "status": "Active",
        "partition": "",
        "parent": "root",
        "maxResource": {"vcore": 2500, "memory": 4 * GI},
        "guaranteedResource": {"vcore": 1000},
        "allocatedResource": USED,
        "pendingResource": WANTED,
        "headroom": {"vcore": 500, "memory": 3 * GI, "pods": 218},
        "absUsedCapacity": {"vcore": 80, "memory": 25},
        "isLeaf": True,
        "isManaged": True,
        "prioritySorting": True,
        "preemptionEnabled": True,
        "isPreemptionFence": False,
        "isPriorityFence": False,
        "currentPriority": 3,
        "priorityOffset": 3,
        "maxRunningApps": 5,
        "runningApps": 1,
        "sortingPolicy": "fifo",
        "preemptionDelay": "2m0s",
        "quotaPreemptionDelay": "0s",
        "properties": {"preemption.delay": "2m0s", "priority.offset": "3"},
    }
    assert site.get(f"{P}/queue/root.Batch") == batch
    root = site.get(f"{P}/queues")
    assert (root["partition"], root["children"][0]) == ("default", batch)
    assert root["childNames"] == ["root.batch", ODD_QUEUE, "root.teams"]
    assert root["children"][2]["template"] == {"maxApplications": 2, "maxResource": {"vcore": 3000}}
    assert "children" not in site.get(f"{P}/queue/root")
    assert site.get(f"{P}/queue/root?subtree") == root | {"partition": ""}


def test_apps(site):
    log = [{"message": ANY, "count": 1}, {"message": "Not enough queue quota", "count": 1}]
    tried = {"applicationId": "etl", "schedulingAttempted": True, "allocationLog": log}
    etl = {
        "applicationID": "etl",
        "partition": "default",
        "queueName": "root.batch",
        "applicationState": "Running",
        "user": "ann",
        "groups": ["dev"],
        "usedResource": USED,
        "maxUsedResource": USED,
        "pendingResource": WANTED,
        "submissionTime": NANOS,
        "startTime": MILLIS,
        "requests": [as_pod(site, "second", WANTED) | tried],
        "allocations": [first_allocation(site)],
        "stateLog": [{"time": NANOS, "applicationState": s} for s in ("Accepted", "Running")],
        "resourceHistory": {},
        "namespace": site.world.work,
        "boundPods": 1,
        "waitingPods": 1,
        "waitingReasons": {"QueueMax": 1},
    }
    in_queue = f"{P}/queue/root.batch"
    for path in (f"{P}/application/etl", f"{in_queue}/application/etl"):
        assert site.get(path) == etl
    for path in (f"{in_queue}/applications", f"{in_queue}/applications/ACTIVE?status=Running"):
        assert site.get(path) == [etl]
    assert etl in site.get(f"{P}/applications/active")
    assert site.get(f"{P}/queue/root/applications") == []
    (lost,) = site.get(f"{P}/applications/Rejected")
    assert "root.nowhere" in lost["rejectedMessage"]
    expected = {"applicationID": "lost", "applicationState": "Rejected", "startTime": NOT_STARTED}
    assert lost == lost | expected | {"user": "bo", "queueName": "root.nowhere"}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("active?status=accepted", []),
        ("active?user=ann", ["etl"]),
        ("active?waiting=true", ["etl"]),
        ("active?q=ETL", ["etl"]),
        (f"active?q={escaped('100%25 &')}", [ODD]),
        (f"active?queue={escaped(ODD_QUEUE)}", [ODD]),
        ("active?queue=root&limit=5", [ODD, "etl"]),
        ("active?namespace=other", []),
        ("rejected?user=bo", ["lost"]),
        ("rejected?user=ann", []),
        ("rejected?namespace=other", []),
        ("completed", []),
    ],
)
def test_filters(site, query, found):
    assert [app["applicationID"] for app in site.get(f"{P}/applications/{query}")] == found


def test_nodes(site):
    foreign = as_pod(site, "foreign", {"vcore": 3000, "pods": 1})
    foreign["allocationTags"]["foreign"] = "default"
    n1 = site.get(f"{P}/node/n1")
    assert n1 == {
        "nodeID": "n1",
        "attributes": {
            "si.io/hostname": "n1",
            "si.io/rackname": "/rack-default",
            "si/node-partition": "[mycluster]default",
        },
        "capacity": {"vcore": 10000, "memory": 16 * GI, "pods": 110},
        "allocated": USED | {"pods": 2},
        "occupied": {"vcore": 3000, "pods": 1},
        "available": {"vcore": 5000, "memory": 15 * GI, "pods": 107},
        "utilized": {"vcore": 20, "memory": 6, "pods": 1},
        "allocations": [ANY, ANY],
        "foreignAllocations": [foreign | {"nodeId": "n1", "allocationTime": NANOS}],
        "schedulable": True,
        "isReserved": False,
        "labels": {"kubernetes.io/hostname": "n1", "pool": "a"},
    }
    assert first_allocation(site) in n1["allocations"]
    first, second = site.get(f"{P}/nodes?limit=2")
    assert (first, second["schedulable"], "allocated" in second) == (n1, False, False)

    (found,) = site.get(f"{V1}/scheduler/node-utilizations")
    assert found == {"clusterId": "mycluster", "partition": "default", "utilizations": ANY}
    by_type = {each["type"]: each["utilization"] for each in found["utilizations"]}
    assert by_type["vcore"] == [
        {"bucketName": "0-10%", "numOfNodes": 1, "nodeNames": ["n2"]},
        {"bucketName": "10-20%", "numOfNodes": 1, "nodeNames": ["n1"]},
        *({"bucketName": f"{low}-{low + 10}%"} for low in range(20, 100, 10)),
    ]


def test_usage(site):
    def tree(**limits):
        level = {"resourceUsage": USED, "runningApplications": ["etl"]}
        leaf = {"queuePath": "root.batch", **level, **limits}
        return {"queuePath": "root", **level, "children": [leaf]}

    own = tree(maxResources={"vcore": 2500}, maxApplications=2)
    ann = {"userName": "ann", "groups": {"etl": "dev"}, "queues": own}
    dev = {"groupName": "dev", "applications": ["etl"], "queues": tree(maxApplications=3)}
    assert site.get(f"{V1}/partition/any/usage/user/ann") == ann
    assert ann in site.get(f"{P}/usage/users")
    assert site.get(f"{P}/usage/groups") == [site.get(f"{P}/usage/group/dev")] == [dev]


def test_placement_rules(site):
    fixed = {"create": "false", "queue": "root.teams", "qualified": "true"}
    assert site.get(f"{P}/placementrules") == [
        {"name": "provided", "parameters": {"create": "false"}},
        {
            "name": "tag",
            "parameters": {"create": "false", "tagName": "namespace"},
            "filter": {"type": "deny", "userExp": "^.*$", "groupList": ["ops", "dev"]},
            "parentRule": {"name": "fixed", "parameters": fixed},
        },
        {"name": "recovery", "parameters": {"queue": "root.@recovery@"}},
    ]


def test_config(site):
    reply = site.client.send(f"{V1}/config")
    assert reply.headers["Content-Type"] == "application/x-yaml; charset=UTF-8"
    shown = yaml.safe_load(reply.data)
    again = load_queue_file(yaml.safe_dump({"partitions": shown.pop("partitions")})).file.partition
    written = load_queue_file(QUEUES).file.partition
    assert (again.root, again.placementrules) == (written.root, written.placementrules)
    checksum = hashlib.sha256(QUEUES.encode()).hexdigest().upper()
    extra = {"kubernetes.qps": ODD, "event.maxStreams": "7"}
    deadlocks = {"deadlockdetectionenabled": False, "deadlocktimeoutseconds": 0}
    assert shown == {"checksum": checksum, "extra": extra, **deadlocks}

    config = site.get(f"{V1}/config", headers={"Accept": "application/json"})
    assert (config["Checksum"], config["Extra"]) == (checksum, extra)
    (root,) = config["Partitions"][0]["Queues"]
    assert root == {"Name": "root", "Parent": True, "SubmitACL": "*", "Queues": ANY}
    assert root["Queues"][0] == {
        "Name": "batch",
        "Resources": {
            "Guaranteed": {"vcore": "1"},
            "Max": {"vcore": "2500m", "memory": str(4 * GI)},
        },
        "MaxApplications": 5,
        "Properties": {"preemption.delay": "2m0s", "priority.offset": "3"},
        "AdminACL": "al,bo ops",
        "Limits": [ANY, {"Limit": "all", "Groups": ["dev"], "MaxApplications": 3}],
    }


def test_validate_conf(site):
    validate = site.client.validate
    assert validate(QUEUES) == {"allowed": True}
    refused = validate(queue_file(queue(ODD)))
    assert refused == {"allowed": False, "reason": ANY}
    assert "<img" in refused["reason"] and "ConfigMap" not in refused["reason"]
    assert validate(b"\xff") == {"allowed": False, "reason": "the file is not UTF-8 text"}
    assert "larger than" in validate(b"#" * (MAX_TEXT_LENGTH + 1))["reason"]
    # Beyond what a ConfigMap holds without gzip.
    large = json.dumps({"partitions": [{"queues": [queue(f"q{n}") for n in range(2000)]}]})
    assert validate(large + "\n#" + "-" * 2**21) == {"allowed": True}
    assert site.get(f"{V1}/fairlead/config")["text"] == QUEUES


def test_checks_that_wait_are_bounded_and_hold_up_nothing(site):
    def trickle():
        yield b"partitions: "
        eventually(lambda: released)
        yield b"\xff"

    def status():
        return site.client.send(f"{V1}/validate-conf", "POST", body=b"\xff").status

    def wait_for_a_place():
        path = f"{V1}/validate-conf"
        while (reply := Client(site.client.port).send(path, "POST", body=trickle())).status == 503:
            pass
        return reply.json()["allowed"]

    released = False
    with ThreadPoolExecutor(4) as threads:
        slow = [threads.submit(wait_for_a_place) for _ in range(4)]
        try:
            time.sleep(0.5)
            eventually(status, 503)
            assert site.get(f"{P}/queues")["queuename"] == "root"
        finally:
            released = True
    assert ([each.result() for each in slow], status()) == ([False] * 4, 200)


def test_history_health_and_debugging(site):
    # Its first sample has the pods that were bound before it started.
    apps, pods = (
        eventually(lambda n=n: site.get(f"{V1}/history/{n}")) for n in ("apps", "containers")
    )
    assert apps[0] == {"timestamp": NANOS, "totalApplications": "2"}
    assert pods[0] == {"timestamp": NANOS, "totalContainers": "2"}
    check = {"Name": ANY, "Succeeded": True, "Description": ANY}
    assert site.get(f"{V1}/scheduler/healthcheck") == {"Healthy": True, "HealthChecks": [check] * 3}
    assert b"fairlead_nodes 2.0" in site.client.send(f"{V1}/metrics").data
    for name in ("stack", "fullstatedump"):
        reply = site.client.send(f"{V1}/{name}")
        assert (reply.status, reply.headers["Location"]) == (301, f"/debug/{name}")
    assert b"Thread scheduling:" in site.client.send("/debug/stack").data
    dump = site.get("/debug/fullstatedump")
    keys = """timestamp partitions applications appHistory nodes clusterInfo containerHistory queues
        rmDiagnostics logLevel config placementRules eventStreams"""
    assert set(dump) == set(keys.split())
    assert dump["applications"] == site.get(f"{P}/applications/active")
    assert dump["nodes"] == [{"partitionName": "default", "nodesInfo": site.get(f"{P}/nodes")}]
    assert dump["queues"] == [site.get(f"{P}/queues")]


def test_event_batches(site):
    batch = site.get(f"{V1}/events/batch")
    events = batch.pop("EventRecords")
    assert batch == {"InstanceUUID": ANY, "LowestID": 0, "HighestID": len(events) - 1}
    resources = {name: {"value": amount} for name, amount in USED.items()}
    assert {
        "type": 2,
        "objectID": "etl",
        "referenceID": uid(site, "first"),
        "timestampNano": NANOS,
        "eventChangeType": 2,
        "eventChangeDetail": 200,
        "resource": {"resources": resources},
        "namespace": site.world.work,
    } in events
    assert site.get(f"{V1}/events/batch?start=2&count=3")["EventRecords"] == events[2:5]
    assert site.get(f"{V1}/events/batch?start={len(events)}")["EventRecords"] == []


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        (f"{V1}/partition/other/queues", 404, "^Partition not found$"),
        (f"{V1}/partition/other/placementrules", 404, "^Partition not found$"),
        (f"{P}/queue/root.none", 404, "^Queue not found$"),
        (f"{P}/queue/root.none/applications", 404, "^Queue not found$"),
        (f"{P}/application/none", 404, "^Application not found$"),
        (f"{P}/queue/root.teams/application/etl", 404, "^Application not found$"),
        (f"{P}/node/{escaped(ODD)}", 404, "^Node not found$"),
        (f"{P}/node/%ff%00", 404, "^Node not found$"),
        (f"{P}/usage/user/none", 404, "^User not found$"),
        (f"{P}/usage/group/none", 404, "^Group not found$"),
        (f"{V1}/none", 404, "Not Found"),
        (f"{P}/usage/user/1%20a", 400, "invalid user name"),
        (f"{P}/usage/group/a%2Fb", 400, "invalid group name"),
        (f"{P}/queue/root.a%20b", 400, "invalid queue name"),
        (f"{P}/queue/root..a", 400, "invalid queue name"),
        (f"{P}/applications/none", 400, "^state"),
        (f"{P}/queue/root.batch/applications/completed", 400, "^state"),
        (f"{P}/applications/active?status=none", 400, "^status"),
        (f"{P}/nodes?limit=0", 400, "^limit"),
        (f"{V1}/events/batch?count=0", 400, "^count"),
        (f"{V1}/events/batch?start=-1", 400, "^start"),
        (f"{V1}/events/stream?count=x", 400, "^count"),
    ],
)
def test_errors(site, path, status, words):
    found, text = site.client.error(path)
    assert found == status and re.search(words, text), text


def test_odd_names_stay_text(site):
    app = site.get(f"{P}/queue/{escaped(ODD_QUEUE)}/application/{escaped(ODD)}")
    assert (app["applicationID"], app["user"], app["groups"]) == (ODD, ODD, [ODD])
    assert site.get(f"{P}/usage/user/{escaped(ODD)}")["userName"] == ODD
    for path, key, last in (
        ("applications/active", "applicationID", "etl"),
        ("usage/users", "userName", "ann"),
    ):
        pages = site.client.pages(f"{P}/{path}?limit=1")
        assert [[each[key] for each in page] for page in pages] == [[ODD], [last]]
    headers = site.client.send(f"{P}/usage/users?limit=1&x=%0d%0aX-Evil:%201%3E").headers
    assert re.fullmatch(r'<[!#-;=?-~]+>; rel="next"', headers["Link"]) and "X-Evil" not in headers
    assert (headers["X-Total-Count"], headers["X-Content-Type-Options"]) == ("2", "nosniff")


@pytest.mark.parametrize(
    ("path", "accepted", "is_gzipped"),
    [
        (f"{P}/queues", "deflate, gzip", True),
        (f"{P}/nodes", "gzip;q=0.5", True),
        (f"{P}/nodes", "gzip;q=0", False),
        (f"{P}/nodes", "identity", False),
        (f"{P}/usage/groups", "gzip", False),
        (f"{V1}/clusters", "gzip", False),
    ],
)
def test_gzip_from_1400_bytes_on_request(site, path, accepted, is_gzipped):
    reply = site.client.send(path, headers={"Accept-Encoding": accepted}, decode_content=False)
    assert reply.headers.get("Content-Encoding") == ("gzip" if is_gzipped else None)
    assert json.loads(gzip.decompress(reply.data) if is_gzipped else reply.data) == site.get(path)


def example_of(site, template):
    kind = template.split("/")[-2]
    name = {"node": "n1", "user": "ann", "group": "dev"}.get(kind, "second")
    given = {"partition": "default", "queue": "root.batch", "state": "active", "id": "etl"}
    return template.format(name=name, namespace=site.world.work, **given)


def test_replies_conform_to_the_openapi_document(site):
    document = site.get(f"{V1}/openapi.json")
    openapi_spec_validator.validate(document)
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False

    def check(value, content):
        schema = content["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    for template, operations in document["paths"].items():
        ((method, operation),) = operations.items()
        (status, described), *_ = operation["responses"].items()
        if template.endswith("/stream"):
            reply, lines = site.client.stream("?count=1")
            check(next(lines), described["content"]), check(next(lines), described["content"])
            reply.close()
            continue
        accept = {"Accept": "application/json"}
        reply = site.client.send(example_of(site, template), method.upper(), accept)
        assert reply.status == int(status), template
        if described["content"]:
            assert reply.headers["Content-Type"].partition(";")[0] in described["content"]
        if "application/json" in described["content"]:
            check(reply.json(), described["content"])


def test_the_document_lists_every_route(site):
    app = Server(SimpleNamespace(engine=None), CollectorRegistry()).everything("localhost")
    served = {resource.canonical for resource in app.router.resources()} - {"/", "/dashboard"}
    assert set(site.get(f"{V1}/openapi.json")["paths"]) == served


def test_it_is_read_only_and_closed_to_other_sites(site):
    for template, operations in site.get(f"{V1}/openapi.json")["paths"].items():
        path = example_of(site, template)
        for method in {"get", "post", "put", "patch", "delete", "options"} - set(operations):
            reply = site.client.send(path, method.upper())
            assert reply.status == 405 and method.upper() not in reply.headers["Allow"], path
        foreign = {"headers": {"Host": "example.test"}, "method": next(iter(operations)).upper()}
        assert site.client.error(path, **foreign)[0] == 403
    hosts = {"localhost:1": 200, "[::1]:9080": 200, "localhost.test": 403, "": 403, "[": 403}
    assert {host: site.client.send("/", headers={"Host": host}).status for host in hosts} == hosts
    origin = {"Origin": "http://example.test"}
    headers = site.client.send(f"{P}/queues", headers=origin).headers
    assert not [name for name in headers if name.lower().startswith("access-control")]
    assert site.client.error(f"{V1}/validate-conf", method="POST", headers=origin)[0] == 403


def test_a_gang_shows_its_task_groups(site):
    """Last, because it changes the cluster."""
    roles = task_group("driver", 1), task_group("worker", 2)
    membership = in_task_group("gang", "driver", *roles, timeout=2)
    membership["annotations"]["yunikorn.apache.org/queue"] = ODD_QUEUE
    site.world.pod("driver", 1, **membership)
    site.world.binds("driver")
    both = {"minResource": WANTED}
    expected = [
        {"taskGroupName": "driver", "count": 1, "replaced": 1, **both},
        {"taskGroupName": "worker", "count": 2, "timedout": 2, **both},
    ]
    eventually(lambda: site.get(f"{P}/application/gang")["placeholderData"], expected)
