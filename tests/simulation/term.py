"""One term's writers, with what `scheduler/kube` promises the engine and no more.

Writes land in any order. A bind that is called refused has not landed and never will. One without
a reply is sent again until its outcome is certain. A plan's evictions stop at the first refusal.
"""

from dataclasses import dataclass

from scheduler.model import effects as fx
from scheduler.model import events as ev
from tests.simulation.objects import Group, Pod


@dataclass(eq=False)
class Write:
    effect: object
    # A bind's failed tries, or a plan's dry run and evictions.
    steps: int = 0


class Term:
    def __init__(self, replica, api, trace):
        self._replica = replica
        self._api = api
        self._trace = trace
        self.writes = []
        # Each bind that has not been refused.
        self.sent = {}
        self.sent_at = {}
        self.refused = set()

    def submit(self, effect):
        if isinstance(effect, fx.Bind):
            self.sent[effect.pod.uid] = effect
            self.sent_at[effect.pod.uid] = self._trace.now
        elif isinstance(effect, fx.RecordProgress):
            for write in self.writes:
                if type(write.effect) is type(effect) and write.effect.pod.uid == effect.pod.uid:
                    write.effect = effect
                    return
        self.writes.append(Write(effect))

    def advance(self, write, fault=""):
        """One request. The fault is `refused`, `delayed` or `lost`, which means the reply."""
        is_over = True
        match write.effect:
            case fx.Bind():
                is_over = self._bind(write, fault)
            case fx.Evict():
                is_over = self._evict(write, fault)
            case _ if fault:
                is_over = False
            case fx.Fail(pod) if self._api.is_unbound(pod.uid):
                self._count("timed-out pod failed", pod.uid)
                self._api.remove(self._api.pods[pod.uid])
            case fx.RecordProgress(pod, progress):
                self._api.record(pod.uid, progress)
            case fx.ReadJob(job):
                self._replica.post(ev.JobRead(job, self._api.jobs[job.name].expires))
            case fx.CountSucceeded(key) if key.name in self._replica.view[Group]:
                self._replica.post(ev.SucceededCounted(key, self._api.succeeded[key.name]))
        if is_over:
            self.writes.remove(write)

    def drain(self):
        while self.writes:
            self.advance(self.writes[0])

    def _count(self, what, *words):
        self._trace.count(what, *words, who=self._replica.name)

    def _bind(self, write, fault):
        name, post = write.effect.pod.uid, self._replica.post
        shown, real = self._replica.view[Pod].get(name), self._api.pods.get(name)
        if write.steps and (shown is None or shown.node):
            fault = ""
        if fault == "refused" and not (write.steps and real and real.node):
            self._count("bind refused", name)
            self.sent.pop(name, None)
            self.refused.add(name)
            post(ev.BindRefused(name, "denied"))
            return True
        if fault in ("", "lost"):
            self._api.bind(write.effect)
        if not fault:
            post(ev.BindAnswered(name))
            return True
        self._count("bind reply lost" if fault == "lost" else "bind delayed", name)
        if not write.steps:
            post(ev.BindDelayed(name, "timeout"))
        write.steps += 1
        return False

    def _evict(self, write, fault):
        names = [victim.pod.uid for victim in write.effect.victims]
        if fault == "delayed":
            return False
        is_dry_run = len(names) > 1 and not write.steps
        left = names if is_dry_run else names[max(0, write.steps - 1) :]
        if self._replica.policy.pauses_evictions:
            self._replica.post(ev.EvictionsStopped((), tuple(left)))
            return True
        for name in left if is_dry_run else left[:1]:
            if fault == "refused" or not self._api.evict(name, is_dry_run):
                self._count("eviction refused" if fault == "refused" else "budget refused", name)
                spared = tuple(each for each in left if each != name)
                self._replica.post(ev.EvictionsStopped((name,), spared))
                return True
        write.steps += 1
        return len(left) == 1
