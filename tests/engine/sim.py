"""The real engine on a virtual clock, with a stand-in for the API server that answers binds."""

import json
import math
from contextlib import contextmanager
from functools import cache
from itertools import count

from msgspec.structs import replace

from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.audit import audit
from scheduler.engine.engine import Configured, Engine
from scheduler.model import events as ev
from scheduler.model.effects import Bind
from scheduler.model.objects import Claim, Identity, Namespace, Node, Pod
from scheduler.model.resources import parse_amount
from scheduler.model.shape import Constraints, Shape

ANYWHERE = Constraints()
SERVICE_ACCOUNT = Identity("system:serviceaccount:default:default", ("system:serviceaccounts",))
_ages = count()


def tree(queues="{name: a}, {name: b}", root="", partition="", acl="*"):
    """The text of a queue file. Each argument is YAML in flow style, without its brackets."""
    return (
        f"partitions: [{{queues: [{{name: root, submitacl: {json.dumps(acl)}, "
        f"queues: [{queues}], {root}}}], {partition}}}]"
    )


def amounts(**quantities):
    return {name: parse_amount(name, str(text)) for name, text in quantities.items()}


def node(name, cpu, labels=None, taints=(), cordoned=False, **more):
    return Node(
        name, amounts(**{"cpu": cpu, "pods": 10**6, **more}), labels or {}, taints, cordoned
    )


def shape(cpu=1, constraints=ANYWHERE, **more):
    asked = amounts(cpu=cpu, pods=1, **more)
    return Shape(tuple(sorted(item for item in asked.items() if item[1])), constraints)


def pod(
    name, queue="root.a", cpu=1, *, user="analyst", groups=(), needs=None, claim=None, **fields
):
    """Each pod is younger than the last. Without `app`, it is an app of its own."""
    stamp = Identity(user, tuple(groups)) if user else None
    claimed = Claim(SERVICE_ACCOUNT, name, fields.pop("app", ""), queue, stamp, **(claim or {}))
    wanted = shape(cpu, fields.pop("constraints", ANYWHERE), **(needs or {}))
    defaults = {"uid": name, "namespace": "default", "created": next(_ages), "claim": claimed}
    return Pod(name=name, shape=wanted, **defaults | fields)


def pods(prefix, number, *args, **kwargs):
    return [pod(f"{prefix}{index}", *args, **kwargs) for index in range(number)]


def foreign(name, node, cpu, **needs):
    return Pod(name, "default", name, shape(cpu, **needs), node)


@cache
def configured(text, **settings):
    loaded = load_queue_file(text)
    assert loaded.file, loaded
    return Configured(loaded.file, Settings(**settings))


def as_event(thing):
    seen = {Pod: ev.PodSeen, Node: ev.NodeSeen, Namespace: ev.NamespaceSeen, str: configured}
    return seen[type(thing)](thing) if type(thing) in seen else thing


class Sim:
    """`nodes` are Nodes or numbers of cores. `found` is what the first lists hold besides."""

    def __init__(self, config=None, nodes=(1000,), found=(), audited=True, leading=True):
        self.engine = Engine()
        self.now = 0.0
        self.audited = audited
        self.pods = {}
        self.binds = []
        self.reports = []
        self.shown = {}
        # Replace it to refuse binds, or to leave them unanswered.
        self.answer = self.accept
        nodes = [n if isinstance(n, Node) else node(f"n{i}", n) for i, n in enumerate(nodes)]
        start = [config or tree(), Namespace("default"), *nodes, *found]
        self.send(*start, ev.ViewChanged(True), ev.LeadershipChanged(leading))

    def accept(self, bind):
        bound = replace(self.pods[bind.pod.uid], node=bind.node, record=bind.record)
        return [ev.BindAnswered(bound.uid), bound]

    def step(self, *things):
        """One step of the engine. Returns the answers to its binds."""
        events = [as_event(thing) for thing in things]
        for event in events:
            if isinstance(event, ev.PodSeen):
                self.pods[event.pod.uid] = event.pod
            elif isinstance(event, ev.PodGone):
                self.pods.pop(event.uid, None)
        effects = self.engine.step(events, self.now)
        if self.audited:
            assert audit(self.engine) == []
        return [answer for effect in effects for answer in self.receive(effect)]

    def receive(self, effect):
        if isinstance(effect, Bind):
            self.binds.append(effect)
            return self.answer(effect)
        self.reports.append(effect)
        self.shown[effect.pod.uid] = effect.refusal
        return []

    def send(self, *things):
        """Deliver these together, and step until the engine has nothing to do at this moment."""
        answers = self.step(*things)
        while answers or self.engine.next_due <= self.now:
            answers = self.step(*answers)

    def wait(self, seconds):
        until = self.now + seconds
        while self.engine.next_due <= until:
            self.now = max(self.now, self.engine.next_due)
            self.send()
        self.now = until

    def end(self, *uids):
        self.send(*map(ev.PodGone, uids))

    def edit(self, uid, **changes):
        self.send(replace(self.pods[uid], **changes))

    def restarted(self, config, nodes=(1000,)):
        return Sim(config, nodes, found=self.pods.values())

    @property
    def is_idle(self):
        """But for reservations, which lapse and return for as long as their claimants wait."""
        engine = self.engine
        others = (engine.timers, engine.survey, engine.preemptor, engine.evictions)
        if engine.next_due == engine.rounds.next_due > self.now + 1:
            return all(each.next_due == math.inf for each in others)
        return engine.next_due == math.inf

    @contextmanager
    def unreserved(self):
        """Within it, whatever fits must run. Nothing is woken but by the room that comes back."""
        self.engine.rounds.configure(Settings(reserves=False))
        self.send()
        yield
        self.engine.rounds.configure(self.engine.pods.admission.settings)

    @property
    def order(self):
        return [bind.pod.uid for bind in self.binds]

    def bound(self, prefix=""):
        return {u for u, p in self.pods.items() if p.node and p.claim and u.startswith(prefix)}

    def refusal(self, uid):
        self.wait(0.5)
        assert not self.pods[uid].node, f"{uid} is bound"
        return self.shown[uid]

    def why(self, uid):
        return self.refusal(uid).why

    def record(self, uid):
        return self.pods[uid].record

    def cores(self, name):
        """In use in the queue with this path, or on the node with this name."""
        queue = self.engine.tree.queues.get(name)
        account = queue.account if queue else self.engine.nodes.hosts[name]
        return account.used.get("cpu", 0) / 1000

    def tracked(self):
        """The cores of each (user or group, queue)."""
        accounts = self.engine.apps.trackers.accounts.values()
        return {(each.name, each.queue): each.used.get("cpu", 0) / 1000 for each in accounts}
