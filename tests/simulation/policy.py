"""A random queue tree: as plain values for the oracle, and as a queue file for the engine."""

import json
from dataclasses import dataclass, field

from scheduler.config.loader import load_queue_file
from scheduler.config.settings import Settings
from scheduler.engine.engine import Configured

GPU, APPS = "nvidia.com/gpu", "apps"
GROUPS_OF = {"u1": ("g1",), "u2": ("g1", "g2"), "u3": ("g2",)}
NAMESPACES = ("n1", "n2")
LEAVES = ("root.org.a", "root.org.b", "root.c")
# Rules create a queue below this one for each namespace.
DYNAMIC = "root.dyn"
UNLABELLED = "unlabelled"
# The one that an edited PodGroup names.
GROUPS_QUEUE = "root.org.b"


@dataclass
class Rules:
    """Of one queue. Each limit gives cores, GPUs or apps."""

    max: dict = field(default_factory=dict)
    guaranteed: int = 0
    users: dict = field(default_factory=dict)
    groups: dict = field(default_factory=dict)
    properties: dict = field(default_factory=dict)
    max_run_time: int = 0


class Policy:
    def __init__(self, rng, strictness, is_sound=False):
        """A sound one has every queue, and turns neither gangs nor evictions off."""
        org = Rules(_some(rng, cpu=(0.5, 8, 16), apps=(0.15, 3, 5)))
        self.queues = {"root": Rules(), "root.org": org, DYNAMIC: Rules()}
        for path in LEAVES:
            self.queues[path] = _leaf(rng, org.max if path.startswith("root.org.") else {})
        if rng.random() < 0.3:
            self.queues["root.org.a"].groups = {"g2": {"cpu": 3}, "*": {"cpu": 4}}
        elif rng.random() < 0.4:
            org.groups = {"g1": {"cpu": rng.randint(3, 8), **_some(rng, apps=(0.4, 1, 3))}}
        if rng.random() >= strictness:
            for rules in self.queues.values():
                rules.max, rules.users, rules.groups = {}, {}, {}
        if not is_sound and rng.random() < 0.15:
            del self.queues["root.c"]
        self.template = Rules(_some(rng, cpu=(0.5, 3, 9), apps=(0.3, 1, 3)))
        self.settings = {"daemon_namespaces": "n1"}
        if rng.random() < 0.2:
            self.settings["evictions_per_minute"] = rng.choice(["6", "60", *["0"] * (not is_sound)])
        if not is_sound and rng.random() < 0.04:
            self.settings["disable_gang_scheduling"] = "true"
        self.timeout = rng.choice([100, 3600])
        self.settings["reservation_timeout"] = f"{self.timeout}s"
        self.settings["max_reserved_percent"] = rng.choice(["10", "100"])
        for switch in ("reserves", "backfills"):
            if rng.random() < 0.05:
                self.settings[switch] = "false"
        for path in rng.sample(list(self.queues), rng.choice([0, 0, 1, 2])):
            self.queues[path].max_run_time = rng.choice([40, 200, 2000])
        self._half_life = rng.choice(["0s", "0s", "1m"])
        self._partition = {
            "nodesortpolicy": {"type": rng.choice(["fair", "binpacking"])},
            "preemption": {"quotapreemptionenabled": rng.random() < 0.5},
        }

    @property
    def pauses_evictions(self):
        return self.settings.get("evictions_per_minute") == "0"

    @property
    def ignores_gangs(self):
        return "disable_gang_scheduling" in self.settings

    def __str__(self):
        queues = {path: _described(rules) for path, rules in self.queues.items()}
        past = f"half-life {self._half_life}"
        return f"{queues} template {self.template.max} {self.settings} {self._partition} {past}"

    def loaded(self):
        by_namespace = {"name": "tag", "value": "namespace", "create": True}
        by_namespace["parent"] = {"name": "fixed", "value": DYNAMIC}
        # Else the pods of a draining queue would fall through to this rule.
        by_namespace["filter"] = {"groups": [UNLABELLED]}
        rules = [{"name": "provided", "create": True}, by_namespace]
        root = self._queue("root") | {"submitacl": "*"}
        delays = {"preemption.delay": "1s", "quota.preemption.delay": "5s"}
        root["properties"] = {"fairshare.halflife": self._half_life, **delays}
        root["properties"] |= _properties(self.queues["root"])
        partition = {"queues": [root], "placementrules": rules, **self._partition}
        loaded = load_queue_file(json.dumps({"partitions": [partition]}))
        problem = "" if loaded.file else "it is invalid"
        return Configured(loaded.file, Settings(**self.settings), problem)

    def _queue(self, path):
        entry = {"name": path.rpartition(".")[2], **_fields(self.queues[path])}
        if children := [each for each in self.queues if each.rpartition(".")[0] == path]:
            entry["queues"] = list(map(self._queue, children))
        if path == DYNAMIC:
            entry |= {"parent": True, "childtemplate": _fields(self.template)}
        return entry

    def spoil(self):
        """A child's max above its parent's."""
        self.queues["root.org"].max["cpu"], self.queues["root.org.a"].max["cpu"] = 8, 9


def _described(rules):
    return {name: value for name, value in vars(rules).items() if value}


def _some(rng, **odds):
    """Each is a chance, and the least and most that the amount may be."""
    drawn = {name: rng.randint(*span) for name, (p, *span) in odds.items() if rng.random() < p}
    return {GPU if name == "gpu" else name: amount for name, amount in drawn.items()}


def _leaf(rng, above):
    apps = (1, 1, above[APPS]) if APPS in above else (0.25, 1, 3)
    rules = Rules(_some(rng, cpu=(0.5, 4, above.get("cpu", 12)), gpu=(0.2, 0, 2), apps=apps))
    rules.guaranteed = rng.choice([0, 3, 4]) if above.get("cpu") else rng.choice([0, 4, 8])
    rules.guaranteed = min(rules.guaranteed, rules.max.get("cpu", 99))
    if rng.random() < 0.35:
        limit = {"cpu": rng.randint(2, 4), **_some(rng, apps=(0.4, 1, 1))}
        rules.users = {"u1": limit, **rng.choice([{}, {"*": {"cpu": 4}}])}
    for key, value, chance in (
        ("preemption.withinqueue", "enabled", 0.5),
        ("application.sort.policy", "fair", 0.3),
        ("preemption.policy", rng.choice(["fence", "disabled"]), 0.1),
    ):
        if rng.random() < chance:
            rules.properties[key] = value
    return rules


def amounts_of(limit):
    return {name: amount for name, amount in limit.items() if name != APPS}


def _properties(rules):
    limit = {"pod.maxruntime": f"{rules.max_run_time}s"} if rules.max_run_time else {}
    return rules.properties | limit


def _fields(rules):
    guaranteed = {"cpu": rules.guaranteed} if rules.guaranteed else {}
    resources = {"max": amounts_of(rules.max), "guaranteed": guaranteed}
    limits = [
        {kind: [name], "maxresources": amounts_of(limit), "maxapplications": limit.get(APPS, 0)}
        for kind, by_name in (("users", rules.users), ("groups", rules.groups))
        for name, limit in by_name.items()
    ]
    fields = {
        "resources": {key: amounts for key, amounts in resources.items() if amounts},
        "maxapplications": rules.max.get(APPS),
        "properties": _properties(rules),
        "limits": limits,
    }
    return {key: value for key, value in fields.items() if value}
