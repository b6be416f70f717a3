"""`fairlead webhook`."""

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
    SchedulerNames,
    address,
    object_name,
)
from scheduler.cli.tuning import prepare_for_imports


def patterns(texts: list[str] | None) -> list[str] | None:
    import re2

    quiet = re2.Options()
    quiet.log_errors = False
    for text in texts or ():
        try:
            re2.compile(text, quiet)
        except re2.error:
            raise typer.BadParameter(f"{text!r} is not an RE2 regular expression") from None
    return texts


def _trusted(whose: str) -> typer.models.OptionInfo:
    text = f"Matches the whole name of {whose} may submit for others. Repeatable."
    option: typer.models.OptionInfo = typer.Option(metavar="REGEX", callback=patterns, help=text)
    return option


def webhook(
    kubeconfig: Kubeconfig = None,
    namespace: Annotated[
        str,
        typer.Option(
            "--namespace", "-n", callback=object_name, help="Holds the ConfigMaps and the Secret."
        ),
    ] = "fairlead",
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Serves the API server, over TLS.")
    ] = "127.0.0.1:9443",
    metrics_listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serves probes and metrics, e.g. :9091."),
    ] = None,
    scheduler_name: SchedulerNames = None,
    configmap: ConfigMaps = None,
    trusted_user: Annotated[list[str] | None, _trusted("a user who")] = None,
    trusted_group: Annotated[list[str] | None, _trusted("a group whose members")] = None,
    secret: Annotated[
        str, typer.Option(callback=object_name, help="The Secret that holds the certificate.")
    ] = "fairlead-webhook",
    configuration: Annotated[
        str, typer.Option(callback=object_name, help="The name of both webhook configurations.")
    ] = "zz-fairlead",
    issue_certificate: Annotated[
        bool, typer.Option(help="Switch it off where cert-manager fills the Secret and bundles.")
    ] = True,
    log_format: LogFormat = LogFormat.TEXT,
    log_level: LogLevel = LogLevel.INFO,
) -> None:
    """Stamp submitters on pods and check the ConfigMaps, until SIGTERM or Ctrl-C.

    It listens only once the chart's Secret and webhook configurations exist.
    """
    served = address(listen, "--listen")
    probes = address(metrics_listen, "--metrics-listen") if metrics_listen else None

    prepare_for_imports()
    from scheduler.cli.logs import set_up_logging
    from scheduler.cli.webhook import run_webhook
    from scheduler.kube.admission.service import Options
    from scheduler.kube.admission.stamps import Trust

    set_up_logging(log_format is LogFormat.JSON, logging.getLevelNamesMapping()[log_level.name])
    options = Options(
        namespace=namespace,
        address=served,
        scheduler_names=scheduler_name or DEFAULT_SCHEDULER_NAMES,
        configmaps=configmap or DEFAULT_CONFIGMAPS,
        trust=Trust(trusted_user or (), trusted_group or ()),
        secret=secret,
        configuration=configuration if issue_certificate else None,
    )
    raise typer.Exit(run_webhook(options, kubeconfig, probes))
