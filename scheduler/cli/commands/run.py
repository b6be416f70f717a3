"""`fairlead run`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from scheduler.cli.commands.options import (
    DEFAULT_ADDRESS,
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
        list[str] | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Serves everything. Beyond loopback, callers need a Kubernetes token. Repeatable.",
            show_default=DEFAULT_ADDRESS,
        ),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(help="With --tls-key, --listen beyond loopback speaks HTTPS.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The key of --tls-cert.")] = None,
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
    pod: Annotated[
        str | None,
        typer.Option(
            callback=object_name, help="This replica's own pod, which is labelled while it leads."
        ),
    ] = None,
    log_format: LogFormat = LogFormat.TEXT,
    log_level: LogLevel = LogLevel.INFO,
) -> None:
    """Schedule pods until SIGTERM or Ctrl-C."""
    addresses = [address(each, "--listen") for each in listen or [DEFAULT_ADDRESS]]
    metrics = address(metrics_listen, "--metrics-listen") if metrics_listen else None
    if bool(tls_cert) != bool(tls_key):
        raise typer.BadParameter("give both or neither", param_hint="--tls-cert and --tls-key")

    prepare_for_imports()
    from scheduler.cli.listeners import Listeners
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
    listeners = Listeners(addresses, metrics, (tls_cert, tls_key) if tls_cert and tls_key else None)
    options = Options(
        namespace=namespace,
        scheduler_names=scheduler_name or DEFAULT_SCHEDULER_NAMES,
        configmaps=configmap or DEFAULT_CONFIGMAPS,
        elect_leader=leader_election,
        owner=owner,
        pool=pool,
        is_dry_run=dry_run,
        pod=pod,
        address=listeners.loopback,
    )
    raise typer.Exit(run_scheduler(options, kubeconfig, listeners, level))
