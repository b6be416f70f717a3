"""docs/limits.md against the constants, and each limit from both sides."""

import base64
import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from scheduler.config import document, loader, names, sizes
from scheduler.config.configmap import read_keys
from scheduler.kube import identities, rule_limits, translate_pod
from scheduler.kube.gangs import task_groups
from scheduler.kube.gangs.pod_groups import VOLCANO
from scheduler.model import gang, resources
from scheduler.model.objects import Namespace
from scheduler.model.refusal import Why
from scheduler.queues import placement, tree
from tests.batch import sim as batch
from tests.engine import manifests as k8s
from tests.engine import sim
from tests.kube.pods import translate

# In the order of the table's rows.
DOCUMENTED = [
    ("Queue file", "Characters", document.MAX_TEXT_LENGTH),
    ("Queue file", "YAML levels", document.MAX_DEPTH),
    ("Queue file", "Keys and values", document.MAX_VALUES),
    ("Queue file", "Queues", sizes.MAX_QUEUES),
    ("Queue file", "Names", sizes.MAX_LIMITED_NAMES),
    ("Queue file", "Placement rules", sizes.MAX_RULES),
    ("Queue file", "Different regexes", names.MAX_REGEXES),
    ("Queue file", "Characters in all regexes", sizes.MAX_REGEX_TEXT),
    ("Queue file", "Errors", loader.MAX_PROBLEMS),
    ("Regex", "Characters", names.MAX_REGEX_LENGTH),
    ("Regex", "Bytes", names.MAX_REGEX_MEMORY),
    ("ConfigMap", "Bytes", document.MAX_TEXT_LENGTH),
    ("Resource map", "Resources", resources.MAX_RESOURCE_TYPES),
    ("Resource name", "Characters", resources.MAX_RESOURCE_NAME),
    ("Quantity", "Characters", resources.MAX_QUANTITY_LENGTH),
    ("Queue name", "Characters", names.MAX_QUEUE_NAME),
    ("Dynamic queues", "Levels", placement.MAX_CREATED_DEPTH),
    ("Dynamic queues", "Created for", tree.MAX_CREATED_PER_NAMESPACE),
    ("Dynamic queues", "In all", tree.MAX_CREATED),
    ("Pod", "Characters in its app id", translate_pod.MAX_NAME_LENGTH),
    ("Pod", "Characters in `user.info`", identities.MAX_IDENTITY_LENGTH),
    ("Pod", "Pod affinity", rule_limits.MAX_POD_TERMS),
    ("Pod", "Namespaces", rule_limits.MAX_SELECTOR_WORDS),
    ("Pod", "Node affinity", rule_limits.MAX_NODE_REQUIREMENTS),
    ("Pod", "Different node labels", rule_limits.MAX_NODE_LABELS),
    ("Pod", "Tolerations", rule_limits.MAX_TOLERATIONS),
    ("Pod", "Volumes", rule_limits.MAX_VOLUMES),
    ("Pod", "Resources", resources.MAX_RESOURCE_TYPES),
    ("Gang", "Members", gang.MAX_MEMBERS),
    ("Gang", "Task groups", task_groups.MAX_GROUPS),
    ("Gang", "Resources", gang.MAX_RESOURCES),
    ("Gang", "Different node labels", rule_limits.MAX_NODE_LABELS),
    ("Task group", "Bytes", task_groups.MAX_RULE_BYTES),
    ("Task group", "Pod affinity", task_groups.MAX_GROUP_TERMS),
]
CREATING = sim.tree(partition="placementrules: [{name: provided, create: true}]")


def test_the_table_has_the_constants():
    lines = (Path(__file__).parents[2] / "docs/limits.md").read_text().splitlines()
    rows = [line[2:].split(" | ") for line in lines if line.startswith("| ")][1:]
    for (subject, what, value), row in zip(DOCUMENTED, rows, strict=True):
        assert (row[0], row[1][: len(what)], row[2]) == (subject, what, f"{value:,}")


def numbered(count, prefix="k"):
    return [f"{prefix}{n}" for n in range(count)]


def file_problem(**partition):
    text = json.dumps({"partitions": [{"queues": [], **partition}]})
    return "".join(map(str, loader.load_queue_file(text).errors))


def regex_problem(patterns):
    return file_problem(
        placementrules=[{"name": "user", "filter": {"users": [p]}} for p in patterns]
    )


def regexes_of_length(total):
    full, rest = divmod(total, names.MAX_REGEX_LENGTH)
    patterns = [f"^{n}".ljust(names.MAX_REGEX_LENGTH, "a") for n in range(full)]
    return regex_problem(patterns + ["^" * rest] * bool(rest))


def gzip_problem(size):
    halves = (size // 2, size - size // 2)
    packed = (base64.b64encode(gzip.compress(b"#" * half, 1)).decode() for half in halves)
    return "".join(map(str, read_keys({}, dict(zip(("a.gz", "b.gz"), packed, strict=True)))[1]))


def pod_problem(*patches, found=()):
    """What a pod shows if it is turned away. Its neighbour must be bound either way."""
    pods = [batch.pod("big", *patches), batch.pod("good")]
    cluster = batch.Batch(CREATING, found=[*found, *pods], audited=False)
    cluster.wait(1)
    assert "good" in cluster.bound()
    shown = cluster.shown.get("big")
    is_refused = shown and shown.why in (Why.INVALID, Why.NO_QUEUE, Why.UNSUPPORTED)
    return shown.message if is_refused else ""


def note_problem(key, text):
    return pod_problem(batch.noted(**{batch.Y + key: text}))


def gang_problem(*groups):
    base = {"minMember": 1, "minResource": {}}
    items = [{"name": f"g{n}", **base, **group} for n, group in enumerate(groups)]
    return note_problem("task-groups", json.dumps(items))


def tasks_problem(count):
    group = batch.group("g", count, VOLCANO, minTaskMember=dict.fromkeys(numbered(count), 1))
    return pod_problem(batch.in_group("g", VOLCANO), found=[group])


def shunning(count):
    return k8s.apart(*(k8s.term(app) for app in numbered(count)))


def in_namespaces(words, app="good"):
    return k8s.apart(k8s.term(app, namespaces=["default", *numbered(words - 3)]))


def spec_problem(**spec):
    return pod_problem({"spec": spec})


def requirements_problem(count):
    terms = [{"matchExpressions": [{"key": k8s.ZONE, "operator": "Exists"}]}] * count
    return spec_problem(affinity={"nodeAffinity": {k8s.REQUIRED: {"nodeSelectorTerms": terms}}})


def requests_problem(count):
    requests = dict.fromkeys(numbered(count - 1), "1")
    return spec_problem(containers=[{"name": "main", "resources": {"requests": requests}}])


BOUNDARIES = {
    "terms": (rule_limits.MAX_POD_TERMS, lambda n: pod_problem(shunning(n - 1), k8s.spread("x"))),
    "words": (rule_limits.MAX_SELECTOR_WORDS, lambda n: pod_problem(in_namespaces(n, "other"))),
    "requirements": (rule_limits.MAX_NODE_REQUIREMENTS, requirements_problem),
    "labels": (
        rule_limits.MAX_NODE_LABELS,
        lambda n: spec_problem(nodeSelector=dict.fromkeys(numbered(n), "v")),
    ),
    "tolerations": (
        rule_limits.MAX_TOLERATIONS,
        lambda n: spec_problem(tolerations=[{"key": key} for key in numbered(n)]),
    ),
    "volumes": (rule_limits.MAX_VOLUMES, lambda n: pod_problem(k8s.mounting(*numbered(n)))),
    "requests": (resources.MAX_RESOURCE_TYPES, requests_problem),
    "queues": (
        sizes.MAX_QUEUES,
        lambda n: file_problem(queues=[{"name": q} for q in numbered(n - 1)]),
    ),
    "names": (
        sizes.MAX_LIMITED_NAMES,
        lambda n: file_problem(limits=[{"users": numbered(n), "maxapplications": 1}]),
    ),
    "rules": (sizes.MAX_RULES, lambda n: file_problem(placementrules=[{"name": "user"}] * n)),
    "regexes": (names.MAX_REGEXES, lambda n: regex_problem(numbered(n, "^"))),
    "regex": (names.MAX_REGEX_LENGTH, lambda n: regex_problem(["^".ljust(n, "a")])),
    "regex text": (sizes.MAX_REGEX_TEXT, regexes_of_length),
    "gzip": (document.MAX_TEXT_LENGTH, gzip_problem),
    "queue name": (names.MAX_QUEUE_NAME, lambda n: note_problem("queue", "q" * n)),
    "depth": (
        placement.MAX_CREATED_DEPTH,
        lambda n: note_problem("queue", "root" + ".q" * (n - 1)),
    ),
    "app id": (translate_pod.MAX_NAME_LENGTH, lambda n: note_problem("app-id", "a" * n)),
    "user": (
        identities.MAX_IDENTITY_LENGTH,
        lambda n: note_problem("user.info", '{"user": "u"}'.ljust(n)),
    ),
    "members": (gang.MAX_MEMBERS, lambda n: gang_problem({"minMember": n})),
    "groups": (task_groups.MAX_GROUPS, lambda n: gang_problem(*[{}] * n)),
    "tasks": (task_groups.MAX_GROUPS, tasks_problem),
    "gang resources": (
        gang.MAX_RESOURCES,
        lambda n: gang_problem({"minResource": dict.fromkeys(numbered(n), 1)}),
    ),
    "resource name": (
        resources.MAX_RESOURCE_NAME,
        lambda n: gang_problem({"minResource": {"r" * n: 1}}),
    ),
    "gang labels": (
        rule_limits.MAX_NODE_LABELS,
        lambda n: gang_problem(
            *({"nodeSelector": dict.fromkeys(numbered(n)[half::2], "v")} for half in (0, 1))
        ),
    ),
    "group terms": (task_groups.MAX_GROUP_TERMS, lambda n: gang_problem(shunning(n)["spec"])),
    "group words": (
        rule_limits.MAX_SELECTOR_WORDS,
        lambda n: gang_problem(in_namespaces(n, "other")["spec"]),
    ),
}


@pytest.mark.parametrize(("limit", "problem"), BOUNDARIES.values(), ids=BOUNDARIES)
def test_the_limit_is_allowed_and_one_more_is_refused_with_the_number(limit, problem):
    assert problem(limit) == ""
    assert f"{limit:,}" in problem(limit + 1)


def test_a_regex_with_a_huge_program_is_refused():
    assert "too large" in regex_problem([r"\pL{1000}"])


def test_a_bound_pod_with_too_many_rules_is_counted_and_bars_nobody():
    for words, is_barred in ((1000, True), (1001, False)):
        big = batch.pod("big", in_namespaces(words), {"spec": {"nodeName": "a0"}})
        cluster = batch.Batch(found=[big, batch.pod("good")])
        assert cluster.cores("a0") == cluster.cores("root.a") == (1 if is_barred else 2)


def test_a_long_list_of_namespaces_selects_only_those():
    rule = k8s.apart(k8s.term("good", namespaces=numbered(20)))
    found = [k8s.namespace("k19"), batch.pod("big", rule, k8s.on("a0"))]
    cluster = batch.Batch(found=[*found, batch.pod("good1"), k8s.pod("good2", namespace="k19")])
    assert cluster.bound() == {"good1"}


@pytest.fixture
def crowded(monkeypatch):
    monkeypatch.setattr(tree, "MAX_CREATED_PER_NAMESPACE", 3)
    monkeypatch.setattr(tree, "MAX_CREATED", 5)
    cluster = sim.Sim(CREATING, found=[Namespace("other"), Namespace("third")])
    cluster.send(sim.pod("one", "root.one"), sim.pod("two", "root.deep.two"))
    return cluster


def test_a_pod_beyond_its_namespaces_queues_waits_until_one_goes(crowded):
    crowded.send(sim.pod("more", "root.more"), sim.pod("same", "root.one"), sim.pod("managed"))
    assert "one namespace may create at most 3" in crowded.refusal("more").message
    assert crowded.bound() == {"one", "two", "same", "managed"}
    crowded.end("two")
    crowded.wait(31)
    assert crowded.record("more").queue == "root.more"


def test_a_queue_that_goes_retries_only_the_pods_that_it_makes_room_for(crowded, monkeypatch):
    crowded.send(sim.pod("deep", "root.needs.two"))
    crowded.send(*(sim.pod(f"w{n}", f"root.w{n}") for n in range(20)))
    admission, tried = crowded.engine.pods.admission, []
    admit = admission.admit_waiting
    monkeypatch.setattr(
        admission, "admit_waiting", lambda ask, now: tried.append(ask.pod.name) or admit(ask, now)
    )
    crowded.end("one")
    crowded.wait(31)
    assert (tried, "w0" in crowded.bound()) == (["deep", "w0"], True)


def test_a_namespace_whose_last_queue_goes_gets_another_above_the_total(crowded):
    crowded.send(*(sim.pod(f"o{n}", f"root.o{n}", namespace="other") for n in range(2)))
    crowded.send(*(sim.pod(f"t{n}", f"root.t{n}", namespace="third") for n in range(2)))
    assert "at most 5 dynamic queues" in crowded.refusal("t1").message
    crowded.end("t0")
    crowded.wait(31)
    assert "t1" in crowded.bound()


def test_a_waiting_pod_uses_the_queue_that_another_namespace_creates(crowded):
    crowded.send(sim.pod("more", "root.more"))
    crowded.send(sim.pod("theirs", "root.more", namespace="other"))
    assert {"more", "theirs"} <= crowded.bound()


def test_a_queue_that_the_file_takes_over_makes_room(crowded):
    crowded.send(sim.pod("more", "root.more"))
    crowded.send(CREATING.replace("name: b", "name: one"))
    assert "more" in crowded.bound()


def test_the_total_holds_but_shuts_no_namespace_out(crowded):
    crowded.send(*(sim.pod(f"o{n}", f"root.o{n}", namespace="other") for n in range(3)))
    assert "at most 5 dynamic queues" in crowded.refusal("o2").message
    crowded.send(sim.pod("first", "root.first", namespace="third"))
    assert "first" in crowded.bound()
    crowded.end("two")
    crowded.wait(31)
    assert "o2" in crowded.bound()


def test_a_bound_pod_gets_its_queue_beyond_the_limit_and_after_a_restart(crowded):
    crowded.send(sim.pod("found", "root.found", node="n0"))
    for cluster in (crowded, crowded.restarted(CREATING)):
        assert (cluster.cores("root.found"), cluster.cores("root")) == (1, 3)
        cluster.send(sim.pod("more", "root.more"))
        assert cluster.why("more") is Why.NO_QUEUE


def test_a_recorded_path_of_any_length_is_counted():
    record = {"fairlead/queue": "root" + ".a" * 100_000, "fairlead/app": "x"}
    notes = batch.noted(**record, **{"fairlead/user": '{"user": "u"}'})
    cluster = batch.Batch(found=[batch.pod("p", notes, {"spec": {"nodeName": "a0"}})])
    assert cluster.cores("root.a") == 1


def long_texts(n):
    filler = f"{n}".ljust(60_000, "x")
    groups = json.dumps([{"name": filler, "minMember": 1, "minResource": {}}])
    notes = {"task-groups": groups, "schedulingPolicyParameters": filler}
    notes["user.info"] = json.dumps({"user": filler})
    return [
        k8s.near(k8s.term(filler), weight=1),
        batch.noted(**{batch.Y + key: text for key, text in notes.items()}),
        k8s.merged(k8s.near(k8s.term(filler), weight=1), {"spec": {"nodeName": "a0"}}),
    ]


def test_the_long_texts_of_pods_that_have_gone_are_not_kept():
    tracemalloc.start()
    for n in range(200):
        for patch in long_texts(n):
            assert translate(k8s.pod("p", patch))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # Each text that is kept for all 200 pods adds 12 MB.
    assert kept < 8_000_000
