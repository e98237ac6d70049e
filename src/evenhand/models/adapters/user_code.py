"""Finds the user's own Python code: an object named as `module:attribute`, or the modules that a saved model needs."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from evenhand.errors import ModelError, did_you_mean
from evenhand.models.adapters import namesakes


class Imported(NamedTuple):
    """An object of the user's, and the file of the module that it was found in."""

    thing: Any
    file: Path | None


def names_an_attribute(path: Path) -> bool:
    """Whether it reads like `rules:decide` or `folder/rules.py:lender.decide`."""
    return re.fullmatch(r"[\w.]+:[\w.]+", path.name) is not None


def import_attribute(path: Path) -> Imported:
    """The module is looked for in the path's folder, then in the working folder, then among installed packages."""
    module_name, _, attribute = path.name.partition(":")
    module_name = module_name.removesuffix(".py")
    # The folders stay on the path: the function may import its neighbours later, and workers must find it too.
    folders = list(dict.fromkeys([str(path.parent.resolve()), os.getcwd()]))
    sys.path[:] = [*folders, *(entry for entry in sys.path if entry not in folders)]
    package = module_name.partition(".")[0]
    try:
        with namesakes.own_modules_of(folders), namesakes.set_aside(folders, package):
            module = importlib.import_module(module_name)
    except SystemExit as error:
        raise ModelError(
            f"Importing {module_name!r} called sys.exit({error.code!r}). Put the code that runs it as a script under "
            '`if __name__ == "__main__":`.'
        ) from error
    except Exception as error:
        raise ModelError(
            f"Cannot import {module_name!r} ({type(error).__name__}: {error}). Run from the folder that holds it."
        ) from error
    if namesakes.is_from_another_folder(package, folders):
        raise ModelError(f"There is no module {module_name!r} in {folders[0]}. Check the folder and the name.")
    try:
        thing = attrgetter(attribute)(module)
    except AttributeError:
        public = [name for name in vars(module) if not name.startswith("_")]
        raise ModelError(f"Module {module_name!r} has no {attribute!r}. {did_you_mean(attribute, public)}") from None
    return Imported(thing, Path(module.__file__) if module.__file__ else None)


@contextmanager
def importable(*folders: Path) -> Iterator[None]:
    """Lets the modules in these folders be found, as they are when a script runs there."""
    added = [str(folder.resolve()) for folder in folders]
    sys.path[:0] = added
    try:
        with namesakes.own_modules_of(added):
            yield
    finally:
        for folder in added:
            sys.path.remove(folder)
