"""Options for the decision that make no sense get a message that names the cause."""

from pathlib import Path

import pytest

import evenhand
from evenhand.config import load_config
from tests.support import ROWS_ONLY, cli

BANDS = {"approve": 0, "refer": 0.2, "decline": 0.45}


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("boosted", {"bands": {"approve": 0, "refer": 0.5, "decline": 0.45}}, "out of order, since 'decline' starts"),
        ("boosted", {"bands": {"approve": 0, "refer": 0.2, "decline": 0.2}}, "out of order"),
        ("boosted", {"bands": {"approve": 0}}, "from 2 to"),
        ("boosted", {"bands": {"approve": 0, "decline": float("nan")}}, "must be a number"),
        ("boosted", {"bands": "approve,decline"}, "NAME=VALUE"),
        ("boosted", {"bands": "a=0,b=0.2,a=0.5"}, "occurs twice"),
        ("boosted", {"bands": {"approve": 0, "decline": 45}}, "'decline' starts at 45, which is not between 0 and 1"),
        ("boosted", {"bands": {"refer": 0.2, "decline": 0.45}}, "No band holds the probabilities below 0.2"),
        ("boosted price", {"bands": {"fair": 800, "dear": 950}}, "real rows have an output below 800"),
        ("boosted", {"bands": BANDS, "favourable": "refer"}, "cannot be 'refer'"),
        ("boosted", {"bands": BANDS, "favourable": "decline", "lower_is_better": True}, "Lower scores are better"),
        ("boosted", {"bands": BANDS, "threshold": 0.5}, "threshold and bands are each a kind of decision"),
        ("boosted", {"tolerance": "5%", "top": 0.1}, "tolerance and top are each a kind of decision"),
        ("boosted", {"tolerance": "five"}, "'tolerance' cannot be 'five'.*such as"),
        ("boosted", {"tolerance": "-5%"}, "above 0"),
        ("boosted", {"tolerance": 0}, "above 0"),
        ("boosted", {"tolerance": True}, "such as"),
        ("boosted", {"tolerance": 250}, "No probability can change by more than"),
        ("boosted", {"tolerance": "5%", "labels_only": True, "budget": 100}, "that --labels-only hides"),
        ("boosted", {"tolerance": "5%", "output": "labels"}, "returns only labels"),
        ("boosted", {"top": 10}, "'top' cannot be 10.*between 0 and 1"),
        ("boosted", {"labels": {2: "refer"}}, "labels names '2', which is not one of the decisions: 0, 1"),
        ("boosted", {"labels": {0: "no", 1: "no"}}, "the same name"),
        ("boosted", {"favourable": [0, 1]}, "Every one of the model's classes"),
        ("grades", {"favourable": "A,B"}, "repeat --favourable"),
        ("grades", {"top": 0.1}, "Name it with --favourable: 'A', 'B'"),
        ("grades", {"lower_is_better": True}, "which of the model's classes people want"),
        ("boosted price", {"threshold": 800, "favourable": 0, "lower_is_better": False}, "stands for a low output"),
        ("boosted price", {}, "--tolerance 5%.*--threshold, --bands or --top"),
    ],
)
def test_the_message_names_the_cause(model, options, cause, models, rows):
    with pytest.raises(evenhand.ConfigError, match=cause):
        evenhand.audit(models[model], rows.head(40), protected="sex", fast_path=False, **ROWS_ONLY | options)


def test_top_needs_real_rows_and_the_queries_to_score_them(models, rows):
    with pytest.raises(evenhand.ConfigError, match="scores of all 400 real rows"):
        evenhand.search(models["boosted"], rows, protected="sex", top=0.1, budget=300)
    columns = {"sex": {"type": "category", "values": ["f", "m"]}, "pay": {"type": "real", "min": 0, "max": 9}}
    with pytest.raises(evenhand.ConfigError, match="fixed from real rows"):
        evenhand.Monitor(lambda frame: frame.pay, protected="sex", columns=columns, top=0.1)


def test_two_kinds_in_a_config_end_the_command_with_status_2():
    Path("evenhand.toml").write_text('tolerance = "5%"\ntop = 0.1\n', encoding="utf-8")
    done = cli("audit")
    assert done.status == 2
    assert "tolerance and top" in done.err


def test_a_given_kind_of_decision_takes_the_place_of_the_config_s():
    Path("evenhand.toml").write_text("bands = { low = 0, high = 0.5 }\n", encoding="utf-8")
    assert load_config("evenhand.toml", top="10%").given() == {"top": 0.1}
    assert load_config("evenhand.toml", bands="a=0,b=0.3").bands == {"a": 0, "b": 0.3}
