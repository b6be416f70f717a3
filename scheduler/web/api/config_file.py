"""The queue file as YuniKorn shows it: YAML has the fields' names, and JSON their aliases."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from scheduler.config.acl import WILDCARD, Acl
from scheduler.config.properties import Properties
from scheduler.model.resources import CPU, Resources
from scheduler.web.api.units import amounts, named

_ALIASES = {
    name.lower(): name
    for name in [
        "AdminACL",
        "ChildTemplate",
        "DeadlockDetectionEnabled",
        "DeadlockTimeoutSeconds",
        "MaxApplications",
        "MaxResources",
        "NodeSortPolicy",
        "PlacementRules",
        "QuotaPreemptionEnabled",
        "ResourceWeights",
        "SubmitACL",
        "UserGroupResolver",
    ]
}


class _Section(BaseModel):
    """Read from its namesake in `config.schema`."""

    model_config = ConfigDict(
        from_attributes=True,
        populate_by_name=True,
        alias_generator=lambda name: _ALIASES.get(name) or to_pascal(name),
    )


def _spell_amounts(resources: Resources) -> dict[str, str]:
    return {named(name): _spell(name, amount) for name, amount in resources.items()}


def _spell(name: str, amount: int) -> str:
    if name != CPU:
        return str(amount)
    return f"{amount}m" if amount % 1000 else str(amount // 1000)


def _spell_acl(acl: Acl) -> str:
    lists = (",".join(sorted(names)) for names in (acl.users, acl.groups))
    return WILDCARD if acl.everybody else " ".join(lists).rstrip()


def _spell_properties(properties: Properties) -> dict[str, str]:
    return dict(sorted(properties.as_written.items()))


_Amounts = Annotated[dict[str, str], BeforeValidator(_spell_amounts)]
_Acl = Annotated[str, BeforeValidator(_spell_acl)]
_Properties = Annotated[dict[str, str], BeforeValidator(_spell_properties)]


class ResourcesConfig(_Section):
    guaranteed: _Amounts = {}
    max: _Amounts = {}


class TemplateConfig(_Section):
    maxapplications: int = 0
    properties: _Properties = {}
    resources: ResourcesConfig = ResourcesConfig()


class LimitConfig(_Section):
    limit: str
    users: list[str] = []
    groups: list[str] = []
    maxresources: _Amounts = {}
    maxapplications: int = 0


class QueueConfig(_Section):
    name: str
    parent: bool = Field(default=False, validation_alias="is_parent")
    resources: ResourcesConfig = ResourcesConfig()
    maxapplications: int = 0
    properties: _Properties = {}
    adminacl: _Acl = ""
    submitacl: _Acl = ""
    childtemplate: TemplateConfig | None = None
    queues: list["QueueConfig"] = []
    limits: list[LimitConfig] = []


class FilterConfig(_Section):
    type: str
    users: list[str] = []
    groups: list[str] = []


class RuleConfig(_Section):
    name: str
    create: bool = False
    filter: FilterConfig = FilterConfig(type="allow")
    parent: "RuleConfig | None" = None
    value: str = ""


class PreemptionConfig(_Section):
    enabled: bool
    quotapreemptionenabled: bool


class NodeSortConfig(_Section):
    type: str
    resourceweights: Annotated[dict[str, float], BeforeValidator(amounts)]


class ResolverConfig(_Section):
    type: str = ""


class PartitionConfig(_Section):
    name: str
    # The root, also where the file leaves it implied.
    queues: Annotated[
        list[QueueConfig], Field(validation_alias="root"), BeforeValidator(lambda root: [root])
    ]
    placementrules: list[RuleConfig]
    limits: list[LimitConfig] = []
    preemption: PreemptionConfig
    nodesortpolicy: NodeSortConfig
    usergroupresolver: ResolverConfig = ResolverConfig()


class SchedulerConfig(_Section):
    partitions: list[PartitionConfig]
    checksum: str
    extra: dict[str, str] = {}
    deadlockdetectionenabled: bool
    deadlocktimeoutseconds: int
