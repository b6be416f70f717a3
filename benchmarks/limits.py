"""Figures that must stay within a limit, as a table and an exit status."""

from collections.abc import Sequence
from typing import NamedTuple


class Limit(NamedTuple):
    figure: str
    result: float
    at_most: float = float("inf")
    at_least: float = float("-inf")

    @property
    def met(self) -> bool:
        return self.at_least <= self.result <= self.at_most


def conclude(limits: Sequence[Limit]) -> int:
    print("\n| figure | result | target | met |\n| --- | --- | --- | --- |")
    for each in limits:
        has_floor = each.at_least > float("-inf")
        target = f">= {_number(each.at_least)}" if has_floor else f"<= {_number(each.at_most)}"
        met = "yes" if each.met else "**no**"
        print(f"| {each.figure} | {_number(each.result)} | {target} | {met} |")
    return 0 if all(each.met for each in limits) else 1


def _number(value: float) -> str:
    return f"{round(value, 2):,g}"
