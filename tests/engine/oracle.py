"""The rules of scheduling, written the slow and obvious way, to check the engine against.

It takes from the engine only which app a pod is in, and what each queue's config works out to.
"""

from collections import Counter, defaultdict

from scheduler.model.shape import Taint


class Oracle:
    def __init__(self, engine, nodes, pods, placed):
        """`placed` maps the pods that hold room to their nodes."""
        self.engine, self.nodes, self.pods = engine, nodes, pods
        self.used = defaultdict(Counter)
        self.apps = defaultdict(set)
        for uid, name in placed.items():
            self.charge(uid, name)

    def member(self, uid):
        ask = self.engine.pods.asks.get(uid)
        return ask and ask.member

    def limits(self, uid):
        """(account, max, max apps) for every level at which the pod counts."""
        member = self.member(uid)
        identity, lineage = member.record.identity, member.app.queue.lineage
        written = {q: q.config.limits if q.config else () for q in lineage}
        groups = [g for q in lineage for limit in written[q] for g in limit.groups]
        group = next((g for g in groups if g == "*" or g in identity.groups), None)
        for queue in lineage:
            yield ("queue", queue.path), queue.account.max, queue.account.max_apps
            named = [x for name in (identity.user, "*") for x in written[queue] if name in x.users]
            for limit in named[:1]:
                yield ("user", identity.user, queue.path), limit.maxresources, limit.maxapplications
            for limit in (x for x in written[queue] if group in x.groups):
                yield ("group", group, queue.path), limit.maxresources, limit.maxapplications

    def charge(self, uid, node=None):
        request = dict(self.pods[uid].shape.request)
        self.used["node", node].update(request)
        if member := self.member(uid):
            self.used[member.app].update(request)
            for account, _, _ in self.limits(uid):
                self.used[account].update(request)
                self.apps[account].add(member.app)

    def keep_slots(self, waiting, starting=()):
        """An app that has run keeps its slots for as long as it has pods."""
        for uid in waiting:
            member = self.member(uid)
            for account, _, _ in self.limits(uid) if member else ():
                app = member.app
                if account[0] == "queue":
                    holds = app.running and (app.ran or all(m.app is not app for m in starting))
                else:
                    holds = member.slots and (member.ran or member not in starting)
                if holds:
                    self.apps[account].add(member.app)

    def broken_limits(self, uid):
        """The kinds of limit that placing the pod would break."""
        kinds = set()
        for account, most, most_apps in self.limits(uid):
            apps = self.apps[account]
            if most_apps and self.member(uid).app not in apps and len(apps) >= most_apps:
                kinds.add("apps")
            for name, amount in self.pods[uid].shape.request:
                if name in most and self.used[account][name] + amount > most[name]:
                    kinds.add(account[0])
        return kinds

    def suitable_nodes(self, uid):
        shape = self.pods[uid].shape
        return [
            node
            for node in self.nodes.values()
            if _admits(node, shape.constraints)
            and all(
                self.used["node", node.name][name] + amount <= node.allocatable.get(name, 0)
                for name, amount in shape.request
            )
        ]

    def fits(self, uid):
        return bool(not self.broken_limits(uid) and self.suitable_nodes(uid))

    def next_bind(self, waiting, binpacking):
        """Sorts everything afresh. Returns (pod, node), or None."""
        fitting = [uid for uid in waiting if self.fits(uid)]
        if not fitting:
            return None
        uid, _ = self._serve(self.engine.tree.root, waiting, fitting)
        direction = -1 if binpacking else 1
        nodes = self.suitable_nodes(uid)
        return uid, min(nodes, key=lambda n: (direction * self._load(n), n.name)).name

    def _load(self, node):
        used, size = self.used["node", node.name], node.allocatable
        return sum(used[name] / size[name] for name in ("cpu", "memory"))

    def _under(self, queue, uids):
        return [uid for uid in uids if queue in self.member(uid).app.queue.lineage]

    def _serve(self, queue, waiting, fitting):
        """The pod that this queue would place, and whether that serves an unmet guarantee."""
        used, below = self.used["queue", queue.path], False
        if queue.is_leaf:
            uid = min(self._under(queue, fitting), key=lambda uid: self._pod_key(uid, waiting))
        else:
            offers = []
            for child in queue.children.values():
                if self._under(child, fitting):
                    uid, below = self._serve(child, waiting, fitting)
                    offers.append((self._queue_key(child, below, waiting), uid, below))
            _, uid, below = min(offers)
        if queue.guaranteed:
            below = all(used[name] < amount for name, amount in queue.guaranteed.items())
        return uid, below

    def _queue_key(self, queue, below, waiting):
        bases = Counter()
        for node in self.nodes.values():
            bases.update(node.allocatable)
        bases = dict(bases)
        for level in reversed(queue.lineage):
            bases |= level.account.max
        bases |= queue.guaranteed
        used = self.used["queue", queue.path]
        share = max(
            (n / bases[name] if bases.get(name) else 1 for name, n in used.items()), default=0
        )
        pending = Counter()
        for uid in self._under(queue, waiting):
            pending.update(dict(self.pods[uid].shape.request))
        priority = -self._priority(queue, waiting)
        first = priority if queue.parent.properties.by_priority else 0
        sizes = [-pending[name] for name in ("pods", "cpu", "memory")]
        return first, not below, share, priority, sizes, queue.name

    def _priority(self, queue, waiting):
        if queue.is_leaf:
            inner = max(self.pods[uid].priority for uid in self._under(queue, waiting))
        else:
            busy = [child for child in queue.children.values() if self._under(child, waiting)]
            inner = max(self._priority(child, waiting) for child in busy)
        return queue.properties.priority_offset + (0 if queue.properties.priority_fence else inner)

    def _pod_key(self, uid, waiting):
        pod, app = self.pods[uid], self.member(uid).app
        queue = app.queue
        priority = -max(self.pods[u].priority for u in waiting if self.member(u).app is app)
        shares = [n / (queue.guaranteed.get(name) or 1) for name, n in self.used[app].items()]
        policy = sorted(shares, reverse=True) if queue.properties.fair_apps else app.submitted
        first = priority if queue.properties.by_priority else 0
        return first, policy, priority, app.submitted, -pod.priority, pod.created


def _admits(node, constraints):
    taints = list(node.taints)
    if node.cordoned:
        taints.append(Taint("node.kubernetes.io/unschedulable", "NoSchedule"))
    terms = constraints.node_terms
    return (
        all(any(t.key in ("", taint.key) for t in constraints.tolerations) for taint in taints)
        and all(node.labels.get(key) == value for key, value in constraints.node_selector)
        and (terms is None or any(_matches(node, term) for term in terms))
    )


def _matches(node, term):
    tests = [(node.labels.get(rule.key), rule) for rule in term.match_expressions]
    tests += [(node.name, rule) for rule in term.match_fields]
    return all((value in rule.values) == (rule.operator == "In") for value, rule in tests)
