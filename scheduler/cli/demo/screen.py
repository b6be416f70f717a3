"""The demo's output: colours and bars on a terminal, plain ASCII in a pipe."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from scheduler.cli.demo.scenario import CONFIGMAP, NAMESPACE
from scheduler.cli.demo.snapshot import Cluster, DemoPod, millicores_in_use
from scheduler.model.refusal import Why
from scheduler.model.resources import CPU, format_amount

_WIDEST = 100
_COLOURS = ("cyan", "magenta", "green")


class Screen:
    def __init__(self) -> None:
        self._console = console = Console(highlight=False, markup=False)
        console.width = min(console.width, _WIDEST)
        self._is_fancy = console.is_terminal and console.encoding.startswith("utf")

    def say(self, text: str) -> None:
        self._print(Text(text))

    def heading(self, text: str) -> None:
        self._console.print()
        self._print(Text(text, "bold"))

    def shares(self, cluster: Cluster, pods: list[DemoPod]) -> None:
        table = _table("Queue", "Guaranteed", "Max", "Asked", "Got", "", numbers=range(1, 5))
        full = "█" if self._is_fancy else "#"
        lacking = "░" if self._is_fancy else "."
        for (path, queue), colour in zip(cluster.queues.items(), _COLOURS, strict=True):
            own = [pod for pod in pods if pod.queue == path]
            asked, got = sum(pod.millicores for pod in own), millicores_in_use(own)
            amounts = (
                queue.resources.guaranteed.get(CPU),
                queue.resources.max.get(CPU),
                asked,
                got,
            )
            bar = Text(full * (got // 1000) + lacking * ((asked - got) // 1000), colour)
            table.add_row(Text(path, colour), *map(_cores, amounts), bar)
        self._console.print()
        self._print(table, indent=2)

    def jobs(self, cluster: Cluster, pods: list[DemoPod], earlier: list[DemoPod] | None) -> None:
        table = _table("Queue", "Job", "User", "Running", "Waiting", numbers=[3])
        for path, colour in zip(cluster.queues, _COLOURS, strict=True):
            for job, user in dict.fromkeys((p.job, p.user) for p in pods if p.queue == path):
                own = [pod for pod in pods if pod.job == job]
                running = sum(pod.is_running for pod in own)
                count = Text(str(running))
                if earlier:
                    before = sum(pod.is_running for pod in earlier if pod.job == job)
                    if before != running:
                        count = Text(f"{before} -> {running}", "bold")
                reasons = Counter(pod.reason for pod in own if not pod.is_running)
                waiting = ", ".join(f"{number} {reason}" for reason, number in reasons.items())
                table.add_row(Text(path, colour), job, user, count, Text(waiting or "-", "yellow"))
        self._console.print()
        self._print(table, indent=2)

    def reasons(self, pods: list[DemoPod]) -> None:
        causes: dict[tuple[str, str], dict[str, None]] = {}
        for pod in pods:
            if not pod.is_running:
                causes.setdefault((pod.reason, pod.message), {})[pod.job] = None
        for (reason, message), jobs in sorted(causes.items()):
            note = " (asks an autoscaler for a node)" if reason == Why.NO_NODE else ""
            self._print(Text.assemble((reason, "yellow"), f": {', '.join(jobs)}", (note, "dim")), 2)
            self._print(Text(message), indent=4)

    def invitation(self, kubeconfig: Path, kubectl: Path, url: str) -> None:
        self.heading("The cluster stays up until Ctrl-C")
        self._verbatim(
            f"dashboard   {url}",
            f"metrics     {url}metrics",
            f"kubeconfig  {kubeconfig}",
            f"kubectl     {kubectl}",
        )
        self.heading("Try this in another terminal")
        self._verbatim(
            f"export KUBECONFIG={shlex.quote(str(kubeconfig))}",
            f"alias kubectl={shlex.quote(shlex.quote(str(kubectl)))}",
            f"alias fairlead={shlex.quote(shlex.join([sys.executable, '-P', '-m', 'scheduler']))}",
            "fairlead queues",
            "fairlead apps",
            "fairlead users",
            "fairlead why backfill",
            "fairlead why vision-0",
            "kubectl label nodes --all accelerator=gpu",
            "kubectl delete pods -l yunikorn.apache.org/app-id=sweep",
            f"kubectl -n {NAMESPACE} edit configmap {CONFIGMAP}",
            f"curl -s {url}metrics | grep fairlead_queue_allocated",
        )

    def _verbatim(self, *lines: str) -> None:
        """Never wrapped, so that each line can be copied."""
        for line in lines:
            self._console.print(f"  {line}", soft_wrap=True)

    def _print(self, content: Text | Table, indent: int = 0) -> None:
        # rich pads lines with spaces, which show in a file and wrap in a narrowed window.
        for segments in self._console.render_lines(Padding.indent(content, indent), pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self._console.print(line)


def _table(*headers: str, numbers: Iterable[int]) -> Table:
    table = Table(*headers, box=None, pad_edge=False, header_style="dim")
    for index in numbers:
        table.columns[index].justify = "right"
    return table


def _cores(millicores: int | None) -> str:
    return "-" if millicores is None else format_amount(CPU, millicores)
