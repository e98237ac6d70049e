"""The JUnit and Markdown files. An earlier verdict is taken out first, so that CI cannot show it for a failed run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from evenhand.config import GateSpec
from evenhand.config.reading import unchecked_options
from evenhand.errors import ConfigError
from evenhand.report import junit, markdown
from evenhand.results.result import Result
from evenhand.results.storage import is_part_of_a_result

_REASON = "The latest audit did not finish. See its log."
_NO_JUNIT_VERDICT = f"""<?xml version='1.0' encoding='utf-8'?>
<testsuites><testsuite name="evenhand" tests="1" failures="0" errors="1" skipped="0">
<testcase classname="evenhand" name="audit"><error message="{_REASON}">{_REASON}</error></testcase>
</testsuite></testsuites>
"""
_NO_MARKDOWN_VERDICT = f"## evenhand: No verdict\n\n{_REASON}\n"
_OPENING_BYTES = 200


def write_verdict(spec: GateSpec, result: Result) -> None:
    if spec.junit is not None:
        _write(spec.junit, junit.render(result.to_dict()))
    if spec.markdown is not None:
        _write(spec.markdown, markdown.render(result.to_dict()).encode())


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def withdraw_verdicts(config: str | os.PathLike[str] | None, given: Mapping[str, object]) -> None:
    """Called before the options are checked, since a wrong one is a failed run too."""
    options: dict[str, object] = {}
    with suppress(ConfigError):  # raised again when the config is loaded
        options = unchecked_options(config)
    for key in ("junit", "markdown"):
        file = given.get(key) or options.get(key)
        if isinstance(file, str | os.PathLike) and not is_part_of_a_result(Path(file)):
            withdraw_verdict(Path(file))


def withdraw_verdict(file: Path) -> None:
    """Any other file is left as it is, since it may be an input that was named by mistake."""
    if not file.is_file():
        return
    try:
        with file.open("rb") as stream:
            opening = stream.read(_OPENING_BYTES)
        if opening.startswith(b"<") and b"<testsuite" in opening:
            file.write_text(_NO_JUNIT_VERDICT, encoding="utf-8")
        elif opening.startswith(b"## evenhand"):
            file.write_text(_NO_MARKDOWN_VERDICT, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}. Name another file.") from None
