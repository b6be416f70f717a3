"""The sort keys of queues and apps. A lower key goes first."""

from math import inf

from scheduler.model.heap import Key
from scheduler.model.resources import CPU, MEMORY, PODS, Resources
from scheduler.queues.app import App
from scheduler.queues.history import WHOLE_QUEUE, Amounts, History
from scheduler.queues.queue import Queue
from scheduler.queues.user_line import UserLine

_INT32 = 2**31
# A reload can leave apps in a parent, or children under a leaf. Such leftovers go first.
_APP_IN_PARENT, _QUEUE, _APP_IN_LEAF = range(3)
# Places in a queue's key: whether it has what it is guaranteed, and minus its waiting pods.
SATISFIED, PENDING_PODS = 2, 5
# Against present use. At 1, a newcomer could take all from one who has long had all; at a half,
# three quarters.
_WEIGHT_OF_PAST = 0.5


def app_key(app: App) -> Key:
    # Every policy fills the same fields, so old and new keys compare while a reload is applied.
    properties = app.queue.properties
    priority = -(app.priorities.top or 0)
    usage: list[float] = []
    if properties.fair_apps:
        guaranteed = app.queue.guaranteed
        usage = [used / (guaranteed.get(name) or 1) for name, used in app.account.used.items()]
        usage.sort(reverse=True)
    return (
        _APP_IN_LEAF if app.queue.is_leaf else _APP_IN_PARENT,
        priority if properties.by_priority else 0,
        tuple(usage),
        0 if properties.fair_apps else app.submitted,
        priority,
        app.submitted,
        app.serial,
    )


def line_key(line: UserLine, cluster: Resources, nearest_max: Resources, history: History) -> Key:
    """It has the fields of an app's key, for the same reason."""
    queue, account = line.queue, line.account
    past = history.past((queue.path, account.name))
    share = _share_with_past(account.used, past, queue.guaranteed, nearest_max, cluster)
    kind = _APP_IN_LEAF if queue.is_leaf else _APP_IN_PARENT
    return (kind, -line.priority, (share,), 0, 0, *line.seniority)


def place_in_queue(app: App) -> Key:
    """Compares the apps of one queue that have asks in line, whoever their users are."""
    return (app.above.key, app.key) if isinstance(app.above, UserLine) else app.key


def _share_with_past(used: Resources, past: Amounts, *bases: Resources) -> float:
    """The first of the bases that names a resource counts for it."""
    share = 0.0
    for name in {**used, **past}:
        base = next((each[name] for each in bases if name in each), 0)
        if base:
            share = max(share, (used.get(name, 0) + _WEIGHT_OF_PAST * past.get(name, 0)) / base)
        # The past of a resource that is gone would never fade.
        elif used.get(name):
            share = max(share, 1.0)
    return share


def queue_key(
    queue: Queue, by_priority: bool, cluster: Resources, nearest_max: Resources, history: History
) -> Key:
    """The best key that the queue can have among its siblings; see `key_as_proxy`."""
    guaranteed = queue.guaranteed
    share, below = 0.0, bool(guaranteed or queue.needy_children)
    for name, used in queue.account.used.items():
        if not used:
            continue
        if name in guaranteed:
            base = guaranteed[name]
            below = below and used < base
        else:
            base = nearest_max[name] if name in nearest_max else cluster.get(name, 0)
        ratio = used / base if base else 1.0
        if ratio > share:
            share = ratio
    if queue.parent and queue.parent.properties.half_life:
        past = history.past((queue.path, WHOLE_QUEUE))
        share = _share_with_past(queue.account.used, past, guaranteed, nearest_max, cluster)
    priority, pending = -(queue.outer_priority or 0), queue.pending
    return (
        _QUEUE,
        priority if by_priority else 0,
        not below,
        share,
        priority,
        -pending[PODS],
        -pending[CPU],
        -pending[MEMORY],
        queue.name,
    )


def key_as_proxy(queue: Queue) -> Key:
    """A parent that only groups queues stands for the child that it would serve."""
    key, ready, offered = queue.key, queue.ready, queue.offered
    first = ready.first_entry() if ready else (inf,)
    if offered:
        first = min(first, offered.first_entry())
    if first[0] == _QUEUE and not first[SATISFIED]:
        return key
    return (*key[:SATISFIED], True, *key[SATISFIED + 1 :])


def outer_priority(queue: Queue) -> int | None:
    """The priority that the parent sees, or None with nothing pending."""
    inner, properties = queue.priorities.top, queue.properties
    if inner is None:
        return None
    priority = properties.priority_offset + (0 if properties.priority_fence else inner)
    return max(-_INT32, min(_INT32 - 1, priority))
