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
    from_yunikorn: Annotated[
        bool,
        typer.Option(
            "--from-yunikorn",
            help="Also list where a file means something else than in YuniKorn. "
            "Namespace manifests are read too.",
        ),
    ] = False,
) -> None:
    """Check queue files without a cluster. Exits 0 if all are valid, else 1."""
    from scheduler.cli.validate import validate_files

    raise typer.Exit(0 if validate_files(files, from_yunikorn) else 1)
