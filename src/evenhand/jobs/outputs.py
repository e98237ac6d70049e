"""Settles where a job writes, before it starts, and keeps other runs out of that folder meanwhile."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from evenhand.config import Config
from evenhand.errors import ConfigError
from evenhand.jobs.ci_files import withdraw_verdict
from evenhand.results.overwriting import Inputs, check_file, check_folder, check_outside_results, same_file
from evenhand.results.storage import MARKDOWN_FILE, check_destination, earlier_result, summary_file
from evenhand.summary.basics import Command

_USERS_CALL = 6  # stack frames from the warning: three in this file, contextlib, the public function, and its caller


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=_USERS_CALL)


@contextmanager
def claiming_outputs(command: Command, config: Config, tell: Callable[[str], None] = _warn) -> Iterator[Config]:
    """Yields the config with the folder that the job may write to. Raises an error if anything would be lost."""
    out = _result_folder(command, config, tell)
    inputs = _inputs(command, config)
    has_gate = command in ("audit", "prove")
    ci_files = [file for file in (config.junit, config.markdown) if file is not None and has_gate]
    _check_ci_files(ci_files, out, inputs)
    for file in ci_files:
        withdraw_verdict(file)
    if out is None:
        yield config
        return
    if command == "repair":
        _check_model_is_outside(out, config.model)
    check_destination(out)
    check_folder(out, inputs)
    with _alone_in(out):
        yield config.changed(out=out)


def _inputs(command: Command, config: Config) -> Inputs:
    baseline = config.baseline if command == "audit" else None
    return {
        "model": config.model,
        "data": config.data,
        "demographics": config.demographics,
        "holdout": config.holdout,
        "training function": config.train,
        "feature code": config.prepare,
        "baseline": None if baseline is None else summary_file(baseline),
        "config": config.file,
        "cache": config.cache,
        "token": config.http.token_file,
        "certificates": config.http.ca_file,
    }


def _result_folder(command: Command, config: Config, tell: Callable[[str], None]) -> Path | None:
    out = config.out
    if out is None:
        return None
    earlier = earlier_result(out)
    if earlier is None:
        return out
    baseline = config.baseline if command == "audit" else None
    if baseline is not None and same_file(summary_file(baseline), summary_file(out)):
        # Otherwise a model that failed would pass the next time, against itself.
        held = "the baseline"
        suffix = "new"
    elif earlier["command"] != command and config.out_is_from_file:
        # One config serves every job, and its folder was not meant for them all.
        held = f"the result of {earlier['command']}"
        suffix = command
    else:
        return out
    beside = out.resolve().with_name(f"{out.resolve().name}-{suffix}")
    tell(f"{out} holds {held}, which is kept. The new result goes to {beside}.")
    return beside


def _check_ci_files(files: list[Path], out: Path | None, inputs: Inputs) -> None:
    for file in files:
        check_file(file, inputs)
        if out is not None and same_file(file, summary_file(out)):
            raise ConfigError(f"Writing {file} would overwrite the new result. Name another file.")
        if out is None or not same_file(file, out / MARKDOWN_FILE):
            check_outside_results(file)
    if len(files) == 2 and same_file(*files) and not files[0].is_char_device():
        raise ConfigError(f"--junit and --markdown both name {files[0]}. Give each its own file.")


def _check_model_is_outside(out: Path, model: object) -> None:
    """A repaired model may get the very name of the original."""
    if isinstance(model, str | os.PathLike) and Path(model).resolve().is_relative_to(out.resolve()):
        raise ConfigError(f"The output {out} holds the model {model}. Name another folder with --out.")


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The lock lies beside the folder, which is replaced whole. It ends with its process, however that ends."""
    file = folder.resolve().with_name(f".{folder.resolve().name}.lock")
    lock = FileLock(file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise ConfigError(f"Another run is writing to {folder}. Wait for it, or name another with --out.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}. Name another folder with --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and there the release deletes it
            file.unlink()
        lock.release()
