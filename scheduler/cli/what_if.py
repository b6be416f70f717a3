"""Runs `snapshot` and `plan`, and holds what `simulate` shares with them."""

import io
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.session import Finder, Session
from scheduler.cli.client.target import Target
from scheduler.cli.commands.options import DEFAULT_CONFIGMAPS, DEFAULT_SCHEDULER_NAMES
from scheduler.cli.views import outcomes
from scheduler.cli.views.output import tell
from scheduler.cli.views.text import Look, counted
from scheduler.config.settings import read_settings
from scheduler.engine.metering import HistoryFound
from scheduler.engine.state import State
from scheduler.kube import state
from scheduler.kube.json_struct import Json
from scheduler.kube.saved_history import unpack_history
from scheduler.kube.schema import ConfigMapJson, Metadata
from scheduler.kube.selectors import parse_selector
from scheduler.simulator.configs import changed_config, choose_config
from scheduler.simulator.errors import InputError
from scheduler.simulator.files import Item, read_files
from scheduler.simulator.outcome import play
from scheduler.simulator.reader import Reader
from scheduler.simulator.world import World

_PROBLEMS_SHOWN = 20


class _Header(Json, frozen=True):
    scheduler_names: tuple[str, ...] = ()
    config_maps: tuple[str, ...] = ()


@dataclass(frozen=True)
class Setup:
    scheduler_names: Sequence[str] = ()
    configmaps: Sequence[str] = ()
    node_selector: str | None = None
    seconds: float = math.inf

    def completed(self, items: Iterable[Item] = ()) -> "Setup":
        """What the options leave open comes from a snapshot, or else is the default."""
        found = (i for i in items if i.kind == "Snapshot" and i.api_version == "fairlead/v1")
        header = _Header()
        for item in found:
            try:
                header = msgspec.json.decode(item.text, type=_Header)
            except msgspec.DecodeError as error:
                raise InputError(f"{item.source}: the Snapshot cannot be read: {error}") from None
        names = self.scheduler_names or header.scheduler_names or DEFAULT_SCHEDULER_NAMES
        configmaps = self.configmaps or header.config_maps or DEFAULT_CONFIGMAPS
        return replace(self, scheduler_names=names, configmaps=configmaps)

    def read(self, world: World, items: Iterable[Item]) -> World:
        try:
            pool = () if self.node_selector is None else parse_selector(self.node_selector)
        except ValueError as error:
            raise CommandError(f"--node-selector: {error}") from None
        Reader(world, self.scheduler_names, pool).read(items)
        _restore_history(world)
        return world


def _restore_history(world: World) -> None:
    saved = world.configmaps.get(state.NAME)
    if saved and (packed := saved.binary_data.get(state.HISTORY_KEY)):
        try:
            world.events.append(HistoryFound(unpack_history(packed)[1]))
        except ValueError as error:
            world.problems.append(f"The usage history in {state.NAME} is left out: {error}")


@contextmanager
def input_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise CommandError(str(error)) from None


def snapshot(target: Target, setup: Setup, file: Path | None) -> None:
    """Nothing is written unless all was read."""
    items = _list_cluster(target, setup.completed().configmaps)
    lines = b",\n".join(bytes(item.text) for item in items)
    text = b'{"apiVersion":"v1","kind":"List","items":[\n%b\n]}\n' % lines
    if file:
        file.write_bytes(text)
    else:
        sys.stdout.buffer.write(text)
    pods, nodes = (sum(item.kind == kind for item in items) for kind in ("Pod", "Node"))
    tell(f"Saved {counted(pods, 'pod')} and {counted(nodes, 'node')}.")


def plan(target: Target, names: Sequence[str], setup: Setup, as_json: bool) -> None:
    files = read_files(names)
    if files.trace:
        raise CommandError(f"{files.trace.name} is a trace. Give it to `fairlead simulate`.")
    if target.server:
        live, setup = _ask_scheduler(target, setup)
    else:
        items = _list_cluster(target, setup.completed().configmaps)
        setup = setup.completed(items)
        live = setup.read(World(), items)
    current = choose_config(setup.configmaps, live.configmaps, (), live.problems)
    warn(live)
    changed = setup.read(replace(live.fork(), problems=files.problems), files.items)
    config = changed_config(
        setup.configmaps, live.configmaps, changed.configmaps, files.queue_files, current
    )
    warn(changed)
    if changed.problems:
        raise CommandError("The change cannot be read whole, so no plan was made.")
    without = play(live.cluster(current), setup.seconds)
    outcome = play(changed.cluster(config, before=current), setup.seconds, changed.aside)
    if as_json:
        print_json(outcome, changed, {"withoutChange": without})
    else:
        print_lines(outcomes.plan(outcome, without).lines(Look.of_stdout()))


def _list_cluster(target: Target, configmaps: Sequence[str]) -> list[Item]:
    from scheduler.cli.client.lister import Lister

    lister = Lister(target)
    items = [
        Item("the cluster", each["apiVersion"], each["kind"], msgspec.json.encode(each))
        for each in lister.objects(configmaps)
    ]
    if all(item.kind != "ConfigMap" for item in items):
        tell(
            f"warning: namespace {lister.namespace} has none of Fairlead's ConfigMaps, so the "
            "default config applies. If Fairlead runs elsewhere, give --scheduler-namespace."
        )
    return items


def _ask_scheduler(target: Target, setup: Setup) -> tuple[World, Setup]:
    with closing(Session(Finder(target, tell))) as session:
        status, config = session.get("/fairlead/status"), session.get("/fairlead/config")
        if status["stale"] or not config["exists"]:
            cause = "; ".join(status["stale"]) or config["error"]
            raise CommandError(f"The scheduler has no complete view to plan from: {cause}")
        try:
            world = World.of(msgspec.convert(session.get("/fairlead/state"), State))
        except msgspec.ValidationError:
            version = status["version"]
            raise CommandError(f"Use the command of the scheduler's release, {version}.") from None
    names = setup.scheduler_names or status["schedulerNames"]
    setup = replace(setup, scheduler_names=names).completed()
    settings = read_settings(config["settings"]).settings
    data = config["settings"] | ({settings.queue_key: config["text"]} if settings else {})
    source = config["source"] or setup.configmaps[0]
    world.configmaps[source] = ConfigMapJson(Metadata(source), data)
    if source not in setup.configmaps:
        setup = replace(setup, configmaps=(*setup.configmaps, source))
    return world, setup


def warn(world: World) -> None:
    for problem in world.problems[:_PROBLEMS_SHOWN]:
        tell(f"warning: {problem}")
    if (more := len(world.problems) - _PROBLEMS_SHOWN) > 0:
        tell(f"warning: {more:,} more, which -o json lists")
    if world.skipped:
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(world.skipped.items()))
        tell(f"Skipped kinds that are not simulated: {kinds}.")


def print_json(outcome: msgspec.Struct, world: World, more: dict[str, Any]) -> None:
    notes = {"skipped": dict(world.skipped), "problems": world.problems}
    text = msgspec.json.encode(msgspec.structs.asdict(outcome) | more | notes)
    shown = msgspec.json.format(text).decode()
    if not shown.isascii():
        # A terminal would obey some of these.
        shown = re.sub(r"[^\x00-\x7e]+", lambda found: json.dumps(found[0])[1:-1], shown)
    print(shown, flush=True)


def print_lines(lines: list[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print("\n".join(lines), flush=True)
