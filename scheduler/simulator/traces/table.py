"""A trace in CSV, as a program or a spreadsheet saves it."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from io import StringIO
from itertools import islice
from math import isclose
from typing import Any, NamedTuple

from scheduler.config.problems import closest, describe
from scheduler.model.gang import MAX_MEMBERS
from scheduler.model.resources import CPU, MEMORY
from scheduler.model.shape import as_request
from scheduler.simulator.errors import InputError
from scheduler.simulator.traces.cells import Cells, queue_path
from scheduler.simulator.traces.jobs import Job, Trace, in_order

_GPU = "nvidia.com/gpu"
# By the letters of a title: a field of `Job`, or a resource.
_MEANINGS = {
    title: meaning
    for meaning, titles in {
        "name": "job jobid",
        "submit": "submit submittime",
        "run_time": "runtime",
        "requested_time": "requestedtime timelimit",
        "pods": "pods",
        "queue": "queue",
        "namespace": "namespace",
        "user": "user",
        "group": "group",
        "priority": "priority",
        CPU: "cpu cpus",
        MEMORY: "memory mem",
        _GPU: "gpu gpus",
    }.items()
    for title in titles.split()
}
_REQUIRED = {"submit": "submit", "run_time": "runtime"}
_TEXTS = ("name", "queue", "namespace", "user", "group")
_RESOURCE = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+/[a-z0-9][\w.-]*", re.ASCII)
_YAML_OR_JSON = re.compile(r"^.*[#:{].*", re.MULTILINE)
_DELIMITERS = ",;\t|"
# A title, or the `sep=` that Excel reads, may come before the header.
_LINES_SEARCHED = 20
_LONGEST_TEXT = 253
# The years 1990 to 2060, as spreadsheets count days.
_DAYS = (32_874, 58_441)


class _Column(NamedTuple):
    position: int
    title: str
    meaning: str


def is_table(start: str) -> bool:
    return _find_header(_YAML_OR_JSON.sub("", start))[0] == len(_REQUIRED)


def read_table(name: str, text: str) -> Trace:
    _, line, delimiter = _find_header(text)
    rows = partial(_rows, name, text, line, delimiter)
    line, titles = next(rows(), (1, []))
    columns, unread = _columns(f"{name}:{line}", titles)
    numeric = [each.position for each in columns if each.meaning not in _TEXTS]
    body = islice(rows(), 1, None)
    cells = Cells((row[n] for _, row in body for n in numeric if n < len(row)), delimiter)
    readers = [(each, lru_cache(4096)(_reader(each.meaning, cells))) for each in columns]
    jobs = (_job(name, line, row, len(titles), readers) for line, row in islice(rows(), 1, None))
    problems = [f"{name}: these columns are not read: {', '.join(unread)}"] if unread else []
    trace = Trace(name, in_order(name, jobs), problems)
    _refuse_lookalikes(trace, next(each for each in columns if each.meaning == "submit"))
    return trace


def _refuse_lookalikes(trace: Trace, submit: _Column) -> None:
    """What a spreadsheet writes can pass for seconds, or for a job."""
    jobs = trace.jobs
    are_in_range = _DAYS[0] <= jobs[0].submit and jobs[-1].submit <= _DAYS[1]
    if are_in_range and any(job.submit % 1 for job in jobs):
        raise InputError(
            f"{trace.name}, column {submit.position + 1} ({submit.title}): {jobs[0].submit} may "
            "be a date that is saved as a number of days. Save dates as 2026-03-31 14:05:00, or "
            "count seconds from 0."
        )
    longest = max(jobs, key=lambda job: job.run_time)
    if len(jobs) > 2 and isclose(2 * longest.run_time, sum(job.run_time for job in jobs)):
        adds_up = longest.submit and isclose(2 * longest.submit, sum(job.submit for job in jobs))
        if (adds_up and len(jobs) > 4) or longest.name.lower().startswith(("total", "sum")):
            raise InputError(
                f"{trace.name}: job {describe(longest.name)} is the sum of the others. "
                "Remove the row of totals."
            )


def _find_header(text: str) -> tuple[int, int, str]:
    """How many required titles the likeliest one has, the lines before it, and its delimiter."""
    best, most = (0, 0, ","), (0, 0)
    lines = islice(StringIO(text[: 2**16], newline=""), _LINES_SEARCHED)
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            meanings = {_meaning(title) for title in line.split(delimiter)} - {""}
            if (score := (len(meanings & _REQUIRED.keys()), len(meanings))) > most:
                best, most = (score[0], number, delimiter), score
        if best[0] == len(_REQUIRED):
            break
    return best


def _rows(name: str, text: str, skipped: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Those that hold anything, each with the line at which it starts."""
    lines = islice(StringIO(text, newline=""), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}:{line}: not CSV, so check the quotes: {error}") from None


def _letters(title: str) -> str:
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", title))).lower()
    return letters if letters in _MEANINGS else re.sub("(?<=time)(s|seconds)$", "", letters)


def _meaning(title: str) -> str:
    return (
        title.lower() if _RESOURCE.fullmatch(title.lower()) else _MEANINGS.get(_letters(title), "")
    )


def _columns(place: str, titles: list[str]) -> tuple[list[_Column], list[str]]:
    """Also returns the titles that mean nothing."""
    found: dict[str, _Column] = {}
    unread = []
    for position, title in enumerate(titles):
        if (meaning := _meaning(title)) in found:
            first = found[meaning].position + 1
            raise InputError(f"{place}, column {position + 1} ({title}): repeats column {first}")
        if meaning:
            found[meaning] = _Column(position, title, meaning)
        elif title:
            unread.append(title)
    lacking = [title for title, meaning in _MEANINGS.items() if meaning not in found]
    for title in unread:
        # A slip must not pass for a column of no interest.
        if meant := closest(_letters(title), lacking, cutoff=0.8):
            raise InputError(
                f"{place}, column {titles.index(title) + 1}: {describe(title)} is not a known "
                f"title. Did you mean {meant}? If not, remove the column."
            )
    if missing := [title for meaning, title in _REQUIRED.items() if meaning not in found]:
        raise InputError(
            f"{place}: the header has no column {' or '.join(missing)}. "
            "A trace starts with a line such as job,submit,runtime,pods,cpu,queue"
        )
    if found.keys() <= set(Job.__struct_fields__):
        raise InputError(f"{place}: the header has no column cpu, memory or gpu")
    return list(found.values()), unread


def _reader(meaning: str, cells: Cells) -> Callable[[str], Any]:
    readers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(_TEXTS, _text),
        "submit": cells.moment,
        "run_time": cells.seconds,
        "requested_time": cells.seconds,
        "pods": partial(cells.whole, least=1, most=MAX_MEMBERS),
        "priority": partial(cells.whole, least=-(2**31), most=2**31 - 1),
        "queue": queue_path,
    }
    return readers.get(meaning, partial(cells.amount, meaning))


def _text(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"{describe(text)} is longer than {_LONGEST_TEXT} characters")
    return text


def _job(
    name: str,
    line: int,
    row: list[str],
    width: int,
    readers: Sequence[tuple[_Column, Callable[[str], Any]]],
) -> Job:
    if len(row) != width:
        hint = " Put a value that holds the delimiter in quotes." * (len(row) > width)
        raise InputError(
            f"{name}:{line}, column {min(len(row), width) + 1}: the header has {width} cells, "
            f"and this row has {len(row)}.{hint}"
        )
    fields: dict[str, Any] = {"name": f"line-{line}"}
    amounts: dict[str, int] = {}
    for (position, title, meaning), read in readers:
        try:
            if text := row[position]:
                (fields if meaning in Job.__struct_fields__ else amounts)[meaning] = read(text)
            elif meaning in _REQUIRED:
                raise ValueError("is empty")
            elif meaning in (CPU, MEMORY):
                raise ValueError("is empty. Write 0 if the job asks for none")
        except ValueError as error:
            raise InputError(f"{name}:{line}, column {position + 1} ({title}): {error}") from None
    if not any(amounts.values()):
        raise InputError(f"{name}:{line}: the job asks for no cpu, memory or other resource")
    return Job(request=as_request(amounts), **fields)
