"""What the values do to the rendered objects."""

import tomllib

import pytest
import yaml

from tests.chart.tools import CHART, ROOT, ToolError, render, render_text, run

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
DIGEST = "sha256:" + "ab" * 32


def pod_of(objects):
    return objects["Deployment"]["spec"]["template"]


def container_of(objects):
    (container,) = pod_of(objects)["spec"]["containers"]
    return container


def test_chart_passes_strict_lint():
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART)


def test_every_render_is_the_same():
    values = {
        "settings": {f"key.{number}": number for number in range(20)},
        "commonLabels": {f"label-{number}": "x" for number in range(20)},
        "serviceMonitor": {"enabled": True},
    }
    assert render_text(**values) == render_text(**values)


@pytest.mark.parametrize(
    ("release", "account"),
    [("fairlead", "fairlead"), ("batch", "batch-fairlead"), ("fairlead-2", "fairlead-2")],
)
def test_release_names_the_account(release, account):
    objects = render(release=release, namespace="123")
    assert objects["ServiceAccount"]["metadata"]["name"] == account
    assert pod_of(objects)["spec"]["serviceAccountName"] == account
    assert f"--owner={account}" in container_of(objects)["args"]
    assert objects["ClusterRoleBinding"]["subjects"] == [
        {"kind": "ServiceAccount", "name": account, "namespace": "123"}
    ]


def test_arguments_follow_the_values():
    objects = render(
        namespace="batch",
        schedulerNames=["fairlead", "yunikorn"],
        configMaps=["fairlead-defaults", "yunikorn-configs"],
        log={"format": "json", "level": "debug"},
        metrics={"port": 9100},
    )
    assert container_of(objects)["args"] == [
        "run",
        "--namespace=batch",
        "--owner=fairlead",
        "--metrics-listen=:9100",
        "--pod=$(POD_NAME)",
        "--scheduler-name=fairlead",
        "--scheduler-name=yunikorn",
        "--configmap=fairlead-defaults",
        "--configmap=yunikorn-configs",
        "--log-format=json",
        "--log-level=debug",
    ]
    assert container_of(objects)["ports"] == [{"name": "metrics", "containerPort": 9100}]
    assert pod_of(objects)["spec"]["schedulerName"] == "default-scheduler"


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        pytest.param({}, f"localhost/fairlead:{VERSION}", id="the package's version"),
        pytest.param({"repository": "r.example/f", "tag": "v2"}, "r.example/f:v2", id="tag"),
        pytest.param({"tag": 20270102}, "localhost/fairlead:20270102", id="numeric tag"),
        pytest.param({"tag": "v2", "digest": DIGEST}, f"localhost/fairlead@{DIGEST}", id="digest"),
    ],
)
def test_image(image, reference):
    assert container_of(render(image=image))["image"] == reference


def test_placement_and_pull_secrets_reach_the_pod():
    placement = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": []}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone"}],
        "priorityClassName": "system-cluster-critical",
    }
    objects = render(
        **placement,
        imagePullSecrets=["plain", {"name": "mapped"}],
        replicas=2,
        resources={"limits": {"memory": 4_000_000_000}},
    )
    spec = pod_of(objects)["spec"]
    assert {field: spec[field] for field in placement} == placement
    assert spec["imagePullSecrets"] == [{"name": "plain"}, {"name": "mapped"}]
    assert objects["Deployment"]["spec"]["replicas"] == 2
    assert container_of(objects)["resources"]["limits"] == {"memory": 4_000_000_000}


def test_labels_are_added_but_cannot_break_the_selector():
    objects = render(
        commonLabels={"team": "platform", "app.kubernetes.io/instance": "other"},
        podLabels={"tier": "control", "app.kubernetes.io/name": "other"},
        podAnnotations={"note": "true"},
    )
    assert {item["metadata"]["labels"]["team"] for item in objects.values()} == {"platform"}
    metadata = pod_of(objects)["metadata"]
    selector = objects["Deployment"]["spec"]["selector"]["matchLabels"]
    assert selector == objects["Service"]["spec"]["selector"]
    assert metadata["labels"].items() >= {**selector, "tier": "control"}.items()
    assert metadata["annotations"] == {"note": "true"}


def test_service_monitor_finds_the_metrics_service():
    objects = render(serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}})
    monitor = objects["ServiceMonitor"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    selector = monitor["spec"]["selector"]
    (names,) = selector["matchExpressions"]
    for service in (objects["Service"], objects["webhook Service"]):
        labels = service["metadata"]["labels"]
        assert labels.items() >= selector["matchLabels"].items()
        assert labels[names["key"]] in names["values"]
        assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][-1]["name"]


def test_alerts_follow_the_values():
    values = {
        "enabled": True,
        "labels": {"release": "prometheus"},
        "alertLabels": {"team": "batch"},
        "without": ["FairleadPodWaitsLong"],
        "docsUrl": "https://wiki.example.org/fairlead/",
    }
    found = render(prometheusRule=values, webhook={"enabled": False})["PrometheusRule"]
    rules = {rule["alert"]: rule for rule in found["spec"]["groups"][0]["rules"]}
    assert found["metadata"]["labels"]["release"] == "prometheus"
    assert not [name for name in rules if "Webhook" in name or "WaitsLong" in name]
    assert rules["FairleadViewStale"]["labels"] == {"severity": "warning", "team": "batch"}
    link = rules["FairleadViewStale"]["annotations"]["runbook_url"]
    assert link == "https://wiki.example.org/fairlead/operations.md#failures"


def test_grafanas_sidecar_finds_the_dashboard_unchanged():
    values = {"enabled": True, "namespace": "monitoring"}
    found = render(grafanaDashboard=values)["grafana ConfigMap"]
    assert found["data"] == {"fairlead.json": (CHART / "files" / "dashboard.json").read_text()}
    assert found["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert found["metadata"]["namespace"] == "monitoring"


def test_optional_objects_can_be_left_out():
    off = {part: {"enabled": False} for part in ("admissionPolicy", "flowSchema", "webhook")}
    assert set(render(**off, priorityClassName="own")) == {
        "PodDisruptionBudget",
        "ClusterRole",
        "ClusterRoleBinding",
        "ConfigMap",
        "Deployment",
        "Role",
        "RoleBinding",
        "Service",
        "ServiceAccount",
        "viewer Role",
    }


@pytest.mark.parametrize("part", ["", "webhook "])
def test_two_replicas_are_kept_apart_and_running(part):
    objects = render()
    deployment = objects[f"{part}Deployment"]["spec"]
    pod, selector = deployment["template"]["spec"], deployment["selector"]
    (spread,) = pod["topologySpreadConstraints"]
    assert (deployment["replicas"], spread["whenUnsatisfiable"]) == (2, "ScheduleAnyway")
    assert spread["labelSelector"] == selector
    assert objects[f"{part}PodDisruptionBudget"]["spec"]["selector"] == selector
    assert pod["priorityClassName"] == objects["PriorityClass"]["metadata"]["name"]
    selected = [
        name
        for name in ("Deployment", "webhook Deployment")
        if objects[name]["spec"]["template"]["metadata"]["labels"].items()
        >= selector["matchLabels"].items()
    ]
    assert selected == [f"{part}Deployment"]


def test_a_dry_run_can_only_read():
    objects = render(dryRun=True, replicas=3, nodePool="pool in (a, b),!spot")
    kinds = "ClusterRole ClusterRoleBinding ConfigMap Deployment Role RoleBinding Service"
    assert set(objects) == {*kinds.split(), "ServiceAccount", "viewer Role"}
    rules = objects["ClusterRole"]["rules"] + objects["Role"]["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert objects["Deployment"]["spec"]["replicas"] == 1
    assert "priorityClassName" not in pod_of(objects)["spec"]
    assert {"--dry-run", "--node-selector=pool in (a, b),!spot"} < {*container_of(objects)["args"]}


def test_releases_share_no_cluster_wide_name():
    names = [
        (item["kind"], item["metadata"]["name"])
        for namespace in ("fairlead", "gpu", "gpu-pods", "webhook")
        for item in render(namespace=namespace).values()
        if "namespace" not in item["metadata"]
    ]
    assert len(names) == len(set(names)) > 40


def test_no_certificate_is_rendered():
    assert "data" not in render()["webhook Secret"]
    assert "caBundle:" not in render_text()


def test_cert_manager_takes_the_webhooks_rights_to_write():
    objects = render(webhook={"certManager": True})
    assert not {"webhook Secret", "webhook ClusterRole"} & set(objects)
    assert {verb for rule in objects["webhook Role"]["rules"] for verb in rule["verbs"]} == {"get"}
    certificate = objects["webhook Certificate"]["spec"]
    assert certificate["dnsNames"] == ["fairlead-webhook.fairlead.svc"]
    (container,) = objects["webhook Deployment"]["spec"]["template"]["spec"]["containers"]
    assert {f"--secret={certificate['secretName']}", "--no-issue-certificate"} < {
        *container["args"]
    }
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        assert objects[kind]["metadata"]["annotations"] == {
            "cert-manager.io/inject-ca-from": "fairlead/fairlead-webhook"
        }


def test_only_the_policy_brings_the_right_to_write_pods():
    def verbs(**values):
        rules = render(**values)["ClusterRole"]["rules"]
        return {verb for rule in rules if "pods" in rule["resources"] for verb in rule["verbs"]}

    assert verbs(admissionPolicy={"enabled": False}) == {"get", "list", "watch"}
    assert verbs() == {"get", "list", "watch", "create", "delete", "patch"}


def test_no_queues_means_no_key():
    assert "data" not in render()["ConfigMap"]


@pytest.mark.parametrize(
    "text",
    ["", "partitions: []", "---\n# {{ .Values }}\npartitions:\n  - name: on  \n", "a: 1\nb: 2\n"],
)
def test_queues_string_is_kept_as_written(text):
    assert render(queues=text)["ConfigMap"]["data"] == {"queues.yaml": text}


def test_queues_mapping_keeps_large_integers():
    limit = {"memory": 512_000_000_000_000, "vcore": 1_000_000, "pods": "9223372036854775807"}
    queues = {"partitions": [{"queues": [{"name": "root", "resources": {"max": limit}}]}]}
    text = render(queues=queues)["ConfigMap"]["data"]["queues.yaml"]
    assert yaml.safe_load(text) == queues
    assert "memory: 512000000000000\n" in text
    assert "vcore: 1000000\n" in text


def test_settings_become_strings():
    settings = {"log.level": "DEBUG", "capacity": 1048576, "flag": False, "empty": ""}
    assert render(settings=settings)["ConfigMap"]["data"] == {
        "log.level": "DEBUG",
        "capacity": "1048576",
        "flag": "false",
        "empty": "",
    }


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"replicas": -1}, "replicas"),
        ({"schedulerNames": []}, "schedulerNames"),
        ({"schedulerNames": ["fairlead", "default-scheduler"]}, "Fairlead's own pods"),
        ({"image": {"digest": "abc"}}, "digest"),
        ({"log": {"format": "xml"}}, "format"),
        ({"metrics": {"port": 9080}}, "port"),
        ({"api": {"port": 9080}}, "port"),
        ({"api": {"enabled": True, "port": 9090}}, "must differ"),
        ({"viewers": {"subjects": [{"kind": "Team", "name": "ml"}]}}, "kind"),
        ({"prometheusRule": {"enabled": True, "without": ["NoLeader"]}}, "no alert NoLeader"),
        ({"queues": ["root"]}, "queues"),
        ({"settings": {"log": {"level": "INFO"}}}, "settings"),
        ({"admissionPolicy": {"trustedUsers": "analyst"}}, "trustedUsers"),
        ({"admissionPolicy": {"trustedGroups": ["a(b"]}}, "missing closing"),
        ({"queues": {"max": {"memory": 2**63 - 1}}}, "Quote it"),
        ({"queues": "", "settings": {"queues.yaml": ""}}, "given twice"),
        ({"queues": "", "configMaps": ["yunikorn-configs"]}, "would be ignored"),
    ],
)
def test_mistakes_are_refused(values, complaint):
    with pytest.raises(ToolError, match=complaint):
        render(**values)
