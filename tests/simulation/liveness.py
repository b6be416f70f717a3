"""What must hold once faults have stopped, judged by the true state."""

import math
from itertools import combinations

from scheduler.model.refusal import Why
from tests.engine.cluster import leftovers
from tests.simulation.objects import DIALECTS, TASK_GROUPS, Group, Namespace, Node
from tests.simulation.oracle import Oracle

_PASSING = (Why.WAITING_FOR_VICTIMS, Why.BIND_DELAYED, Why.BIND_REFUSED, Why.NO_CONFIG)
_LASTING = ("totals", "daemon_namespaces", "capacity", "_weights", "_capacities")


def true_oracle(api):
    placed = (pod for pod in api.pods.values() if pod.node)
    return Oracle(api.policy, api.objects[Namespace], api.objects[Node], placed)


def check_usage(engine, oracle):
    accounts = {("node", name, ""): host for name, host in engine.nodes.hosts.items()}
    accounts |= {("queue", "", path): q.account for path, q in engine.tree.queues.items()}
    accounts |= engine.apps.trackers.accounts
    counted = {key: dict(account.used) for key, account in accounts.items() if account.used}
    real = {key: {**used, "cpu": 1000 * used["cpu"]} for key, used in oracle.usage().items()}
    wrong = sorted(key for key in counted | real if counted.get(key) != real.get(key))
    assert not wrong, f"usage is wrong: {[(k, counted.get(k), real.get(k)) for k in wrong]}"


def check_waiting(api, oracle, safety, leader, trace):
    by_job = {}
    for pod in api.pods.values():
        if not pod.node:
            by_job.setdefault(pod.job, []).append(pod)
            trace.counts["pod waits at rest"] += 1
            why = leader.reasons.get(pod.name)
            assert why and why not in _PASSING, f"{pod.name} waits with the reason {why}"
    for job, waiting in by_job.items():
        lacks_group = job.kind in DIALECTS and job.name not in api.objects[Group]
        if job in safety.irregular or lacks_group or job.queue not in _queues(api, job):
            continue
        # An app that has run keeps its slots while it has pods.
        ran = (other for other in by_job if other in safety.first_binds and other is not job)
        keepers = [pod for other in ran for pod in by_job[other]]
        own = next((each for each in leader.promises.values() if each.pod.job is job), None)
        for choices in _starts(job, waiting, oracle):
            is_own = own and (choices[0][0].name in own.names or own.is_whole_gang)
            oracle.promises = [
                each
                for each in leader.promises.values()
                if each.pod.job.priority >= job.priority and not (is_own and each is own)
            ]
            choices = [[_timed(pod, oracle, api, trace.now) for pod in each] for each in choices]
            fits = (oracle.can_seat(c) and not oracle.broken_limits(c, keepers) for c in choices)
            assert not all(fits), f"{job.name} fits, but waits: {[p.name for p in choices[0]]}"


def _timed(pod, oracle, api, now):
    """As it would be if it backfilled now. Members that are still to come have no end."""
    if not pod.name or pod.job.kind == "total" or "backfills" in api.policy.settings:
        return pod._replace(deadline=0)
    left = max(1, math.ceil(pod.job.expires - now)) if pod.job.expires else math.inf
    return pod._replace(started=now, deadline=min(left, oracle.deadline_of(pod)))


def _queues(api, job):
    return api.policy.queues if job.label else [job.queue]


def _starts(job, waiting, oracle):
    """Lists of alternatives. The engine must start one if they all fit."""
    if not job.is_gang or oracle.running(job):
        return [[[pod]] for pod in waiting]
    leaders = [pod for pod in waiting if pod.is_leader]
    workers = [pod for pod in waiting if not pod.is_leader]
    if job.kind in TASK_GROUPS:
        return [[job.whole()]]
    if len(waiting) < job.size or (job.kind in ("roles", "total") and not leaders):
        return []
    if job.kind == "total":
        return [[waiting]] if (len(leaders), len(workers)) == (1, job.workers) else []
    if job.kind == "roles":
        return [[job.whole()]] if len(workers) >= job.workers else []
    return [list(map(list, combinations(leaders[: job.size] + workers[: job.size], job.size)))]


def check_gangs(api, oracle, safety):
    for job, founders in safety.founders.items():
        running = {pod.name for pod in oracle.running(job)}
        if job in safety.irregular or job.kind == "total" or len(running) >= job.size:
            continue
        if job.kind in DIALECTS and job.name not in api.objects[Group]:
            continue
        is_cut_short = running & founders and any(map(api.is_unbound, founders))
        assert not is_cut_short, f"gang {job.name} stays half started"
        doomed = safety.doomed.get(job, set())
        is_torn = doomed & running and doomed & api.evicted
        assert not is_torn, f"gang {job.name} stays half evicted"


def check_empty(engine):
    ledger, apps, root = engine.ledger, engine.apps, engine.tree.root
    gangs = (engine.gangs, engine.waiting_gangs, engine.holds)
    parts = (engine.pods, ledger, apps, apps.trackers, engine.placer, engine.deferred, *gangs)
    parts += (engine.pledges, engine.pledges.waiting, engine.evictions, engine.protections)
    parts += (engine.book, engine.rounds, engine.passes, engine.ends, engine.nodes)
    kept = leftovers(engine) + [
        f"{type(part).__name__}.{name}"
        for part in parts
        for name, value in vars(part).items()
        if isinstance(value, dict | set) and value and name not in _LASTING
    ]
    kept += [path for path, queue in engine.tree.queues.items() if queue.config is None]
    kept += [*engine.nodes.hosts, *+engine.reports.counts]
    kept += filter(None, [*ledger.totals.values(), root.ready, root.offered, root.needy_children])
    assert not kept, f"the engine keeps {kept}"
