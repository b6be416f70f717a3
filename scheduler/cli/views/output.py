"""Prints a view once, or again and again."""

import io
import json
import select
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.session import Page, Session
from scheduler.cli.commands.asking import Format
from scheduler.cli.views.text import Look, Style
from scheduler.config.problems import printable

WATCH_SECONDS = 2.0
# A long list is not fetched back to back.
_REST_PER_WORK = 4


class Fetched(NamedTuple):
    # As the REST API sends it.
    data: Any
    # Items that a limit has left out.
    more: int = 0

    @classmethod
    def of(cls, page: Page, order: Callable[[Any], Any]) -> "Fetched":
        return cls(sorted(page.items, key=order), page.total - len(page.items))


@dataclass(frozen=True)
class View:
    # Is given the most items that will be shown, if there is such a limit.
    fetch: Callable[[Session, int | None], Fetched]
    render: Callable[[Any, Look], list[str]]
    if_empty: str = ""


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show(view: View, session: Session, form: Format, watch: bool, limit: int | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    look = Look.of_stdout()
    if not watch:
        _print(view, view.fetch(session, limit), form, look)
    elif look.width and form is Format.TABLE:
        _watch_screen(view, session, limit)
    else:
        _watch_stream(view, session, form, look, limit)


def _print(view: View, fetched: Fetched, form: Format, look: Look) -> None:
    if form is Format.JSON:
        import msgspec

        # The standard library escapes what a terminal would obey, but is slow to indent.
        print(msgspec.json.format(json.dumps(fetched.data)), flush=True)
    elif form is Format.YAML:
        from scheduler.cli.views.as_yaml import as_yaml

        print(as_yaml(fetched.data), end="", flush=True)
    elif lines := view.render(fetched.data, look):
        print("\n".join(lines), flush=True)
    else:
        tell(view.if_empty)
    if fetched.more:
        tell(f"{fetched.more:,} more are beyond --limit.")


def _polls(fetch: Callable[[], Fetched], first: Fetched) -> Iterator[Fetched | CommandError]:
    """Only the first failure ends a watch. A later one may be a failover."""
    latest: Fetched | CommandError = first
    took = 0.0
    while True:
        yield latest
        _pause(max(WATCH_SECONDS, took * _REST_PER_WORK))
        started = time.monotonic()
        try:
            latest, took = fetch(), time.monotonic() - started
        except CommandError as error:
            latest, took = error, 0.0


def _pause(seconds: float) -> None:
    """Ends when the pipe's reader leaves, even if there is nothing new to write."""
    poll = select.poll()
    if not sys.stdout.isatty():
        poll.register(sys.stdout, 0)
    if poll.poll(seconds * 1000):
        raise BrokenPipeError


def _watch_stream(
    view: View, session: Session, form: Format, look: Look, limit: int | None
) -> None:
    shown, told = None, ""
    for latest in _polls(lambda: view.fetch(session, limit), view.fetch(session, limit)):
        if isinstance(latest, CommandError):
            if str(latest) != told:
                tell(told := str(latest))
            continue
        if latest != shown:
            if shown and form is not Format.JSON:
                print("---" if form is Format.YAML else "")
            _print(view, latest, form, look)
        shown, told = latest, ""


def _watch_screen(view: View, session: Session, limit: int | None) -> None:
    def fetch() -> Fetched:
        height = shutil.get_terminal_size().lines
        return view.fetch(session, min(height, limit or height))

    fetched, as_of = fetch(), ""
    with _own_screen():
        for latest in _polls(fetch, fetched):
            look = Look.of_stdout()
            if isinstance(latest, CommandError):
                footer = look.paint(f"Stale since {as_of}. {latest}", Style.BAD)
            else:
                fetched, as_of = latest, time.strftime("%X")
                footer = look.paint(f"As of {as_of}. Ctrl-C ends.", Style.DIM)
            lines = view.render(fetched.data, look) or [look.paint(view.if_empty)]
            room = max(1, shutil.get_terminal_size().lines - 2)
            more = max(0, len(lines) - room) + fetched.more
            frame = [*lines[:room], f"and {more:,} more" if more else "", footer]
            print(
                "\x1b[H" + "\n".join(f"\x1b[2K{line}" for line in frame), end="\x1b[J", flush=True
            )


@contextmanager
def _own_screen() -> Iterator[None]:
    """The alternate screen, on which long lines do not wrap."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print("\x1b[?1049h\x1b[?7l", end="")
        yield
    finally:
        print("\x1b[?7h\x1b[?1049l", end="", flush=True)
