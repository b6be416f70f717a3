"""Which files are refused or warned about, and what the user is told."""

import json
from pathlib import Path

import pytest

from scheduler.config.loader import load_queue_file

# Generated files, each with the verdict of YuniKorn's own validator. The users were renamed
# afterwards, one for one.
VERDICTS = Path(__file__).with_name("yunikorn-verdicts.jsonl").read_text().splitlines()


def in_partition(body, queues="{name: leaf}, {name: Tree, queues: [{name: a}]}"):
    return f"partitions: [{{queues: [{{name: root, submitacl: '*', queues: [{queues}]}}], {body}}}]"


def queues(body):
    return in_partition("", body)


def queue(body):
    return queues(f"{{name: q, {body}}}")


def rule(body):
    return in_partition(f"placementrules: [{{{body}}}]")


def limits(outer, inner=""):
    return queue(f"limits: [{outer}], queues: [{{name: c, limits: [{inner}]}}]")


@pytest.mark.parametrize(
    "case", list(map(json.loads, VERDICTS)), ids=lambda case: case["change"].replace(" ", "-")
)
def test_yunikorns_verdict(case):
    loaded = load_queue_file(case["yaml"])
    assert (loaded.file is not None, not loaded.errors) == (case["valid"], case["valid"])
    assert all(error.line and error.path and error.hint for error in loaded.errors)


ANALYST = "{users: [analyst], maxapplications: 2}"
ALL = "{users: ['*'], maxresources: {vcore: 2}}"
PROMISE = "resources: {guaranteed: {vcore: 3}}"

ERRORS = [
    ("# nothing", "partitions: no partition is named 'default'"),
    ("partitions: [{name: gpu, queues: []}]", "no partition is named 'default'"),
    ("partition: []", "Did you mean 'partitions'?"),
    ("just text", "expected a mapping, found 'just text'"),
    ("partitions: [{name: default}]", "the key 'queues' is missing"),
    ("partitions: [{queues: [{name: Root}]}]", "the root is spelled 'Root'"),
    ("partitions: [{queues: [{name: root, resources: {max: {}}}]}]", "cannot have a max"),
    ("a: 1\n---\nb: 2", "line 3: a queue file is one YAML document"),
    ("a:\n\tb: 1", "Indent with spaces"),
    ("submitacl: *", "needs quotes"),
    ("a: !secret b", "unknown YAML tag"),
    ("a: {{ .Values.x }}", "render it first"),
    ("a: &a [*a]", "no complete anchor"),
    ("<<: 3", "cannot be merged"),
    ("a: b\nc: \x1b", "line 2: not YAML"),
    ("a: \ud800", "line 1: not YAML"),
    (queue("submitACL: analyst"), "root.q > submitACL: unknown key 'submitACL'. Did you mean"),
    (queue("max: {vcore: 1}"), "It belongs under 'resources'."),
    (queue("parent: true, parent: true"), "root.q > parent: this key is repeated"),
    (queue("parent: maybe"), "expected true or false"),
    (queue("maxapplications: 010"), "without leading zeros"),
    (queue("submitacl: 'a  b'"), "one space"),
    (queue("submitacl: 'a b '"), "one space"),
    (queue("submitacl: [a, b]"), "expected a single value, found a list"),
    (queue("resources: {max: {vcore: 1, cpu: 1}}"), "vcore and cpu are the same"),
    (queue("resources: {max: {vcore: }}"), "max.vcore: expected a number"),
    (queue("childtemplate: {resources: {max: {memory: 1GB}}}"), "'1GB' is not a quantity"),
    (queue("properties: {preemption.delay: 30}"), "not a duration"),
    (queue("properties: {preemption.delay: -1s}"), "not a duration"),
    (queue("properties: {priority.offset: 2147483648}"), "to 2147483647"),
    (queue("properties: {application.sort.policy: fiar}"), "Did you mean 'fair'?"),
    (queues("{nmae: a}"), "root.[0] > nmae: unknown key 'nmae'. Did you mean 'name'?"),
    (queues("a, {name: b}"), "expected a mapping, found 'a'"),
    (queues("{name: a}, {name: A}"), "second queue named 'a'"),
    (queue("maxapplications: 2, queues: [{name: c}]"), "unlimited, but root.q allows 2"),
    (queue("maxapplications: 2, queues: [{name: c, maxaplications: 1}]"), "unknown key"),
    (
        queue(
            "resources: {max: {pods: 0}},"
            "queues: [{name: b, queues: [{name: c, resources: {max: {pods: 1}}}]}]"
        ),
        "root.q.b.c > resources.max.pods: the max is 1, but the max of root.q is 0",
    ),
    (
        queue(
            f"{PROMISE}, queues: [{{name: a, {PROMISE}}},"
            f"{{name: b, queues: [{{name: c, {PROMISE}}}]}}]"
        ),
        "guarantees is 6, but the guarantee of root.q is 3",
    ),
    (limits("{user: [analyst], maxapplications: 1}"), "Did you mean 'users'?"),
    (limits("{users: ['a b'], maxapplications: 1}"), "users[0]: 'a b' is not a user name"),
    (limits("{users: [analyst], maxresources: {vcore: x}}"), "not a quantity"),
    (limits(f"{ANALYST}, {ANALYST}"), "limits[1].users[0]: 'analyst' already has a limit"),
    (limits(f"{ALL}, {ANALYST}"), "'analyst' comes after '*'"),
    (limits(ANALYST, "{users: [analyst], maxresources: {pods: 1}}"), "is unlimited apps, but"),
    (limits(ALL, "{users: [intern], maxresources: {cpu: 3}}"), "the limit for '*' on root.q is 2"),
    (
        f"partitions: [{{limits: [{ANALYST}], queues: [{{name: root, limits: [{ALL}]}}]}}]",
        "differ from those of the root",
    ),
    (
        in_partition("limits: [{users: [analyst]}]"),
        "partitions[0].limits[0]: the limit limits nothing",
    ),
    (in_partition("usergroupresolver: {type: ldap}"), "Groups come from Kubernetes"),
    (in_partition("nodesortpolicy: fair"), "It takes these keys: type, resourceweights."),
    (in_partition("nodesortpolicy: {resourceweights: {vcore: nan}}"), "not a weight"),
    (rule("name: recovery"), "not a placement rule"),
    (rule("name: tag"), "a tag rule needs a value"),
    (rule("name: user, parent: {name: fixed}"), "parent.value: a fixed rule needs a value"),
    (rule("name: fixed, value: a..b"), "not a queue path"),
    (rule("name: fixed, value: root.leaf, parent: {name: user}"), "cannot have a parent"),
    (rule("name: fixed, value: root.tree"), "root.tree is a parent queue"),
    (rule("name: fixed, value: leav"), "Did you mean 'leaf'?"),
    (rule("name: fixed, value: leaf.x, create: true"), "root.leaf is a leaf"),
    (rule("name: user, parent: {name: fixed, value: leaf}"), "root.leaf is a leaf"),
    (rule("name: user, filter: {users: ['*']}"), "not a regular expression"),
    (rule("name: user, filter: {groups: ['(?=a)']}"), "not a regular expression"),
]


@pytest.mark.parametrize(("text", "said"), ERRORS, ids=[said for _, said in ERRORS])
def test_one_mistake_gives_one_error(text, said, capfd):
    loaded = load_queue_file(text)
    (error,) = loaded.errors
    assert said in str(error)
    assert loaded.file is None
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "text",
    [
        rule("name: fixed, value: rootcause, create: true"),
        rule("name: fixed, value: Tree.A"),
        rule("name: user, create: true, parent: {name: fixed, value: root.tree}"),
        rule("name: fixed, value: leaf, parent: {name: fixed, value: root}"),
        queue("resources: {max: {amd.com/gpu: 1, hugepages-2Mi: 1Gi, memory: 0}}"),
        limits("{users: [analyst], maxresources: {vcore: 9}}, " + ALL, ANALYST),
    ],
)
def test_accepted_without_remark(text):
    loaded = load_queue_file(text)
    assert (loaded.errors, loaded.warnings) == ((), ())


WARNINGS = [
    (queue("resources: {max: {memroy: 1Gi}}"), "Did you mean 'memory'?"),
    (queue("resources: {max: {gpu: 1}}"), "Did you mean 'nvidia.com/gpu'?"),
    (queue("resources: {max: {nvida.com/gpu: 1}}"), "Did you mean 'nvidia.com/gpu'?"),
    (limits("{users: [analyst], maxresources: {memory: 100m}}"), "Did you mean 100Mi?"),
    (queue("resources: {guaranteed: {memory: 512}}"), "'512' is in bytes"),
    (queue("properties: {priority.ofset: 1}"), "Did you mean 'priority.offset'?"),
    (queue("submitacl: 'analyst, intern'"), "after the space are groups"),
    (queue("adminacl: 'analyst,*'"), "matches nobody"),
    (queue("childtemplate: {maxapplications: 1}"), "a leaf does not use"),
    (queues("{name: root}"), "root.root"),
    (rule("name: user, filter: {users: [a.*, b]}"), "letter by letter"),
    ("partitions: [{queues: []}]", "nobody may submit"),
    (queue("")[:-1] + ", {name: gpu, queues: []}]", "the partition 'gpu' is not used"),
]


@pytest.mark.parametrize(("text", "said"), WARNINGS, ids=[said for _, said in WARNINGS])
def test_warning(text, said):
    loaded = load_queue_file(text)
    (warning,) = loaded.warnings
    assert said in str(warning)
    assert loaded.file is not None


def test_all_kinds_of_error_come_at_once_in_file_order():
    loaded = load_queue_file("""\
partitions:
  - queues:
      - name: etl
        resources:
          max: {vcore: 4, memory: 1GB}
        queues:
          - name: Nightly
            resources:
              max:
                vcore: 8
            submitAcl: analyst
          - name: a.b
            parent: true
            parent: false
    placementrules:
      - name: fixd
      - name: tag
""")
    assert [(error.line, error.path) for error in loaded.errors] == [
        (5, "root.etl > resources.max.memory"),
        (10, "root.etl.nightly > resources.max.vcore"),
        (11, "root.etl.nightly > submitAcl"),
        (12, "root.etl.a.b > name"),
        (14, "root.etl.a.b > parent"),
        (16, "partitions[0].placementrules[0].name"),
        (17, "partitions[0].placementrules[1].value"),
    ]
