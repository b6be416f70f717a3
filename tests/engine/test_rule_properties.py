"""Seeded random histories of pods with placement rules. FAIRLEAD_SEEDS=1000 runs more of them."""

import random
import re
from itertools import count

import pytest

from scheduler.model import events as ev
from scheduler.model.effects import Bind
from scheduler.model.refusal import Why
from tests.engine import manifests as k8s
from tests.engine import random_manifests as make
from tests.engine.cluster import CLAIMS, VOLUMES, Cluster, Edit, gone, leftovers
from tests.engine.rules_oracle import RulesOracle, cpu_of, dig, reaches
from tests.engine.sim import tree
from tests.engine.storage_api import StorageApi
from tests.engine.test_properties import seeds

QUOTA = 6
CONFIG = tree(f"{{name: a}}, {{name: b, resources: {{max: {{vcore: {QUOTA}}}}}}}")
SETTINGS = ("storageclasses", "csidrivers", "csistoragecapacities", "csinodes", "volumeattachments")


class Chaos(Cluster):
    """Answers late and in any way, and holds each placement against the oracle as it is made."""

    def __init__(self, seed, with_storage):
        rng = self.rng = random.Random(seed)
        self.with_storage, self.serials, self.api = with_storage, count(), StorageApi()
        self.templates = [make.random_template(rng, with_storage) for _ in range(6)]
        self.placements = 0
        for name in make.CLAIM_NAMES if with_storage else ():
            self.api.put(make.random_claim(rng, name))
            self.api.put(make.random_volume(rng, f"pv-{name}"))
        self.start(
            *(make.random_node(rng, name) for name in rng.sample(make.NODES, 4)),
            *(make.random_namespace(rng, name) for name in make.NAMESPACES),
            k8s.storage_class("static", provisioner=None),
            k8s.storage_class("dynamic"),
        )

    def start(self, *found):
        self.forget_decisions()
        super().__init__(*found, nodes="", config=CONFIG)

    def forget_decisions(self):
        # The binds of unbound pods that hold room, those without an answer, and claims' choices.
        self.holding, self.unanswered, self.promises = {}, {}, {}

    def restart(self):
        found = [body for kind in self.objects.values() for body in kind.values()]
        self.rng.shuffle(found)
        self.start(*found)

    def step(self, *things):
        for thing in things:
            if isinstance(thing, ev.BindRefused):
                self.let_go(thing.uid)
            elif isinstance(thing, Edit) and thing.kind == "pods" and thing.patch is None:
                self.let_go(thing.name)
                self.unanswered.pop(thing.name, None)
        return super().step(*things)

    def let_go(self, uid):
        self.holding.pop(uid, None)
        wanted = {p.claim.name.partition("/")[2] for b in self.holding.values() for p in b.volumes}
        self.promises = {name: each for name, each in self.promises.items() if name in wanted}

    def oracle(self):
        placed = {uid: bind.node for uid, bind in self.holding.items()}
        placed |= {uid: pod.node for uid, pod in self.pods.items() if pod.node}
        return RulesOracle(self.objects, placed, self.promises)

    def receive(self, effect):
        uid = effect.pod.uid
        if not isinstance(effect, Bind):
            if (
                effect.refusal.message.startswith("Node ")
                and effect.refusal.why is Why.BIND_REFUSED
            ):
                self.let_go(uid)
            return super().receive(effect)
        assert uid not in self.unanswered
        assert not self.pods[uid].node
        if earlier := self.holding.get(uid):
            self.check_claims_are_bound(earlier, effect)
            self.let_go(uid)
        else:
            self.check_placement(effect)
        self.holding[uid] = self.unanswered[uid] = effect
        for plan in effect.volumes:
            volume = plan.volume and self.objects[VOLUMES].get(plan.volume.name)
            self.promises.setdefault(plan.claim.name.partition("/")[2], (volume, effect.node))
        return []

    def check_placement(self, bind):
        self.placements += 1
        oracle, uid = self.oracle(), bind.pod.uid
        assert oracle.broken_rules(uid, bind.node) == []
        assert not self.lacks_quota(oracle, uid)
        plan = {p.claim.name.partition("/")[2]: p.volume and p.volume.name for p in bind.volumes}
        assert plan == oracle.plan(self.objects["pods"][uid], oracle.nodes[bind.node])

    def check_claims_are_bound(self, earlier, bind):
        assert (bool(earlier.volumes), bind.volumes, bind.node) == (True, (), earlier.node)
        for plan in earlier.volumes:
            claim = self.objects[CLAIMS][plan.claim.name.partition("/")[2]]
            volume = self.objects[VOLUMES][claim["spec"]["volumeName"]]
            assert reaches(volume, self.objects["nodes"][bind.node])

    def lacks_quota(self, oracle, uid):
        def is_limited(pod):
            is_ours = pod["spec"]["schedulerName"] == "fairlead"
            return is_ours and "root.b" in pod["metadata"]["annotations"].values()

        pod = self.objects["pods"][uid]
        used = sum(cpu_of(other) for other, _ in oracle.everyone if is_limited(other))
        return is_limited(pod) and used + cpu_of(pod) > QUOTA

    def any_of(self, kind):
        return self.rng.choice([*self.objects[kind]] or [None])

    def new_pod(self, *patches):
        rng, name = self.rng, f"p{next(self.serials)}"
        index = rng.randrange(len(self.templates))
        notes = {"yunikorn.apache.org/app-id": f"app{index}"}
        identity = {"metadata": {"name": name, "uid": name, "annotations": notes}}
        labels = make.random_labels(rng) if rng.random() < 0.3 else {}
        return k8s.merged(self.templates[index], identity, labels, *patches)

    def something_happens(self):
        rng, pod, node = self.rng, self.any_of("pods"), self.any_of("nodes")
        kinds = {"pod": 22, "answer": 25, "end": 13, "relabel": 6, "terminate": 3, "found": 3}
        kinds |= {"node": 3, "edit node": 6, "lose node": 2, "namespace": 5, "leader": 1}
        kinds |= {"storage": 25, "watch": 20} if self.with_storage else {}
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "pod":
                return [self.new_pod()]
            case "answer" if self.unanswered:
                return self.answer_one(rng.choice(list(self.unanswered)), rng.random() < 0.2)
            case "end" if pod:
                return [gone("pods", pod)]
            case "relabel" if pod:
                return [Edit("pods", pod, make.random_labels(rng))]
            case "terminate" if pod and self.pods[pod].node:
                return [Edit("pods", pod, k8s.TERMINATING)]
            case "found":
                return [self.new_pod(k8s.on(rng.choice(make.NODES)))]
            case "node":
                return [make.random_node(rng)]
            case "edit node" if node:
                return [Edit("nodes", node, make.random_node_patch(rng))]
            case "lose node" if node:
                return [gone("nodes", node)]
            case "namespace":
                return [make.random_namespace(rng)]
            case "leader":
                self.forget_decisions()
                return [ev.LeadershipChanged(False), ev.LeadershipChanged(True)]
            case "storage":
                return self.storage_changes()
            case "watch":
                return self.api.watch(rng.choice([CLAIMS, VOLUMES]), rng.randrange(1, 6))
        return []

    def storage_changes(self):
        rng, api = self.rng, self.api
        name, kind = rng.choice(make.CLAIM_NAMES), rng.choice(SETTINGS)
        claim, volumes = api.stored[CLAIMS].get(name), list(api.stored[VOLUMES].values())
        kinds = {"serve": 6, "setting": 6, "unset": 2, "claim": 3, "volume": 3, "lose": 1}
        kinds |= {"give up": 1, "touch": 1, "rival": 1}
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "serve" if claim:
                api.serve(claim, self.objects["nodes"])
            case "setting":
                return [make.random_storage_setting(rng, api.stored[VOLUMES])]
            case "unset" if self.objects[kind]:
                return [gone(kind, self.any_of(kind))]
            case "claim":
                api.put(make.random_claim(rng, name))
            case "volume":
                api.put(make.random_volume(rng, f"pv{next(self.serials)}"))
            case "lose" if claim and volumes:
                api.delete(rng.choice([claim, rng.choice(volumes)]))
            case "give up" if claim:
                api.put(claim, k8s.selecting(None))
            case "touch" if claim and volumes:
                api.put(rng.choice([claim, rng.choice(volumes)]), k8s.labelled(note="seen"))
            case "rival" if free := [v for v in volumes if not dig(v, "spec", "claimRef")]:
                api.put(rng.choice(free), k8s.reserved_for("rival"))
        return []

    def answer_one(self, uid, refuse=False):
        bind = self.unanswered.pop(uid)
        if refuse or not all(self.api.write(plan, bind.node) for plan in bind.volumes):
            return [ev.BindRefused(uid, "denied")]
        return [ev.BindAnswered(uid)] if bind.volumes else self.accept(bind)

    def churn(self, rounds):
        for _ in range(rounds):
            # An arrival can share a step with anything, since it depends on nothing.
            self.send(
                *self.something_happens(), *[self.new_pod() for _ in range(self.rng.random() < 0.1)]
            )
            self.wait(self.rng.choice([0] * 40 + [0.2] * 10 + [3] * 10 + [700]))
            self.check_that_nothing_fits()

    def calm_down(self):
        for _ in range(50):
            while self.unanswered:
                self.send(*self.answer_one(next(iter(self.unanswered))))
            for claim in list(self.api.stored[CLAIMS].values()):
                self.api.serve(claim, self.objects["nodes"])
            self.send(*self.api.watch(CLAIMS), *self.api.watch(VOLUMES))
            if self.is_idle and not self.unanswered:
                return
            self.wait(100)
        pytest.fail("the engine does not come to rest")

    def check_that_nothing_fits(self):
        """Pods that rest after a refused bind are excused, and so is reserved room."""
        oracle, reserved = self.oracle(), self.engine.book.by_account
        for uid, ask in self.engine.pods.asks.items():
            if ask.cohort and not self.lacks_quota(oracle, uid):
                if any(account.withheld for account in ask.member.accounts):
                    continue
                nodes = oracle.nodes.keys() - {account.name for account in reserved}
                fits = [node for node in nodes if not oracle.broken_rules(uid, node)]
                assert not fits, f"{uid} waits"

    def check_reasons(self):
        nodes = len(self.objects["nodes"])
        for uid in (uid for uid, pod in self.pods.items() if not pod.node):
            refusal = self.shown[uid]
            assert self.engine.pods.asks[uid].cohort, f"{uid} is not in line"
            assert refusal.why in (Why.NO_NODE, Why.QUEUE_MAX, Why.QUOTA_SPOKEN_FOR)
            message = self.engine.fit.explain(self.engine.pods.asks[uid].cohort.shape).message
            counts = re.findall(r"(?:: |, )(\d+) (?:node|Insufficient)", message)
            if refusal.why is Why.NO_NODE and counts:
                assert sum(map(int, counts)) == nodes, message


@seeds
@pytest.mark.parametrize("with_storage", [False, True], ids=["pods", "storage"])
def test_every_placement_is_legal_no_wake_up_is_lost_and_nothing_stays_behind(seed, with_storage):
    sim = Chaos(seed, with_storage)
    for _ in range(3):
        sim.churn(50)
        if sim.rng.random() < 0.3:
            sim.restart()
        sim.calm_down()
        with sim.unreserved():
            sim.calm_down()
            sim.check_that_nothing_fits()
            sim.check_reasons()

    # Caches by node last until a node changes, so there must be one to remove.
    sim.send(k8s.node("last", k8s.tainted("last")))
    everything = [gone(kind, name) for kind, names in sim.objects.items() for name in names]
    sim.rng.shuffle(everything)
    sim.send(*everything)
    sim.wait(400)
    assert (leftovers(sim.engine), sim.engine.nodes.hosts, sim.is_idle) == ([], {}, True)
