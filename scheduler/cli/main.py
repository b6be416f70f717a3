"""The `fairlead` command, which is also a plugin of kubectl."""

import os
import shlex
import sys

import typer

from scheduler.cli.commands.ask import apps, dashboard, nodes, queues, usage, users, why
from scheduler.cli.commands.asking import Asking
from scheduler.cli.commands.demo import demo
from scheduler.cli.commands.run import run
from scheduler.cli.commands.validate import validate
from scheduler.cli.commands.webhook import webhook
from scheduler.cli.commands.what_if import plan, simulate, snapshot

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


@app.callback()
def main() -> None:
    """Fairlead, a Kubernetes batch scheduler with hierarchical queues."""


for question in (why, queues, apps, users, usage, nodes, dashboard):
    app.command(cls=Asking, rich_help_panel="Ask a running scheduler")(question)
for trial in (simulate, snapshot, plan):
    app.command(cls=Asking, rich_help_panel="Try a change before making it")(trial)
for command in (run, webhook, demo, validate):
    app.command()(command)


def complete_for_kubectl() -> None:
    """kubectl passes the words so far, and reads one candidate a line, as bash does."""
    words = ["fairlead", *(sys.argv[1:] or [""])]
    os.environ.update(
        _FAIRLEAD_COMPLETE="complete_bash",
        COMP_WORDS=shlex.join(words),
        COMP_CWORD=str(len(words) - 1),
    )
    app(prog_name="fairlead")
