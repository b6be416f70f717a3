"""Tells a trace from manifests, by the file's name or else by how it starts."""

import gzip
import json
import zlib
from io import BytesIO

from scheduler.simulator.errors import InputError
from scheduler.simulator.traces.jobs import MAX_BYTES, Trace
from scheduler.simulator.traces.swf import is_swf, read_swf
from scheduler.simulator.traces.table import is_table, read_table


def read_trace(name: str, content: bytes) -> Trace | None:
    """None if it is no trace."""
    suffix = name.lower().removesuffix(".gz").rpartition(".")[2]
    if suffix in ("yaml", "yml", "json"):
        return None
    if suffix in ("xls", "xlsx", "ods"):
        raise InputError(f"{name}: is a workbook. Save the sheet as CSV.")
    if name.lower().endswith(".gz"):
        content = _unpacked(name, content)
    encoding = json.detect_encoding(content)
    start = content[:4096].decode(encoding, "replace")
    if suffix in ("csv", "tsv") or (suffix != "swf" and is_table(start)):
        read, errors = read_table, "strict"
    elif suffix == "swf" or is_swf(start):
        # Only its comments can hold more than ASCII.
        read, errors = read_swf, "replace"
    else:
        return None
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: a trace has at most {MAX_BYTES >> 20} MiB. Split it.")
    try:
        return read(name, content.decode(encoding, errors))
    except UnicodeDecodeError as error:
        line = len(content[: error.start + 1].splitlines())
        raise InputError(f"{name}:{line}: not UTF-8 text. Save the file as CSV UTF-8.") from None


def _unpacked(name: str, content: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: cannot be unpacked: {error}") from None
