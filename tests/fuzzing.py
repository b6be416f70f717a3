"""Strategies for damaged input. FUZZ_EXAMPLES=20000 makes a long run of the tests that use them."""

import copy
import json
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "150")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
EDGES = [
    *("", " ", "0", "-1", "1m", "1e999", "8Ei", "9" * 5000, "\u0663", "\xb2", "nan", "a\nb", "\0"),
    *("In", "Gt", "Exists", "metadata.name", "pods", "vcore", "root.", "root.@recovery@", "*"),
]
WORDS = st.sampled_from(EDGES) | st.text(max_size=4)
NUMBERS = st.sampled_from([0, 1, 2, -1, 2**31, 2**63, 10**400, 0.5, 1e308])
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


@st.composite
def reshaped(draw, example):
    """The example with a few changes. Most keep their type, so that they get past a schema."""
    tree = copy.deepcopy(example)
    for _ in range(draw(st.integers(1, 3))):
        places = [
            (holder, key)
            for holder in containers(tree)
            for key in (holder if isinstance(holder, dict) else range(len(holder)))
        ]
        if not places:
            break
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        change = draw(st.sampled_from(["alike", "alike", "alike", "any", "drop", "rename"]))
        if change == "any":
            holder[key] = draw(JSON)
        elif change == "alike":
            kinds = {str: WORDS, int: NUMBERS, list: st.builds(list), dict: st.builds(dict)}
            holder[key] = draw(kinds.get(type(holder[key]), JSON))
        else:
            value = holder.pop(key)
            if change == "rename" and isinstance(holder, dict):
                holder[draw(WORDS)] = value
    return tree


@st.composite
def retyped(draw, *examples):
    """One of the texts, with a piece replaced."""
    text = draw(st.sampled_from(examples))
    start = draw(st.integers(0, len(text)))
    piece = draw(WORDS | st.text('[]{}",:.=\\+-eE0 ', max_size=3) | st.just("[" * 5000))
    return text[:start] + piece + text[start + draw(st.integers(0, 6)) :]


def damaged_json(example):
    reshaped_text = reshaped(example).map(json.dumps)
    return st.one_of(reshaped_text, reshaped_text, retyped(json.dumps(example)))
