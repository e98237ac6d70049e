"""Why rows flip: the shares of linked columns, and the columns with which the attribute interacts."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import evenhand
from tests.support import Counted

ROWS_ONLY = {"protected": "sex", "samples": 0, "budget": 0}


def people(count=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 3)).round(3), columns=["pay", "debt", "hours"])
    return frame.assign(sex=rng.choice(["F", "M"], count))


def entry_of(model, frame, **options):
    return evenhand.audit(model, frame, **ROWS_ONLY, **options).to_dict()["attributes"][0]


def shares_in(drivers):
    return {driver["column"]: driver["share"] for driver in drivers}


def test_the_column_on_which_the_effect_depends_gets_the_share():
    def model(rows):
        return expit(2 * rows.pay - rows.debt + (rows.sex == "M") * (1 + 0.8 * rows.hours))

    found = entry_of(model, people())["interactions"]
    assert found["scale"] == "log-odds"
    assert shares_in(found["drivers"])["hours"] == pytest.approx(1, abs=1e-4)


def test_a_model_that_only_adds_up_has_no_interaction():
    result = evenhand.audit(lambda rows: expit(2 * rows.pay + (rows.sex == "M")), people(), **ROWS_ONLY)
    assert result.to_dict()["attributes"][0]["interactions"] == {"scale": "log-odds", "drivers": []}
    assert "no other column was seen to affect" in " ".join(str(result).split())


def test_a_price_that_is_multiplied_has_no_interaction():
    def price(rows):
        return 500 * np.exp(0.2 * rows.pay) * np.where(rows.sex == "M", 1.2, 1)

    assert entry_of(price, people(), tolerance="5%")["interactions"] == {"scale": "log of the output", "drivers": []}


def test_with_labels_only_it_names_the_columns_that_bound_the_flips():
    found = entry_of(lambda rows: ((rows.sex == "M") & (rows.debt > 0)).astype(int), people())["interactions"]
    assert (found["scale"], shares_in(found["drivers"])) == ("decision", {"debt": 1})


def test_a_model_without_flips_has_no_drivers():
    assert "interactions" not in entry_of(lambda rows: expit(rows.pay), people())


LINKS = {"title": {"F": "Ms", "M": "Mr"}, "role": {"F": "wife", "M": "husband"}}


def linked_model(rows):
    return (rows.pay + 0.3 * (rows.sex == "M") + 0.9 * (rows.role == "husband") > 0.5).astype(int)


def shapley_by_brute_force(frame):
    other_sex = frame.sex.map({"F": "M", "M": "F"})
    twins = frame.assign(sex=other_sex, **{name: other_sex.map(link) for name, link in LINKS.items()})
    flipping = linked_model(frame) != linked_model(twins)
    frame, twins = frame[flipping], twins[flipping]
    totals = dict.fromkeys(["sex", *LINKS], 0)
    for order in itertools.permutations(totals):
        mixed, before = frame.copy(), 0
        for name in order:
            mixed[name] = twins[name]
            after = (linked_model(mixed) != linked_model(frame)).sum()
            totals[name] += after - before
            before = after
    return {name: total / sum(totals.values()) for name, total in totals.items()}


@pytest.mark.parametrize("twins", [{"sex": {"links": LINKS}}, None], ids=["declared", "discovered"])
def test_shares_of_linked_flips_are_the_shapley_values(twins):
    frame = people(500)
    frame = frame.assign(**{name: frame.sex.map(link) for name, link in LINKS.items()})
    found = shares_in(entry_of(linked_model, frame, twins=twins)["linked"]["drivers"])
    assert found == pytest.approx(shapley_by_brute_force(frame))
    assert found["title"] == 0


def test_their_queries_are_counted_and_keep_to_the_limit():
    def run(**options):
        model = Counted(lambda rows: ((rows.sex == "M") & (rows.debt > 0)).astype(int))
        summary = evenhand.audit(model, people(200), **ROWS_ONLY, **options).to_dict()
        assert model.rows == summary["queries"]["spent"] <= summary["queries"]["planned"]
        return summary

    unlimited = run()
    limited = run(max_queries=unlimited["queries"]["spent"] - 1)
    assert "interactions" in unlimited["attributes"][0]
    assert "interactions" not in limited["attributes"][0]
