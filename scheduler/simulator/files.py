"""From files, folders and standard input to objects that are still JSON text."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import yaml
from msgspec import Raw

from scheduler.kube.json_struct import Json
from scheduler.kube.nesting import decode
from scheduler.simulator.errors import InputError
from scheduler.simulator.traces.formats import read_trace
from scheduler.simulator.traces.jobs import Trace

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_SUFFIXES = (".yaml", ".yml", ".json")


class _Head(Json, frozen=True):
    api_version: str | None = None
    kind: str | None = None
    items: list[Raw] | None = None
    partitions: Raw = Raw()


class Item(msgspec.Struct, frozen=True, gc=False):
    # The file, and for YAML the line at which its document starts.
    source: str
    api_version: str
    kind: str
    text: bytes | Raw


_HEAD = msgspec.json.Decoder(_Head)


@dataclass
class Files:
    items: list[Item] = field(default_factory=list)
    # The name and the text of each queue file that is not in a ConfigMap.
    queue_files: list[tuple[str, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    trace: Trace | None = None

    def read(self, name: str, content: bytes) -> None:
        try:
            head = decode(_HEAD, content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            self._read_yaml(name, content)
        else:
            if head.partitions and not head.kind:
                self.queue_files.append((name, content.decode()))
            else:
                self._add(name, content, head)

    def read_named(self, name: str, content: bytes) -> None:
        """Unlike one in a folder, it must hold something."""
        if not content or content.isspace():
            # A failed kubectl leaves this, and it must not pass for an empty cluster.
            raise InputError(f"{name}: is empty")
        if trace := read_trace(name, content):
            if self.trace:
                raise InputError(f"{self.trace.name} and {name} are traces. Give one.")
            self.trace = trace
            self.problems += trace.problems
            return
        found, problems = len(self.items) + len(self.queue_files), len(self.problems)
        self.read(name, content)
        if len(self.items) + len(self.queue_files) == found and self.problems[problems:]:
            raise InputError(self.problems[problems])

    def _read_yaml(self, name: str, content: bytes) -> None:
        try:
            text = content.decode(json.detect_encoding(content))
        except UnicodeDecodeError:
            raise InputError(f"{name}: not UTF-8 text. Save the file as UTF-8.") from None
        for first, last, document in _documents(name, text):
            if isinstance(document, dict) and "partitions" in document and "kind" not in document:
                # Empty lines keep the numbers in its messages right.
                lines = _LINE_BREAK.split(text)
                lines = lines[first : last if last < len(lines) - 1 else None]
                self.queue_files.append((name, "\n" * first + "\n".join(lines)))
                continue
            source = f"{name}:{first + 1}"
            for each in document if isinstance(document, list) else [document]:
                try:
                    self._add(source, msgspec.json.encode(each))
                except (TypeError, ValueError, RecursionError) as error:
                    self.problems.append(f"{source}: not a Kubernetes object: {error}")

    def _add(
        self, source: str, text: bytes | Raw, head: _Head | None = None, of: _Head | None = None
    ) -> None:
        try:
            head = head or decode(_HEAD, text)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            self.problems.append(f"{source}: not a Kubernetes object: {error}")
            return
        # The API server leaves the kind out of the items of a typed list.
        kind = head.kind or (of and of.kind and of.kind.removesuffix("List"))
        if not kind:
            self.problems.append(f"{source}: has no `kind`, nor `partitions` as a queue file has")
        elif kind.endswith("List"):
            for item in head.items or ():
                self._add(source, item, of=head)
        else:
            version = head.api_version or (of and of.api_version) or ""
            self.items.append(Item(source, version, kind, text))


def read_files(names: Iterable[str]) -> Files:
    files = Files()
    for name in names:
        try:
            if name == "-":
                files.read_named("<stdin>", sys.stdin.buffer.read())
            elif Path(name).is_dir():
                found = [p for p in sorted(Path(name).rglob("*")) if p.suffix.lower() in _SUFFIXES]
                if not found:
                    raise InputError(f"{name}: the folder has no .yaml, .yml or .json file")
                for path in found:
                    files.read(str(path), path.read_bytes())
            else:
                files.read_named(name, Path(name).read_bytes())
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    return files


def _documents(name: str, text: str) -> Iterator[tuple[int, int, object]]:
    """Each with the lines at which it starts and ends, counted from 0."""
    loader = yaml.CSafeLoader(text)
    try:
        while loader.check_node() and (node := loader.get_node()):
            if (document := loader.construct_document(node)) is not None:
                yield node.start_mark.line, node.end_mark.line, document
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line}: neither YAML nor JSON: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: neither YAML nor JSON: {cause}") from None
