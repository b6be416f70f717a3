"""Runs helm and kubectl, always with an explicit cluster or none."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from scheduler.sandbox.binaries import binary

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "fairlead"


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
    """The rendered objects by kind. Those for stand-in pods are under "stand-in <kind>"."""
    return by_kind(render_text(**options))


def by_kind(text):
    objects = list(yaml.safe_load_all(text))
    indexed = {
        "stand-in " * item["metadata"]["name"].endswith("-stand-ins") + item["kind"]: item
        for item in objects
    }
    assert len(indexed) == len(objects)
    return indexed


def install(plane, namespace="fairlead", **values):
    """Install or upgrade the release `fairlead`, and return what helm prints."""
    arguments = ["upgrade", "--install", "fairlead", CHART, f"--namespace={namespace}"]
    return run(
        "helm",
        *arguments,
        "--create-namespace",
        "--values=-",
        plane=plane,
        stdin=json.dumps(values),
    )


def account_token(plane):
    return run(
        "kubectl", "create", "token", "fairlead", "--namespace=fairlead", plane=plane
    ).strip()
