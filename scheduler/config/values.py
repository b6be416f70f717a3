"""Field types that turn the raw text of scalars into values."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, PlainValidator, ValidationError
from pydantic_core import InitErrorDetails

from scheduler.config.problems import BadValue, describe, suggest
from scheduler.model.resources import MAX_RESOURCE_TYPES, canonical_name, parse_amount

_T = TypeVar("_T")
_DECIMAL = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,19})")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"([0-9]{{1,18}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")
_DURATION = re.compile(rf"\+?(?:0|(?:{_DURATION_PART.pattern}){{1,10}})")


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """Files hold only text. Code that builds a model passes typed values, which stay."""

    def validate(value: object) -> object:
        if value is None or isinstance(value, dict | list):
            raise BadValue(
                f"expected a single value, found {describe(value)}",
                "Write the value on the line of its key.",
            )
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(validate)


@dataclass(frozen=True)
class Spelled(BeforeValidator):
    """Also knows how a value is written."""

    spell: Callable[[Any], str] = str


def choice(what: str, meanings: Mapping[str, object], *, any_case: bool = True) -> BeforeValidator:
    def parse(text: str) -> object:
        word = text.lower() if any_case else text
        if word not in meanings:
            raise BadValue(f"{describe(text)} is not {what}", suggest(text, filter(None, meanings)))
        return meanings[word]

    spellings = {meaning: word for word, meaning in reversed([*meanings.items()])}
    return Spelled(from_text(parse).func, spell=spellings.__getitem__)


def words(*choices: str) -> dict[str, str]:
    """Choices that stand for themselves."""
    return {word: word for word in choices}


def whole_number(lowest: int, highest: int) -> BeforeValidator:
    def parse(text: str) -> int:
        # YAML readers disagree on whether 010 is eight or ten, so it is neither.
        if not _DECIMAL.fullmatch(text) or not lowest <= int(text) <= highest:
            raise BadValue(
                f"{describe(text)} is not an allowed whole number",
                f"Write plain digits, without leading zeros, from {lowest} to {highest}.",
            )
        return int(text)

    return from_text(parse)


def parse_duration(text: str) -> float:
    """Go's duration syntax, read as seconds."""
    if not _DURATION.fullmatch(text):
        raise BadValue(
            f"{describe(text)} is not a duration",
            "Write a positive number with a unit, such as 45s, 2m30s or 1.5h.",
        )
    return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def duration(*, zero_means: float) -> BeforeValidator:
    read = from_text(lambda text: parse_duration(text) or zero_means)
    return Spelled(read.func, spell=format_duration)


@lru_cache(maxsize=256)
def format_duration(seconds: float) -> str:
    """As Go writes it: 30s, 2m0s, 1h0m0s."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if 0 < seconds < 1000 * size:
            return f"{seconds / size:.6g}{unit}"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours}h" * bool(hours) + f"{minutes}m" * (seconds >= 60) + f"{seconds % 60:.9g}s"


@lru_cache(maxsize=4096)
def _amount(resource: str, text: str) -> int:
    try:
        return parse_amount(resource, text)
    except ValueError as error:
        raise BadValue(
            str(error),
            "Write a number from 0 to 2^63-1, with an optional suffix: m, k, M, G, T, P, E, "
            "Ki, Mi, Gi, Ti, Pi or Ei.",
        ) from None


def _weight(resource: str, text: str) -> float:
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise BadValue(f"{describe(text)} is not a weight", "Write a number that is 0 or more.")
    return weight


def _by_resource(parse: Callable[[str, str], _T]) -> PlainValidator:
    """A map from canonical resource names, in which each bad entry is an error of its own."""

    def validate(written: object) -> dict[str, _T]:
        if not isinstance(written, dict):
            raise BadValue(
                f"expected a mapping of resources, found {describe(written)}",
                "Write it like {vcore: 4, memory: 16Gi}.",
            )
        if len(written) > MAX_RESOURCE_TYPES:
            raise BadValue(
                f"more than {MAX_RESOURCE_TYPES} resource types", "List only those that matter."
            )
        values: dict[str, _T] = {}
        errors: list[InitErrorDetails] = []
        for name, value in written.items():
            resource = canonical_name(name)
            try:
                if resource in values:
                    raise BadValue("vcore and cpu are the same resource", "Keep one of them.")
                if value is None or isinstance(value, dict | list):
                    raise BadValue(
                        f"expected a number, found {describe(value)}",
                        "Give the resource a number, or remove it.",
                    )
                values[resource] = parse(resource, str(value))
            except BadValue as error:
                errors.append(
                    InitErrorDetails(
                        type="value_error", loc=(name,), input=value, ctx={"error": error}
                    )
                )
        if errors:
            raise ValidationError.from_exception_data("resources", errors)
        return values

    return PlainValidator(validate)


Amounts = Annotated[dict[str, int], _by_resource(_amount)]
Weights = Annotated[dict[str, float], _by_resource(_weight)]
Count = Annotated[int, whole_number(0, 2**64 - 1)]
