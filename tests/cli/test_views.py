"""Layouts that a small cluster does not bring about."""

import re

import pytest
import yaml

from scheduler.cli.views import users, why
from scheduler.cli.views.as_yaml import as_yaml
from scheduler.cli.views.text import Look, duration
from scheduler.engine.why.explanation import Answer, Change, Explanation, Fix, Start
from scheduler.model.refusal import Why


def test_every_reason_has_a_verdict():
    assert why.VERDICTS.keys() == set(Why)


def test_alternatives_are_told_from_changes_that_go_together():
    def fix(*texts, **more):
        return Fix(changes=[Change(kind="request", text=text) for text in texts], **more)

    fixes = [fix("a", "b"), fix("c", is_upper_bound=True)]
    told = Explanation(
        namespace="n", pod="p", state="waiting", summary="It is new.", alike=1, fixes=fixes
    )
    answer = Answer(subject="job/j", bound=0, waiting=5, explanations=[told])
    assert why.render(answer.model_dump(by_alias=True, exclude_defaults=True), Look()) == [
        "Job j: 5 pods waiting, 0 bound.",
        "",
        "Pod p is new. Also waiting: 1 more.",
        "",
        "  To start   a",
        "      and    b",
        "  or         c",
        "             (This covers all who wait ahead. Less may do.)",
        "",
        "Not explained here: 3 pods. Ask for one by its name.",
    ]


@pytest.mark.parametrize(
    ("kind", "at", "words"),
    [
        ("reserved", 4e9, r"by 2096-10-0\d [\d:]+ \S+, in \w+"),
        ("not-before", 1e9, r"not before 2001-09-0\d [\d:]+ \S+, in 0s"),
        ("unknown", 0, "at an unknown time"),
    ],
)
def test_the_start_is_told(kind, at, words):
    start = Start(kind=kind, at=at, text="Because.")
    told = Explanation(namespace="n", pod="p", state="waiting", summary="It is new.", start=start)
    answer = Answer(subject="pod/p", bound=0, waiting=1, explanations=[told])
    lines = why.render(answer.model_dump(by_alias=True, exclude_defaults=True), Look())
    assert re.fullmatch(rf"  Starts     {words}\. Because\.", lines[-1])


def test_a_group_shows_each_level_that_has_a_limit():
    usage = {"resourceUsage": {"vcore": 1500}, "runningApplications": ["a"]}
    leaf = {"queuePath": "root.a.b", "maxResources": {"vcore": 2000}, **usage}
    between = {"queuePath": "root.a", "children": [leaf], **usage}
    root = {"queuePath": "root", "maxApplications": 1, "children": [between], **usage}
    data = {"users": [], "groups": [{"groupName": "ml", "queues": root}]}
    assert users.render(["cpu"], data, Look()) == [
        "KIND   NAME  QUEUE     APPS    CPU  NEAREST LIMIT",
        "group  ml    root       1/1    1.5  100% of apps",
        "group  ml    root.a.b     1  1.5/2  75% of cpu",
    ]


@pytest.mark.parametrize(
    ("seconds", "text"), [(-3, "0s"), (59, "59s"), (61, "1m1s"), (3601, "1h"), (90_061, "1d1h")]
)
def test_durations(seconds, text):
    assert duration(seconds) == text


def test_yaml_keeps_each_value_and_its_type():
    texts = ["", " a", "a: b", "#", "- x", "null", "~", "no", "1", "1.5", "0x1f", "2027-01-01"]
    texts += ["<<", "=", "*a", "a\nb", "\x1b[31m\x9b", "名前😀", "x" * 300]
    data = {"values": [1, True, 1.0, 0, False, None, 1e22, 2**63, [], {}, [[1]], *texts]}
    data |= dict.fromkeys(texts, "key")
    assert repr(yaml.safe_load(as_yaml(data))) == repr(data)
    assert as_yaml(data).isascii()
    assert as_yaml([{"id": "12e34", "user": "y", "n": 2}, "a"]) == (
        "- id: '12e34'\n  user: 'y'\n  'n': 2\n- a\n"
    )
