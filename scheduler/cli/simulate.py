"""Runs `simulate` on manifests or a trace, with one config or two."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scheduler.cli.client.errors import CommandError
from scheduler.cli.views import outcomes, traces
from scheduler.cli.views.output import tell
from scheduler.cli.views.sheets import Summary
from scheduler.cli.views.text import Look
from scheduler.cli.what_if import Setup, print_json, print_lines, warn
from scheduler.engine.engine import Configured
from scheduler.simulator.configs import changed_config, choose_config
from scheduler.simulator.files import Files, read_files
from scheduler.simulator.machines import node_items
from scheduler.simulator.outcome import Outcome, play
from scheduler.simulator.traces.figures import Result, play_trace
from scheduler.simulator.traces.jobs import Trace
from scheduler.simulator.world import World


@dataclass(frozen=True)
class Simulation:
    names: Sequence[str]
    setup: Setup
    other: str | None = None
    nodes: Sequence[str] = ()
    as_json: bool = False
    html: Path | None = None

    def run(self) -> None:
        self._check_html()
        files = read_files(self.names)
        setup, trace = self.setup.completed(files.items), self._add_nodes(files)
        world = setup.read(World(problems=files.problems), files.items)
        files.items.clear()
        configs = [
            choose_config(setup.configmaps, world.configmaps, files.queue_files, world.problems)
        ]
        if self.other:
            configs.append(_other_config(self.other, setup, world, configs[0]))
        warn(world)
        if trace:
            self._play_trace(trace, world, configs)
        else:
            self._play_manifests(world, configs)

    def _check_html(self) -> None:
        """Before a run that may take an hour."""
        if self.html and self.html.suffix.lower() not in (".html", ".htm"):
            raise CommandError(f"--html {self.html}: the name must end in .html")
        if self.html and not self.html.parent.is_dir():
            raise CommandError(f"--html {self.html}: there is no folder {self.html.parent}")

    def _add_nodes(self, files: Files) -> Trace | None:
        files.items += node_items("--nodes", self.nodes)
        trace = files.trace
        if trace and trace.nodes and all(item.kind != "Node" for item in files.items):
            files.items += node_items(f"The header of {trace.name}", [trace.nodes])
        return trace

    def _play_manifests(self, world: World, configs: list[Configured]) -> None:
        found = [play(world.cluster(each), self.setup.seconds, world.aside) for each in configs]
        # Collecting the engines at exit would take a tenth of the whole run.
        gc.freeze()
        summary = partial(outcomes.comparison if self.other else outcomes.simulation, *found)
        self._print(found, world, summary)
        if self.html:
            from scheduler.cli.views import plots, report

            given = self.names, self.other, summary(), plots.of_outcomes(found), world.problems
            _save(self.html, report.page(*given))

    def _play_trace(self, trace: Trace, world: World, configs: list[Configured]) -> None:
        # Jobs come and go, and what the engine keeps for each has cycles.
        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()
        with _progress(len(trace.jobs) * len(configs)) as advance:
            found = [play_trace(world, c, trace, self.setup.seconds, advance) for c in configs]
        summary = partial(traces.summary, found)
        self._print(found, world, summary)
        if self.html:
            from scheduler.cli.views import plots, report

            given = self.names, self.other, summary(), plots.of_traces(found), world.problems
            _save(self.html, report.page(*given))

    def _print(
        self, found: Sequence[Outcome | Result], world: World, summary: Callable[[], Summary]
    ) -> None:
        if self.as_json:
            print_json(found[0], world, {"compared": found[1]} if self.other else {})
        else:
            print_lines(summary().lines(Look.of_stdout()))


def _other_config(name: str, setup: Setup, world: World, config: Configured) -> Configured:
    given = read_files([name])
    changed = setup.read(World(problems=given.problems), given.items)
    if not given.queue_files and changed.configmaps.keys().isdisjoint(setup.configmaps):
        raise CommandError(f"{name} is neither a queue file nor one of Fairlead's ConfigMaps.")
    return changed_config(
        setup.configmaps, world.configmaps, changed.configmaps, given.queue_files, config
    )


@contextmanager
def _progress(jobs: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield partial(bar.advance, bar.add_task("Jobs ended", total=jobs))


def _save(file: Path, page: str) -> None:
    file.write_text(page, "utf-8")
    tell(f"Saved the report as {file}.")
