"""Explains pydantic's errors, and sets the bad values aside so that the rest can be checked."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from scheduler.config.problems import BadValue, Finding, Location, closest, describe, suggest
from scheduler.config.properties import PROPERTY_KEYS, Properties
from scheduler.config.schema import Partition, QueueConfig, QueueFile, Rule

_Model = type[BaseModel]

_STAND_INS: dict[_Model | None, dict[str, Any]] = {
    Partition: {"queues": []},
    QueueConfig: {"name": "-"},
    Rule: {"name": "provided"},
}
_TRUE_OR_FALSE = ("true or false", "Write true or false.")
_EXPECTED = {
    "tuple_type": ("a list", "Start each item with a dash, or write [first, second]."),
    "string_type": ("text", "Write one value. Text with brackets or ': ' needs quotes."),
    "bool_type": _TRUE_OR_FALSE,
    "bool_parsing": _TRUE_OR_FALSE,
}


def explain(errors: Sequence[ErrorDetails]) -> Iterable[Finding]:
    misspelled = set(_intended_locations(errors))
    for error in errors:
        if error["type"] != "missing" or error["loc"] not in misspelled:
            yield Finding(error["loc"], *_message_and_hint(error))


def damaged_locations(errors: Sequence[ErrorDetails]) -> set[Location]:
    """Every place that has an unreadable value at or below it."""
    locations = [error["loc"] for error in errors] + list(_intended_locations(errors))
    return {location[:end] for location in locations for end in range(len(location) + 1)}


def without_bad_values(value: Any, errors: Sequence[ErrorDetails]) -> Any:
    """A copy that passes the schema, and in which every value that remains keeps its location."""
    locations = [error["loc"] for error in errors]
    # A list of names goes whole: without one item, the others would move.
    return _without(
        value, {at[:-1] if _is_item(at) and not _model_at(at) else at for at in locations}, ()
    )


def _is_item(location: Location) -> bool:
    return bool(location) and isinstance(location[-1], int)


def _without(value: Any, bad: set[Location], at: Location) -> Any:
    stand_in = _STAND_INS.get(_model_at(at), {})
    if at in bad:
        return stand_in
    below: dict[str | int, set[Location]] = defaultdict(set)
    for location in bad:
        below[location[len(at)]].add(location)
    repaired = value.copy()
    for step, locations in below.items():
        if isinstance(step, str) and (*at, step) in locations:
            repaired.pop(step, None)
        else:
            repaired[step] = _without(value[step], locations, (*at, step))
    return stand_in | repaired if isinstance(repaired, dict) else repaired


def _message_and_hint(error: ErrorDetails) -> tuple[str, str]:
    location, found = error["loc"], describe(error["input"])
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, BadValue):
        return str(cause), cause.hint
    if error["type"] == "extra_forbidden":
        key = str(location[-1])
        return f"unknown key {describe(key)}", _hint_for_key(key, _model_at(location[:-1]))
    if error["type"] == "missing":
        return f"the key {location[-1]!r} is missing or empty", "It is required here."
    if error["type"] == "model_type":
        keys = ", ".join(_keys(_model_at(location)))
        return f"expected a mapping, found {found}", f"It takes these keys: {keys}."
    expected, hint = _EXPECTED.get(error["type"], ("another value", f"{error['msg']}."))
    return f"expected {expected}, found {found}", hint


def _hint_for_key(key: str, model: _Model | None) -> str:
    """A key that exists one level down has more likely lost its indentation than a letter."""
    if closest(key, _keys(model), cutoff=0.9) is None:
        for name, section in _sections(model).items():
            if key in _keys(section):
                return f"It belongs under {name!r}."
    return suggest(key, _keys(model))


def _intended_locations(errors: Sequence[ErrorDetails]) -> Iterable[Location]:
    for error in errors:
        if error["type"] == "extra_forbidden":
            holder, key = error["loc"][:-1], str(error["loc"][-1])
            if intended := closest(key, _keys(_model_at(holder))):
                yield (*holder, intended)


def _keys(model: _Model | None) -> tuple[str, ...]:
    if model is Properties:
        return PROPERTY_KEYS
    return tuple(model.model_fields) if model else ()


def _model_at(location: Location) -> _Model | None:
    model: _Model | None = QueueFile
    for step in location:
        if isinstance(step, str):
            model = _sections(model).get(step)
    return model


@cache
def _sections(model: _Model | None) -> dict[str, _Model]:
    """The fields that hold models, alone or in a list."""
    return {
        name: kind
        for name, field in (model.model_fields.items() if model else ())
        for kind in (field.annotation, *get_args(field.annotation))
        if isinstance(kind, type) and issubclass(kind, BaseModel)
    }
