"""evenhand works at the lowest versions that it declares. `tests/servers/install.sh` creates that environment."""

import os
import subprocess

import pytest

from tests.support import ROOT


@pytest.mark.full
def test_the_smoke_test_passes_at_the_lowest_versions(tmp_path):
    python = ROOT / ".venv-lowest" / "bin" / "python"
    assert python.exists(), "run tests/servers/install.sh first"
    # Another numba must not share its compiled kernels with the one in the tests' own environment.
    places = {"PYTHONPATH": str(ROOT / "src"), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    options = ["-q", "--noconftest", "-p", "no:cacheprovider"]
    command = [python, "-m", "pytest", *options, ROOT / "tests" / "servers" / "smoke.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | places)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
