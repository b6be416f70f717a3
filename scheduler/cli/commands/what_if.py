"""`fairlead simulate`, `snapshot` and `plan`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from scheduler.cli.client.target import Target
from scheduler.cli.commands.asking import asking, plain_ending
from scheduler.cli.commands.options import ConfigMaps, Kubeconfig, SchedulerNames, object_name
from scheduler.cli.tuning import prepare_for_imports


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o")]
Files = Annotated[
    list[str],
    typer.Option(
        "--filename",
        "-f",
        metavar="FILE...",
        help="Manifests or a queue file, as YAML or JSON. A folder, or - for standard input.",
    ),
]
MoreFiles = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="FILE")]
NodeSelector = Annotated[
    str | None, typer.Option(metavar="SELECTOR", help="As given to `fairlead run`.")
]
Until = Annotated[
    float | None,
    typer.Option(
        min=0,
        metavar="SECONDS",
        help="Stop the virtual clock after this long.",
        show_default="when nothing more can change",
    ),
]


def simulate(
    files: Files,
    more_files: MoreFiles = None,
    output: Output = Format.TABLE,
    compare: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Another queue file or ConfigMap, to show side by side."),
    ] = None,
    nodes: Annotated[
        list[str] | None,
        typer.Option(metavar="COUNT:SIZE", help="Add nodes, such as 32:cpu=16,memory=64Gi,gpu=4."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save a report with plots.")
    ] = None,
    until: Until = None,
    scheduler_name: SchedulerNames = None,
    configmap: ConfigMaps = None,
    node_selector: NodeSelector = None,
) -> None:
    """Run the scheduler on manifests, a snapshot or a trace (CSV or SWF), with no cluster."""
    prepare_for_imports()
    from scheduler.cli import what_if
    from scheduler.cli.simulate import Simulation

    setup = what_if.Setup(scheduler_name or (), configmap or (), node_selector, _or_ever(until))
    with plain_ending(), what_if.input_errors():
        names = [*files, *(more_files or ())]
        Simulation(names, setup, compare, nodes or (), output is Format.JSON, html).run()


def snapshot(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Annotated[str | None, typer.Option(help="Default: the current one.")] = None,
    scheduler_namespace: Annotated[
        str | None,
        typer.Option(callback=object_name, help="Holds the ConfigMaps. Default: the Lease's."),
    ] = None,
    configmap: ConfigMaps = None,
) -> None:
    """Save what scheduling reads of a cluster, as input for `simulate`."""
    prepare_for_imports()
    from scheduler.cli import what_if

    target = Target(kubeconfig=kubeconfig, context=context, scheduler_namespace=scheduler_namespace)
    with plain_ending():
        what_if.snapshot(target, what_if.Setup(configmaps=configmap or ()), file)


@asking
def plan(
    target: Target,
    files: Files,
    more_files: MoreFiles = None,
    output: Output = Format.TABLE,
    until: Until = None,
    scheduler_name: SchedulerNames = None,
    configmap: ConfigMaps = None,
    node_selector: NodeSelector = None,
) -> None:
    """Show what a new queue file or a workload would do to the live cluster. Changes nothing."""
    prepare_for_imports()
    from scheduler.cli import what_if

    setup = what_if.Setup(scheduler_name or (), configmap or (), node_selector, _or_ever(until))
    with what_if.input_errors():
        what_if.plan(target, [*files, *(more_files or ())], setup, output is Format.JSON)


def _or_ever(seconds: float | None) -> float:
    return math.inf if seconds is None else seconds
