"""Seeded histories in which gangs preempt and are preempted. FAIRLEAD_SEEDS=1000 runs more."""

import os

import pytest

from scheduler.model import events as ev
from scheduler.model.refusal import Why
from tests.batch import preempt_support as p
from tests.batch.gang_chaos import NODES, Chaos, cpu_of
from tests.batch.gang_support import requiring
from tests.batch.sim import DELAY, Batch, budget, group, in_group, pod, queues
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit, gone, leftovers

USERS = ("u1", "u2")


class Mixed(Chaos):
    """Adds guarantees, priorities, user limits, budgets and evictions that may be refused."""

    def __init__(self, seed):
        self.users, self.traits, self.unsent, self.is_calm = {}, {}, [], False
        # Jobs that need no longer start as their `Job` says.
        self.edited = set()
        super().__init__(seed)

    def _random_caps(self):
        return {name: self.rng.choice([6, 12, 99, 99]) for name in ("a", "b", *USERS)}

    def _queue_file(self, keep=2):
        rng, leaves = self.rng, []
        for name in "ab":
            cap = self.caps[name]
            properties = {"preemption.delay": "1s", "quota.preemption.delay": "5s"}
            properties |= rng.choice([{}, p.WITHIN])
            guaranteed = rng.choice([None, min(cap - 1, 10)] if name == "a" else [None, None, 4])
            apps = rng.choice([3, 99, 99])
            leaves.append(p.queue(name, guaranteed, properties, max=cap, maxapplications=apps))
        leaves[0]["limits"] = [
            {"users": [user], "maxresources": {"vcore": min(self.caps[user], self.caps["a"])}}
            for user in USERS
        ]
        return p.config(*leaves[:keep], quotapreemptionenabled=rng.random() < 0.5)

    def _deliver(self, thing):
        is_new = isinstance(thing, dict) and "resourceVersion" not in thing["metadata"]
        if is_new and thing["kind"] == "pods":
            uid, rng = thing["metadata"]["name"], self.rng
            app = uid.rstrip("0123456789")
            user, rank = self.traits.setdefault(app, (rng.choice(USERS), rng.randrange(3)))
            user = self.users[uid] = user if rng.random() < 0.9 else rng.choice(USERS)
            patches = [p.user(user), p.priority(rank)]
            patches += [p.DRIVER] * (uid == f"{app}1" and rank > 0)
            patches += [k8s.labelled(guarded="yes")] * (rng.random() < 0.1)
            thing = k8s.merged(thing, *patches)
        return super()._deliver(thing)

    def _check_bind(self, bind):
        super()._check_bind(bind)
        if bind.record.queue == "root.a":
            user = self.users[bind.pod.uid]
            own = (self.pods[uid] for uid in self.placed() if self.users[uid] == user)
            used = sum(cpu_of(each) for each in own if each.claim and each.claim.queue == "root.a")
            assert used <= self.highest_caps[user], f"{user} has no quota for {bind.pod.uid}"

    def _check_start(self, job):
        if job.name not in self.edited:
            super()._check_start(job)

    def evict(self, victims):
        assert self.leading
        assert all(victim.pod.claim and victim.pod.node for victim in victims)
        if self.is_calm or self.rng.random() < 0.6:
            return self._carry_out(victims)
        self.unsent.append(victims)
        return []

    def _carry_out(self, victims):
        refuses = not self.is_calm and self.rng.random() < 0.2
        done = self.rng.randrange(len(victims)) if refuses else len(victims)
        rest = tuple(victim.pod.uid for victim in victims[done:])
        stopped = [ev.EvictionsStopped(rest[:1], rest[1:])] if rest else []
        return [*super().evict(victims[:done]), *stopped]

    def _flush_evictions(self):
        plans, self.unsent = self.unsent, []
        return [answer for victims in plans for answer in self._carry_out(victims)]

    def _stand_down(self):
        self.unsent = []
        super()._stand_down()

    def _something_happens(self):
        rng = self.rng
        kinds = {"other": 70, "exit": 10, "evict": 8, "edit": 3, "budget": 2, "settings": 3}
        kinds |= {"daemon": 2, "gangs off": 0.5, "queue goes": 0.5, "gap": 1}
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "exit":
                leaving = [uid for uid, each in self.pods.items() if each.terminating]
                return [gone("pods", uid) for uid in leaving if rng.random() < 0.7]
            case "evict":
                return self._flush_evictions()
            case "edit" if jobs := [job for job in self.jobs.values() if job.dialect][-3:]:
                job = rng.choice(jobs)
                self.edited.add(job.name)
                spec = rng.choice([{}, {"minResources": {"cpu": rng.randint(1, 8)}}])
                spec |= rng.choice([{}, {}, {"queue": "root.b"}])
                return [group(job.name, rng.randrange(5), job.dialect, **spec)]
            case "budget":
                return [budget("guard", rng.randrange(3), guarded="yes")]
            case "settings":
                cap = rng.choice([{}, *({"evictions_per_minute": n} for n in ("0", "6", "60"))])
                self.configure(self._queue_file(), **cap)
                return []
            case "gangs off":
                self.edited.update(self.jobs)
                for job in self.jobs.values():
                    job.one_zone = False
                self.configure(self._queue_file(), disable_gang_scheduling="true")
                self.configure(self._queue_file())
                return []
            case "queue goes":
                self.configure(self._queue_file(keep=1))
                self.configure(self._queue_file())
                return []
            case "gap":
                self.send(ev.ViewChanged(False))
                self.send(*self._arrival())
                self.now += rng.choice([1, 50])
                return [ev.ViewChanged(True)]
            case "daemon":
                name = f"d{rng.getrandbits(32)}x"
                return [pod(name, p.daemon(rng.choice(NODES), "default"), queue="b", cpu=2)]
        return super()._something_happens()

    def configure(self, config=None, **settings):
        super().configure(config, daemon_namespaces="default", **settings)

    def calm_down(self):
        self.is_calm = True
        self.send(*self._flush_evictions())
        self.configure(self._queue_file())
        super().calm_down()
        self.is_calm = False


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRLEAD_SEEDS", "10"))))
def test_any_history_overfills_nothing_comes_to_rest_and_leaves_nothing_behind(seed):
    sim = Mixed(seed)
    for _ in range(2):
        sim.churn(80)
        sim.calm_down()
        engine = sim.engine
        assert not any([engine.pledges.of, engine.evictions.orders, sim.holds])
        for uid, each in sim.pods.items():
            assert each.node or engine.pods.asks[uid].shown, f"{uid} waits without a reason"

    sim.churn(40)
    sim.send(*sim._flush_evictions())
    sim.finish(*sim.pods)
    sim.calm_down()
    sim.wait(1000)
    engine, ledger = sim.engine, sim.engine.ledger
    assert (sim.is_idle, leftovers(engine)) == (True, [])
    assert not any([ledger.grants, ledger.leaving, *ledger.totals.values(), engine.apps.by_id])
    assert not any([engine.pledges.waiting.subjects_of, engine.placer.in_flight])
    assert not any([engine.protections.refused, engine.protections.unreflected])
    parts = (engine.gangs, engine.waiting_gangs, engine.holds, engine.pledges, engine.evictions)
    for part in parts:
        kept = {name for name, value in vars(part).items() if isinstance(value, dict) and value}
        assert kept <= {"groups"}


@pytest.mark.parametrize("steps", [["g0 g1 v0"], ["g0 g1", "v0"], ["g0 g1"]], ids=str)
def test_a_pledged_member_does_not_start_alone_once_its_gang_has_ended(steps):
    members = [pod(f"g{index}", in_group("g")) for index in range(2)]
    sim = Batch(queues(a=4, b=None), [4], [p.runs("v0", cpu=2), group("g", 2), *members])
    sim.send(pod("g2", in_group("g")))
    sim.wait(DELAY)
    assert (sim.evicted, sim.why("g2")) == ({"v0"}, Why.WAITING_FOR_VICTIMS)

    for uids in steps:
        sim.finish(*uids.split())
    sim.wait(2)
    assert sim.why("g2") is Why.WAITING_FOR_GANG

    sim.send(pod("g3", in_group("g")))
    assert sim.bound("g") == {"g2", "g3"}


def test_a_pledged_member_moves_only_within_its_required_domain():
    members = [pod(f"g{index}", in_group("g"), requiring()) for index in range(3)]
    sim = Batch(queues(a=4, b=None), [4], [p.runs("v0", cpu=2), group("g", 2), *members])
    sim.wait(DELAY)
    assert sim.why("g2") is Why.WAITING_FOR_VICTIMS

    sim.send(Edit("pods", "g2", k8s.labelled(edited="yes")))
    # The node in the other zone is the emptier one.
    sim.send(k8s.node("a1"), k8s.pod("other", k8s.on("a1")), k8s.node("b1"))
    sim.wait(2)
    assert sim.node_of("g2") == "a1"
