"""`fairlead validate`, on each kind of file that it takes."""

import base64
import gzip
import json
import subprocess
import sys
from pathlib import Path
from textwrap import indent

import pytest
import yaml
from typer.testing import CliRunner

from scheduler.cli.main import app

CHECKOUT = Path(__file__).parents[2]
GOOD = "partitions:\n- queues:\n  - name: a\n    submitacl: '*'\n"
BAD = GOOD + "    maxapplications: many\n"
BAD_PLACE = "root.a > maxapplications"
PACKED = base64.b64encode(gzip.compress(BAD.encode())).decode()
AS_JSON = {"kind": "ConfigMap", "data": {"queues.yaml": BAD}}


def block(key, text):
    return f"{key}: |\n{indent(text, '  ')}"


def configmap(data, field="data"):
    return f"kind: ConfigMap\n{field}:\n{indent(data, '  ')}"


@pytest.fixture
def validate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *more):
        Path("f").write_bytes(content.encode() if isinstance(content, str) else content)
        result = CliRunner().invoke(app, ["validate", "f", *more], catch_exceptions=False)
        return result.exit_code, result.output.splitlines()

    return run


INVALID = {
    "bare": (BAD, f"f:5: error: {BAD_PLACE}"),
    "windows": ("\ufeff" + BAD.replace("\n", "\r\n"), f"f:5: error: {BAD_PLACE}"),
    "configmap": (configmap(block("queues.yaml", BAD)), f"f:8: error: {BAD_PLACE}"),
    "documents": (
        configmap("log.level: loud\n") + "---\n" + configmap(block("queues.yaml", BAD)),
        f"f:12: error: {BAD_PLACE}",
    ),
    "json": (json.dumps(AS_JSON, indent="\t"), f"f:4: error: queues.yaml line 5 > {BAD_PLACE}"),
    "list": (json.dumps({"kind": "List", "items": [AS_JSON]}), "f:1: error: queues.yaml line 5"),
    "gzip": (
        configmap(f"queues.yaml.gz: {PACKED}", "binaryData"),
        f"f:3: error: queues.yaml line 5 > {BAD_PLACE}",
    ),
    "corrupt gzip": (
        configmap("queues.yaml.gz: AAAA", "binaryData"),
        "f:3: error: queues.yaml.gz: cannot be unpacked",
    ),
    "policy group": (
        configmap("service.policyGroup: prod\n" + block("prod.yaml", BAD)),
        f"f:9: error: {BAD_PLACE}",
    ),
    "no bar": (configmap("queues.yaml:\n  partitions: []"), "f:3: error: queues.yaml: expected"),
    "values text": ("replicas: 2\n" + block("queues", BAD), f"f:7: error: {BAD_PLACE}"),
    "values mapping": ("queues:\n" + indent(BAD, "  "), f"f:6: error: {BAD_PLACE}"),
    "values setting": ("settings:\n  log.level: loud", "f:2: error: log.level: 'loud'"),
    "mistyped value": (
        "replicas: 2\n" + block("queue", GOOD),
        "f:2: error: queue: the chart has no such value. Did you mean 'queues'?",
    ),
    "yunikorn values": (
        "yunikornDefaults:\n" + indent(block("queues.yaml", BAD), "  "),
        f"f:7: error: {BAD_PLACE}",
    ),
    "nothing of ours": ("kind: Pod", "f: error: there is no queue file"),
    "comments": ("# empty", "f:1: error: partitions: no partition"),
    "utf-16": (GOOD.encode("utf-16"), "f: error: not UTF-8"),
    "terminal controls": (
        GOOD + '    "\\e[2J[red]\\n": 1',
        "f:5: error: root.a > \\x1b[2J[red]\\n: unknown key",
    ),
}


@pytest.mark.parametrize(("content", "start"), INVALID.values(), ids=INVALID)
def test_the_error_points_into_the_given_file(validate, content, start):
    code, (error, summary) = validate(content)
    assert error.startswith(start)
    assert (code, summary) == (1, "f: invalid (1 error)")


@pytest.mark.parametrize(
    ("content", "start"),
    [
        ("", "f: warning: the queue file is empty"),
        (configmap(block("queues.yml", GOOD)), "f:3: warning: queues.yml: this key is not used"),
        (configmap(block("prod.yaml", GOOD)), "f:3: warning: prod.yaml: queues are read from"),
        ("settings: {kubernetes.qps: 5}", "f:1: warning: kubernetes.qps: this key is not used"),
    ],
)
def test_warnings_leave_a_file_valid(validate, content, start):
    code, (warning, summary) = validate(content)
    assert warning.startswith(start)
    assert (code, summary[:8]) == (0, "f: valid")


def test_a_configmap_without_data_is_valid(validate):
    content = "kind: ConfigMap\nmetadata: {name: fairlead-defaults}"
    assert validate(content) == (0, ["f: valid (no queues and no settings)"])


def test_values_need_not_hold_queues(validate):
    defaults = yaml.safe_load((CHECKOUT / "helm/fairlead/values.yaml").read_text())
    for key, value in defaults.items():
        assert validate(yaml.safe_dump({key: value})) == (
            0,
            ["f: valid (no queues and no settings)"],
        ), key


@pytest.mark.parametrize("key", ["name: a", "partition: []"])
def test_a_broken_queue_file_is_not_taken_for_values(validate, key):
    assert validate(f"{key}\nresources: {{}}")[0] == 1


def test_an_empty_pipe_is_not_a_valid_file():
    command = [sys.executable, "-m", "scheduler", "validate", "-"]
    done = subprocess.run(command, input="", capture_output=True, text=True, cwd=CHECKOUT)
    assert done.returncode == 1
    assert done.stdout.startswith("<stdin>: error: nothing was read")


def test_every_file_is_reported(validate):
    code, lines = validate(GOOD, "absent", "f")
    assert code == 1
    assert lines[1].startswith("absent: error: cannot be read")
    assert lines[0] == lines[3] == "f: valid (2 queues)"


def test_the_examples_are_clean(validate):
    examples = list(map(str, CHECKOUT.glob("examples/queues/*.yaml")))
    code, lines = validate(GOOD, *examples)
    assert (code, len(lines)) == (0, 1 + len(examples))


def test_standard_input_is_read_without_the_schedulers_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "scheduler", "validate", "-"]
    done = subprocess.run(command, input=GOOD, capture_output=True, text=True, cwd=CHECKOUT)
    assert (done.returncode, done.stdout) == (0, "<stdin>: valid (2 queues)\n")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"kopf", "kubernetes", "numpy", "aiohttp", "re2"}
