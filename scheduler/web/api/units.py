"""YuniKorn's names and units."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from scheduler.model.resources import CPU

N = TypeVar("N", int, float)
# `vcore` is in millicores and `memory` in bytes.
Amounts = dict[str, int]


def named(resource: str) -> str:
    return "vcore" if resource == CPU else resource


def amounts(resources: Mapping[str, N] | Iterable[tuple[str, N]]) -> dict[str, N]:
    result = dict(resources)
    if CPU in result:
        result["vcore"] = result.pop(CPU)
    return result


def percents(part: Mapping[str, int], whole: Mapping[str, int]) -> Amounts:
    return {name: 100 * part[name] // whole[name] for name in part if whole.get(name)}


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
