"""YAML as dicts, lists and raw text that remember their lines.

The tree is built from the C parser's events with a stack of its own. PyYAML's composer recurses
in C, where deep nesting ends the process, and it neither bounds aliases nor sees repeated keys.
"""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import yaml

from scheduler.config.problems import Location, Problem, describe

MAX_TEXT_LENGTH = 16 * 2**20
MAX_DEPTH = 128
MAX_VALUES = 1_000_000
# Long text counts as several values, or aliases could multiply it without bound.
_CHARACTERS_PER_VALUE = 64

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_MERGE_KEY = "<<"
_STANDARD_TAGS = "tag:yaml.org,2002:"
_QUOTE_STAR = 'A value that starts with * needs quotes, as in "*".'
_CHECK_LAYOUT = "Check the indentation, quotes and brackets here and on the lines above."
_JSON_ESCAPE = re.compile(
    r"\\\\|(?P<pair>\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
)
# They look like a space or like nothing, and YAML reads them as letters.
_ODD_SPACE = r"([\xa0\u2000-\u200b\u202f\u205f\u3000\ufeff])"
_IN_PLACE_OF_SPACE = re.compile(rf"[ -]*(?:[\w./-]+:?)?{_ODD_SPACE}")


class YamlMapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class YamlList(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


class BlockText(str):
    """A `|` scalar: its line N is line `offset + N` of the file."""

    offset: int


@dataclass(slots=True)
class Document:
    value: Any
    line: int
    # Each with the line of the repeat. The mapping holds the first value.
    repeated_keys: list[tuple[Location, int]] = field(default_factory=list)

    def find(self, location: Location) -> tuple[Any, int]:
        """The value and its line. For an absent one, None and the line of what should hold it."""
        value, line = self.value, self.line
        for step in location:
            try:
                value, line = value[step], value.lines[step]
            except (LookupError, TypeError, AttributeError):
                return None, line
        return value, line


class UnreadableYaml(Exception):
    def __init__(self, line: int | None, message: str, hint: str) -> None:
        super().__init__(message)
        self.problem = Problem(line, "", message, hint)


def read_documents(text: str) -> list[Document]:
    """Every document that is not empty. Raises UnreadableYaml."""
    if len(text) > MAX_TEXT_LENGTH:
        raise UnreadableYaml(
            None,
            f"the text is longer than {MAX_TEXT_LENGTH:,} characters",
            "Child templates and anchors keep a large tree short.",
        )
    if text.lstrip("\ufeff \t\r\n").startswith("{"):
        text = _JSON_ESCAPE.sub(_as_yaml_escape, text)
    # A lone surrogate passes here, so that the parser refuses it and tells where it is.
    encoded = text.encode(errors="surrogatepass")
    try:
        return _TreeBuilder().build(encoded)
    except yaml.MarkedYAMLError as error:
        raise _odd_space_near(error, text) or _syntax_error(error) from None
    except yaml.reader.ReaderError as error:
        line = encoded.count(b"\n", 0, error.position) + 1
        raise UnreadableYaml(line, f"not YAML: {error.reason}", "Remove that character.") from None
    except UnicodeDecodeError:
        raise UnreadableYaml(None, "not YAML: a tag is not UTF-8", "Remove the tag.") from None


def _as_yaml_escape(match: re.Match[str]) -> str:
    """JSON spells an emoji as two surrogates, which YAML does not allow."""
    pair = match["pair"]
    return "\\U" + format(ord(json.loads(f'"{pair}"')), "08x") if pair else match[0]


def _odd_space_near(error: yaml.MarkedYAMLError, text: str) -> UnreadableYaml | None:
    """The parser stumbles only on a later line, or says nothing of the character."""
    if text.isascii() or not error.problem_mark:
        return None
    lines, last = text.removeprefix("\ufeff").splitlines(), error.problem_mark.line
    first = min(last - 1, error.context_mark.line if error.context_mark else last)
    found = (_odd_space(lines[n], n + 1) for n in range(max(0, first), min(last + 1, len(lines))))
    return next(filter(None, found), None)


def _odd_space(text: str, line: int) -> UnreadableYaml | None:
    match = _IN_PLACE_OF_SPACE.match(text)
    if match is None:
        return None
    word = next(word for word in text.split(" ") if match[1] in word)
    name = f"U+{ord(match[1]):04X} {unicodedata.name(match[1]).lower()}"
    return UnreadableYaml(
        line,
        f"{describe(word)} has the character {name}, which YAML reads as a letter",
        "Replace it with a plain space. Text copied from a web page often has more of them.",
    )


def _syntax_error(error: yaml.MarkedYAMLError) -> UnreadableYaml:
    hint = _CHECK_LAYOUT
    if "alias" in (error.context or ""):
        hint = _QUOTE_STAR
    elif "cannot start any token" in str(error.problem) or "tab" in str(error.problem):
        hint = "Indent with spaces, not tabs, and quote a value that starts with @, % or `."
    message = f"not YAML: {error.problem}"
    if error.context_mark:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    return UnreadableYaml(
        error.problem_mark.line + 1 if error.problem_mark else None, message, hint
    )


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not come yet."""

    value: YamlMapping | YamlList
    line: int
    anchor: str | None
    values_before: int
    height: int = 1
    key: str | None = None
    key_line: int = 0


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    size: int
    height: int


class _TreeBuilder:
    def __init__(self) -> None:
        self._documents: list[Document] = []
        self._stack: list[_Open] = []
        self._anchors: dict[str, _Anchored] = {}
        self._repeated_keys: list[tuple[Location, int]] = []
        self._values = 0

    def build(self, encoded: bytes) -> list[Document]:
        handlers = {
            yaml.ScalarEvent: self._scalar,
            yaml.AliasEvent: self._alias,
            yaml.MappingStartEvent: self._open,
            yaml.SequenceStartEvent: self._open,
            yaml.MappingEndEvent: self._close,
            yaml.SequenceEndEvent: self._close,
        }
        event: Any
        for event in yaml.parse(encoded, yaml.CSafeLoader):
            if handler := handlers.get(type(event)):
                line = event.start_mark.line + 1
                handler(event, line)
                if self._values > MAX_VALUES:
                    raise UnreadableYaml(
                        line,
                        f"more than {MAX_VALUES:,} values, with aliases expanded",
                        "Child templates and wildcard limits replace repeated blocks.",
                    )
        return self._documents

    def _scalar(self, event: Any, line: int) -> None:
        value = event.value
        size = 1 + len(value) // _CHARACTERS_PER_VALUE
        if event.tag:
            _check_tag(event.tag, line)
        elif not event.style and value in _NULLS:
            value = None
        elif not (event.style or value.isascii()):
            self._check_spaces(value, line)
        if event.style == "|":
            value = BlockText(value)
            value.offset = line
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, size, 0)
        self._values += size
        self._add(value, line)

    def _check_spaces(self, text: str, line: int) -> None:
        """What follows a key on its line is free text, which may have any character."""
        top = self._stack[-1] if self._stack else None
        is_free_text = top and top.key is not None and top.key_line == line
        if not is_free_text and (error := _odd_space(text, line)):
            raise error

    def _alias(self, event: Any, line: int) -> None:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise UnreadableYaml(
                line,
                f"the alias {describe(event.anchor)} has no complete anchor above it",
                f"Define it first, with &. {_QUOTE_STAR}",
            )
        self._check_depth(anchored.height, line)
        self._values += anchored.size
        self._add_nested(anchored.value, line, anchored.height)

    def _open(self, event: Any, line: int) -> None:
        if event.tag:
            _check_tag(event.tag, line)
        self._check_depth(1, line)
        value: YamlMapping | YamlList
        if isinstance(event, yaml.MappingStartEvent):
            value = YamlMapping()
            value.lines = {}
        else:
            value = YamlList()
            value.lines = []
        self._stack.append(_Open(value, line, event.anchor, self._values))
        self._values += 1

    def _close(self, event: Any, line: int) -> None:
        done = self._stack.pop()
        if isinstance(done.value, YamlMapping) and _MERGE_KEY in done.value:
            _merge(done.value)
        if done.anchor:
            size = self._values - done.values_before
            self._anchors[done.anchor] = _Anchored(done.value, size, done.height)
        self._add_nested(done.value, done.line, done.height)

    def _check_depth(self, height: int, line: int) -> None:
        if len(self._stack) + height > MAX_DEPTH:
            raise UnreadableYaml(
                line, f"nested more than {MAX_DEPTH} levels deep", "Flatten the tree."
            )

    def _add_nested(self, value: Any, line: int, height: int) -> None:
        if self._stack and self._stack[-1].height <= height:
            self._stack[-1].height = height + 1
        self._add(value, line)

    def _add(self, value: Any, line: int) -> None:
        if not self._stack:
            if value is not None:
                self._documents.append(Document(value, line, self._repeated_keys))
            self._repeated_keys, self._anchors = [], {}
            return
        top = self._stack[-1]
        holder = top.value
        if isinstance(holder, YamlList):
            holder.append(value)
            holder.lines.append(line)
        elif top.key is None:
            if not isinstance(value, str):
                raise UnreadableYaml(
                    line,
                    f"{describe(value)} cannot be a key",
                    "Keys are plain words. If this is a template, render it first.",
                )
            top.key, top.key_line = value, line
        else:
            if top.key in holder:
                self._repeated_keys.append((self._location(), top.key_line))
            else:
                holder[top.key] = value
                holder.lines[top.key] = top.key_line
            top.key = None

    def _location(self) -> Location:
        return tuple(len(each.value) if each.key is None else each.key for each in self._stack)


def _check_tag(tag: str, line: int) -> None:
    if not tag.startswith(_STANDARD_TAGS):
        raise UnreadableYaml(
            line, f"unknown YAML tag {describe(tag)}", "A value that starts with ! needs quotes."
        )


def _merge(mapping: YamlMapping) -> None:
    """Own keys win over merged ones, and earlier sources over later ones."""
    merged = mapping.pop(_MERGE_KEY)
    for source in merged if isinstance(merged, list) else [merged]:
        if not isinstance(source, YamlMapping):
            raise UnreadableYaml(
                mapping.lines[_MERGE_KEY],
                f"{describe(source)} cannot be merged",
                "Follow << with the alias of a mapping, or with a list of them.",
            )
        for key, value in source.items():
            if key not in mapping:
                mapping[key] = value
                mapping.lines[key] = source.lines[key]
