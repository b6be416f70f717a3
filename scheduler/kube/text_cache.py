"""A cache for the readings of users' text, bounded in bytes rather than in entries."""

from collections.abc import Callable
from functools import lru_cache
from typing import Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Text = TypeVar("Text", str, bytes)

SHORT_TEXT = 2048
_MEDIUM_TEXT = 32_768


def cached_by_length(read: Callable[Concatenate[Text, P], R]) -> Callable[Concatenate[Text, P], R]:
    """The longer the first argument, the fewer like it are kept: about 8 MiB of each length."""
    short, medium, long = (lru_cache(maxsize=size)(read) for size in (4096, 256, 8))

    def cached(text: Text, /, *args: P.args, **kwargs: P.kwargs) -> R:
        cache = short if len(text) <= SHORT_TEXT else medium if len(text) <= _MEDIUM_TEXT else long
        return cache(text, *args, **kwargs)  # type: ignore[arg-type]

    return cached
