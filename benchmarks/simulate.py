"""Times the whole process of `fairlead simulate` on a JSON file: python -m benchmarks.simulate."""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

TARGET_PODS_PER_SECOND = 10_000
NODE_CORES = 64


def manifests(pods: int, nodes: int, job_size: int) -> list[dict]:
    dice, room = random.Random(1), {"cpu": str(NODE_CORES), "memory": "256Gi", "pods": "110"}
    items = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"node-{n}"},
            "status": {"allocatable": room},
        }
        for n in range(nodes)
    ]
    for number in range(pods):
        if number % job_size == 0:
            requests = {"cpu": str(dice.randint(1, 3)), "memory": f"{dice.randint(1, 8)}Gi"}
        job = number // job_size
        metadata = {"name": f"pod-{number}", "namespace": f"team-{job % 20}"}
        if job_size > 1:
            metadata["labels"] = {"applicationId": f"job-{job}"}
        container = {"name": "main", "image": "worker", "resources": {"requests": requests}}
        spec = {"schedulerName": "fairlead", "containers": [container]}
        items.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    return items


def check(items: list[dict], placements: list[dict]) -> None:
    cores = {
        item["metadata"]["name"]: int(item["spec"]["containers"][0]["resources"]["requests"]["cpu"])
        for item in items
        if item["kind"] == "Pod"
    }
    used = Counter()
    for each in placements:
        used[each["node"]] += cores.pop(each["pod"])
    assert not cores, f"{len(cores)} pods were not placed"
    assert max(used.values()) <= NODE_CORES


def measure(pods: int, nodes: int, job_size: int) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time."""
    items = manifests(pods, nodes, job_size)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "cluster.json")
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        command = [sys.executable, "-m", "scheduler", "simulate", "-f", str(file), "-o", "json"]
        cpu, started = _children_cpu(), time.monotonic()
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        taken = time.monotonic() - started, _children_cpu() - cpu
    check(items, json.loads(printed)["placements"])
    return taken


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, default=5_000)
    given = parser.parse_args()
    for title, job_size in (("jobs of 100 pods", 100), ("each pod its own app", 1)):
        clock, cpu = measure(given.pods, given.nodes, job_size)
        print(
            f"{title}: {given.pods / clock:,.0f} pods/s ({clock:.1f} s, {cpu:.1f} s of CPU); "
            f"the target is {TARGET_PODS_PER_SECOND:,}"
        )


if __name__ == "__main__":
    main()
