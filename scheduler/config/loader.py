"""Reads a queue file, and reports everything that is wrong with it at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scheduler.config.advice import advise
from scheduler.config.checks import check_file
from scheduler.config.document import Document, UnreadableYaml, read_documents
from scheduler.config.paths import locate, repeated_keys
from scheduler.config.problems import Finding, Location, Problem
from scheduler.config.schema import QueueFile
from scheduler.config.schema_errors import damaged_locations, explain, without_bad_values
from scheduler.config.sizes import oversized

MAX_PROBLEMS = 1000

DEFAULT_QUEUE_FILE = QueueFile.model_validate(
    {
        "partitions": [
            {
                "placementrules": [{"name": "tag", "value": "namespace", "create": True}],
                "queues": [{"name": "root", "submitacl": "*"}],
            }
        ]
    }
)


@dataclass(frozen=True, slots=True)
class Loaded:
    """`file` is None exactly when there are errors."""

    file: QueueFile | None
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    differences: tuple[Problem, ...] = ()


# Finds the differences from another scheduler, in as much of the file as is readable.
Comparison = Callable[[QueueFile, Document], Iterable[Finding]]


def load_queue_file(text: str, compare: Comparison | None = None) -> Loaded:
    """Never raises. Blank text means the built-in default."""
    if not text.removeprefix("\ufeff").strip():
        return Loaded(DEFAULT_QUEUE_FILE)
    try:
        documents = read_documents(text)
    except UnreadableYaml as error:
        return Loaded(None, (error.problem,))
    if len(documents) > 1:
        message, hint = "a queue file is one YAML document", "Remove the --- above this line."
        return Loaded(None, (Problem(documents[1].line, "", message, hint),))
    return load_document(documents[0] if documents else Document({}, line=1), compare)


def load_document(document: Document, compare: Comparison | None = None) -> Loaded:
    if excesses := _in_order(locate(document, each) for each in oversized(document.value)):
        return Loaded(None, excesses)
    file, readable, schema_errors = _read_what_is_readable(document.value)
    findings = explain(schema_errors[: MAX_PROBLEMS + 1])
    advice: Iterable[Finding] = ()
    if file is not None:
        damaged = damaged_locations(schema_errors)
        findings = chain(findings, _without_echoes(check_file(file, document), damaged))
        advice = _without_echoes(advise(file, readable), damaged)
    errors = _in_order(chain(repeated_keys(document), (locate(document, f) for f in findings)))
    warnings = _in_order(locate(document, finding) for finding in advice)
    compared = compare(file, document) if file and compare else ()
    differences = _in_order(locate(document, finding) for finding in compared)
    return Loaded(None if errors else file, errors, warnings, differences)


def _read_what_is_readable(value: Any) -> tuple[QueueFile | None, Any, list[ErrorDetails]]:
    """The model of all that passes the schema, the data behind it, and the errors of the rest."""
    try:
        return QueueFile.model_validate(value), value, []
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    if len(errors) > MAX_PROBLEMS or not isinstance(value, dict):
        return None, None, errors
    readable = without_bad_values(value, errors)
    return QueueFile.model_validate(readable), readable, errors


def _without_echoes(findings: Iterable[Finding], damaged: set[Location]) -> Iterator[Finding]:
    return (each for each in findings if damaged.isdisjoint((each.location, *each.relies_on)))


def _in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    first = list(islice(problems, MAX_PROBLEMS + 1))
    ordered = sorted(first[:MAX_PROBLEMS], key=lambda problem: problem.line or 0)
    if len(first) > MAX_PROBLEMS:
        message = f"only the first {MAX_PROBLEMS:,} problems are listed"
        ordered.append(Problem(None, "", message, "Fix these to see the rest."))
    return tuple(ordered)
