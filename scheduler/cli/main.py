"""The `fairlead` command. Each subcommand imports its machinery only when it runs."""

import typer

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Fairlead, a Kubernetes batch scheduler with hierarchical queues."""
