"""Users' own modules: those that share a name, change, or exit."""

import importlib
import sys
from pathlib import Path

import pytest

from evenhand.errors import ModelError
from tests.models.comparing import audit, people
from tests.support import cli

ROWS = people(60)
RULE = "from lender_terms import BONUS\ndef decide(rows):\n    return rows.pay + BONUS * rows.sex > 0\n"
FLIPS = ((ROWS.pay > -1) & (ROWS.pay <= 0)).sum()


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("lender")]:
        del sys.modules[name]


def write(folder, bonus, module="lender.py"):
    Path(folder, module).parent.mkdir(parents=True, exist_ok=True)
    Path(folder, module).write_text(RULE)
    Path(folder, "lender_terms.py").write_text(f"BONUS = {bonus}\n")
    Path(folder, "model.pkl").write_bytes(b"clender\ndecide\n.")


def flips(model, **options):
    return len(audit(model, ROWS, **options).flips)


@pytest.mark.parametrize(
    ("module", "name"),
    [("lender.py", "lender:decide"), ("lender.py", "model.pkl"), ("lenders/rules.py", "lenders.rules:decide")],
)
def test_each_folder_gets_its_own_modules(module, name):
    write("fair", 0, module)
    write("biased", 1, module)
    assert [flips(f"{folder}/{name}") for folder in ("fair", "biased", "fair", "biased")] == [0, FLIPS, 0, FLIPS]


def test_an_edited_module_is_imported_again():
    write("one", 0)
    assert flips("one/lender:decide") == 0
    write("one", 1)
    assert flips("one/lender:decide") == FLIPS


def test_the_callers_own_modules_are_neither_used_nor_replaced():
    write("fair", 0)
    write("biased", 1)
    write("biased", 1, "statistics.py")
    sys.path.insert(0, str(Path("fair").resolve()))
    own = [importlib.import_module(name) for name in ("lender", "lender_terms", "statistics")]
    assert flips("biased/lender:decide") == flips("biased/statistics:decide") == FLIPS
    assert own == [sys.modules[module.__name__] for module in own]


def test_a_folder_without_the_module_does_not_get_an_earlier_one():
    write("fair", 0)
    Path("empty").mkdir()
    flips("fair/lender:decide")
    with pytest.raises(ModelError, match="no module 'lender' in"):
        flips("empty/lender:decide")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def decide(rows):\n    raise SystemExit\n", "lender:decide"),
        ("def decide(rows):\n    return rows.pay > 0 if len(rows) < 1000 else exit(0)\n", "lender:decide"),
        ("import sys\nsys.exit(0)\n", "lender:decide"),
        ("import sys\nsys.exit(1)\n", "model.pkl"),
    ],
    ids=["at once", "midway", "on import", "in a pickle"],
)
def test_a_model_that_exits_has_failed(source, name):
    write(".", 0)
    Path("lender.py").write_text(source)
    people(3000).to_csv("rows.csv", index=False)
    done = cli("audit", name, "rows.csv", "--protected", "sex", "--max-flips", 0, "--samples", 0, "--budget", 0)
    assert done.status == 2
    assert "sys.exit(" in done.err
