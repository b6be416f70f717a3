"""JSON data as YAML. `yaml.dump` would first build a node for each value, which is far slower."""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import yaml

_MAP = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
_LIST = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
_RULES = yaml.SafeDumper(io.StringIO())
# Text to PyYAML, but a number or a truth value to Go's parsers.
_AMBIGUOUS = re.compile(r"[yYnN]|0o[0-7]+|[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")


def as_yaml(data: Any) -> str:
    text = io.StringIO()
    dumper: Any = yaml.CSafeDumper(text, width=2**30)
    dumper.open()
    dumper.emit(yaml.DocumentStartEvent())
    _emit(data, dumper.emit)
    dumper.emit(yaml.DocumentEndEvent())
    dumper.close()
    return text.getvalue()


def _emit(data: Any, emit: Callable[[yaml.Event], None]) -> None:
    if isinstance(data, dict):
        emit(_MAP[0])
        for key, value in data.items():
            emit(_scalar(key))
            _emit(value, emit)
        emit(_MAP[1])
    elif isinstance(data, list):
        emit(_LIST[0])
        for item in data:
            _emit(item, emit)
        emit(_LIST[1])
    else:
        emit(_scalar(data))


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: object) -> yaml.ScalarEvent:
    node = _RULES.represent_data(value)
    may_be_plain = not isinstance(value, str) or (
        _RULES.resolve(yaml.ScalarNode, value, (True, False)) == node.tag
        and not _AMBIGUOUS.fullmatch(value)
    )
    return yaml.ScalarEvent(None, None, (may_be_plain, True), node.value)
