"""The queue file as frozen models. Rules that span fields are in `checks` and `limit_checks`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    model_validator,
)

from scheduler.config import names
from scheduler.config.acl import WILDCARD, Acl, parse_acl
from scheduler.config.names import QUEUE_NAME as QUEUE_NAME
from scheduler.config.names import ROOT
from scheduler.config.problems import BadValue, describe
from scheduler.config.properties import PROPERTY_KEYS, Properties
from scheduler.config.values import Amounts, Count, Weights, choice, from_text, words
from scheduler.model.resources import CPU, MEMORY

DEFAULT_PARTITION = "default"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_are_absent(cls, written: Any) -> Any:
        if isinstance(written, dict) and None in written.values():
            known = cls.model_fields
            return {k: v for k, v in written.items() if v is not None or k not in known}
        return written


def _known_properties(written: object) -> object:
    if isinstance(written, dict):
        return {key: value for key, value in written.items() if key in PROPERTY_KEYS}
    return written


def _name_or_wildcard(kind: names.Kind) -> AfterValidator:
    return AfterValidator(
        lambda name: name if name == WILDCARD else names.check_identity(kind, name)
    )


def _partition_name(name: str) -> str:
    return name.lower() or DEFAULT_PARTITION


def _resolver_type(name: str) -> str:
    if name not in ("", "os"):
        raise BadValue(
            f"the resolver {describe(name)} is not supported",
            "Groups come from Kubernetes authentication. Remove the resolver, or use 'os'.",
        )
    return name


def _default_weights() -> dict[str, float]:
    return {CPU: 1.0, MEMORY: 1.0}


_Properties = Annotated[Properties, BeforeValidator(_known_properties)]
_Acl = Annotated[InstanceOf[Acl], from_text(parse_acl)]


class QueueResources(Section):
    guaranteed: Amounts = Field(default_factory=dict)
    max: Amounts = Field(default_factory=dict)


class ChildTemplate(Section):
    resources: QueueResources = Field(default_factory=QueueResources)
    maxapplications: Count = 0
    properties: _Properties = Properties()


def _unless_empty(template: ChildTemplate | None) -> ChildTemplate | None:
    return None if template == ChildTemplate() else template


class Limit(Section):
    limit: str = ""
    users: tuple[Annotated[str, _name_or_wildcard("user")], ...] = ()
    groups: tuple[Annotated[str, _name_or_wildcard("group")], ...] = ()
    maxresources: Amounts = Field(default_factory=dict)
    maxapplications: Count = 0


class QueueConfig(Section):
    name: Annotated[str, AfterValidator(names.check_queue_name)]
    parent: bool = False
    queues: tuple["QueueConfig", ...] = ()
    resources: QueueResources = Field(default_factory=QueueResources)
    maxapplications: Count = 0
    properties: _Properties = Properties()
    submitacl: _Acl = Acl()
    adminacl: _Acl = Acl()
    childtemplate: Annotated[ChildTemplate | None, AfterValidator(_unless_empty)] = None
    limits: tuple[Limit, ...] = ()

    @property
    def is_parent(self) -> bool:
        return self.parent or bool(self.queues)


class Filter(Section):
    type: Annotated[
        Literal["allow", "deny"], choice("a filter type", words("allow", "deny") | {"": "allow"})
    ] = "allow"
    users: Annotated[tuple[str, ...], AfterValidator(partial(names.check_filter_list, "user"))] = ()
    groups: Annotated[
        tuple[str, ...], AfterValidator(partial(names.check_filter_list, "group"))
    ] = ()

    def applies_to(self, user: str, groups: Sequence[str]) -> bool:
        """Whether the rule that has this filter is tried for the user."""
        names_nobody = not (self.users or self.groups)
        matches = names_nobody or self._has_user((user,)) or self._has_group(groups)
        return matches == (self.type == "allow")

    @cached_property
    def _has_user(self) -> Callable[[Iterable[str]], bool]:
        return names.matcher(self.users)

    @cached_property
    def _has_group(self) -> Callable[[Iterable[str]], bool]:
        return names.matcher(self.groups)


class Rule(Section):
    name: Annotated[
        Literal["provided", "user", "fixed", "tag"],
        choice("a placement rule", words("provided", "user", "fixed", "tag")),
    ]
    value: Annotated[str, AfterValidator(str.lower)] = ""
    create: bool = False
    parent: "Rule | None" = None
    filter: Filter = Filter()


class NodeSortPolicy(Section):
    type: Annotated[
        Literal["fair", "binpacking"],
        choice("a node sort policy", words("fair", "binpacking") | {"": "fair"}, any_case=False),
    ] = "fair"
    resourceweights: Annotated[
        Weights, AfterValidator(lambda weights: weights or _default_weights())
    ] = Field(default_factory=_default_weights)


class UserGroupResolver(Section):
    type: Annotated[Literal["", "os"], from_text(_resolver_type)] = ""


class Preemption(Section):
    enabled: bool = True
    quotapreemptionenabled: bool = False


_DEFAULT_RULES = (Rule(name="provided"),)


class Partition(Section):
    name: Annotated[str, AfterValidator(_partition_name)] = DEFAULT_PARTITION
    queues: tuple[QueueConfig, ...]
    placementrules: Annotated[
        tuple[Rule, ...], AfterValidator(lambda rules: rules or _DEFAULT_RULES)
    ] = _DEFAULT_RULES
    limits: tuple[Limit, ...] = ()
    preemption: Preemption = Preemption()
    nodesortpolicy: NodeSortPolicy = Field(default_factory=NodeSortPolicy)
    usergroupresolver: UserGroupResolver = UserGroupResolver()

    @property
    def declares_root(self) -> bool:
        return len(self.queues) == 1 and self.queues[0].name == ROOT

    @cached_property
    def root(self) -> QueueConfig:
        """The whole tree, with the partition's limits as the root's."""
        root = self.queues[0] if self.declares_root else QueueConfig(name=ROOT, queues=self.queues)
        return root.model_copy(update={"parent": True, "limits": root.limits or self.limits})


class QueueFile(Section):
    partitions: tuple[Partition, ...] = ()
    checksum: str = ""

    @property
    def partition(self) -> Partition:
        """The one partition that schedules. The loader refuses a file without it."""
        return next(each for each in self.partitions if each.name == DEFAULT_PARTITION)
