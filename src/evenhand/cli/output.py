"""What a command prints, and its exit status."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from evenhand.config import Settings
    from evenhand.progress import Progress
    from evenhand.results.result import Result

FAILED_INPUT = 2
INTERRUPTED = 130
_STATUS = {"passed": 0, "failed": 1, "undecided": 3}
_QUIET_SECONDS = 5


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def complain(text: str) -> None:
    from evenhand.report.wording import printable

    print(printable(text), file=sys.stderr)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and an occasional line in a log. Whatever the model prints goes to stderr too."""
    from rich.console import Console
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    last = time.monotonic()
    bars = Bars(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    tasks: dict[str, Any] = {}

    def show(phase: str, done: float, total: float) -> None:
        nonlocal last
        if total < 0:
            complain(f"{phase}: {done:,.0f}")
            return
        if phase not in tasks:
            tasks[phase] = bars.add_task(phase)
        bars.update(tasks[phase], completed=done, total=total or None)
        if not console.is_terminal and time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            complain(f"{phase}: {done:,.0f}" + (f" of {total:,.0f}" if total else ""))

    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run was interrupted")
        if console.is_terminal:
            bars.start()
        try:
            yield show
        finally:
            if console.is_terminal:
                bars.stop()


def run_job(job: Callable[[Settings, Progress], Result], settings: Settings, *, as_json: bool) -> None:
    from evenhand.jobs.run import destination
    from evenhand.results import result as results

    with showing_progress() as progress:
        result = job(settings, progress)
    summary = result.to_dict()
    if as_json:
        sys.stdout.write(results.as_json(summary))
    else:
        folder = destination(settings.out, complete=summary["complete"])
        say(f"{result}\n\nReport: {folder / 'report.html'}" if folder else str(result))
    verdict = (summary.get("gate") or {}).get("verdict", "passed")
    raise typer.Exit(_STATUS[verdict] if summary["complete"] else INTERRUPTED)
