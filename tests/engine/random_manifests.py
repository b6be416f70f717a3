"""Random objects from few names and labels, so that they keep meeting each other."""

from tests.engine import manifests as k8s
from tests.engine.manifests import HOST, ZONE

NODES = ("a1", "a2", "b1", "b2", "c1", "x1")
NAMESPACES = ("default", "other")
APPS = ("web", "db", "job")
CLAIM_NAMES = tuple(f"claim{index}" for index in range(5))
CLASSES = ("static", "dynamic")
KEYS = (HOST, ZONE, ZONE, "rack")


def _sometimes(rng, chance, value):
    return value if rng.random() < chance else {}


def random_node(rng, name=None):
    return k8s.node(
        name or rng.choice(NODES),
        _sometimes(rng, 0.6, k8s.labelled(rack=rng.choice("12"))),
        _sometimes(
            rng, 0.2, k8s.tainted("t", effect=rng.choice(["NoSchedule", "PreferNoSchedule"]))
        ),
        cpu=rng.choice([2, 4, 8]),
    )


def random_node_patch(rng):
    return rng.choice(
        [
            k8s.labelled(rack=rng.choice(["1", "2", None])),
            k8s.labelled(**{ZONE: rng.choice(["a", "b", None])}),
            k8s.tainted(*["t"] * rng.randrange(2)),
            {"status": {"allocatable": {"cpu": rng.choice("248")}}},
        ]
    )


def random_namespace(rng, name=None):
    return k8s.namespace(name or rng.choice(NAMESPACES), team=rng.choice(["ml", "ops", None]))


def random_labels(rng):
    return k8s.labelled(app=rng.choice([*APPS, None]), hash=rng.choice(["1", "2", None]))


def _selector(rng):
    expression = rng.choice(
        [
            {"key": "app", "operator": "In", "values": rng.sample(APPS, 2)},
            {"key": "app", "operator": "NotIn", "values": rng.sample(APPS, 2)},
            {"key": "hash", "operator": "Exists"},
        ]
    )
    plain = {"matchLabels": {"app": rng.choice(APPS)}}
    return plain if rng.random() < 0.7 else {"matchExpressions": [expression]}


def _terms(rng):
    scopes = [{}, {}, {"namespaces": ["other"]}, {"namespaceSelector": {}}]
    scopes += [{"namespaceSelector": {"matchLabels": {"team": "ml"}}}] * 2
    return [
        {"labelSelector": _selector(rng), "topologyKey": rng.choice(KEYS), **rng.choice(scopes)}
        for _ in range(rng.choice([1, 1, 1, 2]))
    ]


def _spreads(rng):
    rules = [
        {
            "labelSelector": _selector(rng),
            "topologyKey": key,
            "maxSkew": rng.choice([1, 1, 2]),
            "whenUnsatisfiable": rng.choice(["DoNotSchedule"] * 3 + ["ScheduleAnyway"]),
            **_sometimes(rng, 0.2, {"minDomains": 3}),
            **_sometimes(rng, 0.3, {"nodeAffinityPolicy": "Ignore"}),
            **_sometimes(rng, 0.3, {"nodeTaintsPolicy": "Honor"}),
            **_sometimes(rng, 0.3, {"matchLabelKeys": ["hash"]}),
        }
        for key in rng.sample([HOST, ZONE, "rack"], rng.choice([1, 1, 2]))
    ]
    return {"spec": {"topologySpreadConstraints": rules}}


def random_template(rng, with_storage):
    """A pod of which there will be replicas."""
    address = rng.choice([{}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])
    mounts = with_storage and rng.random() < 0.7
    chance = 0.1 if mounts else 0.3
    queue = {"yunikorn.apache.org/queue": rng.choice(["root.a", "root.b"])}
    return k8s.pod(
        rng.choice(APPS),
        _sometimes(rng, chance, k8s.near(*_terms(rng))),
        _sometimes(rng, chance, k8s.apart(*_terms(rng))),
        _sometimes(rng, chance, _spreads(rng)),
        _sometimes(rng, 0.2, rng.choice([k8s.near, k8s.apart])(*_terms(rng), weight=5)),
        _sometimes(rng, 0.1, k8s.liking(b=1)),
        _sometimes(rng, 0.15, k8s.only_in(rng.choice("ab"))),
        _sometimes(rng, 0.3, k8s.tolerating("t")),
        k8s.mounting(*rng.sample(CLAIM_NAMES, rng.choice([1, 1, 2]))) if mounts else {},
        {"metadata": {"annotations": queue}, "spec": {"priority": rng.choice([0, 0, 5])}},
        cpu=rng.choice([0, 1, 1, 2, 3]),
        ports=[k8s.port(80, **address)] * (rng.random() < chance / 2),
        namespace="default" if mounts else rng.choice(NAMESPACES),
    )


def random_claim(rng, name):
    return k8s.claim(
        name,
        rng.choice(CLASSES),
        {"metadata": {"uid": f"{name}-{rng.getrandbits(32)}"}},
        size=rng.choice([1, 2]),
        mode=rng.choice(["ReadWriteOnce"] * 4 + ["ReadWriteOncePod"]),
    )


def random_volume(rng, name):
    kind, zone = rng.choice(["static", *CLASSES]), rng.choice(["a", "b", None])
    return k8s.volume(name, kind, size=rng.choice([1, 2, 3]), zone=zone)


def random_storage_setting(rng, volumes):
    return rng.choice(
        [
            k8s.storage_class("static", provisioner=None),
            k8s.storage_class("dynamic", zone=rng.choice(["a", None, None])),
            k8s.driver(rng.random() < 0.5),
            k8s.capacity(rng.choice("ab"), rng.randrange(3)),
            k8s.attach_limit(rng.choice(NODES), rng.randrange(3)),
            k8s.attach_limit(rng.choice(NODES), 1),
            k8s.attachment(rng.choice([*volumes, "unknown"]), rng.choice(NODES)),
        ]
    )
