"""`fairlead validate`."""

from typing import Annotated

import typer


def validate(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="A queue file, a ConfigMap or the chart's values. - reads standard input.",
        ),
    ],
) -> None:
    """Check queue files without a cluster. Exits 0 if all are valid, else 1."""
    from scheduler.cli.validate import validate_files

    raise typer.Exit(0 if validate_files(files) else 1)
