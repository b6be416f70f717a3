"""How many nodes of one kind it takes to hold some pods."""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import count
from operator import or_
from typing import NamedTuple

from scheduler.model.objects import Pod
from scheduler.model.resources import CPU, MEMORY, Resources
from scheduler.queues.gang import total_of

# A made-up resource, of which a node has one, for pods that may not share a node with their like.
_ALONE = ""


class NodeKind(NamedTuple):
    suits: Callable[[Pod], bool]
    # None is as large as it takes.
    size: Resources | None

    def takes(self, pod: Pod) -> bool:
        size = self.size
        is_large_enough = size is None or all(
            n <= size.get(name, 0) for name, n in pod.shape.request
        )
        return is_large_enough and self.suits(pod)


def nodes_for(pods: Sequence[Pod], size: Resources) -> int:
    """For pods that arrive in this order, each at the emptiest node. Each must fit an empty one."""
    requests = [Counter(dict(pod.shape.request)) + _apartness(pod) for pod in pods]
    room, total = {**size, _ALONE: 1}, total_of(pods)
    total[_ALONE] = sum(request[_ALONE] for request in requests)
    least = max(-(-amount // room[name]) for name, amount in total.items())
    # Steps grow, so that a long line costs only a few tries.
    numbers = (least + step + least * step * step // 50 for step in count())
    return next(number for number in numbers if _hold(number, requests, room))


def size_for(pods: Sequence[Pod]) -> Counter[str]:
    """Of one node for them all, unless some must be apart."""
    if not any(map(_apartness, pods)):
        return total_of(pods)
    return reduce(or_, (Counter(dict(pod.shape.request)) for pod in pods))


def _apartness(pod: Pod) -> Counter[str]:
    return Counter({_ALONE: 1} if pod.shape.is_apart else {})


def _hold(number: int, requests: list[Counter[str]], room: Resources) -> bool:
    # The emptiest first.
    nodes: list[tuple[float, int, Counter[str]]] = [(0.0, n, Counter()) for n in range(number)]
    for request in requests:
        for index, (_, serial, used) in enumerate(nodes):  # noqa: B007 (used after the loop)
            if all(used[name] + amount <= room[name] for name, amount in request.items()):
                break
        else:
            return False
        del nodes[index]
        used.update(request)
        usage = sum(used[name] / (room.get(name) or 1) for name in (CPU, MEMORY))
        insort(nodes, (usage, serial, used))
    return True
