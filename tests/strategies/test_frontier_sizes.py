"""How much frontier asks and holds at once."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.domain.space import Space
from evenhand.strategies.frontier.boundary import Bisector
from tests.strategies.test_blackbox import near_the_boundary, search
from tests.support import Counted, oracle_of


@pytest.mark.parametrize("cut_off", [100, 1000], ids=["with a boundary", "with one decision"])
def test_where_nothing_flips_a_call_holds_hundreds_of_rows(cut_off):
    model = Counted(lambda rows: (rows.a + rows.b > cut_off).astype(int))
    found = search(model, budget=30_000).to_dict()["search"]
    assert (found["findings"], found["queries"]) == (0, 30_000)
    assert model.rows / model.calls > 200


def test_one_large_batch_of_lines_reaches_every_boundary():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": np.arange(200) % 100, "group": np.arange(200) // 100})
    _, oracle = oracle_of(lambda rows: rows.a // 20, frame, protected="group")
    bisector = Bisector(oracle, rng)
    rows = oracle.space.sample(500, rng)
    bisector.remember(rows, oracle.ask(rows).decisions)
    assert set(bisector.boundary_rows(256)[:, 0]) == {19, 20, 39, 40, 59, 60, 79, 80}


@pytest.mark.full
def test_a_full_table_of_parents_forgets_the_old_ones_and_breeds_on(monkeypatch):
    monkeypatch.setattr("evenhand.strategies.frontier.sizes._MOST_ROWS", 512)
    monkeypatch.setattr("evenhand.strategies.frontier.breeding._KNOWN_CELL_CHANCE", 1)
    findings = search(near_the_boundary, budget=20_000).findings
    assert len(findings) > 8000
    assert (findings.a + findings.b).between(97, 100).all()


@pytest.mark.full
@pytest.mark.parametrize("exploration", [0.06, 0.9])
def test_no_batch_of_a_wide_table_takes_more_than_40_megabytes(monkeypatch, exploration):
    columns = {f"x{number}": {"type": "integer", "min": 0, "max": 99} for number in range(2000)}
    columns["sex"] = {"type": "integer", "min": 0, "max": 1}
    sizes = []

    def measured(method):
        return lambda space, rows: sizes.append(rows.nbytes) or method(space, rows)

    def model(rows):
        return (rows.x0 + 5 * rows.sex > 50).astype(int)

    # Every row that the scout makes gets a key, and every row that the breeder writes out is relinked.
    monkeypatch.setattr(Space, "keys", measured(Space.keys))
    monkeypatch.setattr(Space, "relink", measured(Space.relink))
    options = {"protected": "sex", "budget": 30_000, "jobs": 1, "set": {"exploration": exploration}}
    assert evenhand.search(model, columns=columns, **options).to_dict()["search"]["findings"] > 1000
    row_bytes = 8 * len(columns)
    assert 400 * row_bytes < max(sizes) < 40e6  # still hundreds of rows at a time


@pytest.mark.full
def test_a_wide_table_takes_no_more_calls_than_a_narrow_one():
    # A Pipeline's call costs time for each column, so more calls for more columns would make the time quadratic.
    def calls(width):
        columns = {f"x{number}": {"type": "integer", "min": 0, "max": 99} for number in range(width)}
        columns["sex"] = {"type": "integer", "min": 0, "max": 1}
        model = Counted(lambda rows: (rows.x0 + 5 * rows.sex > 50).astype(int))
        evenhand.search(model, columns=columns, protected="sex", budget=30_000, constraints=["x1 > 5"], jobs=1)
        return model.calls

    assert calls(2000) < 1.15 * calls(200)
