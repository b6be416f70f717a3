"""What a pod needs from a node. Equal pods have equal shapes, so a verdict serves them all."""

from msgspec import Struct

from scheduler.model.labels import NodeTerm, PodSelector
from scheduler.model.resources import Resources

# Positive amounts only, sorted by name. Pairs are hashable and faster to walk than a mapping.
Request = tuple[tuple[str, int], ...]
# Something that pods on one node cannot share, such as a host port.
Token = tuple[str | int, ...]
# A CSI driver, and its handle for one volume.
Disk = tuple[str, str]

HOSTNAME = "kubernetes.io/hostname"


def as_request(amounts: Resources) -> Request:
    return tuple(sorted((name, amount) for name, amount in amounts.items() if amount > 0))


class Taint(Struct, frozen=True, gc=False):
    key: str
    effect: str
    value: str = ""


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class Constraints(Struct, frozen=True, gc=False, cache_hash=True):
    """The rules that depend on a node's spec alone."""

    node_selector: tuple[tuple[str, str], ...] = ()
    # None admits every node; no terms admit none.
    node_terms: tuple[NodeTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()


ANYWHERE = Constraints(tolerations=(Toleration(operator="Exists"),))


class Stance(Struct, frozen=True, gc=False, cache_hash=True):
    """How a pod regards the selected pods within one domain of a node label."""

    selector: PodSelector
    key: str
    # Positive attracts and negative repels. None forbids.
    weight: int | None = None


class Affinity(Struct, frozen=True, gc=False):
    """All required affinity terms at once, since a pod counts only if it matches them all."""

    selector: PodSelector
    keys: tuple[str, ...]
    matches_own_labels: bool = False


class Spread(Struct, frozen=True, gc=False):
    selector: PodSelector
    key: str
    max_skew: int
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False
    matches_own_labels: bool = False


class Mount(Struct, frozen=True, gc=False):
    # namespace/name
    claim: str
    # For a generic ephemeral volume, the UID of the pod that must own the claim.
    owner: str = ""


class Needs(Struct, frozen=True, gc=False, cache_hash=True):
    """The rules that depend on other pods or on storage."""

    namespace: str
    ports: tuple[Token, ...] = ()
    exclusive_disks: tuple[Token, ...] = ()
    disks: tuple[Disk, ...] = ()
    mounts: tuple[Mount, ...] = ()
    spreads: tuple[Spread, ...] = ()
    affinity: Affinity | None = None
    anti_affinity: tuple[Stance, ...] = ()
    # Other pods' anti-affinity that selects this one. The engine fills it in.
    barred_by: frozenset[Stance] = frozenset()


class Shape(Struct, frozen=True, gc=False, cache_hash=True):
    request: Request
    constraints: Constraints = Constraints()
    needs: Needs | None = None

    @property
    def is_apart(self) -> bool:
        """Whether two such pods may be unable to share a node."""
        needs = self.needs
        return bool(needs and (needs.ports or any(s.key == HOSTNAME for s in needs.anti_affinity)))


class GangShape(Shape, frozen=True):
    """Of a whole gang, or of a member whose verdict depends on its gang."""

    # The gang's serial number and the member's role.
    lane: tuple[int, str | None] = (0, None)
    # The member's shape before its gang narrowed it.
    own: Shape = Shape(())


class Crowd(Shape, frozen=True):
    """Pods for which there is no room together. Room for one of them may end that."""

    parts: frozenset[Shape] = frozenset()
    # How many of its one part it counts if it is shared, else what tells its gang from unlike ones.
    number: int = 0
    is_shared: bool = False

    @classmethod
    def of(cls, parts: frozenset[Shape], number: int, is_shared: bool) -> "Crowd":
        requests = [dict(part.request) for part in parts]
        least = ((name, min(each.get(name, 0) for each in requests)) for name in requests[0])
        request = tuple(item for item in least if item[1])
        # With needs, it is never taken for a shape that a single pod could be tried with.
        return cls(request, ANYWHERE, Needs(""), parts, number, is_shared)


class Preferences(Struct, frozen=True, gc=False, cache_hash=True):
    """They rank nodes and bar none, so they are no part of the shape."""

    node_terms: tuple[tuple[int, NodeTerm], ...] = ()
    stances: tuple[Stance, ...] = ()
    spreads: tuple[Spread, ...] = ()


class Presence(Struct, frozen=True, gc=False, cache_hash=True):
    """What a placed pod means for others, beyond its size and its labels."""

    stances: tuple[Stance, ...] = ()
    tokens: tuple[Token, ...] = ()
    disks: tuple[Disk, ...] = ()
    claims: tuple[str, ...] = ()
