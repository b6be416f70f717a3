"""Names for the shell to complete. A failure gives none, and prints nothing."""

import re
import signal
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import typer

from scheduler.cli.client.errors import CommandError

if TYPE_CHECKING:
    from scheduler.cli.client.session import Session
    from scheduler.cli.client.target import Target

_MOST = 200
_PATIENCE_SECONDS = 3
# App ids are anybody's text, and some shells evaluate what they are handed.
_HARMLESS = re.compile(r"[A-Za-z0-9_.@/:-]+")

Source = Callable[["Session", "Target", dict[str, Any], str], Iterable[str]]


def _give_up(*_: object) -> None:
    raise SystemExit


def _completer(source: Source) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from scheduler.cli.client.session import Finder, Session
        from scheduler.cli.commands.asking import target_of

        signal.signal(signal.SIGALRM, _give_up)
        signal.alarm(_PATIENCE_SECONDS)
        try:
            target = target_of(ctx.params)
            session = Session(Finder(target, warn=lambda _: None))
            names = set(source(session, target, ctx.params, incomplete))
        except CommandError:
            return []
        return sorted(n for n in names if n.startswith(incomplete) and _HARMLESS.fullmatch(n))

    return complete


@_completer
def contexts(_: "Session", target: "Target", *__: Any) -> Iterable[str]:
    from scheduler.cli.client.kubeconfig import contexts_in, read_files

    return map(str, contexts_in(read_files(target.kubeconfig)))


@_completer
def queues(session: "Session", *_: Any) -> Iterable[str]:
    from scheduler.cli.views.queues import view, walk

    return (queue["queuename"] for queue, _ in walk(view(None, ()).fetch(session, None).data))


@_completer
def resources(session: "Session", *_: Any) -> Iterable[str]:
    from scheduler.cli.views.queues import known_resources

    return known_resources(session)


@_completer
def subjects(session: "Session", target: "Target", given: Any, typed: str) -> Iterable[str]:
    """The apps that wait, and their waiting pods."""
    from scheduler.cli.client.kubeconfig import default_namespace
    from scheduler.cli.views.apps import PATH

    namespace = given.get("namespace") or default_namespace(target)
    kind, slash, _ = typed.rpartition("/")
    for app in session.page(PATH, namespace=namespace, waiting="true", limit=_MOST).items:
        if kind in ("", "app"):
            yield kind + slash + app["applicationID"]
        for ask in app.get("requests", ()) if kind in ("", "pod") else ():
            yield kind + slash + ask["allocationTags"]["kubernetes.io/meta/podName"]
