"""Amounts in sentences."""

from scheduler.model.refusal import APPS
from scheduler.model.resources import CPU, MEMORY, PODS, Resources, format_amount, is_counted

_MEBI = 2**20
_NOUNS = {CPU: "core", PODS: "pod", APPS: "app"}


def spoken(resource: str, amount: int) -> str:
    number = format_amount(resource, amount)
    if noun := _NOUNS.get(resource):
        return f"{number} {noun}{'s' * (number != '1')}"
    return f"{number} of memory" if resource == MEMORY else f"{number} {resource}"


def spoken_all(amounts: Resources) -> str:
    return " and ".join(spoken(name, amount) for name, amount in amounts.items())


def rounded(resource: str, amount: int, up: bool) -> int:
    """To an amount that is written exactly, so that nobody types a little too little."""
    if resource == CPU or is_counted(resource) or amount < _MEBI:
        return amount
    unit = _MEBI
    while amount > 99_999 * unit:
        unit *= 1024
    return (amount + (unit - 1) * up) // unit * unit
