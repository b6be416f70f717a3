"""Two indexes by label: from a pod to its selectors, and from a selector to its pods."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator

from scheduler.model.labels import PodSelector
from scheduler.model.objects import Pod

# A namespace, a label key and a value. None stands for any.
_Anchor = tuple[str | None, str | None, str | None]
# No label has this key, so the namespace can be indexed under it.
_NAMESPACE = ""
_MAX_INDEXED_KEYS = 32
_FEW_PODS = 100


def _named_namespaces(selector: PodSelector) -> tuple[str, ...] | None:
    return next((scope.names for scope in selector.scopes if scope.labels is None), None)


class SelectorIndex:
    """Files each selector under one label that all its pods have."""

    def __init__(self) -> None:
        self._anchors: dict[PodSelector, list[_Anchor]] = {}
        self._filed: dict[_Anchor, dict[PodSelector, None]] = {}
        self._keys: Counter[str | None] = Counter()

    def add(self, selector: PodSelector) -> None:
        namespaces = _named_namespaces(selector) or (None,)
        choices: list[list[_Anchor]] = [
            [(namespace, each.key, value) for namespace in namespaces for value in values]
            for each in selector.requirements
            if each.operator in ("In", "Exists")
            for values in [each.values if each.operator == "In" else (None,)]
        ]
        # The least crowded, so that a label which all selectors share is not the one they use.
        choices = choices or [[(namespace, None, None) for namespace in namespaces]]
        anchors = min(
            choices,
            key=lambda choice: sum(len(self._filed.get(anchor, ())) for anchor in choice),
        )
        self._anchors[selector] = anchors = list(dict.fromkeys(anchors))
        for anchor in anchors:
            self._filed.setdefault(anchor, {})[selector] = None
            self._keys[anchor[1]] += 1

    def remove(self, selector: PodSelector) -> None:
        for anchor in self._anchors.pop(selector):
            del self._filed[anchor][selector]
            if not self._filed[anchor]:
                del self._filed[anchor]
            self._keys[anchor[1]] -= 1
            if not self._keys[anchor[1]]:
                del self._keys[anchor[1]]

    def candidates(self, pod: Pod) -> list[PodSelector]:
        """At least every selector that matches the pod, each once."""
        keys, filed = self._keys, self._filed.get
        found: list[PodSelector] = []
        for namespace in (pod.namespace, None):
            if None in keys:
                found.extend(filed((namespace, None, None), ()))
            for key, value in pod.labels.items():
                if key in keys:
                    found.extend(filed((namespace, key, value), ()))
                    found.extend(filed((namespace, key, None), ()))
        return found


class PodIndex:
    """Placed pods by label. A key is indexed from its first use, so other labels cost nothing."""

    def __init__(self, placed: Callable[[], Iterable[Pod]]) -> None:
        self._placed = placed
        self.by_key: OrderedDict[str, dict[str, set[str]]] = OrderedDict()

    def add(self, pod: Pod) -> None:
        for key, uids in self.by_key.items():
            if (value := _value(pod, key)) is not None:
                uids.setdefault(value, set()).add(pod.uid)

    def remove(self, pod: Pod) -> None:
        for key, uids in self.by_key.items():
            if (value := _value(pod, key)) is not None:
                uids[value].remove(pod.uid)
                if not uids[value]:
                    del uids[value]

    def in_namespace(self, namespace: str) -> Collection[str]:
        return self._uids(_NAMESPACE).get(namespace, ())

    def candidates(self, selector: PodSelector) -> Iterator[str]:
        """The UIDs of at least every pod that the selector matches, each once."""
        filters = [
            (each.key, each.values if each.operator == "In" else None)
            for each in selector.requirements[: _MAX_INDEXED_KEYS // 4]
            if each.operator in ("In", "Exists")
        ]
        filters.append((_NAMESPACE, _named_namespaces(selector)))
        choices = []
        # To index another key takes a pass over all pods, which a short list is not worth.
        for key, values in sorted(filters, key=lambda each: each[0] not in self.by_key):
            choices.append(self._buckets(key, values))
            if sum(map(len, choices[-1])) <= _FEW_PODS:
                break
        for bucket in min(choices, key=lambda buckets: sum(map(len, buckets))):
            yield from bucket

    def _buckets(self, key: str, values: tuple[str, ...] | None) -> Collection[set[str]]:
        uids = self._uids(key)
        return uids.values() if values is None else [uids[v] for v in set(values) if v in uids]

    def _uids(self, key: str) -> dict[str, set[str]]:
        if key not in self.by_key:
            uids = self.by_key[key] = {}
            for pod in self._placed():
                if (value := _value(pod, key)) is not None:
                    uids.setdefault(value, set()).add(pod.uid)
            if len(self.by_key) > _MAX_INDEXED_KEYS:
                self.by_key.popitem(last=False)
        self.by_key.move_to_end(key)
        return self.by_key[key]


def _value(pod: Pod, key: str) -> str | None:
    return pod.labels.get(key) if key else pod.namespace
