"""The command line. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import atexit
import gc
import sys

from evenhand.cli.commands import app
from evenhand.cli.output import Exit, complain
from evenhand.errors import EvenhandError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Importing the libraries makes a million objects that live until the end. By its default settings, Python would
    # spend a fifth of an everyday audit looking for garbage among them, during the run and again at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(prog_name="evenhand")
    except EvenhandError as error:
        complain(f"Error: {error}")
        sys.exit(Exit.BAD_INPUT)
    except Exception:
        import traceback

        # Python would exit with 1, which a CI job reads as a failed gate.
        traceback.print_exc()
        complain(
            "Error: this is a bug in evenhand, and no verdict on the model. Please report it with the lines above."
        )
        sys.exit(Exit.BAD_INPUT)
