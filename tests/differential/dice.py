"""Seeded choices, and the small vocabulary that makes random objects meet each other."""

import random

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REGION, OLD_ZONE = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone"
OLD_REGION = "failure-domain.beta.kubernetes.io/region"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = ("main", "side", "far")
ZONES = ("far-north1-a", "far-north1-b", "far-north1-c")
NODE_LABELS = {
    ZONE: ZONES,
    "rack": ("r1", "r2", "r3", ""),
    "cores": ("4", "8", "016", "many"),
}
POD_LABELS = {"app": ("web", "db", "cache"), "tier": ("front", "back"), "rev": ("1", "2")}
NAMESPACE_LABELS = {"team": ("red", "blue")}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def some(self, choices, least=1, most=2):
        return self.sample(list(choices), self.randint(least, min(most, len(choices))))

    def several(self, make, most=2):
        """Mostly one, since each further rule makes it likelier that nothing fits."""
        return [make() for _ in range(1 if self.chance(0.65) else self.randint(2, most))]

    def maybe(self, probability, **fields):
        """Each of the fields with this probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def namespace(self):
        return self.choices(NAMESPACES, (6, 2, 1))[0]

    def labels(self, vocabulary, probability=0.8):
        return {
            k: self.choice(values) for k, values in vocabulary.items() if self.chance(probability)
        }

    def expression(self, vocabulary):
        key = self.choice(list(vocabulary))
        operator = self.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = {"values": self.some(vocabulary[key])} if operator.endswith("In") else {}
        return {"key": key, "operator": operator, **values}

    def selector(self, vocabulary):
        if self.chance(0.1):
            return {}
        if self.chance(0.5):
            key = self.choice(list(vocabulary))
            return {"matchLabels": {key: self.choice(vocabulary[key])}}
        return {"matchExpressions": self.several(lambda: self.expression(vocabulary))}

    def node_term(self, nodes):
        def expression():
            if self.chance(0.3):
                bound = self.choice(["4", "8", "15", "08", "few"])
                return {"key": "cores", "operator": self.choice(["Gt", "Lt"]), "values": [bound]}
            return self.expression(NODE_LABELS)

        def field():
            operator, name = self.choice(["In", "NotIn"]), self.choice([*nodes, "absent"])
            return {"key": "metadata.name", "operator": operator, "values": [name]}

        term = {}
        if self.chance(0.8):
            term["matchExpressions"] = self.several(expression)
        if self.chance(0.15 if term else 0.85):
            term["matchFields"] = self.several(field)
        return term
