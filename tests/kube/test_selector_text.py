"""`--node-selector` chooses the nodes that the API server would."""

import pytest

from scheduler.kube.selectors import parse_selector
from scheduler.model.labels import matches

NODES = {
    "gpu": {"pool": "gpu", "example.com/zone": "a"},
    "cpu": {"pool": "cpu", "example.com/zone": "b"},
    "blank": {"pool": ""},
    "bare": {},
}


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("pool=gpu", "gpu"),
        (" pool == gpu ", "gpu"),
        ("pool!=gpu", "cpu blank bare"),
        ("pool=", "blank"),
        ("pool", "gpu cpu blank"),
        ("! pool", "bare"),
        ("pool in (gpu, cpu),example.com/zone notin(a,c)", "cpu"),
    ],
)
def test_forms(text, chosen):
    selector = parse_selector(text)
    assert [name for name, labels in NODES.items() if matches(selector, labels)] == chosen.split()


@pytest.mark.parametrize("text", ["", "a=b,", "a in ()", "a in (b", "a: b", "a=b c=d", "=b", "é"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="is none of"):
        parse_selector(text)
