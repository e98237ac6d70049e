"""Each kind of link under each kind of decision, with windows and missing values, against plain pandas."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier

import evenhand
from tests.decisions import by_hand
from tests.linked import WORDS, flipped_rows, notes_as, with_dummies, with_notes, with_ratio, workers
from tests.support import ROWS_ONLY

DECISIONS = [
    {"threshold": 0.4},
    {"threshold": 0.3, "lower_is_better": True},
    {"tolerance": 0.1},
    {"tolerance": "20%"},
    {"bands": {"low": 0, "middle": 0.3, "high": 0.7}},
    {"top": 0.25},
]
LINKS = {
    "formula": ("age", "pay_per_year", "pay / age"),
    "date": ("age", "born", "2024 - age"),
    "dummies": ("sex", "relation", {"Male": "Husband", "Female": "Wife"}),
    "words": ("sex", "note", {"words": WORDS}),
}


def people(seed, gaps):
    frame = with_notes(with_dummies(workers(123, seed), seed)).drop(columns="outcome")
    frame["born"] = (2024 - frame.age) * 10_000 + 315
    rng = np.random.default_rng(seed)
    for name in sorted(gaps):
        frame[name] = frame[name].mask(rng.random(len(frame)) < 0.1)
    return with_ratio(frame)


def features(rows):
    return rows.assign(note=rows.note.str.contains("Mr John", na=False), sex=rows.sex == "Male")


@cache
def trees():
    frame = features(people(0, ()))
    merit = frame.pay_per_year / 300 + frame.note + frame.relation_Husband + frame.born / 200_000
    return LGBMClassifier(n_estimators=20, min_child_samples=5, verbose=-1, n_jobs=1).fit(frame, merit > merit.median())


class ReadsNotes:
    classes_ = (0, 1)

    def predict_proba(self, rows):
        return trees().predict_proba(features(rows))


def linked_by_hand(twins, rows, kinds):
    if "formula" in kinds:
        twins = with_ratio(twins)
    if "date" in kinds:
        twins = twins.assign(born=rows.born - 10_000 * (twins.age - rows.age).fillna(0))
    if "dummies" in kinds:
        is_married = rows.relation_Husband | rows.relation_Wife
        is_male = twins.sex == "Male"
        twins = twins.assign(relation_Husband=is_married & is_male, relation_Wife=is_married & ~is_male)
    return notes_as(twins, rows) if "words" in kinds else twins


@pytest.mark.full
@settings(max_examples=20)
@given(
    decision=st.sampled_from(DECISIONS),
    kinds=st.sets(st.sampled_from(list(LINKS)), min_size=1),
    within=st.integers(1, 4),
    gaps=st.sets(st.sampled_from(["age", "pay", "born", "note"])),
    fast_path=st.booleans(),
    seed=st.integers(0, 99),
)
def test_flips_equal_pandas(decision, kinds, within, gaps, fast_path, seed):
    rows = people(seed, gaps)
    decide = by_hand.decider(ReadsNotes(), rows, decision)
    twins = by_hand.twins(rows, within)
    owners = twins.index
    own = rows.loc[owners].reset_index(drop=True)
    twins = linked_by_hand(twins.reset_index(drop=True), own, kinds)
    expected = sorted(set(owners[by_hand.differ(pd.Series(decide(own)), pd.Series(decide(twins)), decision)]))

    specs = {"age": {"within": within, "links": {}}, "sex": {"links": {}}}
    for attribute, name, link in map(LINKS.get, sorted(kinds)):
        specs[attribute]["links"][name] = link
    # Only feature code can read the notes. Without it, the trees have a fast path.
    given_as = {"data": rows, "prepare": features} if "words" in kinds else {"data": features(rows)}
    if "dummies" in kinds and "words" not in kinds:
        specs["sex"]["links"]["relation"] = {True: "Husband", False: "Wife"}
    options = {"protected": ["age", "sex"], "twins": specs, "fast_path": fast_path, **decision, **ROWS_ONLY}
    result = evenhand.audit(trees(), **given_as, **options)
    assert result.to_dict()["model"]["fast_path"] == (fast_path and "words" not in kinds)
    assert flipped_rows(result) == expected
