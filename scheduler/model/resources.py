"""Amounts of named resources, as integers: cpu in millicores, memory in bytes, the rest counted."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
MAX_AMOUNT = 2**63 - 1
MAX_RESOURCE_TYPES = 100
# The longest that Kubernetes allows: a domain, a slash and a name.
MAX_RESOURCE_NAME = 317
MAX_QUANTITY_LENGTH = 100

Resources = Mapping[str, int]

_BINARY = {unit: 1024**power for power, unit in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)}
_DECIMAL = {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
_SMALL = {unit: Fraction(1, 1000**power) for power, unit in enumerate("mun", 1)}
_FACTORS: dict[str, int | Fraction] = {"": 1, **_BINARY, **_DECIMAL, **_SMALL}
# Digits are bounded so that no text can ask for a huge power or a huge number.
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))\s*"
    r"(?:[eE](?P<exponent>[+-]?\d{1,3})|(?P<unit>[KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> int | Fraction:
    """The exact value of a Kubernetes quantity. Raises ValueError with a message for users."""
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= MAX_QUANTITY_LENGTH else None
    if match is None:
        raise ValueError(f"{text[:40]!r} is not a quantity such as 4, 500m or 1.5Gi")
    value = Fraction(match["number"]) * _FACTORS[match["unit"] or ""]
    if match["exponent"]:
        value *= Fraction(10) ** int(match["exponent"])
    if value < 0:
        raise ValueError(f"{text!r} is negative")
    return value.numerator if value.denominator == 1 else value


def to_amount(resource: str, value: int | Fraction) -> int:
    """Round an exact value up to the resource's unit, as Kubernetes does."""
    return math.ceil(value * 1000 if resource == CPU else value)


def parse_amount(resource: str, text: str) -> int:
    """One quantity of a quota, in the resource's unit."""
    amount = to_amount(resource, parse_quantity(text))
    if amount > MAX_AMOUNT:
        raise ValueError(f"{text!r} is too large")
    return amount


def parse_amounts(
    quantities: Mapping[str, str | int | float], most: int = MAX_RESOURCE_TYPES
) -> dict[str, int]:
    if len(quantities) > most:
        raise ValueError(f"it names more than {most} resources")
    if any(len(name) > MAX_RESOURCE_NAME for name in quantities):
        raise ValueError(f"a resource's name is longer than {MAX_RESOURCE_NAME} characters")
    named = {canonical_name(name): str(value) for name, value in quantities.items()}
    if len(named) < len(quantities):
        raise ValueError("cpu and vcore are the same resource")
    return {name: parse_amount(name, value) for name, value in named.items()}


def roundest_between(left: int, asked: int) -> int:
    """The roundest binary number above `left` and at most `asked`.

    Asks that wait for this amount instead of their own share a few blockers. One that is woken
    too early gains a digit, so that happens only a few times.
    """
    dropped = (asked ^ max(0, left)).bit_length() - 1
    return asked >> dropped << dropped


def canonical_name(resource: str) -> str:
    """YuniKorn's files call cpu `vcore`."""
    return CPU if resource == "vcore" else resource


def is_counted(resource: str) -> bool:
    """Whether it comes in whole devices, as GPUs do."""
    return resource != CPU and not resource.startswith((MEMORY, "ephemeral-storage", "hugepages-"))


def format_amount(resource: str, amount: int) -> str:
    """An amount as people write it: `2.5` cpu, `512Mi` or `9G` of memory."""
    if resource == CPU:
        return f"{amount // 1000}.{amount % 1000:03}".rstrip("0").rstrip(".")
    if amount == 0 or is_counted(resource):
        return str(amount)
    exact = [f"{amount // n}{unit}" for unit, n in (_BINARY | _DECIMAL).items() if amount % n == 0]
    shortest = min([str(amount), *exact], key=len)
    if len(shortest) <= len("99999Mi"):
        return shortest
    unit, size = [(unit, n) for unit, n in _BINARY.items() if n <= amount][-1]
    return f"{amount / size:.2f}{unit}"
