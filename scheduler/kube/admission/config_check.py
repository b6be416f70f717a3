"""Judges a change to a ConfigMap as the scheduler would. It runs as a process of its own."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from scheduler.config.problems import printable
from scheduler.kube import state
from scheduler.kube.config_layers import Config, ConfigError, load, merge
from scheduler.kube.schema import ConfigMapJson

# The API server cuts off what is beyond 4,096 characters.
_MAX_WARNINGS = 10


class Change(msgspec.Struct):
    names: Sequence[str]
    stored: dict[str, ConfigMapJson]
    name: str
    proposed: ConfigMapJson


class Finding(msgspec.Struct):
    refusal: str = ""
    warnings: Sequence[str] = ()


def judge(change: Change) -> Finding:
    try:
        config = _load(change.names, {**change.stored, change.name: change.proposed})
    except ConfigError as error:
        if error.configmap == change.name or _is_valid(change.names, change.stored):
            return Finding(refusal=printable(str(error)))
        # If both are broken, one must be mended first.
        return Finding(warnings=[printable(f"Fairlead still refuses its config. {error}")])
    return Finding(warnings=[printable(str(each)) for each in config.warnings[:_MAX_WARNINGS]])


def _load(names: Sequence[str], configmaps: Mapping[str, ConfigMapJson]) -> Config:
    in_force = None
    with suppress(KeyError, ValueError):
        in_force = state.read_state(configmaps[state.NAME])
    return load(merge(names, configmaps, in_force)[0])


def _is_valid(names: Sequence[str], configmaps: Mapping[str, ConfigMapJson]) -> bool:
    try:
        _load(names, configmaps)
    except ConfigError:
        return False
    return True


if __name__ == "__main__":
    # Pods are being admitted on the same cores.
    os.nice(5)
    question = msgspec.json.decode(sys.stdin.buffer.read(), type=Change)
    sys.stdout.buffer.write(msgspec.json.encode(judge(question)))
