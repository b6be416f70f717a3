"""The differences in a Namespace's annotations."""

from collections.abc import Iterator, Mapping

import msgspec

from scheduler.config.document import Document
from scheduler.config.manifests import NAMESPACE_KEYS
from scheduler.config.problems import Problem, shorten
from scheduler.config.yunikorn.difference import Difference, mapping_at, text_at
from scheduler.config.yunikorn.keys import OPT_IN, OPT_IN_LABEL
from scheduler.config.yunikorn.queue_file import APP_COUNT
from scheduler.model.resources import CPU, MEMORY, parse_amounts

_AT = ("metadata", "annotations")
_REMOVE = "remove the annotation"
_UNREADABLE = Difference(
    "ignores a value that it cannot read",
    "holds the namespace's pods for dynamic queues until it is mended",
    _REMOVE,
)
_NUMBERS = Difference("ignores amounts that are not JSON strings", "applies them", _REMOVE)
_ZEROS = Difference("ignores amounts that are all zero", "applies them", _REMOVE)
_ENABLED = Difference(
    "sets schedulerName on this namespace's pods",
    "goes by a label, which its webhook adds only when the namespace is next written",
    OPT_IN,
)


def compare_namespace(doc: Document) -> Iterator[Problem]:
    texts = {
        key.removeprefix(NAMESPACE_KEYS): text
        for key in mapping_at(doc, _AT)
        if key.startswith(NAMESPACE_KEYS) and (text := text_at(doc, (*_AT, key)).strip())
    }
    if OPT_IN_LABEL in mapping_at(doc, ("metadata", "labels")):
        texts.pop("enableYuniKorn", None)
    name = shorten(text_at(doc, ("metadata", "name")))
    for key in texts:
        if difference := _compare(key, texts):
            _, line = doc.find((*_AT, NAMESPACE_KEYS + key))
            yield difference.on_line(line, f"namespace {name} > {NAMESPACE_KEYS}{key}")


def _compare(key: str, texts: Mapping[str, str]) -> Difference | None:
    text = texts[key]
    try:
        if key in ("quota", "guaranteed"):
            return _of_amounts(msgspec.json.decode(text, type=dict[str, str | int | float]))
        if key in (f"max.{CPU}", f"max.{MEMORY}") and "quota" not in texts:
            return _of_amounts({n: texts[f"max.{n}"] for n in (CPU, MEMORY) if f"max.{n}" in texts})
    except (ValueError, msgspec.DecodeError):
        return _UNREADABLE
    if key == "maxApps":
        if not (text.isascii() and text.isdigit()):
            return _UNREADABLE
        return APP_COUNT if text.strip("0") else None
    if key == "generateAppId" and text == "true":
        return APP_COUNT
    return _ENABLED if key == "enableYuniKorn" and text == "true" else None


def _of_amounts(written: Mapping[str, str | int | float]) -> Difference | None:
    amounts = parse_amounts(written)
    if not all(isinstance(value, str) for value in written.values()):
        return _NUMBERS
    return _ZEROS if amounts and not any(amounts.values()) else None
