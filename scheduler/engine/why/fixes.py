"""The ways to start an ask that stands in line."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from scheduler.engine.engine import Engine
from scheduler.engine.why.explanation import Change, Fix
from scheduler.engine.why.limit_changes import raise_limits
from scheduler.engine.why.lineup import Lineup, Outlook
from scheduler.engine.why.pod_changes import loosened, seat, smaller, tolerating
from scheduler.engine.why.words import rounded, spoken_all
from scheduler.model.objects import Pod
from scheduler.model.resources import PODS
from scheduler.model.shape import Shape, Toleration
from scheduler.nodes.filters import named_nodes
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask
from scheduler.queues.gang import Want

_HOSTNAME = "kubernetes.io/hostname"
_CORDON = Toleration("node.kubernetes.io/unschedulable", "Exists")


class Fixes:
    def __init__(self, engine: Engine, ask: Ask, wants: Sequence[Want], has_node: bool) -> None:
        """`has_node` tells whether today's nodes would do, if no quota stood in the way."""
        self._engine = engine
        self._fit = engine.fit
        self._ask = ask
        self._wants = wants
        self._has_node = has_node

    def find(self) -> list[Fix]:
        found = list(self._more_quota()) if self._has_node else []
        if not found:
            found = list(self._other_nodes())
        if len(self._wants) == 1 and not self._ask.gang:
            want = self._wants[0]
            if change := smaller(self._fit, want.pod, want.member):
                found.append(Fix(changes=[change]))
        return [fix for fix in found if fix.changes]

    def _more_quota(self) -> Iterator[Fix]:
        outlook = Lineup(self._engine, self._ask, self._wants).outlook()
        if not outlook.overflow:
            yield self._fix(outlook)

    def _other_nodes(self) -> Iterator[Fix]:
        # A member that no node suits says more about the node to add than the others do.
        kinds = {want.pod.shape: want.pod for want in self._wants}.values()
        models = [(pod, _model_for(self._fit, pod)) for pod in list(kinds)[:8]]
        pod, model = next((pair for pair in models if pair[1] is None), models[0])
        if model:
            yield self._add_node(pod, model)
        if len(self._wants) == 1 and not self._has_node:
            yield from self._uncordon(pod)
            yield from self._loosen(self._wants[0])
        # Rules about other pods or volumes may bar a new node just the same.
        if not (model or pod.shape.needs or named_nodes(pod.shape.constraints) is not None):
            yield self._add_node(pod, None)

    def _add_node(self, pod: Pod, model: Host | None) -> Fix:
        outlook = self._with_node_like(pod, model)
        room = {name: rounded(name, n, up=True) for name, n in sorted(outlook.overflow.items())}
        if not room:
            return self._fix(outlook)
        size = spoken_all({name: n for name, n in room.items() if name != PODS} or room)
        text = f"add {size} on nodes {f'like {model.name}' if model else _wanted(pod)}"
        target = model.name if model else ""
        return self._fix(outlook, Change(kind="add-node", text=text, target=target, amounts=room))

    def _uncordon(self, pod: Pod) -> Iterator[Fix]:
        if choice := seat(self._fit, pod, tolerating(pod.shape, [_CORDON])):
            host = choice.host
            outlook = self._with_node_like(pod, host)
            room = outlook.overflow.items()
            if all(host.used.get(name, 0) + n <= host.max.get(name, 0) for name, n in room):
                text = f"uncordon node {host.name}"
                yield self._fix(outlook, Change(kind="uncordon", text=text, target=host.name))

    def _loosen(self, want: Want) -> Iterator[Fix]:
        if found := loosened(self._fit, want.pod):
            pod, changes = found
            outlook = Lineup(self._engine, self._ask, [replace(want, pod=pod)]).outlook()
            if not outlook.overflow:
                yield self._fix(outlook, *changes)

    def _with_node_like(self, pod: Pod, model: Host | None) -> Outlook:
        eligible, labels = self._fit.table.filters().eligible, pod.shape.constraints.node_selector

        def suits(other: Pod) -> bool:
            if model:
                return bool(eligible(tolerating(other.shape, [_CORDON]).constraints)[model.row])
            return set(other.shape.constraints.node_selector) <= set(labels)

        return Lineup(self._engine, self._ask, self._wants, suits).outlook()

    def _fix(self, outlook: Outlook, *others: Change) -> Fix:
        changes = [*raise_limits(self._engine.tree, outlook.limits), *others]
        return Fix(changes=changes, is_upper_bound=outlook.is_upper_bound)


def _model_for(fit: Fit, pod: Pod) -> Host | None:
    """A node of which an empty and large enough copy would do."""
    shape = fit.with_stances(pod, pod.shape)[0]
    if named_nodes(shape.constraints) is not None or _HOSTNAME in dict(
        shape.constraints.node_selector
    ):
        return None
    if needs := shape.needs:
        needs = replace(
            needs,
            ports=(),
            anti_affinity=tuple(each for each in needs.anti_affinity if each.key != _HOSTNAME),
            barred_by=frozenset(each for each in needs.barred_by if each.key != _HOSTNAME),
        )
        if needs.affinity and _HOSTNAME in needs.affinity.keys:
            return None
    nodes, _ = fit.prospects(Shape((), shape.constraints, needs))
    large = nodes & (fit.table.copies(shape, 1, if_empty=True) > 0)
    return fit.table.first_of((large if large.any() else nodes).nonzero()[0])


def _wanted(pod: Pod) -> str:
    constraints = pod.shape.constraints
    labels = ", ".join(f"{key}={value}" for key, value in constraints.node_selector)
    parts = [f"with the labels {labels}"] if labels else []
    parts += ["that match its node affinity"] if constraints.node_terms is not None else []
    return " ".join(parts) or "without taints"
