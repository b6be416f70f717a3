"""The `fairlead` command. Each subcommand imports its machinery only when it runs."""

import logging
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from scheduler.cli.tuning import prepare_for_imports

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _address(text: str, option: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and re.fullmatch("[0-9]{1,5}", port) and int(port) < 2**16):
        raise typer.BadParameter(f"{text!r} is not HOST:PORT", param_hint=option)
    return host.strip("[]"), int(port)


def _object_name(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", text):
        raise typer.BadParameter(f"{text!r} is not a Kubernetes name")
    return text


def _object_names(texts: list[str] | None) -> list[str] | None:
    for text in texts or ():
        if "," in text:
            raise typer.BadParameter(f"{text!r} is a list. Repeat the option for each name")
        _object_name(text)
    return texts


@app.callback()
def main() -> None:
    """Fairlead, a Kubernetes batch scheduler with hierarchical queues."""


@app.command()
def run(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(help="Default: KUBECONFIG, else the pod's own account, else ~/.kube/config."),
    ] = None,
    namespace: Annotated[
        str,
        typer.Option(
            "--namespace", "-n", callback=_object_name, help="Holds the ConfigMaps and the Lease."
        ),
    ] = "fairlead",
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Serves everything.")
    ] = "127.0.0.1:9080",
    metrics_listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serves only probes and metrics, e.g. :9090."),
    ] = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(
            callback=_object_names,
            help="A schedulerName to answer to. Repeatable.",
            show_default="fairlead",
        ),
    ] = None,
    configmap: Annotated[
        list[str] | None,
        typer.Option(
            callback=_object_names,
            help="A ConfigMap to read. Repeatable; later ones override earlier ones.",
            show_default="fairlead-defaults, fairlead-configs",
        ),
    ] = None,
    leader_election: Annotated[
        bool, typer.Option(help="Switch it off only where no second replica can ever run.")
    ] = True,
    owner: Annotated[
        str | None,
        typer.Option(
            metavar="SERVICEACCOUNT",
            callback=_object_name,
            help="Deleting this service account removes the Lease and fairlead-state.",
        ),
    ] = None,
    log_format: LogFormat = LogFormat.TEXT,
    log_level: LogLevel = LogLevel.INFO,
) -> None:
    """Schedule pods until SIGTERM or Ctrl-C."""
    addresses = [_address(listen, "--listen")]
    if metrics_listen:
        addresses.append(_address(metrics_listen, "--metrics-listen"))

    prepare_for_imports()
    from scheduler.cli.logs import set_up_logging
    from scheduler.cli.run import run_scheduler
    from scheduler.kube.service import Options

    level = logging.getLevelNamesMapping()[log_level.name]
    set_up_logging(log_format is LogFormat.JSON, level)
    options = Options(
        namespace=namespace,
        scheduler_names=scheduler_name or ["fairlead"],
        configmaps=configmap or ["fairlead-defaults", "fairlead-configs"],
        elect_leader=leader_election,
        owner=owner,
    )
    raise typer.Exit(run_scheduler(options, kubeconfig, addresses, level))


@app.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up until Ctrl-C, for kubectl to explore.")
    ] = False,
) -> None:
    """Have three teams compete for a small cluster, on a local control plane."""
    from scheduler.cli.demo import run_demo

    raise typer.Exit(run_demo(keep))


@app.command()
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
