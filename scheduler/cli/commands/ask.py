"""The commands that ask a running scheduler."""

import re
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.target import Target
from scheduler.cli.commands import completion
from scheduler.cli.commands.asking import (
    Format,
    Limit,
    Namespace,
    Output,
    PartOfName,
    Resources,
    Watch,
    asking,
)

if TYPE_CHECKING:
    from scheduler.cli.views.output import View


@asking
def why(
    target: Target,
    subject: Annotated[
        str,
        typer.Argument(
            metavar="POD|APP|KIND/NAME",
            autocompletion=completion.subjects,
            help="For example train-0, app/spark-42, job/nightly or deployment/web.",
        ),
    ],
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="KIND NAME is the same as KIND/NAME.")
    ] = None,
    namespace: Namespace = None,
    output: Output = Format.TABLE,
    watch: Watch = False,
) -> None:
    """Tell why a pod, an app or a job waits, and what would start it."""
    from scheduler.cli.views.why import view

    whole = subject if name is None else f"{subject}/{name}"
    if not (parts := re.fullmatch("(?:([A-Za-z][A-Za-z0-9.]*)/)?([^/].*)(?<!/)", whole, re.DOTALL)):
        raise CommandError(f"{whole!r} is not POD, APP or KIND/NAME.")
    shown = view(namespace or _own_namespace(target), parts[1] or "", parts[2])
    try:
        _show(shown, target, output, watch)
    except CommandError as error:
        # Answers write apps as NAMESPACE/ID, which here would be KIND/NAME.
        if namespace or not str(error).startswith("Fairlead finds no"):
            raise
        raise CommandError(f"{error} Choose a namespace with -n.") from None


@asking
def queues(
    target: Target,
    queue: Annotated[
        str | None,
        typer.Argument(autocompletion=completion.queues, help="Only this one and those below it."),
    ] = None,
    resource: Resources = None,
    output: Output = Format.TABLE,
    watch: Watch = False,
) -> None:
    """Show the queue tree, with usage against max or guarantee."""
    from scheduler.cli.views.queues import view

    _show(view(queue, resource or ["cpu"]), target, output, watch, resources=resource)


@asking
def apps(
    target: Target,
    text: PartOfName = None,
    namespace: Namespace = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")
    ] = False,
    queue: Annotated[
        str | None,
        typer.Option(autocompletion=completion.queues, help="Only in this queue or below it."),
    ] = None,
    user: Annotated[str | None, typer.Option(help="Only with pods of this user.")] = None,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only with pods in line.")] = False,
    resource: Resources = None,
    limit: Limit = None,
    output: Output = Format.TABLE,
    watch: Watch = False,
) -> None:
    """List apps, with what they hold and why their pods wait."""
    from scheduler.cli.views.apps import view

    namespace = None if all_namespaces else namespace or _own_namespace(target)
    filters = {"q": text, "queue": queue, "user": user, "waiting": waiting}
    _show(view(namespace, filters, resource), target, output, watch, limit, resource)


@asking
def users(
    target: Target,
    text: PartOfName = None,
    resource: Resources = None,
    limit: Limit = None,
    output: Output = Format.TABLE,
    watch: Watch = False,
) -> None:
    """List users and groups, with their usage against their limits."""
    from scheduler.cli.views.users import view

    _show(view(text, resource), target, output, watch, limit, resource)


@asking
def usage(
    target: Target,
    text: PartOfName = None,
    by_user: Annotated[bool, typer.Option("--users", help="By user, not by queue.")] = False,
    resource: Resources = None,
    limit: Limit = None,
    output: Output = Format.TABLE,
    watch: Watch = False,
) -> None:
    """List the resource-hours that queues or users have had."""
    from scheduler.cli.views.usage import view

    _show(view(by_user, text, resource), target, output, watch, limit, resource)


@asking
def nodes(
    target: Target,
    text: PartOfName = None,
    resource: Resources = None,
    limit: Limit = None,
    output: Output = Format.TABLE,
    watch: Watch = False,
) -> None:
    """List nodes, with what the pods of all schedulers request of them."""
    from scheduler.cli.views.nodes import view

    _show(view(text, resource), target, output, watch, limit, resource)


@asking
def dashboard(
    target: Target,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1.", show_default="a free one")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open it in the default browser.")] = True,
) -> None:
    """Open the dashboard, and stay connected to the leader until Ctrl-C."""
    from scheduler.cli.client.session import Finder
    from scheduler.cli.views.dashboard import serve_dashboard
    from scheduler.cli.views.output import tell

    serve_dashboard(Finder(target, tell), port, browser)


def _own_namespace(target: Target) -> str:
    from scheduler.cli.client.kubeconfig import default_namespace

    return default_namespace(target)


def _show(
    view: "View",
    target: Target,
    form: Format,
    watch: bool,
    limit: int | None = None,
    resources: list[str] | None = None,
) -> None:
    from scheduler.cli.client.session import Finder, Session
    from scheduler.cli.views.output import show, tell
    from scheduler.cli.views.queues import check_resources

    with closing(Session(Finder(target, tell))) as session:
        if resources:
            check_resources(session, resources)
        show(view, session, form, watch, limit)
