"""Runs helm and kubectl, always with an explicit cluster or none."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from scheduler.sandbox.binaries import binary

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "fairlead"
PARTS = {"-stand-ins": "stand-in ", "-pods": "pod ", "-webhook": "webhook ", "-webhook-ca": "CA "}
PARTS |= {"-api": "api ", "-viewer": "viewer ", "-grafana": "grafana ", "-deadlines": "deadline "}


class ToolError(Exception):
    pass


def run(tool, *arguments, plane=None, stdin=""):
    environment = plane.environment() if plane else {**os.environ, "KUBECONFIG": os.devnull}
    result = subprocess.run(
        [binary(tool), *arguments], input=stdin, env=environment, capture_output=True, text=True
    )
    if result.returncode:
        raise ToolError(result.stdout + result.stderr)
    return result.stdout


def render_text(release="fairlead", namespace="fairlead", **values):
    arguments = ["template", release, CHART, f"--namespace={namespace}", "--values=-"]
    return run("helm", *arguments, stdin=json.dumps(values))


def render(**options):
    """The rendered objects by kind. Where a kind repeats, a word of PARTS comes first."""
    return by_kind(render_text(**options))


def by_kind(text):
    objects = list(yaml.safe_load_all(text))
    indexed = {part_of(item) + item["kind"]: item for item in objects}
    assert len(indexed) == len(objects)
    return indexed


def part_of(item):
    name = item["metadata"]["name"].partition(".")[0]
    return next((word for suffix, word in PARTS.items() if name.endswith(suffix)), "")


def install(plane, namespace="fairlead", **values):
    """Install or upgrade the release `fairlead`, and return what helm prints.

    The webhook is left out unless `values` has it, since nothing would answer its calls.
    """
    values.setdefault("webhook", {"enabled": False})
    arguments = ["upgrade", "--install", "fairlead", CHART, f"--namespace={namespace}"]
    return run(
        "helm",
        *arguments,
        "--create-namespace",
        "--values=-",
        plane=plane,
        stdin=json.dumps(values),
    )


def arguments_of(container, pod_name):
    """With the downward API's variables filled in, as by a kubelet."""
    arguments = container["args"]
    for variable in container.get("env", ()):
        assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name"
        arguments = [each.replace(f"$({variable['name']})", pod_name) for each in arguments]
    return arguments


def account_token(plane, name="fairlead", namespace="fairlead"):
    return run("kubectl", "create", "token", name, f"--namespace={namespace}", plane=plane).strip()
