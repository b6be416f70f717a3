"""The values in the cells of a CSV trace. What is unclear raises a ValueError for the user."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from scheduler.config.names import QUEUE_NAME, QUEUE_NAME_HINT
from scheduler.config.problems import describe
from scheduler.config.values import parse_duration
from scheduler.model.resources import MEMORY, is_counted, parse_amount, parse_quantity
from scheduler.simulator.traces.jobs import MAX_SECONDS, MAX_YEARS

_NUMBER = re.compile(r"\+?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?", re.ASCII)
# A number with a mark in it, and maybe a unit.
_MARKED = re.compile(r"\+?\d*([.,])\d+[a-zA-Z]*", re.ASCII)
_LIKE_THOUSANDS = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}[a-zA-Z]*", re.ASCII)
_CLOCK = re.compile(r"(?:(\d{1,4})-)?(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LEAST_MEMORY = 2**20


class Cells:
    def __init__(self, numbers: Iterable[str], delimiter: str) -> None:
        """The file's other numbers tell whether the mark in 1,500 is a decimal one."""
        marked = (_MARKED.fullmatch(each) for each in numbers if not each.isdigit())
        marks = {each[1] for each in marked if each and not _LIKE_THOUSANDS.fullmatch(each[0])}
        marks = marks or {"." if delimiter == "," else ""}
        self._decimal_mark = marks.pop() if len(marks) == 1 else ""

    def moment(self, text: str) -> float:
        if _NUMBER.fullmatch(text):
            return float(self._with_point(text))
        try:
            if _DATE.match(text):
                found = datetime.fromisoformat(text)
                return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
            return self.seconds(text)
        except ValueError:
            raise ValueError(
                f"{describe(text)} is neither seconds nor a date such as 2026-03-31 14:05:00"
            ) from None

    def seconds(self, text: str) -> float:
        plain = self._with_point(text)
        if _NUMBER.fullmatch(text):
            seconds = float(plain)
        elif clock := _CLOCK.fullmatch(text):
            days, hours, minutes, rest = (float(n.replace(",", ".")) for n in clock.groups("0"))
            seconds = ((days * 24 + hours) * 60 + minutes) * 60 + rest
        else:
            try:
                seconds = parse_duration(plain)
            except ValueError:
                raise ValueError(
                    f"{describe(text)} is not a time such as 5400, 1:30:00 or 1h30m"
                ) from None
        if seconds > MAX_SECONDS:
            raise ValueError(f"{describe(text)} is more than {MAX_YEARS} years")
        return seconds

    def whole(self, text: str, least: int, most: int) -> int:
        digits = text.removeprefix("-")
        if _NUMBER.fullmatch(digits):
            number = float(self._with_point(digits)) * (1 if digits == text else -1)
            if number.is_integer() and least <= number <= most:
                return int(number)
        raise ValueError(f"{describe(text)} is not a whole number from {least:,} to {most:,}")

    def amount(self, resource: str, text: str) -> int:
        return checked_amount(resource, self._with_point(text))

    def _with_point(self, text: str) -> str:
        if text.isdigit():
            return text
        if (found := _LIKE_THOUSANDS.fullmatch(text)) and found[1] != self._decimal_mark:
            raise ValueError(
                f"in {describe(text)}, the {found[1]!r} could mark decimals or thousands. "
                "Save numbers without thousands separators, or with other than three decimals"
            )
        return text.replace(",", ".") if text.count(",") == 1 and "." not in text else text


def checked_amount(resource: str, text: str) -> int:
    amount = parse_amount(resource, text)
    if resource == MEMORY and 0 < amount < _LEAST_MEMORY:
        raise ValueError(f"{describe(text)} is less than 1Mi. Give a unit, as in 512Mi or 4Gi")
    if is_counted(resource) and amount != parse_quantity(text):
        raise ValueError(f"{describe(text)} is not a whole number")
    return amount


def queue_path(text: str) -> str:
    if not all(map(QUEUE_NAME.fullmatch, text.split("."))):
        raise ValueError(f"{describe(text)} is not a queue's name. {QUEUE_NAME_HINT}")
    return text.lower()
