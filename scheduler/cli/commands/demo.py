"""`fairlead demo`."""

from typing import Annotated

import typer


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up until Ctrl-C, for kubectl to explore.")
    ] = False,
) -> None:
    """Have three teams compete for a small cluster, on a local control plane."""
    from scheduler.cli.demo.play import run_demo

    raise typer.Exit(run_demo(keep))
