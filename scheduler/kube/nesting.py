"""Decoding that survives deep JSON.

The API server stores whatever a user nests in `managedFields`, thousands of levels deep. Decoders
recurse even to skip it, so one such object would otherwise end the whole watch.
"""

import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

# Far below any decoder's limit, and far above the deepest field that we read.
_MAX_DEPTH = 64
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def decode(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw) -> T:
    try:
        return decoder.decode(data)
    except RecursionError:
        return decoder.decode(without_depths(bytes(data)))


def without_depths(data: bytes) -> bytes:
    """The same JSON, with every object and array at the greatest depth emptied."""
    kept, resume_at, depth = [], 0, 0
    for token in _TOKEN.finditer(data):
        if data[token.start()] in b"[{":
            depth += 1
            if depth == _MAX_DEPTH:
                kept.append(data[resume_at : token.end()])
        elif data[token.start()] in b"]}":
            if depth == _MAX_DEPTH:
                resume_at = token.start()
            depth -= 1
    return b"".join([*kept, data[resume_at:]])
