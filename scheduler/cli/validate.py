"""`fairlead validate`: checks configuration files and prints what is wrong with them."""

import io
import sys
from collections.abc import Iterable
from dataclasses import replace

import typer

from scheduler.config.document import MAX_TEXT_LENGTH
from scheduler.config.problems import Problem, printable
from scheduler.config.review import Review, counted, review_text

_STANDARD_INPUT = "-"
_COLOURS = {
    "error": typer.colors.RED,
    "warning": typer.colors.YELLOW,
    "difference": typer.colors.CYAN,
}


def validate_files(names: Iterable[str], from_yunikorn: bool) -> bool:
    """Report on every file. True if all are valid."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Messages quote the file, which may hold characters that the terminal lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    all_valid = True
    for name in names:
        review = _review_file(name, from_yunikorn)
        _report("<stdin>" if name == _STANDARD_INPUT else printable(name), review)
        all_valid &= not review.errors
    return all_valid


def _review_file(name: str, from_yunikorn: bool) -> Review:
    from_stdin = name == _STANDARD_INPUT
    try:
        with open(0 if from_stdin else name, encoding="utf-8-sig", closefd=not from_stdin) as file:
            # One character over the limit is enough to have the text refused.
            text = file.read(MAX_TEXT_LENGTH + 1)
    except OSError as error:
        problem = Problem(None, "", f"cannot be read: {error.strerror}", "Check the path.")
    except UnicodeDecodeError:
        problem = Problem(None, "", "not UTF-8 text", "Save the file as UTF-8.")
    else:
        if text or not from_stdin:
            return review_text(text, from_yunikorn)
        # A failed kubectl leaves this, and it must not pass for the open default.
        problem = Problem(None, "", "nothing was read", "Check the command before the pipe.")
    return Review(errors=[problem])


def _report(name: str, review: Review) -> None:
    """`file:line: severity: ...`, the form that editors and CI logs link from."""
    problems = [(problem, "error") for problem in review.errors]
    problems += [(problem, "warning") for problem in review.warnings]
    problems += [(problem, "difference") for problem in review.differences]
    for problem, severity in sorted(problems, key=lambda pair: pair[0].line or sys.maxsize):
        place = f"{name}:{problem.line}" if problem.line else name
        label = typer.style(severity, fg=_COLOURS[severity], bold=True)
        typer.echo(f"{place}: {label}: {replace(problem, line=None)}")
    counts = [counted(len(review.errors), "error")] if review.errors else list(review.subjects)
    counts = counts or ["no queues and no settings"]
    if review.warnings:
        counts.append(counted(len(review.warnings), "warning"))
    if review.differences or (review.from_yunikorn and not review.errors):
        counts.append(f"{counted(len(review.differences), 'difference')} from YuniKorn")
    typer.echo(f"{name}: {'invalid' if review.errors else 'valid'} ({', '.join(counts)})")
