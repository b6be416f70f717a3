"""The ways to start an ask that stands in line."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from scheduler.engine.engine import Engine
from scheduler.engine.why.explanation import Change, Fix
from scheduler.engine.why.limit_changes import raise_limits
from scheduler.engine.why.lineup import Lineup, Outlook
from scheduler.engine.why.new_nodes import NodeKind
from scheduler.engine.why.pod_changes import loosened, seat, smaller, tolerating
from scheduler.engine.why.words import rounded, spoken_all
from scheduler.model.objects import Pod
from scheduler.model.resources import PODS, Resources
from scheduler.model.shape import HOSTNAME, Needs, Shape, Toleration
from scheduler.nodes.filters import named_nodes
from scheduler.nodes.fit import Fit
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask
from scheduler.queues.gang import Want

_CORDON = Toleration("node.kubernetes.io/unschedulable", "Exists")


class Fixes:
    def __init__(
        self, engine: Engine, ask: Ask, wants: Sequence[Want], position: int, has_node: bool
    ) -> None:
        """`has_node` tells whether today's nodes would do, if no quota stood in the way."""
        self._engine = engine
        self._fit = engine.fit
        self._ask = ask
        self._wants = wants
        self._position = position
        self._has_node = has_node

    def find(self) -> list[Fix]:
        found = list(self._with(None)) if self._has_node else []
        if not found:
            found = list(self._other_nodes())
        if len(self._wants) == 1 and not self._ask.gang:
            want = self._wants[0]
            if change := smaller(self._fit, want.pod, want.member):
                found.append(Fix(changes=[change]))
        return [fix for fix in found if fix.changes]

    def _other_nodes(self) -> Iterator[Fix]:
        # A member that no node suits says more about the node to add than the others do.
        kinds = {want.pod.shape: want.pod for want in self._wants}.values()
        models = [(pod, _model_for(self._fit, pod)) for pod in list(kinds)[:8]]
        pod, model = next((pair for pair in models if pair[1] is None), models[0])
        if model:
            yield self._add_nodes(pod, model)
        if len(self._wants) == 1 and not self._has_node:
            yield from self._uncordon(pod)
            if found := loosened(self._fit, pod):
                yield from self._with(*found)
        if not model and _any_new_node_would_do(self._fit, pod):
            yield self._add_nodes(pod, None)

    def _with(self, other: Pod | None, changes: Sequence[Change] = ()) -> Iterator[Fix]:
        """On today's nodes, and with `other` in the pod's place."""
        wants = [replace(self._wants[0], pod=other)] if other else self._wants
        if outlook := Lineup(self._engine, self._ask, wants).outlook(self._position):
            yield self._fix(outlook, *changes)

    def _add_nodes(self, pod: Pod, model: Host | None) -> Fix:
        size = None
        if model:
            size = Counter(model.max)
            for request in {want.pod.shape.request for want in self._wants}:
                size |= Counter(dict(request))
        outlook = self._with_nodes_like(pod, model, size)
        if not outlook.nodes:
            return self._fix(outlook)
        usual, number = model.max if model else {}, outlook.nodes
        more = {n: rounded(n, a, up=True) for n, a in outlook.size.items() if a > usual.get(n, 0)}
        larger = spoken_all({name: n for name, n in sorted(more.items()) if name != PODS})
        parts = [f"like {model.name}" if model else _wanted(pod), larger and f"with {larger}"]
        nodes = "a node" if number == 1 else f"{number:,} nodes"
        text = (
            f"add {nodes} {', '.join(filter(None, parts))}{' each' * (bool(larger) and number > 1)}"
        )
        target, amounts = model.name if model else "", {**outlook.size, **more}
        change = Change(kind="add-node", text=text, target=target, amounts=amounts, count=number)
        return self._fix(outlook, change)

    def _uncordon(self, pod: Pod) -> Iterator[Fix]:
        choice = seat(self._fit, pod, tolerating(pod.shape, [_CORDON]))
        if choice and (host := choice.host):
            outlook = self._with_nodes_like(pod, host, Counter(host.max) - Counter(host.used))
            if outlook.nodes == 1:
                text = f"uncordon node {host.name}"
                yield self._fix(outlook, Change(kind="uncordon", text=text, target=host.name))

    def _with_nodes_like(self, pod: Pod, model: Host | None, size: Resources | None) -> Outlook:
        eligible, labels = self._fit.table.filters().eligible, pod.shape.constraints.node_selector

        def suits(other: Pod) -> bool:
            if model:
                return bool(eligible(tolerating(other.shape, [_CORDON]).constraints)[model.row])
            return set(other.shape.constraints.node_selector) <= set(labels)

        outlook = Lineup(self._engine, self._ask, self._wants, NodeKind(suits, size)).outlook(
            self._position
        )
        assert outlook
        return outlook

    def _fix(self, outlook: Outlook, *others: Change) -> Fix:
        changes = [*raise_limits(self._engine.tree, outlook.limits), *others]
        return Fix(changes=changes, is_upper_bound=outlook.is_upper_bound)


def _on_a_new_node(fit: Fit, pod: Pod) -> Shape | None:
    """The pod's shape without the rules that an empty node meets. None if no new node can do."""
    shape = fit.with_stances(pod, pod.shape)[0]
    constraints, needs = shape.constraints, shape.needs
    if named_nodes(constraints) is not None or HOSTNAME in dict(constraints.node_selector):
        return None
    if needs is None:
        return shape
    if needs.affinity and HOSTNAME in needs.affinity.keys:
        return None
    needs = replace(
        needs,
        ports=(),
        spreads=tuple(each for each in needs.spreads if each.key != HOSTNAME),
        anti_affinity=tuple(each for each in needs.anti_affinity if each.key != HOSTNAME),
        barred_by=frozenset(each for each in needs.barred_by if each.key != HOSTNAME),
    )
    return Shape(shape.request, constraints, None if needs == Needs(needs.namespace) else needs)


def _model_for(fit: Fit, pod: Pod) -> Host | None:
    """A node of which an empty and large enough copy would do."""
    if (shape := _on_a_new_node(fit, pod)) is None:
        return None
    nodes, _ = fit.prospects(shape)
    large = nodes & (fit.table.copies(shape, 1, if_empty=True) > 0)
    return fit.table.first_of((large if large.any() else nodes).nonzero()[0])


def _any_new_node_would_do(fit: Fit, pod: Pod) -> bool:
    """If it has the labels. Rules about zones or volumes may bar a new node like the old ones."""
    shape = _on_a_new_node(fit, pod)
    return shape is not None and shape.needs is None


def _wanted(pod: Pod) -> str:
    constraints = pod.shape.constraints
    labels = ", ".join(f"{key}={value}" for key, value in constraints.node_selector)
    parts = [f"labelled {labels}"] if labels else []
    parts += ["matching its node affinity"] if constraints.node_terms is not None else []
    return " ".join(parts) or "without taints"
