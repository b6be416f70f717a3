"""`fairlead why`: the verdict, then the evidence, then what would start it."""

import textwrap
import time
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any
from urllib.parse import quote

from scheduler.cli.views.output import Fetched, View
from scheduler.cli.views.text import Look, Style, Styled, counted, duration, width_of
from scheduler.config.problems import printable

_LABEL_WIDTH = 10
_INDENT = _LABEL_WIDTH + 3
_WIDEST = 100
_KINDS = {
    "po": "pod",
    "application": "app",
    "deploy": "deployment",
    "rs": "replicaset",
    "sts": "statefulset",
    "ds": "daemonset",
    "cj": "cronjob",
}
VERDICTS = {
    "Unschedulable": "no node fits",
    "QuotaSpokenFor": "the quota that is left is spoken for",
    "QueueMax": "a queue's max leaves no room",
    "UserLimit": "the user's limit leaves no room",
    "GroupLimit": "the group's limit leaves no room",
    "MaxApplications": "too many apps run already",
    "NoQueue": "no queue admits the app",
    "NoNamespace": "Fairlead has yet to see the namespace",
    "NoConfig": "Fairlead has no valid queue file",
    "Unsupported": "Fairlead cannot check one of the requirements",
    "InvalidAnnotation": "an annotation or a related object is malformed",
    "WaitingForVolumes": "the volumes are not ready",
    "WaitingForGang": "the gang is not complete",
    "WaitingForVictims": "other pods have yet to leave the node",
    "BindRefused": "binding to a node failed",
    "BindDelayed": "the API server has not confirmed the bind",
}
_START_WORDS = {"reserved": "by", "not-before": "not before", "unknown": "at an unknown time"}
_STATE_WORDS = {"other-scheduler": "of another scheduler"}
_STATE_STYLES = {"bound": Style.GOOD, "waiting": Style.WARNING, "gated": Style.WARNING}


def view(namespace: str, kind: str, name: str) -> View:
    """`kind` may be written as for kubectl, such as `po`, `Jobs` or `job.batch`."""
    kind = kind.lower().partition(".")[0]
    kind = _KINDS.get(kind) or _KINDS.get(kind.removesuffix("s"), kind.removesuffix("s"))
    path = f"/fairlead/why/{namespace}/{quote(name, safe='', errors='surrogateescape')}"
    return View(lambda session, _: Fetched(session.get(path, kind=kind)), render)


def render(answer: Any, look: Look) -> list[str]:
    lines: list[str] = []
    kind, _, name = answer["subject"].partition("/")
    if end := answer.get("finished"):
        verdict = f"App {name} has finished: its last pod ended {duration(time.time() - end['at'])}"
        return [look.paint(f"{verdict} ago.", Style.BOLD), "", *_facts(end, look)]
    if kind != "pod":
        counts = f"{counted(answer['waiting'], 'pod')} waiting, {answer['bound']:,} bound"
        lines += [look.paint(f"{kind.capitalize()} {name}: {counts}.", Style.BOLD), ""]
    for each in answer["explanations"]:
        style = ";".join(filter(None, (Style.BOLD, _STATE_STYLES.get(each["state"]))))
        lines += [look.paint(line, style) for line in _wrapped(_verdict(each), look, 0)]
        for section in (_facts(each, look), _obstacles(each, look), _remedies(each, look)):
            if block := list(section):
                lines += ["", *block]
        lines.append("")
    told = [each for each in answer["explanations"] if each["state"] not in ("bound", "finished")]
    untold = answer["waiting"] - sum(1 + each.get("alike", 0) for each in told)
    if untold > 0:
        return [*lines, f"Not explained here: {counted(untold, 'pod')}. Ask for one by its name."]
    return lines[:-1]


def _verdict(told: Any) -> str:
    subject, alike = f"Pod {told['pod']}", told.get("alike")
    if obstacles := told.get("obstacles"):
        reason = obstacles[0]["reason"]
        subject += f" and {alike:,} more wait" if alike else " waits"
        return f"{subject}: {VERDICTS.get(reason, reason)}."
    summary: str = told["summary"]
    verdict = subject + summary[2:] if summary.startswith("It ") else f"{subject} waits. {summary}"
    state = _STATE_WORDS.get(told["state"], told["state"])
    return f"{verdict} Also {state}: {alike:,} more." if alike else verdict


def _facts(told: Any, look: Look) -> Iterator[str]:
    if queue := told.get("queue"):
        yield from _entry("Queue", queue, look, Style.NAME)
        if rule := told.get("rule"):
            yield from _entry("Chosen by", rule, look)
    names = [f"{key} {told[key]}" for key in ("app", "gang", "user") if told.get(key)]
    if names:
        yield from _entry("Owner", ", ".join(names), look)
    if (node := told.get("node")) and told["state"] != "bound":
        yield from _entry("Node", node, look)
    if at := told.get("boundAt"):
        yield from _entry("Bound", f"{duration(time.time() - at)} ago, at {_moment(at)}", look)
    if since := told.get("waitingSince"):
        text = f"for {duration(time.time() - since)}"
        if place := told.get("place"):
            text += f", number {place['position']:,} of {place['waiting']:,} in its queue's line"
        yield from _entry("Waiting", text, look)
    if start := told.get("start"):
        when = _START_WORDS[start["kind"]]
        if at := start.get("at"):
            when += f" {_moment(at)}, in {duration(max(0, at - time.time()))}"
        yield from _entry("Starts", f"{when}. {start['text']}", look)


def _moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(at))


def _obstacles(told: Any, look: Look) -> Iterator[str]:
    for index, obstacle in enumerate(told.get("obstacles", ())):
        if index:
            yield ""
        yield from _entry("Also" if index else "Blocker", obstacle["message"], look)
        yield from _labelled("Held by", _holders(obstacle, look), look)


def _holders(obstacle: Any, look: Look) -> list[str]:
    """Apps and users side by side, where that fits."""
    apps, users = (
        [[Styled(noun, Style.DIM), each["name"], each["text"]] for each in obstacle.get(key, ())]
        for noun, key in (("app", "topApps"), ("user", "topUsers"))
    )
    pairs = [[*app, "", *user] for app, user in zip_longest(apps, users, fillvalue=[""] * 3)]
    widest = max(map(width_of, Look().table((), pairs)), default=0)
    if apps and users and _INDENT + widest <= (look.width or _WIDEST):
        return look.table((), pairs, numbers=[2, 6])
    return look.table((), apps + users, numbers=[2])


def _remedies(told: Any, look: Look) -> Iterator[str]:
    for index, fix in enumerate(told.get("fixes", ())):
        texts = [change["text"] for change in fix["changes"]]
        for step, text in enumerate(texts):
            label = "    and" if step else "or" if index else "To start"
            yield from _entry(label, text, look, Style.GOOD)
        if fix.get("isUpperBound"):
            yield from _entry("", "(This covers all who wait ahead. Less may do.)", look, Style.DIM)
    if advice := told.get("advice"):
        yield from _entry("Next", advice, look)


def _entry(label: str, text: str, look: Look, style: str = "") -> Iterator[str]:
    lines = [look.paint(line, style) for line in _wrapped(text, look, _INDENT)]
    return _labelled(label, lines, look)


def _labelled(label: str, lines: list[str], look: Look) -> Iterator[str]:
    for line in lines:
        yield f"  {look.paint(label.ljust(_LABEL_WIDTH), Style.DIM)} {line}"
        label = ""


def _wrapped(text: str, look: Look, indent: int) -> list[str]:
    if look.width is None:
        return [text]
    width = max(20, min(look.width, _WIDEST) - indent)
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
