"""The oracle's cache, budget and findings, on a model so small that every answer can be worked out by hand."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest

from evenhand.oracle import Limits, Stop
from tests.support import brute_force, oracle_of

GROUPS = [0, 1, 2]
DOMAIN = pd.DataFrame(itertools.product(range(10), range(10), GROUPS), columns=["a", "b", "group"])
NO_ANSWER = -1


def chance(frame):
    """Passes a half where a + b + group passes 10.5. So a row flips exactly where a + b is 9 or 10."""
    return 1 / (1 + np.exp(10.5 - frame.a - frame.b - frame.group))


def decide(frame):
    return (frame.a + frame.b + frame.group > 10.5).astype(int)


def framed(rows):
    """Integer columns are encoded as themselves."""
    return pd.DataFrame(rows, columns=DOMAIN.columns).astype(int)


def rows_of(*rows):
    return np.array(rows, dtype=float)


def rows_in_group(group):
    return DOMAIN[DOMAIN.group == group].to_numpy(dtype=float)


def pairs_in(rows):
    """The (a, b) of each row, which all twins of one row share."""
    return [(a, b) for a, b, _ in rows.astype(int).tolist()]


class Recorded:
    """The model, with a list of the rows that reach it. It raises `error` once that is set."""

    def __init__(self):
        self.asked = []
        self.error = None

    def __call__(self, frame):
        if self.error is not None:
            raise self.error
        self.asked.extend(frame[DOMAIN.columns].itertuples(index=False, name=None))
        return chance(frame)


@pytest.fixture
def model():
    return Recorded()


@pytest.fixture
def open_oracle(model):
    def opened(budget=None, deadline=None, **options):
        _, oracle = oracle_of(model, DOMAIN, protected="group", limits=Limits(budget, deadline), **options)
        model.asked.clear()
        return oracle

    return opened


with_and_without_a_budget = pytest.mark.parametrize("budget", [None, 10_000])


@with_and_without_a_budget
def test_a_repeated_row_is_free_and_keeps_its_answer(open_oracle, model, budget):
    oracle = open_oracle(budget)
    rng = np.random.default_rng(0)
    distinct = set()
    for size in (1, 5, 40, 400, 400):
        batch = DOMAIN.iloc[rng.integers(len(DOMAIN), size=size)]
        answers = oracle.ask(batch.to_numpy(dtype=float))
        distinct.update(batch.itertuples(index=False, name=None))
        assert answers.decisions.tolist() == decide(batch).tolist()
        np.testing.assert_allclose(answers.scores, chance(batch), rtol=1e-6)
        assert sorted(model.asked) == sorted(distinct)
        assert oracle.meter.queries == len(distinct)


def test_all_ways_of_asking_share_one_cache(open_oracle, model):
    oracle = open_oracle(10_000)
    rows = rows_in_group(0)
    oracle.ask(rows)
    oracle.compare(rows, np.full((len(rows), 1), 2.0))
    oracle.check(rows)
    oracle.survey(rows)
    assert sorted(model.asked) == list(DOMAIN.itertuples(index=False, name=None))
    assert oracle.meter.queries == len(DOMAIN)


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize(
    ("columns", "twins"),
    [(["group"], {}), (["a", "b", "group"], {"group": {"links": {"b": {0: 0, 1: 1, 2: 2}}}})],
    ids=["only a protected column", "a link"],
)
def test_a_row_has_one_identity_however_it_is_worked_out(columns, twins):
    _, oracle = oracle_of(lambda rows: rows.group % 2, DOMAIN[columns], protected="group", twins=twins)
    space = oracle.space
    rows = space.sample(50, np.random.default_rng(0))
    assert space.identities_from_keys(rows, space.keys(rows)).tolist() == space.identities(rows).tolist()


def test_kept_answers_are_the_rows_that_reached_the_model(open_oracle, model):
    oracle = open_oracle(10_000)
    oracle.meter.keep_answers()
    oracle.ask(rows_in_group(1)[:30])
    oracle.check(rows_in_group(0))
    rows, decisions = oracle.meter.kept_answers()
    assert list(framed(rows).itertuples(index=False, name=None)) == model.asked
    assert decisions.tolist() == decide(framed(rows)).tolist()


WAYS_TO_ASK = {
    "ask": lambda oracle: oracle.ask(DOMAIN.to_numpy(dtype=float)),
    "compare": lambda oracle: oracle.compare(rows_in_group(0), np.full((100, 1), 2.0)),
    "check": lambda oracle: oracle.check(rows_in_group(0)),
    "survey": lambda oracle: oracle.survey(rows_in_group(0)),
}


@pytest.mark.parametrize("way", WAYS_TO_ASK)
@pytest.mark.parametrize("budget", [0, 1, 57, 199])
def test_the_budget_is_spent_to_the_last_query_and_no_further(open_oracle, model, way, budget):
    oracle = open_oracle(budget)
    for _ in range(2):
        with pytest.raises(Stop):
            WAYS_TO_ASK[way](oracle)
        assert len(model.asked) == oracle.meter.queries == budget


def test_a_budget_that_is_just_enough_does_not_stop_the_method(open_oracle):
    oracle = open_oracle(len(DOMAIN))
    oracle.survey(rows_in_group(0))
    oracle.survey(rows_in_group(1))
    assert oracle.meter.remaining == 0


@pytest.mark.parametrize("way", ["compare", "check", "survey"])
def test_a_batch_that_is_cut_short_keeps_every_flip_that_its_answers_show(open_oracle, model, way):
    oracle = open_oracle(175 if way != "check" else 260)
    with pytest.raises(Stop):
        WAYS_TO_ASK[way](oracle)
    asked = framed(model.asked)
    decisions_seen = decide(asked).groupby([asked.a, asked.b]).nunique()
    shown = decisions_seen.index[decisions_seen > 1].tolist()
    assert 0 < len(shown) < 19
    assert sorted(pairs_in(oracle.findings().rows)) == shown


def test_a_deadline_stops_a_method_that_asks_nothing(open_oracle):
    open_oracle(deadline=time.time() + 3600).pause()
    with pytest.raises(Stop):
        open_oracle(deadline=time.time() - 1).pause()


def test_a_handler_in_a_method_cannot_swallow_the_stop():
    assert not issubclass(Stop, Exception)


@pytest.mark.parametrize("error", [RuntimeError("the model broke"), KeyboardInterrupt()])
def test_an_interruption_stops_the_method_and_keeps_its_findings(open_oracle, model, error):
    oracle = open_oracle(10_000)
    oracle.check(rows_of([4, 5, 0]))
    model.error = error
    with pytest.raises(Stop):
        oracle.check(rows_of([5, 5, 0]))
    assert error in (oracle.meter.interruption, oracle.meter.interruption.__cause__)
    assert pairs_in(oracle.findings().rows) == [(4, 5)]


@with_and_without_a_budget
@pytest.mark.parametrize("way", ["check", "survey"])
def test_the_findings_are_the_flips_with_each_set_of_twins_once(open_oracle, way, budget):
    oracle = open_oracle(budget)
    ask = getattr(oracle, way)
    rows = DOMAIN.to_numpy(dtype=float)
    flips = brute_force(decide, DOMAIN, {"group": GROUPS})

    verdicts = ask(rows, np.arange(len(rows)))
    assert verdicts.flipped.tolist() == flips.tolist()
    assert verdicts.new.tolist() == (flips & (DOMAIN.group == 0)).tolist()
    assert not ask(rows).new.any()
    assert oracle.found == 19
    assert oracle.is_finding(rows).tolist() == flips.tolist()

    findings = oracle.findings()
    own = framed(findings.rows)
    twins = own.assign(group=findings.twin_values[:, 0])
    assert (findings.rows == rows[findings.origins]).all()
    assert findings.decisions.tolist() == np.column_stack([decide(own), decide(twins)]).tolist()
    assert (decide(own) != decide(twins)).all()
    np.testing.assert_allclose(findings.scores, np.column_stack([chance(own), chance(twins)]), rtol=1e-6)


def test_findings_are_numbered_and_dated_in_order_of_discovery(open_oracle):
    oracle = open_oracle()
    oracle.survey(rows_of([4, 5, 0], [0, 0, 0]))
    oracle.survey(rows_of([5, 5, 0], [6, 4, 0]))
    assert oracle.findings().spent.tolist() == [6, 9, 12]
    twins = rows_of([6, 4, 1], [5, 5, 1], [4, 5, 1], [0, 0, 1])
    assert oracle.is_finding(twins, among_first=2).tolist() == [False, True, True, False]


def test_asking_rows_alone_makes_no_finding(open_oracle):
    oracle = open_oracle()
    oracle.ask(DOMAIN.to_numpy(dtype=float))
    assert oracle.found == 0


def test_under_a_budget_a_check_ends_at_the_first_twin_that_disagrees(open_oracle, model):
    oracle = open_oracle(100)
    oracle.check(rows_of([5, 5, 0]))
    assert model.asked == [(5, 5, 0), (5, 5, 1)]


def test_a_check_asks_the_hinted_twin_first(open_oracle, model):
    oracle = open_oracle(100)
    oracle.check(rows_of([4, 5, 0]), hints=rows_of([0, 0, 2]))
    assert model.asked == [(4, 5, 0), (4, 5, 2)]


def test_a_comparison_skips_the_twin_of_a_row_with_an_unexpected_decision(open_oracle, model):
    oracle = open_oracle(100)
    rows = rows_of([4, 5, 0], [9, 9, 0])
    own, of_twins = oracle.compare(rows, rows_of([2], [2]), expected=np.array([0, 0]))
    assert own.decisions.tolist() == [0, 1]
    assert of_twins.decisions.tolist() == [1, NO_ANSWER]
    assert model.asked == [(4, 5, 0), (9, 9, 0), (4, 5, 2)]
    assert pairs_in(oracle.findings().rows) == [(4, 5)]


@pytest.mark.parametrize("way", ["compare", "check", "survey"])
def test_a_constraint_binds_both_the_row_and_its_twin(open_oracle, way):
    oracle = open_oracle(10_000, constraints=["group = 0 => a >= 3", "group >= 1 => a <= 6"])
    WAYS_TO_ASK[way](oracle)
    expected = [(a, b) for a in range(3, 7) for b in (9 - a, 10 - a)]
    assert sorted(pairs_in(oracle.findings().rows)) == expected


def test_labels_only_hides_scores_from_the_method_but_not_from_the_findings(open_oracle):
    oracle = open_oracle(labels_only=True)
    row = rows_of([4, 5, 0])
    assert oracle.ask(row).scores is None
    assert oracle.survey(row).answers.scores is None
    assert [answers.scores for answers in oracle.compare(row, rows_of([2]))] == [None, None]
    expected = chance(framed([[4, 5, 0], [4, 5, 2]]))
    np.testing.assert_allclose(oracle.findings().scores[0], expected, rtol=1e-6)
