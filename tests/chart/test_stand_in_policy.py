"""Gangs and evictions under the chart's account, and the only pods that it may make or delete."""

from contextlib import closing
from copy import deepcopy

import pytest

from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.kubelet import sync_pods
from tests.chart.cluster import Requester, wait_for_policy
from tests.chart.tools import account_token, install
from tests.cluster import gangs
from tests.cluster.victims import A, rivals, run, wait_for_victims
from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES, World

ACCOUNT = "system:serviceaccount:fairlead:fairlead"
IMAGE = "mirror.example/pause:3.10"
ANTI_AFFINITY = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "rack", "labelSelector": {"matchLabels": {"role": "other"}}}
        ]
    }
}
SPREAD = {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"}


@pytest.fixture(scope="module")
def release():
    """The chart, in a cluster that admits pods as strictly as a hardened one does."""
    flags = [
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--allow-privileged",
    ]
    with ControlPlane(api_server_flags=flags, checks_service_accounts=True) as plane:
        gangs.install_definitions(plane.api)
        plane.api.create(f"{NAMESPACES}/default/serviceaccounts", {"metadata": {"name": "default"}})
        settings = {"service.placeholderImage": IMAGE, "service.claimVolcanoGroups": True}
        install(plane, queues=rivals(4), settings=settings)
        wait_for_policy(plane)
        with closing(World(plane)) as world:
            for name in ("default", "privileged"):
                account = {"metadata": {"name": name}, "imagePullSecrets": [{"name": "mirror"}]}
                plane.api.create(f"{NAMESPACES}/{world.work}/serviceaccounts", account)
            kubeconfig = plane.kubeconfig_for(account_token(plane))
            replica = world.launch(kubeconfig=kubeconfig, namespace="fairlead")
            replica.wait_until_ready()
            yield world, replica
            print(*replica.logged(), sep="\n")


@pytest.fixture(scope="module")
def stand_in(release):
    """One that the scheduler has made, for a gang that no node will ever suit."""
    world, _ = release
    placement = {"nodeSelector": {"pool": "none"}, "tolerations": [{"operator": "Exists"}]}
    placement |= {"affinity": ANTI_AFFINITY, "topologySpreadConstraints": [SPREAD]}
    declared = gangs.task_group("driver", 1), gangs.task_group("worker", 1, **placement)
    world.pod("stuck", **gangs.in_task_group("stuck", "driver", *declared), queue="root.b")
    (pod,) = gangs.wait_for_stand_ins(world, 1).values()
    return pod


def enforce(world, level):
    labels = {"pod-security.kubernetes.io/enforce": level}
    world.api.patch(f"{NAMESPACES}/{world.work}", {"metadata": {"labels": labels}})


def test_the_account_may_do_all_that_gangs_and_preemption_need(release, stand_in):
    def is_restricted():
        probe = Requester(world.plane, "admin", "system:masters")
        return b"PodSecurity" in probe.send("POST", dry_run, world.manifest("probe")).data

    world, replica = release
    dry_run, member = f"{world.pods}?dryRun=All", gangs.in_group(gangs.VOLCANO, "g")
    world.node()
    run(world, "victim", cpu=4)
    world.pod("driver", 2, **member, **A)
    enforce(world, "restricted")
    eventually(is_restricted)
    world.api.patch("/api/v1/nodes/n1", {"spec": {"unschedulable": True}})
    gangs.create_group(world, gangs.VOLCANO, "g", 1, minResources={"cpu": "4"})
    gangs.wait_for_stand_ins(world, 2)

    enforce(world, None)
    world.api.patch("/api/v1/nodes/n1", {"spec": {"unschedulable": False}})
    wait_for_victims(world, 1)
    sync_pods(world.api)
    world.binds("driver")
    assert list(gangs.stand_ins(world)) == [stand_in["metadata"]["uid"]]
    eventually(lambda: not is_restricted())
    world.pod("executor", 2, **member, **A)
    world.binds("executor")
    eventually(lambda: "step" in world.get("driver")["metadata"]["annotations"]["fairlead/gang"])
    eventually(lambda: gangs.phase_of(world, "g"), "Running")
    eventually(lambda: world.events("Preempted", "victim"))

    for name in ("driver", "executor"):
        world.finish(name)
    gangs.create_gang(world, "hard", 2, cpu=3, timeout=1, style="Hard", **A)
    eventually(lambda: len(world.events("ResourceReservationTimeout")), 2)
    assert replica.metric("api_errors_total", code="403") is None
    assert replica.logged("WARNING") == replica.logged("Traceback") == []


def container(**fields):
    return lambda pod: pod["spec"]["containers"][0].update(fields)


def spec(**fields):
    return lambda pod: pod["spec"].update(fields)


def metadata(**fields):
    return lambda pod: pod["metadata"].update(fields)


OTHER = {"name": "other", "image": IMAGE}
CHANGES = {
    "image": container(image="busybox"),
    "command": container(command=["sh"]),
    "arguments": container(args=["-v"]),
    "environment": container(envFrom=[{"secretRef": {"name": "keys"}}]),
    "hook": container(lifecycle={"postStart": {"exec": {"command": ["sh"]}}}),
    "probe": container(livenessProbe={"exec": {"command": ["sh"]}}),
    "host port": container(ports=[{"containerPort": 80, "hostPort": 80}]),
    "privileges": container(securityContext={"privileged": True}),
    "capability": container(
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"add": ["SYS_ADMIN"]}}
    ),
    "root": spec(securityContext={}),
    "root in the container": container(
        securityContext={
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": False,
        }
    ),
    "second container": lambda pod: pod["spec"]["containers"].append(OTHER),
    "init container": spec(initContainers=[OTHER]),
    "volume": spec(volumes=[{"name": "data", "emptyDir": {}}]),
    "token": spec(automountServiceAccountToken=True),
    "token by default": spec(automountServiceAccountToken=None),
    "service account": spec(serviceAccountName="privileged", serviceAccount=None),
    "service account, old field": spec(serviceAccountName=None, serviceAccount="privileged"),
    "node": spec(nodeName="n1"),
    "scheduler": spec(schedulerName="default-scheduler"),
    "host network": spec(hostNetwork=True),
    "host processes": spec(hostPID=True),
    "host IPC": spec(hostIPC=True),
    "no label": metadata(labels={}),
    "no owner": metadata(ownerReferences=[]),
}


def test_the_account_may_create_no_other_pod(release, stand_in):
    def denial(change):
        kept = {key: stand_in["metadata"][key] for key in ("labels", "ownerReferences")}
        pod = deepcopy({"metadata": {"name": "copy", **kept}, "spec": stand_in["spec"]})
        change(pod)
        return Requester(world.plane, ACCOUNT).denial("POST", world.pods, pod)

    world, _ = release
    assert denial(spec()) is None
    assert [name for name, change in CHANGES.items() if not denial(change)] == []


def test_the_account_may_delete_no_other_pod(release, stand_in):
    def denial(name):
        return Requester(world.plane, ACCOUNT).denial("DELETE", f"{world.pods}/{name}", None)

    world, _ = release
    labels, scheduler = stand_in["metadata"]["labels"], stand_in["spec"]["schedulerName"]
    others = {
        "ordinary": {},
        "labelled": {"labels": labels},
        "unlabelled": {"scheduler": scheduler},
        "placed": {"labels": labels, "scheduler": scheduler, "nodeName": "elsewhere"},
    }
    for name, fields in others.items():
        world.pod(name, **{"scheduler": "other"} | fields)
        assert "only stand-in pods" in denial(name)
        world.delete(name)
    assert denial(stand_in["metadata"]["name"]) is None
