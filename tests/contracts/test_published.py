"""The authors' own networks and tests, against their papers and their logs."""

import numpy as np
import pytest

import evenhand
from benchmarks import tway
from tests.support import published, reference

TABLE_2 = [
    ("eidig-census", "age,race", {"age": (11.78, 7513), "race": (9.33, 1608), "age,race": (21.20, 9525)}),
    ("eidig-census", "age,sex", {"sex": (3.81, 1905), "age,sex": (15.54, 8307)}),
    ("eidig-census", "race,sex", {"race,sex": (13.16, 3946)}),
    ("eidig-credit", "sex,age", {"sex": (10.23, 74), "age": (28.70, 190), "sex,age": (38.42, 247)}),
    ("eidig-bank", "age", {"age": (10.36, 1113)}),
]
LOGGED = [
    ("eidig-census", "age", 3640, 3598),
    ("eidig-census", "sex", 941, 930),
    ("eidig-census", "race", 1182, 1153),
    ("eidig-credit", "age", 4128, 3983),
    ("eidig-credit", "sex", 1002, 869),
    ("eidig-bank", "age", 4054, 3992),
]


@pytest.mark.parametrize(("folder", "protected", "expected"), TABLE_2)
@pytest.mark.full
def test_rates_equal_table_2(folder, protected, expected):
    result = evenhand.audit(config=published(folder), protected=protected, samples=1_000_000, budget=0)
    entries = {",".join(entry["protected"]): entry for entry in result.to_dict()["attributes"]}
    for name, (percent, flips) in expected.items():
        assert entries[name]["domain"]["rate"] * 100 == pytest.approx(percent, abs=0.15)
        assert entries[name]["rows"]["flipped"] == pytest.approx(flips, abs=3)


@pytest.mark.parametrize(("folder", "protected", "every_five", "never"), LOGGED)
@pytest.mark.full
def test_eidig_finds_as_many_as_its_authors(folder, protected, every_five, never):
    for interval, logged in ((5, every_five), ("inf", never)):
        options = {"strategy": "eidig", "n_seeds": 100, "set": {"local_steps": 100, "update_interval": interval}}
        runs = [
            evenhand.search(config=published(folder), protected=protected, seed=seed, **options) for seed in range(10)
        ]
        assert np.mean([run.to_dict()["search"]["findings"] for run in runs]) == pytest.approx(logged, rel=0.2)


@pytest.mark.parametrize(
    ("data", "model", "expected"),
    [
        ("compas", "Logistic regression", 27),
        ("compas", "Random forest", 37),
        ("adult", "Logistic regression", pytest.approx(58, rel=0.15)),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.full
def test_the_t_way_authors_recipe_and_tests_give_their_violations(data, model, expected):
    reference(f"published/tway-{data}")
    tests = tway.authors_table(data, "tests")
    assert len(tway.violating(tway.authors_model(data, model), data, tests, ["race", "sex"])) == expected
