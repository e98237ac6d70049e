"""`evenhand.verify`."""

from __future__ import annotations

from pathlib import Path

from evenhand.api.keywords import Place
from evenhand.jobs.verify import verify_folder


def verify(folder: Place, model: object = None, data: str | Path | None = None) -> list[str]:
    """What is wrong with a result folder: nothing, if its hashes match and the model repeats its evidence.

    Example:
        evenhand.audit(pipeline, frame, protected="sex", target="income", out="audit")
        assert evenhand.verify("audit", pipeline) == []

    Args:
        folder: The result folder.
        model: The model, if it has moved, is a URL, or was an object.
        data: The data's file, if it has moved.
    """
    return [check.message for check in verify_folder(Path(folder), model, data) if not check.held]
