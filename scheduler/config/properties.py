"""A queue's `properties`. One field says all about a property: key, values, default, heredity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from scheduler.config.values import Count, Spelled, choice, duration, whole_number, words

_DEFAULT_DELAY = 30.0


@dataclass(frozen=True)
class _PassedDown:
    """Marks a property that children inherit, for the values that `when` accepts."""

    when: Callable[[object], bool] = lambda value: True


class Properties(BaseModel):
    """Delays are in seconds."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    fair_apps: Annotated[
        bool,
        Field(validation_alias="application.sort.policy"),
        choice("a sort policy", {"fifo": False, "fair": True, "stateaware": False}),
        _PassedDown(),
    ] = False
    by_priority: Annotated[
        bool,
        Field(validation_alias="application.sort.priority"),
        choice("a priority switch", {"enabled": True, "disabled": False}),
        _PassedDown(),
    ] = True
    # Zero leaves the past out of the order.
    half_life: Annotated[
        float,
        Field(validation_alias="fairshare.halflife"),
        duration(zero_means=0.0),
        _PassedDown(),
    ] = 0.0
    priority_fence: Annotated[
        bool,
        Field(validation_alias="priority.policy"),
        choice("a priority policy", {"default": False, "fence": True}),
    ] = False
    priority_offset: Annotated[
        int,
        Field(validation_alias="priority.offset"),
        whole_number(-(2**31), 2**31 - 1),
    ] = 0
    preemption_policy: Annotated[
        Literal["default", "fence", "disabled"],
        Field(validation_alias="preemption.policy"),
        choice("a preemption policy", words("default", "fence", "disabled")),
        _PassedDown(when=lambda policy: policy == "disabled"),
    ] = "default"
    preemption_delay: Annotated[
        float,
        Field(validation_alias="preemption.delay"),
        duration(zero_means=_DEFAULT_DELAY),
        _PassedDown(),
    ] = _DEFAULT_DELAY
    preempts_within: Annotated[
        bool,
        Field(validation_alias="preemption.withinqueue"),
        choice("a preemption switch", {"enabled": True, "disabled": False}),
        _PassedDown(),
    ] = False
    # Zero turns quota preemption off.
    quota_preemption_delay: Annotated[
        float,
        Field(validation_alias="quota.preemption.delay"),
        duration(zero_means=0.0),
        _PassedDown(),
    ] = 0.0
    # Zero is no limit. A queue cannot lengthen that of a queue above it.
    max_run_time: Annotated[
        float, Field(validation_alias="pod.maxruntime"), duration(zero_means=0.0)
    ] = 0.0
    # Zero turns backoff off.
    backoff_asks: Annotated[
        Count,
        Field(validation_alias="application.unschedasks.backoff"),
        _PassedDown(),
    ] = 0
    backoff_delay: Annotated[
        float,
        Field(validation_alias="application.unschedasks.backoff.delay"),
        duration(zero_means=_DEFAULT_DELAY),
        _PassedDown(),
    ] = _DEFAULT_DELAY

    def inheriting(self, parent: "Properties") -> "Properties":
        """Own values over those that the parent's effective properties pass down."""
        inherited = {
            name: value
            for name in parent.model_fields_set - self.model_fields_set
            if name in _HEREDITY and _HEREDITY[name].when(value := getattr(parent, name))
        }
        return self.model_copy(update=inherited) if inherited else self

    @property
    def as_written(self) -> dict[str, str]:
        """Those that are set, as a queue file would have them."""
        return {
            key: spell(getattr(self, name))
            for name in self.model_fields_set
            for key, spell in [_SPELLINGS[name]]
        }

    def __eq__(self, other: object) -> bool:
        # A default that is spelled out overrides the parent; one left out does not.
        return (
            isinstance(other, Properties)
            and self.model_fields_set == other.model_fields_set
            and super().__eq__(other)
        )

    def __hash__(self) -> int:
        return hash(tuple(self))


PROPERTY_KEYS = tuple(str(field.validation_alias) for field in Properties.model_fields.values())
_SPELLINGS = {
    name: (
        str(field.validation_alias),
        next((mark.spell for mark in field.metadata if isinstance(mark, Spelled)), str),
    )
    for name, field in Properties.model_fields.items()
}
_HEREDITY = {
    name: mark
    for name, field in Properties.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, _PassedDown)
}
