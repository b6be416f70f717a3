"""Where the pods are that other pods care about. Binds in flight count like running pods."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Protocol, TypeVar

from scheduler.model.labels import Labels, PodSelector, matches
from scheduler.model.objects import Pod
from scheduler.model.shape import Stance, Token
from scheduler.nodes.failure import Change
from scheduler.nodes.label_index import PodIndex, SelectorIndex
from scheduler.nodes.table import Host
from scheduler.nodes.topology import Tally, Topology

K = TypeVar("K", bound=Hashable)

_NO_LABELS: Labels = {}


class Occupant(Protocol):
    @property
    def pod(self) -> Pod: ...
    @property
    def host(self) -> Host: ...


class Neighbours:
    def __init__(
        self,
        occupants: Mapping[str, Occupant],
        topology: Topology,
        announce: Callable[[Hashable], None],
    ) -> None:
        self._occupants = occupants
        self._topology = topology
        self._announce = announce
        self.namespace_labels: dict[str, Labels] = {}
        self._pods = PodIndex(lambda: (occupant.pod for occupant in occupants.values()))
        # From the first selector on, since building the index again would scan every pod.
        self.is_indexed = False
        # The pods that each selector matches, for as long as one of our pods has that selector.
        self.selected: dict[PodSelector, Tally] = {}
        self._selected_index = SelectorIndex()
        self._users: Counter[PodSelector] = Counter()
        # The pods that take each stance, by the stance's selector.
        self.stances: dict[PodSelector, dict[Stance, Tally]] = {}
        self._stance_index = SelectorIndex()
        self.tokens: dict[Token, Tally] = {}

    def exchange(self, old: Iterable[PodSelector], new: Iterable[PodSelector]) -> None:
        """Keep the new selectors counted in place of the old."""
        for selector in new:
            self.retain(selector)
        for selector in old:
            self.release(selector)

    def retain(self, selector: PodSelector) -> None:
        self._users[selector] += 1
        if selector in self.selected:
            return
        self.is_indexed = True
        tally = self.selected[selector] = Tally()
        self._selected_index.add(selector)
        for uid in self._pods.candidates(selector):
            occupant = self._occupants[uid]
            if self.selects(selector, occupant.pod):
                tally.add(occupant.host, 1)

    def release(self, selector: PodSelector) -> None:
        self._users[selector] -= 1
        if not self._users[selector]:
            del self._users[selector]
            self._topology.forget(self.selected.pop(selector))
            self._selected_index.remove(selector)
            self._drop_empty_index()

    def count(self, pod: Pod, host: Host, change: int) -> None:
        """A pod has come to a node (1) or left it (-1)."""
        if self.is_indexed:
            (self._pods.add if change > 0 else self._pods.remove)(pod)
            self._drop_empty_index()
        if self.selected:
            self._count_selected(self._selecting(pod), host, change)
        if pod.presence is None:
            return
        for token in pod.presence.tokens:
            self._count_in(self.tokens, token, host, change)
        for stance in pod.presence.stances:
            selector = stance.selector
            if selector not in self.stances:
                self.stances[selector] = {}
                self._stance_index.add(selector)
            self._count_in(self.stances[selector], stance, host, change)
            if not self.stances[selector]:
                del self.stances[selector]
                self._stance_index.remove(selector)

    def stances_on(self, pod: Pod) -> Iterator[tuple[Stance, Tally]]:
        """Those that placed pods take towards this one."""
        for selector in self._stance_index.candidates(pod):
            if self.selects(selector, pod):
                yield from self.stances[selector].items()

    def relabel_pod(self, old: Pod, new: Pod, host: Host) -> None:
        """The pod stays on its node. It may also have begun terminating."""
        if self.is_indexed and (old.labels, old.terminating) != (new.labels, new.terminating):
            self._pods.remove(old)
            self._pods.add(new)
            self._recount(self._selecting(old), self._selecting(new), host)

    def relabel_namespace(self, name: str, labels: Labels) -> None:
        uids = self._pods.in_namespace(name) if self.selected else ()
        moved = [self._occupants[uid] for uid in uids]
        before = [self._selecting(occupant.pod) for occupant in moved]
        if labels:
            self.namespace_labels[name] = labels
        else:
            self.namespace_labels.pop(name, None)
        for occupant, selectors in zip(moved, before, strict=True):
            self._recount(selectors, self._selecting(occupant.pod), occupant.host)
        self._announce((Change.NAMESPACE, name))

    def selects(self, selector: PodSelector, pod: Pod) -> bool:
        return (
            not (pod.terminating and selector.skips_terminating)
            and matches(selector.requirements, pod.labels)
            and self.covers(selector, pod.namespace)
        )

    def covers(self, selector: PodSelector, namespace: str) -> bool:
        return selector.covers(namespace, self.namespace_labels.get(namespace, _NO_LABELS))

    def _drop_empty_index(self) -> None:
        if not (self.selected or self._occupants):
            self._pods.by_key.clear()
            self.is_indexed = False

    def _selecting(self, pod: Pod) -> list[PodSelector]:
        return [each for each in self._selected_index.candidates(pod) if self.selects(each, pod)]

    def _recount(self, before: list[PodSelector], after: list[PodSelector], host: Host) -> None:
        """Selectors that match the pod as before are left alone, and so wake nobody."""
        kept = set(before).intersection(after)
        self._count_selected([each for each in before if each not in kept], host, -1)
        self._count_selected([each for each in after if each not in kept], host, 1)

    def _count_selected(self, selectors: list[PodSelector], host: Host, change: int) -> None:
        for selector in selectors:
            self.selected[selector].add(host, change)
            self._announce((Change.MORE if change > 0 else Change.FEWER, selector))

    def _count_in(self, tallies: dict[K, Tally], key: K, host: Host, change: int) -> None:
        if key not in tallies:
            tallies[key] = Tally()
        tallies[key].add(host, change)
        if change < 0:
            self._announce((Change.FEWER, key))
            if not tallies[key].by_host:
                self._topology.forget(tallies.pop(key))
