"""A real Prometheus scrapes the demo's cluster, with the chart's alerts and dashboard.

The release `fairlead` has a leader, a standby and a webhook. The release in `shadow` is a dry run.
"""

import json
import math
import platform
import re
import sys
from types import SimpleNamespace

import pytest
import yaml

from scheduler.cli.demo import scenario
from scheduler.sandbox import kubelet, objects
from scheduler.sandbox.control_plane import ControlPlane, free_port
from tests.chart.tools import CHART, ROOT, render
from tests.cluster.policies import forbid
from tests.cluster.waiting import eventually, stays
from tests.cluster.world import World, queue, queue_file
from tests.prometheus.server import Prometheus, fill_in
from tests.webhook.release import Release

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="conda-forge has no Prometheus for this platform",
)

RULES_TEXT = (CHART / "files" / "alerts.yaml").read_text()
(GROUP,) = yaml.safe_load(RULES_TEXT)["groups"]
DASHBOARD = json.loads((CHART / "files" / "dashboard.json").read_text())
QUERIES = [
    (panel["title"], target["expr"])
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
]
CONFIGMAP = f"/api/v1/namespaces/fairlead/configmaps/{scenario.CONFIGMAP}"


def chart_rules(namespace, source, **values):
    values["prometheusRule"] = {"enabled": True, "alertLabels": {"source": source}}
    return yaml.safe_dump(
        render(namespace=namespace, **values)["PrometheusRule"]["spec"], width=999
    )


@pytest.fixture(scope="module")
def demo():
    with ControlPlane() as plane:
        scenario.fill(plane.api)
        plane.api.create("/api/v1/namespaces", {"metadata": {"name": "shadow"}})
        world, webhook_port = World(plane), free_port()
        webhook = Release(plane).start_webhook(f"--metrics-listen=127.0.0.1:{webhook_port}")
        replicas = [world.launch(namespace="fairlead") for _ in range(2)]
        shadow = world.launch("--dry-run", namespace="shadow")
        targets = {
            ("fairlead", "fairlead-metrics"): [replica.port for replica in replicas],
            ("fairlead", "fairlead-webhook"): [webhook_port],
            ("shadow", "fairlead-metrics"): [shadow.port],
        }
        rules = [
            RULES_TEXT,
            chart_rules("fairlead", "chart"),
            chart_rules("shadow", "shadow", dryRun=True),
            chart_rules("absent", "absent"),
            chart_rules("fairlead", "later").replace("time()", f"(time() + {355 * 86400})"),
        ]
        prometheus = Prometheus(plane, targets, rules)
        eventually(lambda: prometheus.values("sum(up)"), [4])
        eventually(lambda: prometheus.values("sum(fairlead_synced)"), [3])
        bound = 'fairlead_binds_total{outcome="bound"} > 0'
        eventually(lambda: prometheus.values(bound), [32])
        # The demo's second act, which gives the rates something to show.
        job = f"{objects.APP_LABEL}={scenario.FINISHING_JOB}"
        for pod in plane.api.get(scenario.PODS, labelSelector=job)["items"]:
            kubelet.finish_pod(plane.api, pod)
        eventually(lambda: prometheus.values(bound), [44])
        yield SimpleNamespace(
            plane=plane,
            world=world,
            prometheus=prometheus,
            replicas=replicas,
            shadow=shadow,
            webhook=webhook,
        )


def raised(demo, source=""):
    labels = (alert["labels"] for alert in demo.prometheus.alerts(source))
    return sorted((each["alertname"], each.get("namespace")) for each in labels)


def test_every_panel_has_data(demo):
    variables = {"namespace": "fairlead", "job": "fairlead-metrics", "__rate_interval": "5m"}
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        match = {"match[]": fill_in(selector, variables)}
        offered[label] = demo.prometheus.get(f"label/{label}/values", **match)
        variables.setdefault(
            label, variable.get("allValue") or variable.get("current", {}).get("value")
        )
    assert offered == {
        "namespace": ["fairlead", "shadow"],
        "job": ["fairlead-metrics"],
        "queue": ["root", "root.analytics", "root.ci", "root.training"],
        "resource": ["cpu", "memory", "pods"],
    }

    def shown():
        return [(title, demo.prometheus.values(fill_in(q, variables))) for title, q in QUERIES]

    def empty():
        return [title for title, values in shown() if all(map(math.isnan, values))]

    eventually(empty, [])
    # Neither the standby nor the other release is added in.
    panels = dict(shown())
    assert (panels["Nodes"], panels["Placed pods"], panels["Waiting pods"]) == ([4], [32], [9])
    assert sum(panels["Allocated $resource"]) == 32
    assert 0 < panels["Longest wait"][0] < 600


def test_queries_name_only_documented_metrics():
    # A misspelt name would be an alert that never fires.
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("metrics.md", "install.md"))
    text = " ".join([*(rule["expr"] for rule in GROUP["rules"]), *(q for _, q in QUERIES)])
    used = {name.removesuffix("_bucket") for name in re.findall(r"fairlead_\w+", text)}
    assert used <= set(re.findall(r"`(fairlead_\w+)`", pages))


def test_alerts_are_documented_and_lead_to_a_heading():
    table = re.findall(r"^\| `(Fairlead\w+)` \| (\w+) \| (\w+) \|", read("docs/metrics.md"), re.M)
    assert table == [(r["alert"], r["labels"]["severity"], r["for"]) for r in GROUP["rules"]]
    for rule in GROUP["rules"]:
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        assert anchor.replace("-", " ") in re.findall("^#+ (.+)", read(page).lower(), re.M)
        # The chart could not narrow a selector that lacks it.
        assert not re.search(r'fairlead_\w+\b(?!\{namespace=~"\.\*")', rule["expr"])


def read(path):
    return (ROOT / path).read_text()


def test_a_healthy_cluster_raises_no_alert(demo):
    def all_raised():
        return raised(demo) + raised(demo, "chart") + raised(demo, "shadow")

    eventually(all_raised, [])
    stays(all_raised, [], seconds=2)
    groups = demo.prometheus.get("rules")["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


def test_each_fault_raises_its_alert(demo):
    world, api, seen = demo.world, demo.plane.api, set()

    def expect(name, words, sources=("", "chart"), namespace="fairlead"):
        """Once, although two replicas export the series."""
        __tracebackhide__ = True
        for source in sources:
            eventually(lambda source=source: raised(demo, source).count((name, namespace)), 1)
            texts = [
                alert["annotations"]["description"]
                for alert in demo.prometheus.alerts(source)
                if alert["labels"]["alertname"] == name
            ]
            assert any(re.search(words, text) for text in texts), texts
        seen.add(name)

    expect("FairleadNoLeader", "^No replica in namespace absent holds", ["absent"], "absent")
    expect("FairleadWebhookCertificateExpiring", r"^It expires in \d+d", ["later"])
    for pod in api.get(scenario.PODS, labelSelector=f"{objects.APP_LABEL}!=vision")["items"]:
        api.delete(f"{scenario.PODS}/{pod['metadata']['name']}")
    expect("FairleadPodWaitsLong", r"reason Unschedulable was created 355d", ["later"])

    forbid(world, "binding", "forbidden")
    world.pod("forbidden", 1, queue="root.ci")
    expect("FairleadBindErrors", r"^[\d.]+% of the binds")
    world.delete("forbidden")

    # No kubelet ends the victims, so the queue that evicts them stays without its guarantee.
    quick = {"preemption.delay": "1s"}
    queues = queue("greedy"), queue("owed", guaranteed=32, properties=quick), queue("training")
    api.patch(CONFIGMAP, {"data": {"queues.yaml": queue_file(*queues)}})
    greedy = [world.manifest(f"greedy-{n}", "500m", queue="root.greedy") for n in range(64)]
    api.create_many(world.pods, greedy)
    eventually(world.tally, {"bound": 64})
    owed = [world.manifest(f"owed-{n}", 8, queue="root.owed") for n in range(4)]
    api.create_many(world.pods, owed)
    expect("FairleadEvictionStorm", r"^About \d+ pods were evicted")
    expect("FairleadQueueStarved", "^Queue root.owed has 0% of its guarantee")

    demo.webhook.process.kill()
    api.patch(CONFIGMAP, {"data": {"queues.yaml": "partitions: ["}})
    expect("FairleadWebhookDown", "^No replica of the webhook in namespace fairlead has")
    expect("FairleadConfigRefused", "kubectl describe configmaps -n fairlead")

    for replica in demo.replicas:
        replica.process.kill()
    expect("FairleadNoLeader", "^No replica in namespace fairlead holds")
    assert raised(demo, "shadow") == []
    assert {namespace for _, namespace in raised(demo)} == {"fairlead"}

    with demo.plane.outage("kube-apiserver"):
        expect("FairleadViewStale", f"^127.0.0.1:{demo.shadow.port} ", ["", "shadow"], "shadow")
    assert seen == {rule["alert"] for rule in GROUP["rules"]}
