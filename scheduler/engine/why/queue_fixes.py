"""The ways to give a pod a queue."""

from collections.abc import Iterator

from scheduler.config.problems import closest
from scheduler.engine.engine import Engine
from scheduler.engine.why.explanation import Change, Fix
from scheduler.model.objects import Identity
from scheduler.queues.app import Ask
from scheduler.queues.placement import DEFAULT_QUEUE

_MAX_CANDIDATES = 200


def queue_fixes(engine: Engine, ask: Ask, identity: Identity) -> list[Fix]:
    return [Fix(changes=[change]) for change in _changes(engine, ask, identity)]


def _changes(engine: Engine, ask: Ask, identity: Identity) -> Iterator[Change]:
    tree, subjects = engine.tree, engine.deferred.subjects_of.get(ask, ())
    tried = sorted(each for each in subjects if isinstance(each, str) and each.startswith("root."))
    if path := _label_that_works(engine, ask, identity):
        text = f"set the label yunikorn.apache.org/queue to {path}"
        yield Change(kind="use-queue", text=text, target=path)
    for path in [each for each in tried if each != DEFAULT_QUEUE] or tried:
        queue, user = tree.deepest(path), identity.user
        is_admitted = queue.admits(identity)
        if queue.path == path and queue.is_leaf and not (queue.draining or is_admitted):
            # A dynamic queue has no ACL of its own.
            path = next(each.path for each in queue.lineage if each.config)
            text = f"add {user} to the submitacl of {path}"
            yield Change(kind="admit", text=text, target=path, key=user)
        elif (queue.path != path and not queue.is_leaf) or (queue.path == path and queue.draining):
            acl = "" if is_admitted else f", with {user} in its submitacl"
            text = f"add the queue {path} to the queue file{acl}"
            yield Change(kind="add-queue", text=text, target=path, key="" if is_admitted else user)


def _label_that_works(engine: Engine, ask: Ask, identity: Identity) -> str | None:
    """Of the queues that would take the pod, the one most like what it names."""
    leaves = (each for each in engine.tree.queues.values() if each.is_leaf and each.config)
    open_to_it = [each.path for each in leaves if each.admits(identity)][:_MAX_CANDIDATES]
    path = closest(ask.claim.queue, open_to_it, cutoff=0.0)
    return path if path and engine.pods.admission.would_choose(ask, identity, path) else None
