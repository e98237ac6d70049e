"""What a command prints, and its exit status."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from enum import IntEnum
from math import inf
from typing import TYPE_CHECKING, TypeVar

import typer

from evenhand.errors import InterruptionWarning
from evenhand.progress import ANNOUNCE, LONG_RUN, Lines, Progress

if TYPE_CHECKING:
    from evenhand.config import Config
    from evenhand.config.jobs import JobOptions
    from evenhand.results.result import Result
    from evenhand.summary.basics import Command

Options = TypeVar("Options", bound="JobOptions")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERRUPTED = 130


_EXIT_BY_VERDICT = {"passed": Exit.DONE, "failed": Exit.FAILED, "undecided": Exit.UNDECIDED}
_QUIET_SECONDS = 5


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def complain(text: str) -> None:
    from evenhand.report.formats import printable

    print(printable(text), file=sys.stderr)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and an occasional line in a log. Whatever the model prints goes to stderr too."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings(), ExitStack() as stack:
        warnings.simplefilter("ignore", InterruptionWarning)  # the summary says so itself
        steps = stack.enter_context(_bars()) if sys.stderr.isatty() else Lines(complain, _QUIET_SECONDS)

        def show(phase: str, done: float, total: float) -> None:
            if total == ANNOUNCE:
                complain(f"{phase}: {done:,.0f}")
            elif total == LONG_RUN:
                complain(phase)
            else:
                steps(phase, done, total)

        yield show


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    tasks: dict[str, TaskID] = {}
    # A slow model's shards are minutes apart, and by default only the last half minute sets the time left.
    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False, speed_estimate_period=inf) as bars:

        def show(phase: str, done: float, total: float) -> None:
            if phase not in tasks:
                tasks[phase] = bars.add_task(phase)
            bars.update(tasks[phase], completed=done, total=total or None)

        yield show


def run_job(
    command: Command,
    config: Config,
    options_of: Callable[[Config], Options],
    job: Callable[[Options, Progress], Result],
    *,
    as_json: bool,
) -> None:
    from evenhand.jobs.outputs import claiming_outputs
    from evenhand.results import storage

    with claiming_outputs(command, config, tell=complain) as settled, showing_progress() as progress:
        options = options_of(settled)
        result = job(options, progress)
    summary = result.to_dict()
    if as_json:
        sys.stdout.write(storage.as_json(summary))
    else:
        folder = storage.destination(options.run.out, complete=summary["complete"])
        say(f"{result}\n\nReport: {folder / 'report.html'}" if folder else str(result))
    if not summary["complete"]:
        raise typer.Exit(Exit.INTERRUPTED)
    gate = result.gate
    raise typer.Exit(Exit.DONE if gate is None else _EXIT_BY_VERDICT[gate["verdict"]])
