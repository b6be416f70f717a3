"""Gangs in each dialect, and the definitions of the two kinds of PodGroup."""

import json
from contextlib import suppress

from scheduler.sandbox.api import ApiError
from tests.cluster.waiting import eventually
from tests.cluster.world import scheduled_condition

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
PLUGINS, VOLCANO = "scheduling.x-k8s.io/v1alpha1", "scheduling.volcano.sh/v1beta1"
YUNIKORN = "yunikorn.apache.org/"
STAND_IN = "fairlead/stand-in"


def install_definitions(api):
    for dialect in (PLUGINS, VOLCANO):
        group, name = dialect.split("/")
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": name, "served": True, "storage": True}
        version["schema"] = {"openAPIV3Schema": schema}
        version["subresources"] = {"status": {}} if dialect == PLUGINS else {}
        # A group under k8s.io must say whether it is an approved API.
        annotations = {"api-approved.kubernetes.io": "unapproved, for tests"}
        spec = {"group": group, "scope": "Namespaced", "versions": [version]}
        spec["names"] = {"plural": "podgroups", "kind": "PodGroup"}
        metadata = {"name": f"podgroups.{group}", "annotations": annotations}
        api.create(DEFINITIONS, {"metadata": metadata, "spec": spec})
    eventually(lambda: _served(api), 2)


def remove_definitions(api):
    for dialect in (PLUGINS, VOLCANO):
        with suppress(ApiError):
            api.delete(f"{DEFINITIONS}/podgroups.{dialect.partition('/')[0]}")
    eventually(lambda: api.get(DEFINITIONS)["items"], [])
    eventually(lambda: _served(api), 0)


def _served(api):
    number = 0
    for dialect in (PLUGINS, VOLCANO):
        with suppress(ApiError):
            number += "items" in api.get(f"/apis/{dialect}/podgroups")
    return number


def groups(world, dialect):
    return f"/apis/{dialect}/namespaces/{world.work}/podgroups"


def create_group(world, dialect, name, size, **spec):
    body = {"apiVersion": dialect, "kind": "PodGroup", "metadata": {"name": name}}
    return world.create(groups(world, dialect), body | {"spec": {"minMember": size, **spec}})


def phase_of(world, name):
    return world.api.get(f"{groups(world, VOLCANO)}/{name}").get("status", {}).get("phase")


def in_group(dialect, name):
    """Keywords for `World.pod`."""
    if dialect == PLUGINS:
        return {"labels": {"scheduling.x-k8s.io/pod-group": name}}
    return {"annotations": {"scheduling.k8s.io/group-name": name}}


def task_group(name, size, cpu=1, **fields):
    return {"name": name, "minMember": size, "minResource": {"cpu": str(cpu)}, **fields}


def in_task_group(app, role, *declared, timeout=600, style="Soft"):
    """Keywords for `World.pod`."""
    annotations = {f"{YUNIKORN}task-group-name": role}
    if declared:
        parameters = f"placeholderTimeoutInSeconds={timeout} gangSchedulingStyle={style}"
        annotations[f"{YUNIKORN}task-groups"] = json.dumps(declared)
        annotations[f"{YUNIKORN}schedulingPolicyParameters"] = parameters
    return {"app": app, "annotations": annotations}


def create_gang(world, app, size, cpu=1, timeout=600, style="Soft", **fields):
    """Equal members, named `<app>-0` and so on."""
    declared = task_group("all", size, cpu)
    membership = in_task_group(app, "all", declared, timeout=timeout, style=style)
    world.many_pods(app, size, cpu, **membership, **fields)


def names(prefix, number):
    return {f"{prefix}-{index}" for index in range(number)}


def bound(world):
    return {name for name, state in world.states().items() if state == "bound"}


def stand_ins(world):
    """By UID."""
    pods = world.api.get(world.pods, labelSelector=STAND_IN)["items"]
    return {pod["metadata"]["uid"]: pod for pod in pods}


def wait_for_stand_ins(world, number):
    """Until there are this many, and autoscalers would act on each."""
    __tracebackhide__ = True

    def reasons():
        return [scheduled_condition(pod).get("reason") for pod in stand_ins(world).values()]

    eventually(reasons, ["Unschedulable"] * number)
    return stand_ins(world)
