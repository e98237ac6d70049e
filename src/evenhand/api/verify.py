"""`evenhand.verify`."""

from __future__ import annotations

from pathlib import Path

from evenhand.api.keywords import Place, Prepare, Table
from evenhand.jobs.verify import verify_folder


def verify(
    folder: Place,
    model: object = None,
    data: str | Path | None = None,
    *,
    http: Table | None = None,
    prepare: Prepare | None = None,
    demographics: str | Path | None = None,
) -> list[str]:
    """What is wrong with a result folder: nothing, if its hashes match and the model repeats its evidence.

    Example:
        evenhand.audit(pipeline, frame, protected="sex", target="income", out="audit")
        assert evenhand.verify("audit", pipeline) == []

    Args:
        folder: The result folder.
        model: The model, if it has moved, is a URL, or was an object.
        data: The data's file, if it has moved.
        http: For a URL, the options that a result does not record, such as `auth` or a secret under `extra`.
        prepare: The feature code, if it has moved or was an object.
        demographics: The second table's file, if it has moved.
    """
    checks = verify_folder(Path(folder), model, data, http, prepare, demographics)
    return [check.message for check in checks if not check.held]
