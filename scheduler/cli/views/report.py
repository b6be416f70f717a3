"""The HTML report of `simulate`: one file, which loads nothing."""

import secrets
from collections.abc import Iterable, Sequence
from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from scheduler.cli.views.plots import Plot
from scheduler.cli.views.sheets import Summary
from scheduler.config.problems import printable

_ROWS_SHOWN = 1000


def page(
    inputs: Sequence[str],
    other: str | None,
    summary: Summary,
    plots: Iterable[Plot],
    problems: Sequence[str],
) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["printable"] = printable
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(
        inputs=inputs,
        other=other,
        summary=summary,
        plots=[(title, [each.to_plotly_json() for each in figures]) for title, figures in plots],
        problems=problems,
        most=_ROWS_SHOWN,
        plotly=get_plotlyjs(),
        nonce=secrets.token_hex(16),
    )
