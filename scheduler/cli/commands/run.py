"""`fairlead run`."""

import logging
from typing import Annotated

import typer

from scheduler.cli.commands.options import (
    DEFAULT_CONFIGMAPS,
    DEFAULT_SCHEDULER_NAMES,
    ConfigMaps,
    Kubeconfig,
    LogFormat,
    LogLevel,
    Namespace,
    SchedulerNames,
    address,
    object_name,
)
from scheduler.cli.tuning import prepare_for_imports


def run(
    kubeconfig: Kubeconfig = None,
    namespace: Namespace = "fairlead",
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Serves everything.")
    ] = "127.0.0.1:9080",
    metrics_listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serves only probes and metrics, e.g. :9090."),
    ] = None,
    scheduler_name: SchedulerNames = None,
    configmap: ConfigMaps = None,
    node_selector: Annotated[
        str | None,
        typer.Option(
            metavar="SELECTOR",
            help="Place pods only on these nodes, e.g. pool=gpu or 'zone in (a,b)'.",
            show_default="all nodes",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Write nothing, and log the decision for each pod."),
    ] = False,
    leader_election: Annotated[
        bool, typer.Option(help="Switch it off only where no second replica can ever run.")
    ] = True,
    owner: Annotated[
        str | None,
        typer.Option(
            metavar="SERVICEACCOUNT",
            callback=object_name,
            help="Deleting this service account removes the Lease and fairlead-state.",
        ),
    ] = None,
    log_format: LogFormat = LogFormat.TEXT,
    log_level: LogLevel = LogLevel.INFO,
) -> None:
    """Schedule pods until SIGTERM or Ctrl-C."""
    addresses = [address(listen, "--listen")]
    if metrics_listen:
        addresses.append(address(metrics_listen, "--metrics-listen"))

    prepare_for_imports()
    from scheduler.cli.logs import set_up_logging
    from scheduler.cli.run import run_scheduler
    from scheduler.kube.selectors import parse_selector
    from scheduler.kube.service import Options

    try:
        pool = () if node_selector is None else parse_selector(node_selector)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--node-selector") from None
    level = logging.getLevelNamesMapping()[log_level.name]
    set_up_logging(log_format is LogFormat.JSON, level)
    options = Options(
        namespace=namespace,
        scheduler_names=scheduler_name or DEFAULT_SCHEDULER_NAMES,
        configmaps=configmap or DEFAULT_CONFIGMAPS,
        elect_leader=leader_election,
        owner=owner,
        pool=pool,
        is_dry_run=dry_run,
    )
    raise typer.Exit(run_scheduler(options, kubeconfig, addresses, level))
