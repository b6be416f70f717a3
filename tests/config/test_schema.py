"""What a valid queue file means."""

import pytest

from scheduler.config.acl import Acl, parse_acl
from scheduler.config.loader import DEFAULT_QUEUE_FILE, load_queue_file
from scheduler.config.properties import Properties
from scheduler.config.schema import Filter


def partition(body):
    loaded = load_queue_file(f"partitions: [{{{body}}}]")
    assert loaded.errors == ()
    return loaded.file.partition


def queue(body):
    return partition(f"queues: [{{name: q, {body}}}]").root.queues[0]


def properties(body):
    return queue(f"properties: {{{body}}}").properties


@pytest.mark.parametrize(
    ("written", "amounts"),
    [
        ("{vcore: 3, memory: 1.5Gi}", {"cpu": 3000, "memory": 1536 * 2**20}),
        ("{cpu: 250m}", {"cpu": 250}),
        ("{vcore: 0.5, pods: 1e3}", {"cpu": 500, "pods": 1000}),
        ("{pods: 010}", {"pods": 10}),
        ("{nvidia.com/gpu: 0}", {"nvidia.com/gpu": 0}),
        ("{}", {}),
        ("", {}),
    ],
)
def test_amounts(written, amounts):
    assert queue(f"resources: {{max: {written}}}").resources.max == amounts


@pytest.mark.parametrize(
    ("written", "name"), [("no", "no"), ("010", "010"), ("1e3", "1e3"), ("Billing", "billing")]
)
def test_names_keep_their_text(written, name):
    assert partition(f"queues: [{{name: {written}}}]").root.queues[0].name == name


@pytest.mark.parametrize(
    ("queues", "children"),
    [
        ("[]", []),
        ("[{name: root}]", []),
        ("[{name: a}, {name: b}]", ["a", "b"]),
        ("[{name: root, queues: [{name: a}]}]", ["a"]),
        ("[{name: root}, {name: a}]", ["root", "a"]),
    ],
)
def test_root_is_inserted_and_takes_the_partitions_limits(queues, children):
    root = partition(f"queues: {queues}, limits: [{{users: [analyst], maxapplications: 2}}]").root
    assert (root.name, root.is_parent) == ("root", True)
    assert [child.name for child in root.queues] == children
    assert [(limit.users, limit.maxapplications) for limit in root.limits] == [(("analyst",), 2)]


def test_partition_defaults():
    bare = partition("queues: [], placementrules: [], nodesortpolicy: {resourceweights: {}}")
    assert [(rule.name, rule.create) for rule in bare.placementrules] == [("provided", False)]
    assert bare.nodesortpolicy.type == "fair"
    assert bare.nodesortpolicy.resourceweights == {"cpu": 1, "memory": 1}
    assert (bare.preemption.enabled, bare.preemption.quotapreemptionenabled) == (True, False)
    assert bare.root.submitacl == Acl()


def test_rules_and_weights_are_normalised():
    read = partition(
        "queues: [], nodesortpolicy: {resourceweights: {vcore: 2.5}},"
        "placementrules: [{name: Tag, value: NameSpace, create: yes, parent: {name: USER}}]"
    )
    (rule,) = read.placementrules
    assert (rule.name, rule.value, rule.create) == ("tag", "namespace", True)
    assert rule.parent.name == "user"
    assert read.nodesortpolicy.resourceweights == {"cpu": 2.5}


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff"])
def test_blank_text_is_the_default(text):
    assert load_queue_file(text).file is DEFAULT_QUEUE_FILE
    (rule,) = DEFAULT_QUEUE_FILE.partition.placementrules
    assert (rule.name, rule.value, rule.create) == ("tag", "namespace", True)
    assert DEFAULT_QUEUE_FILE.partition.root.submitacl.allows("anyone", [])


@pytest.mark.parametrize(
    ("template", "is_empty"),
    [
        ("{}", True),
        ("{resources: {max: {}}, properties: {}, maxapplications: 0}", True),
        ("{resources: {max: {pods: 0}}}", False),
        ("{properties: {application.sort.policy: fifo}}", False),
    ],
)
def test_an_empty_template_is_absent(template, is_empty):
    assert (queue(f"parent: true, childtemplate: {template}").childtemplate is None) == is_empty


def test_anchors_merges_and_windows_text():
    lines = [
        "\ufeff---",
        "partitions:",
        "- queues:",
        "  - &small {name: a, maxapplications: 2, resources: &size {max: {vcore: 1}}}",
        "  - {<<: [{maxapplications: 7}, *small], name: b}",
        "  - {name: c, resources: *size}",
        "---",
    ]
    queues = load_queue_file("\r\n".join(lines)).file.partition.root.queues
    assert [(q.name, q.maxapplications) for q in queues] == [("a", 2), ("b", 7), ("c", 0)]
    assert [q.resources.max for q in queues] == [{"cpu": 1000}] * 3


@pytest.mark.parametrize(
    ("acl", "allowed"),
    [
        ("", ""),
        (" ", ""),
        ("*", "analyst intern system:sa"),
        (" *", "analyst intern system:sa"),
        ("x *", "analyst intern system:sa"),
        ("analyst,intern\n", "analyst intern"),
        (" ops", "intern"),
        ("analyst ops", "analyst intern"),
        ("analyst, intern", "analyst"),
        ("analyst,*", "analyst"),
        ("system:sa", "system:sa"),
        (" system:all", "system:sa"),
    ],
)
def test_acl(acl, allowed):
    people = {"analyst": [], "intern": ["ops"], "system:sa": ["system:all"]}
    assert [user for user in people if parse_acl(acl).allows(user, people[user])] == allowed.split()


@pytest.mark.parametrize(
    ("written", "applies"),
    [
        ({}, "analyst chief-analyst intern"),
        ({"type": "deny"}, ""),
        ({"users": ["analyst"]}, "analyst"),
        ({"users": ["analy.."]}, ""),
        ({"users": ["analyst$"]}, "analyst chief-analyst"),
        ({"users": ["analyst$", "intern"]}, "intern"),
        ({"users": ["analyst"], "groups": ["^op"]}, "analyst intern"),
        ({"type": "Deny", "groups": ["ops"]}, "analyst chief-analyst"),
    ],
)
def test_filter(written, applies):
    people = {"analyst": [], "chief-analyst": ["devops"], "intern": ["staff", "ops"]}
    rule_filter = Filter.model_validate(written)
    assert [u for u in people if rule_filter.applies_to(u, people[u])] == applies.split()


@pytest.mark.parametrize(
    ("written", "name", "value"),
    [
        ("application.sort.policy: fair", "fair_apps", True),
        ("application.sort.policy: stateaware", "fair_apps", False),
        ("application.sort.priority: Disabled", "by_priority", False),
        ("priority.policy: FENCE", "priority_fence", True),
        ("priority.offset: -5", "priority_offset", -5),
        ("preemption.delay: 2m30s", "preemption_delay", 150),
        ("preemption.delay: 0s", "preemption_delay", 30),
        ("quota.preemption.delay: 1.5h", "quota_preemption_delay", 5400),
        ("quota.preemption.delay: 0", "quota_preemption_delay", 0),
        ("application.unschedasks.backoff: 9", "backoff_asks", 9),
        ("application.unschedasks.backoff.delay: 500ms", "backoff_delay", 0.5),
        ("fair_apps: true", "fair_apps", False),
    ],
)
def test_property_values(written, name, value):
    assert getattr(properties(written), name) == value


@pytest.mark.parametrize(
    ("top", "own", "name", "value"),
    [
        ("application.sort.policy: fair", "", "fair_apps", True),
        ("application.sort.policy: fair", "application.sort.policy: fifo", "fair_apps", False),
        ("priority.policy: fence", "", "priority_fence", False),
        ("priority.offset: 5", "", "priority_offset", 0),
        ("preemption.policy: fence", "", "preemption_policy", "default"),
        ("preemption.policy: disabled", "", "preemption_policy", "disabled"),
        ("preemption.policy: disabled", "preemption.policy: fence", "preemption_policy", "fence"),
        ("preemption.delay: 1m", "preemption.delay: 0", "preemption_delay", 30),
    ],
)
def test_properties_pass_down_through_a_silent_level(top, own, name, value):
    middle = Properties().inheriting(properties(top))
    assert getattr(properties(own).inheriting(middle), name) == value
