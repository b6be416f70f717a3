"""What the commands that ask a running scheduler share: their options and how they end."""

import gc
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.target import Target
from scheduler.cli.commands import completion
from scheduler.cli.commands.options import object_name

_PANEL = "Finding the scheduler"
_CLOSED_PIPE = 141


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


Output = Annotated[Format, typer.Option("--output", "-o", help="json and yaml are as in REST.")]
Watch = Annotated[bool, typer.Option("--watch", "-w", help="Keep it current until Ctrl-C.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N by name.")]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", callback=object_name, help="Default: that of the kubeconfig's context."
    ),
]
Resources = Annotated[
    list[str] | None,
    typer.Option(
        "--resource",
        "-r",
        metavar="NAME",
        autocompletion=completion.resources,
        help="Show this resource, e.g. memory or nvidia.com/gpu. Repeatable.",
    ),
]
PartOfName = Annotated[
    str | None, typer.Argument(metavar="TEXT", help="Only names that contain this.")
]


def _finding(name: str, kind: Any, text: str, **options: Any) -> inspect.Parameter:
    option = typer.Option(
        f"--{name.replace('_', '-')}", help=text, rich_help_panel=_PANEL, **options
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


_TARGET_OPTIONS = (
    _finding("kubeconfig", Path, "Default: KUBECONFIG, else ~/.kube/config."),
    _finding("context", str, "Default: the current one.", autocompletion=completion.contexts),
    _finding(
        "scheduler_namespace",
        str,
        "Holds the Lease. Default: fairlead, else the only one that has it.",
        callback=object_name,
    ),
    _finding(
        "server", str, "Call this, not the Lease's holder.", metavar="URL", envvar="FAIRLEAD_SERVER"
    ),
    _finding("token", str, "A Kubernetes token for --server. Default: FAIRLEAD_TOKEN."),
    _finding("certificate_authority", Path, "A file of certificates to trust for --server."),
)


def target_of(given: Mapping[str, Any]) -> Target:
    values = {field.name: given.get(field.name) for field in fields(Target)}
    for name in ("kubeconfig", "certificate_authority"):
        # Completion is handed plain text.
        values[name] = Path(os.path.expanduser(path)) if (path := values[name]) else None
    if not values["server"] and (values["token"] or values["certificate_authority"]):
        raise CommandError("--token and --certificate-authority go with --server.")
    values["token"] = values["token"] or os.environ.get("FAIRLEAD_TOKEN")
    return Target(**values)


def asking(command: Callable[..., None]) -> Callable[..., None]:
    """Turns the command's first parameter, a `Target`, into the options that make one."""

    @wraps(command)
    def with_target(**given: Any) -> None:
        # Imports and long replies make many objects, and hardly any garbage.
        gc.set_threshold(200_000)
        with plain_ending():
            command(target_of(given), **{each.name: given[each.name] for each in own})

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*own, *_TARGET_OPTIONS]
    with_target.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_target.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_target


class Asking(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            raise _failure(error.format_message(), 2) from None


@contextmanager
def plain_ending() -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        raise _failure(str(error), 1) from None
    except BrokenPipeError:
        # The interpreter would complain when it flushes the rest.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(_CLOSED_PIPE) from None
    except OSError as error:
        raise _failure(str(error), 1) from None


def _failure(message: str, status: int) -> typer.Exit:
    from scheduler.config.problems import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return typer.Exit(status)
