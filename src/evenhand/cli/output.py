"""What a command prints, and its exit status."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import IntEnum
from typing import TYPE_CHECKING, TypeVar

import typer

from evenhand.errors import InterruptionWarning
from evenhand.progress import ANNOUNCE, Progress

if TYPE_CHECKING:
    from evenhand.config import Config
    from evenhand.config.jobs import JobOptions
    from evenhand.results.result import Result
    from evenhand.summary import Command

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
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    console = Console(stderr=True)
    last_line_at = time.monotonic()
    bars = Bars(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}

    def show(phase: str, done: float, total: float) -> None:
        nonlocal last_line_at
        if total == ANNOUNCE:
            complain(f"{phase}: {done:,.0f}")
            return
        if phase not in tasks:
            tasks[phase] = bars.add_task(phase)
        bars.update(tasks[phase], completed=done, total=total or None)
        if not console.is_terminal and time.monotonic() - last_line_at > _QUIET_SECONDS:
            last_line_at = time.monotonic()
            complain(f"{phase}: {done:,.0f}" + (f" of {total:,.0f}" if total else ""))

    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.simplefilter("ignore", InterruptionWarning)  # the summary says so itself
        if console.is_terminal:
            bars.start()
        try:
            yield show
        finally:
            if console.is_terminal:
                bars.stop()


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
