"""Keeps apart users' modules that share a name, such as `old/scorer.py` and `new/scorer.py`.

Python knows a module by its name alone, and imports it once. Left at that, a second model would run the first one's
code, and so would a model whose file has been edited since.
"""

from __future__ import annotations

import importlib
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from evenhand.hashes import file_hash


class _Import(NamedTuple):
    """A module or package that evenhand imported from a user's folder."""

    module: ModuleType
    place: Path  # its file, or a package's folder
    hashes: dict[Path, str]  # of each of its files, as they were then

    def edited_files(self) -> list[Path]:
        return [file for file, then in self.hashes.items() if file_hash(file) != then]


_imports: dict[str, _Import] = {}  # by top-level name


@contextmanager
def own_modules_of(folders: list[str]) -> Iterator[None]:
    """Within this, an import gets what the folders hold now, and not what an earlier model brought in."""
    importlib.invalidate_caches()
    _forget_outdated(folders)
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            place = _place_in(folders, name)
            if place is not None and place == _place_of_loaded(name):
                files = [getattr(module, "__file__", None) for module in _with_submodules([name]).values()]
                hashes = {Path(file): file_hash(Path(file)) for file in files if file}
                _imports[name] = _Import(sys.modules[name], place, hashes)


@contextmanager
def set_aside(folders: list[str], wanted: str) -> Iterator[None]:
    """Within this, the calling program's own modules give way to those of their names in the folders.

    An installed module does so only if it has the `wanted` name, since the others may be needed by any library.
    """
    clashing = []
    for name in list(sys.modules):
        place = _place_in(folders, name)
        loaded = None if place is None else _place_of_loaded(name)
        if place is None or loaded in (None, place) or _is_plain_folder(place):
            continue
        if name == wanted or not _is_installed(loaded):
            clashing.append(name)
    originals = _remove(clashing)
    try:
        yield
    finally:
        _remove(clashing)
        sys.modules.update(originals)


def is_from_another_folder(name: str, folders: list[str]) -> bool:
    """Whether the module can be found only because an earlier model's folder is still on the path."""
    return name in _imports and _imports[name].module is sys.modules.get(name) and _place_in(folders, name) is None


def _forget_outdated(folders: list[str]) -> None:
    outdated_folders = set()
    for name, earlier in list(_imports.items()):
        if sys.modules.get(name) is not earlier.module:
            del _imports[name]
            continue
        place = _place_in(folders, name)
        edited = earlier.edited_files() if place == earlier.place else []
        for file in edited:
            # Python would reuse the compiled file after an edit that kept the size, within the same second.
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()
        if edited or place not in (None, earlier.place):
            outdated_folders.add(earlier.place.parent)
    # A folder's modules go together, since each may hold on to another.
    outdated = [name for name, earlier in _imports.items() if earlier.place.parent in outdated_folders]
    _remove(outdated)
    for name in outdated:
        del _imports[name]


def _remove(names: Collection[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in _with_submodules(names)}


def _with_submodules(names: Collection[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in sys.modules.copy().items() if name.partition(".")[0] in names}


def _place_in(folders: list[str], name: str) -> Path | None:
    """Where the folders hold a top-level module of this name."""
    if "." in name or name == "__main__":
        return None
    return _place_of(PathFinder.find_spec(name, folders))


def _place_of_loaded(name: str) -> Path | None:
    return _place_of(getattr(sys.modules.get(name), "__spec__", None))


def _place_of(spec: ModuleSpec | None) -> Path | None:
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))).resolve()
    return Path(spec.origin).resolve() if spec.has_location and spec.origin else None


def _is_plain_folder(place: Path) -> bool:
    """Python takes any folder for a package, but only where there is no real one of its name."""
    return place.is_dir() and not (place / "__init__.py").exists()


def _is_installed(place: Path | None) -> bool:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return place is not None and any(place.is_relative_to(Path(root).resolve()) for root in roots)
