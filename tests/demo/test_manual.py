"""The manual's tables and examples agree with the product."""

import re

import pytest
import typer
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from scheduler.cli.main import app
from scheduler.model.refusal import Why
from tests.chart.tools import ROOT, render

DOCS, EXAMPLES = ROOT / "docs", ROOT / "examples"


def documented(page, pattern):
    return re.findall(rf"^\| {pattern}", (DOCS / page).read_text(), re.MULTILINE)


def test_metrics_page_lists_exactly_what_is_served(kept):
    rows = documented("metrics.md", r"`(fairlead_\w+)` \| (\w+) \|(.*?)\|")
    text = urllib3.request("GET", kept.printed["metrics"]).data.decode()
    served = re.findall(r"^# TYPE (?!process_)(\w+) (\w+)", text, re.MULTILINE)
    assert sorted(row[:2] for row in rows) == sorted(served)

    labels = {name: set(re.findall(r"\w+", cell)) for name, _, cell in rows}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            assert set(sample.labels) == labels.get(sample.name, set(sample.labels)), sample.name


def test_waiting_page_lists_every_reason():
    assert sorted(documented("waiting.md", r"`(\w+)` \|")) == sorted(Why)


def test_configuration_page_lists_every_flag():
    options = typer.main.get_command(app).commands["run"].params
    flags = [(option.secondary_opts or option.opts)[0] for option in options]
    assert sorted(documented("configuration.md", r"`(--[\w-]+)`")) == sorted(flags)


@pytest.mark.parametrize("page", [ROOT / "README.md", *DOCS.glob("*.md")], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_example_values_are_valid_and_render():
    path = EXAMPLES / "values.yaml"
    result = CliRunner().invoke(app, ["validate", str(path)])
    assert (result.exit_code, "warning" in result.output) == (0, False)
    values = yaml.safe_load(path.read_text())
    assert render(**values)["ConfigMap"]["data"] == {"queues.yaml": values["queues"]}


def test_example_job_runs_in_the_example_queue(kept):
    kept.kubectl("delete", "pods", "--all")
    kept.kubectl("-n", "fairlead", "apply", "-f", EXAMPLES / "queues/configmap.yaml")
    kept.kubectl("apply", "-f", EXAMPLES / "job.yaml")
    kept.until(lambda: kept.phases("job-name=nightly") == ["Running"] * 4)
    records = [pod["metadata"]["annotations"] for pod in kept.pods("job-name=nightly")]
    assert {(record["fairlead/queue"], record["fairlead/app"]) for record in records} == {
        ("root.pipelines", "job-nightly@root.pipelines")
    }
    kept.kubectl("delete", "job", "nightly")
    kept.until(lambda: kept.pods("job-name=nightly") == [])
