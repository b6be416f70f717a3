"""The ConfigMap keys other than the queue file."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from scheduler.config.problems import BadValue, Problem, describe
from scheduler.config.values import choice, duration, from_text, whole_number

QUEUE_FILE_SUFFIX = ".yaml"

_ZAP_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
    "dpanic": logging.CRITICAL,
    "panic": logging.CRITICAL,
    "fatal": logging.CRITICAL,
}
_LOG_LEVELS = {
    **_ZAP_LEVELS,
    "warning": logging.WARNING,
    **{str(number): level for number, level in enumerate(_ZAP_LEVELS.values(), -1)},
}
_BOOLEANS = {"true": True, "false": False, "t": True, "f": False, "1": True, "0": False}
_CONFIGMAP_KEY = re.compile(r"[\w.-]{1,248}", re.ASCII)
_NAMESPACE = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?")
_LABEL_KEY = re.compile(r"(?:[a-z0-9.-]{1,253}/)?[a-zA-Z0-9](?:[\w.-]{0,61}[a-zA-Z0-9])?", re.ASCII)


def _policy_group(text: str) -> str:
    if not _CONFIGMAP_KEY.fullmatch(text):
        raise BadValue(
            f"{describe(text)} cannot be part of a ConfigMap key",
            "Give the queue file's key without .yaml, in letters, digits and . _ -",
        )
    return text


def _label_keys(text: str) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    for key in keys:
        if not _LABEL_KEY.fullmatch(key):
            raise BadValue(
                f"{describe(key)} is not a label key",
                "Separate keys with commas, as in run_id,example.com/job.",
            )
    return keys


def _namespaces(text: str) -> tuple[str, ...]:
    names = tuple(filter(None, map(str.strip, text.split(","))))
    for name in names:
        if not _NAMESPACE.fullmatch(name):
            raise BadValue(
                f"{describe(name)} is not a namespace name",
                "Separate names with commas, as in kube-system,monitoring.",
            )
    return names


def _number(text: str, hint: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise BadValue(f"{describe(text)} is not a whole number", hint)
    return int(text)


def _cap(text: str) -> int | None:
    hint = "Give 0 to pause all evictions, or leave it empty for no cap."
    return _number(text, hint) if text else None


def _size(default: int) -> BeforeValidator:
    return from_text(lambda text: _number(text, f"Give 0 for the default, {default}.") or default)


def _image(text: str) -> str:
    if len(text.split()) != 1:
        raise BadValue(f"{describe(text)} is not an image name", "It has no spaces.")
    return text


_Switch = Annotated[bool, choice("true or false", _BOOLEANS)]
_Streams = Annotated[int, from_text(lambda text: _number(text, "Give 0 to allow no streams."))]
_EVENTS_KEPT = 100_000
_EVENTS_PER_REPLY = 10_000


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    policy_group: Annotated[
        str, Field(validation_alias="service.policyGroup"), from_text(_policy_group)
    ] = "queues"
    log_level: Annotated[
        Annotated[int, choice("a log level", _LOG_LEVELS)] | None,
        Field(validation_alias="log.level"),
    ] = None
    hot_refresh: Annotated[_Switch, Field(validation_alias="service.enableConfigHotRefresh")] = True
    disable_gang_scheduling: Annotated[
        _Switch, Field(validation_alias="service.disableGangScheduling")
    ] = False
    unique_app_ids: Annotated[
        _Switch, Field(validation_alias="admissionController.filtering.generateUniqueAppId")
    ] = False
    app_id_labels: Annotated[
        tuple[str, ...], Field(validation_alias="service.appIdLabels"), from_text(_label_keys)
    ] = ()
    daemon_namespaces: Annotated[
        tuple[str, ...],
        Field(validation_alias="service.daemonSetNamespaces"),
        from_text(_namespaces),
    ] = ("kube-system",)
    # None is no cap, and zero is a pause.
    evictions_per_minute: Annotated[
        int | None, Field(validation_alias="service.maxEvictionsPerMinute"), from_text(_cap)
    ] = None
    reserves: Annotated[_Switch, Field(validation_alias="service.reservations")] = True
    reservation_delay: Annotated[
        float, Field(validation_alias="service.reservationDelay"), duration(zero_means=2.0)
    ] = 2.0
    reservation_timeout: Annotated[
        float, Field(validation_alias="service.reservationTimeout"), duration(zero_means=3600.0)
    ] = 3600.0
    max_reserved_percent: Annotated[
        int, Field(validation_alias="service.maxReservedNodesPercent"), whole_number(0, 100)
    ] = 10
    backfills: Annotated[_Switch, Field(validation_alias="service.backfill")] = True
    claims_volcano_groups: Annotated[
        _Switch, Field(validation_alias="service.claimVolcanoGroups")
    ] = False
    stand_in_image: Annotated[
        str, Field(validation_alias="service.placeholderImage"), from_text(_image)
    ] = "registry.k8s.io/pause:3.7"
    tracks_events: Annotated[_Switch, Field(validation_alias="event.trackingEnabled")] = True
    event_capacity: Annotated[
        int, Field(validation_alias="event.ringBufferCapacity"), _size(_EVENTS_KEPT)
    ] = _EVENTS_KEPT
    events_per_reply: Annotated[
        int, Field(validation_alias="event.RESTResponseSize"), _size(_EVENTS_PER_REPLY)
    ] = _EVENTS_PER_REPLY
    max_streams: Annotated[_Streams, Field(validation_alias="event.maxStreams")] = 100
    max_streams_per_host: Annotated[_Streams, Field(validation_alias="event.maxStreamsPerHost")] = (
        15
    )

    @property
    def queue_key(self) -> str:
        return self.policy_group + QUEUE_FILE_SUFFIX


SETTING_KEYS = tuple(str(field.validation_alias) for field in Settings.model_fields.values())


@dataclass(frozen=True, slots=True)
class ReadSettings:
    """`settings` is None exactly when there are errors. An error's path is its key."""

    settings: Settings | None
    errors: tuple[Problem, ...]
    unused: tuple[str, ...]


def read_settings(data: Mapping[str, str]) -> ReadSettings:
    unused = tuple(
        sorted(key for key in data.keys() - SETTING_KEYS if not key.endswith(QUEUE_FILE_SUFFIX))
    )
    honoured = {key: data[key].strip() for key in SETTING_KEYS if key in data}
    try:
        return ReadSettings(Settings.model_validate(honoured), (), unused)
    except ValidationError as failure:
        causes = [(error["loc"][0], error["ctx"]["error"]) for error in failure.errors()]
        errors = tuple(Problem(None, str(key), str(cause), cause.hint) for key, cause in causes)
        return ReadSettings(None, errors, unused)
