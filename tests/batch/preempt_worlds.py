"""Random queues, nodes and pods for the oracle, and the same as manifests for the engine."""

from dataclasses import replace

from scheduler.config.loader import load_queue_file
from tests.batch import preempt_support as make
from tests.batch.preempt_oracle import Pod, Queue, World
from tests.batch.sim import budget, group, in_group, pod
from tests.engine import manifests as k8s

LEAVES = ("x.a", "x.b", "y.c", "y.d", "e")


def random_queue(rng, is_leaf):
    def amounts(chance, cores):
        if rng.random() > chance:
            return None, None
        return rng.choice(cores), rng.choice([None, None, None, 0, 1, 2])

    return Queue(
        amounts(0.6, (1, 2, 3, 4, 6)) if is_leaf else amounts(0.3, (3, 5, 8)),
        amounts(0.1, (3, 6)) if is_leaf else amounts(0.4, (5, 6, 8)),
        rng.choices(["", "fence", "disabled"], [20, 1, 1])[0],
        rng.choices([0, 1, -1], [12, 1, 1])[0],
        rng.random() < 0.05,
        rng.random() < 0.15,
    )


def config_of(queues, quota_delay=0):
    def entry(path):
        spec = queues[path]
        properties = {
            "preemption.policy": spec.policy or None,
            "priority.offset": str(spec.offset),
            "priority.policy": "fence" if spec.priority_fence else None,
            "preemption.withinqueue": "enabled" if spec.within else None,
            "quota.preemption.delay": f"{quota_delay}s",
        }
        children = [entry(each) for each in queues if each.startswith(f"{path}.")]
        return make.queue(path[-1], spec.guaranteed, properties, max=spec.max, children=children)

    return make.config(*map(entry, "xye"), quotapreemptionenabled=True)


def random_queues(rng):
    queues = {path: Queue() for path in ("", "x", "y", *LEAVES)}
    # Parents first, and each as often as it takes to agree with the others.
    for path in list(queues)[1:]:
        while not _is_consistent(trial := queues | {path: random_queue(rng, path in LEAVES)}):
            pass
        queues = trial
    assert load_queue_file(config_of(queues)).file
    return queues


def _is_consistent(queues):
    def within(amount, *limits):
        return all(None in (amount, limit) or amount <= limit for limit in limits)

    for path, queue in queues.items():
        children = [child for each, child in queues.items() if each.startswith(f"{path}.")]
        for r, (guaranteed, limit) in enumerate(zip(queue.guaranteed, queue.max, strict=True)):
            promised = sum(child.guaranteed[r] or 0 for child in children)
            if not (within(guaranteed, limit) and within(promised, guaranteed, limit)):
                return False
            if not all(within(child.max[r], limit) for child in children):
                return False
    return True


def random_app(rng, app, others=(), queues=LEAVES, priorities=(0, 0, 0, 1, 2)):
    """One pod, or the members of a gang."""

    def size():
        return rng.choice([1, 1, 1, 2, 2, 3]), int(rng.random() < 0.2)

    first = Pod(
        f"{app}-0",
        app,
        rng.choice(queues),
        size(),
        rng.choice(priorities),
        port=rng.random() < 0.12,
        shuns=rng.choice(others) if others and rng.random() < 0.12 else "",
        has_budget=rng.random() < 0.2,
    )
    if rng.random() < 0.7:
        seeks = rng.choice(others) if others and rng.random() < 0.1 else ""
        return [replace(first, seeks=seeks)]
    members = rng.choice([2, 2, 3])
    first = replace(first, minimum=rng.randint(2, members))
    rest = [
        replace(first, name=f"{app}-{index}", size=rng.choice([first.size, size()]))
        for index in range(1, members)
    ]
    return [replace(first, leads=rng.random() < 0.4), *rest]


def random_world(rng, most_pods):
    """Nodes that are nearly full."""
    nodes = {f"a{i}": (rng.randint(3, 6), rng.choice([0, 1, 2])) for i in range(rng.randint(1, 3))}
    world = World(random_queues(rng), nodes, disruptions=rng.randrange(3))
    for index in range(30):
        pods, placed = random_app(rng, f"r{index}", ["ask"]), dict(world.placed)
        for each in pods:
            homes = [n for n in nodes if world.admits(replace(each, seeks=""), n, placed)]
            if homes:
                is_foreign = not each.minimum and rng.random() < 0.08
                placed[replace(each, queue="") if is_foreign else each] = rng.choice(homes)
        if len(world.placed) + len(pods) == len(placed) <= most_pods:
            world.placed = placed
    return world


def manifest(spec, node=None):
    patches = [make.asking(*spec.size, port=80 * spec.port), make.priority(spec.priority)]
    patches += [make.in_app(spec.app), k8s.labelled(app=spec.app, covered=str(spec.has_budget))]
    patches += [in_group(spec.app)] * bool(spec.minimum) + [make.DRIVER] * spec.leads
    patches += [k8s.apart(k8s.term(spec.shuns))] * bool(spec.shuns)
    patches += [k8s.near(k8s.term(spec.seeks))] * bool(spec.seeks)
    if node:
        patches.append(make.at(node) if spec.queue else k8s.on(node))
    return pod(spec.name, *patches, queue=spec.queue)


def groups_of(pods):
    return [group(*each) for each in sorted({(p.app, p.minimum) for p in pods if p.minimum})]


def budget_of(world):
    return budget("budget", world.disruptions, covered="True")


def manifests_of(world):
    nodes = [make.gpu_node(name, *room) for name, room in world.nodes.items()]
    pods = [manifest(*each) for each in world.placed.items()]
    return [*nodes, *groups_of(world.placed), budget_of(world), *pods]
