"""The `fairlead` command."""

import typer

from scheduler.cli.commands.demo import demo
from scheduler.cli.commands.run import run
from scheduler.cli.commands.validate import validate
from scheduler.cli.commands.webhook import webhook

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Fairlead, a Kubernetes batch scheduler with hierarchical queues."""


for command in (run, webhook, demo, validate):
    app.command()(command)
