"""Random queue files, nodes and pods, from small pools so that they collide often."""

import json

from scheduler.config.loader import load_queue_file
from scheduler.model.labels import NodeTerm, Requirement
from scheduler.model.objects import Namespace, Quota
from scheduler.model.shape import Constraints, Taint, Toleration
from tests.engine.sim import amounts, node, pod, shape

USERS = {"analyst": ("lab",), "builder": ("lab", "ops"), "operator": ("ops",), "visitor": ()}
LEAVES = ["root.a", "root.b", "root.p.x", "root.p.y", "root.q.x", "root.dyn.m", "root.dyn.n"]
NAMESPACES = ["default", "other"]
NODES = ["n0", "n1", "n2", "n3"]
CONSTRAINTS = [
    *[Constraints()] * 6,
    Constraints(node_selector=(("zone", "east"),)),
    Constraints(node_selector=(("disk", "ssd"), ("zone", "west"))),
    Constraints(tolerations=(Toleration("spot", "Exists"),)),
    Constraints(node_terms=(NodeTerm((Requirement("zone", "NotIn", ("east",)),)),)),
    Constraints(
        node_terms=(
            NodeTerm(match_fields=(Requirement("metadata.name", "In", ("n1",)),)),
            NodeTerm((Requirement("disk", "In", ("ssd",)),)),
        )
    ),
]


def random_config(rng, reshape=True, properties=True, guarantees=True):
    """With `reshape`, queues also go missing and flip between leaf and parent."""

    def maybe(chance, **keys):
        return keys if rng.random() < chance else {}

    def limit(**who):
        size = {"maxresources": {"vcore": rng.randint(2, 6)}}
        return who | rng.choice([size, size, {"maxapplications": rng.randint(1, 2)}])

    def quota(is_leaf):
        most = maybe(0.4, vcore=rng.randint(3, 8) if is_leaf else rng.randint(8, 10))
        sure = maybe(0.4 * guarantees, vcore=rng.randint(1, 3) if is_leaf else rng.randint(6, 8))
        chosen = {
            "application.sort.policy": rng.choice(["fifo", "fair"]),
            "application.sort.priority": rng.choice(["enabled", "disabled"]),
            "priority.policy": rng.choice(["default", "fence"]),
            "priority.offset": rng.choice([-1, 0, 2]) * properties,
        }
        return {
            "resources": {"max": most | maybe(0.2, memory=8), "guaranteed": sure},
            "properties": {key: value for key, value in chosen.items() if rng.random() < 0.4},
            **maybe(0.25 * is_leaf, maxapplications=rng.randint(1, 3)),
        }

    def queue(name, *children):
        if reshape and rng.random() < 0.1:
            children = () if children else ("x",)
        kept = [queue(child) for child in children if not reshape or rng.random() < 0.9]
        users = [limit(users=[user]) for user in ("analyst", "*") if rng.random() < 0.15]
        groups = rng.choice([[]] * 5 + [["lab"], ["ops", "lab"], ["ops", "*"]])
        limits = users + [limit(groups=[group]) for group in groups]
        return {"name": name, "queues": kept, "limits": limits, **quota(not kept)}

    while True:
        dynamic = {"name": "dyn", "parent": True, "childtemplate": quota(True)}
        queues = [queue("a"), queue("b"), queue("p", "x", "y"), queue("q", "x"), dynamic]
        root = {
            "name": "root",
            "submitacl": rng.choice(["*", "*", "analyst ops"]) if reshape else "*",
            "queues": [each for each in queues if not reshape or rng.random() < 0.9],
        }
        partition = {
            "queues": [root],
            "placementrules": [{"name": "provided", "create": not reshape or rng.random() < 0.7}],
            "nodesortpolicy": {"type": rng.choice(["fair", "binpacking"])},
            "preemption": {"enabled": False},
        }
        text = json.dumps({"partitions": [partition]})
        if load_queue_file(text).file:
            return text


def random_node(rng):
    # Powers of two keep loads exact, so that ties between nodes are ties for everyone.
    return node(
        rng.choice(NODES),
        rng.choice([2, 4, 8]),
        {"zone": rng.choice(["east", "west"]), "disk": rng.choice(["ssd", "hdd"])},
        (Taint("spot", "NoSchedule"),) * (rng.random() < 0.2),
        rng.random() < 0.1,
        memory=rng.choice([4, 8, 16]),
        pods=rng.choice([3, 100]),
    )


def random_shape(rng):
    cpu, memory = rng.choice([0.5, 1, 1, 1, 1.25, 2, 3, 9]), rng.choice([0, 1, 1, 3, 5])
    return shape(cpu, rng.choice(CONSTRAINTS), memory=memory)


def random_pod(rng, name, priorities=(0, 0, 0, 1, 5), **fields):
    user, wanted = rng.choice(list(USERS)), random_shape(rng)
    request = dict(wanted.request)
    return pod(
        name,
        rng.choice(LEAVES),
        request["cpu"] / 1000,
        needs={"memory": request.get("memory", 0)},
        constraints=wanted.constraints,
        user=user,
        groups=USERS[user],
        app=rng.choice(["", "", "j1", "j2", "j3"]),
        namespace=rng.choice(NAMESPACES),
        priority=rng.choice(priorities),
        **fields,
    )


def random_namespace(rng):
    quota = Quota(amounts(cpu=rng.randint(1, 5)), max_apps=rng.randint(0, 2))
    name = rng.choice(NAMESPACES)
    return rng.choice([Namespace(name), Namespace(name, quota), Namespace(name, problem="bad")])
