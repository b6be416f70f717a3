"""`fairlead validate --from-yunikorn`: each difference, beside the nearest file that has none."""

import base64
import gzip
import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from scheduler.cli.main import app
from scheduler.config.review import review_text
from scheduler.kube.schema import Metadata, Object
from scheduler.kube.translate_cluster import translate_namespace
from scheduler.model.objects import Quota
from tests.engine.sim import tree

Y = "yunikorn.apache.org/namespace."
ADMISSION = "admissionController."
CPU_MAX = (
    "partitions:\n- queues:\n  - name: a\n    submitacl: '*'\n    resources: {max: {cpu: 4}}\n"
)


def leaf(fields, **more):
    return tree(f"{{name: a, {fields}}}", **more)


def capped(amounts):
    return leaf(f"resources: {{max: {{{amounts}}}}}")


def having(properties):
    return leaf(f"properties: {{{properties}}}")


def ruled(rule, queues="{name: a}", **more):
    return tree(queues, partition=f"placementrules: [{rule}]", **more)


def limited(name, user="ops"):
    limit = f"{{users: [{user}], maxresources: {{vcore: 1}}}}"
    return tree(f"{{name: {name}, queues: [{{name: x, limits: [{limit}]}}]}}")


def below_a(fields, more=""):
    rule = "{name: user, create: true, parent: {name: fixed, value: root.a}}"
    return ruled(rule, f"{{name: a, parent: true, {fields}}}, {more}")


def configmap(data, name="yunikorn-configs", field="data"):
    return yaml.safe_dump({"kind": "ConfigMap", "metadata": {"name": name}, field: data})


def namespace(key, text):
    metadata = {"name": "team", "annotations": {Y + key: text}}
    return yaml.safe_dump({"kind": "Namespace", "metadata": metadata})


def setting(key, differing, alike, words):
    return configmap({key: differing}), key, words, configmap({key: alike} if alike else {})


SHIELD = "properties: {preemption.policy: disabled}"
PROMISE = "resources: {guaranteed: {vcore: 1}}"
TEMPLATE = "childtemplate: {resources: {max: {vcore: 1}}}"
PEACE = "preemption: {enabled: false}"
UNDER_A = "{name: user, parent: {name: fixed, value: a}}"
# A file, the end of its difference's path, words of its text, and a file without the difference.
CASES = {
    "cpu": (capped("cpu: 4"), "max.cpu", "cpu has no effect", capped("vcore: 4")),
    "millicores": (capped("cpu: 500m"), "max.cpu", "'vcore: 500m'", capped("vcore: 500m")),
    "fraction": (capped("memory: 1.5Gi"), "memory", "memory: 1610612736", capped("memory: 2 Gi")),
    "zeros": (capped("pods: 0"), "resources.max", "only zeros", capped("pods: 0, vcore: 1")),
    "template": (
        below_a("childtemplate: {resources: {max: {pods: 0}}}"),
        "childtemplate.resources.max",
        "only zeros",
        leaf("childtemplate: {resources: {max: {pods: 0}}}"),
    ),
    "weights": (
        tree(partition="nodesortpolicy: {resourceweights: {cpu: 2}}"),
        "resourceweights.cpu",
        "no weight",
        tree(partition="nodesortpolicy: {resourceweights: {cpu: 0}}"),
    ),
    "packing": (
        tree(partition="nodesortpolicy: {type: binpacking}"),
        "nodesortpolicy.type",
        "preferred affinities",
        tree(partition="nodesortpolicy: {type: fair}"),
    ),
    "acl": (
        leaf("submitacl: 'ops,ci:runner'", acl=""),
        "submitacl",
        "drops 'ci:runner'",
        leaf("submitacl: 'ops,ci:runner'"),
    ),
    "acl group": (tree(acl="a.b c.d"), "submitacl", "drops 'c.d'", tree(acl="a.b c-d")),
    "acl block": (tree(acl="ops\n"), "submitacl", "drops 'ops\\n'", tree(acl="*\n")),
    "nobody": (limited("a", "nobody"), "limits[0].users", "service account", limited("a")),
    "capital": (limited("Etl"), "root.etl.x > limits", "'Etl' has a capital", tree("{name: Etl}")),
    "deny": (
        ruled("{name: user, filter: {type: Deny}}"),
        "filter.type",
        "write allow",
        ruled("{name: user, filter: {type: deny}}, {name: user, filter: {type: Allow}}"),
    ),
    "filter": (
        ruled("{name: user, filter: {users: [a, 7b]}}"),
        "users[1]",
        "drops '7b'",
        ruled("{name: user, filter: {users: [a, 'b:7']}}"),
    ),
    "rule name": (ruled("{name: users}"), "[0].name", "no rule 'users'", ruled("{name: User}")),
    "like root": (
        ruled("{name: fixed, value: rootcause, create: true}"),
        "value",
        "never works",
        ruled("{name: fixed, value: root.rootcause, create: true}"),
    ),
    "root parent": (
        ruled("{name: user, parent: {name: fixed, value: root}}"),
        "parent.value",
        "root.root",
        ruled("{name: user}"),
    ),
    "fixed capital": (
        ruled("{name: fixed, value: a}", "{name: A}"),
        "value",
        "has a capital",
        ruled("{name: fixed, value: a, create: true}", "{name: A}"),
    ),
    "parent flag": (
        ruled(UNDER_A, "{name: a, queues: [{name: x}]}"),
        "parent.value",
        "lacks `parent: true`",
        ruled(UNDER_A, "{name: a, parent: true, queues: [{name: x}]}"),
    ),
    "heredity": (
        below_a(SHIELD),
        "properties.preemption.policy",
        "`preemption.policy: default`",
        below_a(f"{SHIELD}, childtemplate: {{{SHIELD}}}"),
    ),
    "heredity elsewhere": (
        ruled("{name: provided, create: true}", f"{{name: b, parent: true, {SHIELD}}}"),
        "preemption.policy",
        "below root.b",
        below_a("properties: {preemption.policy: fence}", f"{{name: b, parent: true, {SHIELD}}}"),
    ),
    "lost template": (
        ruled("{name: provided, create: true}", "{name: a, parent: true}", root=TEMPLATE),
        "root.a > name",
        "first reload",
        ruled("{name: user, create: true}", "{name: a, parent: true}", root=TEMPLATE),
    ),
    "sort case": (
        having("application.sort.policy: Fair"),
        "policy",
        "as fifo",
        having("application.sort.policy: FIFO, priority.policy: Fence"),
    ),
    "fair gangs": (
        having("application.sort.policy: fair"),
        "policy",
        "rejects gangs",
        configmap(
            {
                "queues.yaml": having("application.sort.policy: fair"),
                "service.disableGangScheduling": "true",
            }
        ),
    ),
    "bad value": (having("preemption.delay: 5"), "delay", "as 30s", having("preemption.delay: 0s")),
    "padded": (having("priority.offset: 010"), "offset", "as 10", having("priority.offset: 10")),
    "backoff": (
        having("application.unschedasks.backoff: 3"),
        "backoff",
        "pauses a whole app",
        having("application.unschedasks.backoff: 0"),
    ),
    "within": (
        having("preemption.withinqueue: enabled"),
        "withinqueue",
        "ignores this key",
        having("preemption.withinqueue: disabled"),
    ),
    "ldap": (
        tree(partition="usergroupresolver: {type: ldap}"),
        "type",
        "LDAP",
        tree(partition="usergroupresolver: {type: os}"),
    ),
    "order": (
        tree(f"{{name: a, {PROMISE}}}, {{name: b}}", partition=PEACE),
        "guaranteed",
        "sibling without a guarantee",
        tree(f"{{name: a, {PROMISE}}}, {{name: b, {PROMISE}}}", partition=PEACE),
    ),
    "victims": (leaf(PROMISE), "guaranteed", "deletes victims", leaf(PROMISE, partition=PEACE)),
    "quota victims": (
        tree(partition="preemption: {quotapreemptionenabled: true}"),
        "quotapreemptionenabled",
        "within their budgets",
        tree(partition="preemption: {quotapreemptionenabled: false}"),
    ),
    "apps": (
        tree("{name: a, maxapplications: 2}, {name: b, maxapplications: 2}"),
        "root.a > maxapplications",
        "(2 places, listed once)",
        configmap(
            {
                "queues.yaml": leaf("maxapplications: 2"),
                f"{ADMISSION}filtering.generateUniqueAppId": "T",
            }
        ),
    ),
    "timeout": setting("service.volumeBindTimeout", "30m", "600s", "waits 10 minutes"),
    "rate": setting("kubernetes.qps", "50", "1000", "FlowSchema"),
    "events": setting("event.requestCapacity", "5", "0", "forwards to Kubernetes"),
    "event ring": setting("event.ringBufferCapacity", " 5", "5", "keeps its default"),
    "event tracking": setting("event.trackingEnabled", "false", "true", "only the REST API"),
    "logger": setting("log.core.scheduler.level", "DEBUG", None, "only log.level"),
    "ours": setting("service.appIdLabels", "run_id", None, "YuniKorn ignores"),
    "switch": setting("service.enableConfigHotRefresh", "tRUE", "TRUE", "refuses the ConfigMap"),
    "ids": setting(f"{ADMISSION}filtering.generateUniqueAppId", "false", "1", "as one app"),
    "bypass": setting(f"{ADMISSION}filtering.bypassNamespaces", "^kube-", None, "scheduler-name"),
    "auth": setting(f"{ADMISSION}accessControl.bypassAuth", "true", "junk", "any identity"),
    "trusted": setting(f"{ADMISSION}accessControl.externalUsers", "^ci", None, "trustedUsers"),
    "empty": (
        configmap({"queues.yaml": ""}),
        "queues.yaml",
        "ConfigMap below",
        configmap({"queues.yaml": "", "event.ringbufferCapacity": "5"}, "yunikorn-defaults"),
    ),
    "corrupt": (
        configmap({"queues.yaml.gz": "AAAA"}, field="binaryData"),
        "queues.yaml.gz",
        "skips a key",
        configmap({"logo.png": "AAAA"}, field="binaryData"),
    ),
    "binary": (
        configmap({"queues.yaml.zip": "AAAA"}, field="binaryData"),
        "queues.yaml.zip",
        "an empty queues.yaml",
        configmap({}),
    ),
    "values": (
        "yunikornDefaults: {log.level: INFO}",
        "Defaults",
        "`settings`",
        "yunikornDefaults:",
    ),
    "web": ("ingress: {enabled: true}", "ingress", "web UI", "ingress: {}"),
    "image": ("image: {repository: apache/yunikorn}", "repository", "own image", "image: {tag: a}"),
    "quota zeros": (
        namespace("quota", '{"cpu": "0"}'),
        "quota",
        "all zero",
        namespace("quota", '{"cpu": "0", "memory": "1.5Gi"}'),
    ),
    "opt in": (
        namespace("enableYuniKorn", "true"),
        "enableYuniKorn",
        "goes by a label",
        namespace("enableYuniKorn", "false"),
    ),
}


def differences(text):
    return review_text(text, from_yunikorn=True).differences


@pytest.mark.parametrize(("text", "path", "words", "alike"), CASES.values(), ids=CASES)
def test_a_difference_is_listed_and_its_twin_has_none(text, path, words, alike):
    (found,) = differences(text)
    assert found.line
    assert found.path.endswith(path)
    assert words in str(found)
    twin = review_text(alike, from_yunikorn=True)
    assert (twin.differences, twin.errors) == ([], [])
    if "kind: Namespace" not in text:
        plain = review_text(text)
        assert (plain.differences, plain.errors) == ([], review_text(text, True).errors)


@pytest.mark.parametrize(
    ("key", "text", "words", "quota"),
    [
        ("quota", '{"cpu": 4}', "not JSON strings", Quota({"cpu": 4000})),
        ("quota", '{"cpu": "-1"}', "cannot read", None),
        ("guaranteed", "cpu=4", "cannot read", None),
        ("max.cpu", "0", "all zero", Quota({"cpu": 0})),
        ("maxApps", "-1", "cannot read", None),
        ("maxApps", "3", "as one app", Quota(max_apps=3)),
    ],
)
def test_what_is_said_of_a_namespace_is_what_the_scheduler_does(key, text, words, quota):
    (found,) = differences(namespace(key, text))
    assert words in found.message
    read = translate_namespace(Object(Metadata("team", annotations={Y + key: text})))
    assert (read.quota, bool(read.problem)) == (quota, quota is None)


def test_what_yunikorn_refuses_and_fairlead_takes_has_a_difference():
    verdicts = Path(__file__).with_name("yunikorn-verdicts.jsonl").read_text().splitlines()
    for verdict in map(json.loads, verdicts):
        review = review_text(verdict["yaml"], from_yunikorn=True)
        is_said = any("YuniKorn refuses" in each.message for each in review.differences)
        assert review.errors or is_said != verdict["valid"], verdict
        assert not (is_said and verdict["valid"]), verdict


def test_every_kind_of_file_gets_its_own_lines_and_stays_valid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    block = "queues.yaml: |\n" + "".join(f"      {line}\n" for line in CPU_MAX.splitlines())
    packed = base64.b64encode(gzip.compress(CPU_MAX.encode())).decode()
    files = {
        "bare": CPU_MAX,
        "list": f"items:\n- data:\n    {block}  kind: ConfigMap\nkind: List\n",
        "gzip": configmap({"queues.yaml.GZ": packed}, field="binaryData"),
        "values": block.replace("queues.yaml", "configuration")
        + "admissionController:\n  bypassNamespaces: ^kube-\n",
        "same": CPU_MAX.replace("cpu", "vcore"),
    }
    for name, text in files.items():
        Path(name).write_text(text)
    result = CliRunner().invoke(app, ["validate", "--from-yunikorn", *files])
    assert result.exit_code == 0
    assert [line.partition(": YuniKorn ")[0] for line in result.output.splitlines()] == [
        "bare:5: difference: root.a > resources.max.cpu",
        "bare: valid (2 queues, 1 difference from YuniKorn)",
        "list:8: difference: root.a > resources.max.cpu",
        "list: valid (2 queues, 1 difference from YuniKorn)",
        "gzip:2: difference: queues.yaml line 5 > root.a > resources.max.cpu",
        "gzip: valid (2 queues, 1 difference from YuniKorn)",
        "values:1: difference: configuration",
        "values:6: difference: root.a > resources.max.cpu",
        "values:7: difference: admissionController",
        "values:8: difference: admissionController.bypassNamespaces",
        "values: valid (2 queues, 4 differences from YuniKorn)",
        "same: valid (2 queues, 0 differences from YuniKorn)",
    ]
