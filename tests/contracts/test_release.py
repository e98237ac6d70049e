"""The promises to users: what release 0.1.0 stored still opens, and what it computed and offered still holds."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest

import evenhand
from tests.contracts import scenarios
from tests.contracts.serving import audit_behind_a_url
from tests.contracts.surface import public_surface
from tests.support import Counted, brute_force, cli

RELEASED = Path(__file__).parent / "released" / "0.1.0"


def pinned(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


@pytest.fixture
def stored():
    """A copy in the working folder, so that no test can change the pinned files."""
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def differences(then, now, place=""):
    """Where `now` lacks or changes something in `then`. It may add keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "(absent)"), f"{place}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for number, (old, new) in enumerate(zip(then, now, strict=True)):
            yield from differences(old, new, f"{place}[{number}]")
    elif now != (pytest.approx(then, rel=1e-5, abs=1e-6) if isinstance(then, float) else then):
        yield f"{place}: {then!r} became {now!r}"


def measuring_queries(summary):
    queries = summary["queries"]
    return queries["spent"] - queries["checks"] - queries["drivers"]


def test_the_comparison_notices_each_kind_of_change():
    then = {"rate": 0.5, "groups": [{"rows": 1}]}
    assert not list(differences(then, {"rate": 0.5, "groups": [{"rows": 1, "more": 2}]}))
    for now in ({"groups": [{"rows": 1}]}, then | {"rate": 0.501}, then | {"groups": []}, then | {"groups": [{}]}):
        assert len(list(differences(then, now))) == 1


def golden_names():
    """Repairs train many models, which is too slow for the quick tests."""
    for file in sorted((RELEASED / "golden").iterdir()):
        yield pytest.param(file.stem, marks=[pytest.mark.full] if file.stem.startswith("repair") else [])


@pytest.mark.parametrize("name", list(golden_names()))
def test_golden_results(name):
    then = pinned(f"golden/{name}.json")
    now = scenarios.figures(scenarios.SCENARIOS[name]())
    if "queries" in then:  # an audit now checks itself and explains its flips too, which it plans for and counts apart
        assert now["queries"]["planned"] >= then["queries"].pop("planned")
        # A uniform row is now left at its first disagreeing twin, which can only save queries.
        assert measuring_queries(now) <= then["queries"].pop("spent")
    if name == "audit_tree":  # its gate fails, as it did, and now also names the link that it lacks
        assert "'title' restates 'sex'" in now["gate"]["doubt"]
        del then["gate"]["doubt"]
    assert list(differences(then, now)) == []


def test_names_parameters_and_flags_are_kept():
    then = pinned("surface.json")
    now = public_surface()
    for name, positional in then["python"].items():
        assert now["python"][name][: len(positional)] == positional
    for kind in ("commands", "set"):
        for name, words in then[kind].items():
            assert set(words) <= set(now[kind][name])


def test_the_installed_command_starts():
    command = "from evenhand.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", command, "--version"], capture_output=True, text=True)
    assert done.stdout == f"evenhand {evenhand.__version__}\n"


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize("job", ["audit", "search", "repair", "explain", "Monitor"])
def test_every_job_knows_every_config_key(job):
    def complaint(table, key):
        option = {key: object()}
        for name in reversed(table.split(".") if table else []):
            option = {name: option | ({"type": "real"} if table == "columns.age" and key in option else {})}
        with pytest.raises(evenhand.EvenhandError) as error:
            getattr(evenhand, job)(**option)
        return str(error.value)

    for table, keys in pinned("surface.json")["config"].items():
        assert "Unknown option" in complaint(table, "no_such_key")
        for key in set(keys) - {"model", "data", "monitor"}:
            assert "Unknown option" not in complaint(table, key)


def test_the_config_gives_the_stored_audit(stored):
    done = cli("audit", "--favourable", "approved", "--samples", 2000, "--budget", 500, "--max-rate", 0.01, "--json")
    assert done.status == 1
    assert list(differences(pinned("audit/result.json")["attributes"], json.loads(done.out)["attributes"])) == []


@pytest.mark.parametrize("folder", ["audit", "search", "repair", "interrupted"])
def test_a_result_folder_opens_whole(stored, folder):
    result = evenhand.load(folder)
    summary = pinned(f"{folder}/result.json")
    assert result.to_dict() == summary
    for name, table in (("flips", result.flips), ("findings", result.findings)):
        if f"{name}.parquet" in summary["files"]:
            pd.testing.assert_frame_equal(table, pd.read_parquet(f"{folder}/{name}.parquet"))
    assert summary["model"]["kind"] in str(result)
    assert summary["model"]["kind"] in result._repr_html_()
    model = scenarios.decide if folder == "interrupted" else "tree.joblib"
    assert evenhand.verify(folder, model, "loans.csv") == []
    result.save("copy")
    assert pinned(f"{folder}/result.json")["files"].keys() == evenhand.load("copy").to_dict()["files"].keys()
    assert evenhand.verify("copy", model, "loans.csv") == []


def test_the_config_in_a_result_repeats_it(stored):
    again = evenhand.audit("tree.joblib", "loans.csv", config="audit/evenhand.toml", baseline="audit").to_dict()
    assert again["baseline"]["paired"]
    assert [(entry["change"]["began"], entry["change"]["ceased"]) for entry in again["attributes"]] == [(0, 0)] * 3


@pytest.mark.parametrize("method", ["twins", "blind", "average"])
def test_a_repaired_model_gives_the_same_scores(method):
    model = joblib.load(RELEASED / "repair" / f"{method}.joblib")
    rows = scenarios.loans(40, seed=2)[list(model.feature_names_in_)]
    assert model.predict_proba(rows)[:, 0] == pytest.approx(pinned("repaired_scores.json")[method])


@pytest.mark.parametrize("method", ["blind", "average"])
def test_a_repaired_model_can_be_audited(stored, method):
    summary = evenhand.audit(f"repair/{method}.joblib", config="evenhand.toml", samples=0, budget=0).to_dict()
    assert [entry["rows"]["flipped"] for entry in summary["attributes"]] == [0, 0, 0]
    # Its scores are known to decide, so a row costs one query, as it does for the original.
    original = evenhand.audit(config="evenhand.toml", samples=0, budget=0).to_dict()
    assert measuring_queries(summary) == measuring_queries(original)


def test_a_checkpoint_resumes(stored):
    fresh = Counted(scenarios.decide)
    resumed = Counted(scenarios.decide)
    expected = scenarios.audit_labels(fresh, "loans.csv")
    Path("checkpoint").rename(".interrupted.checkpoint")
    result = scenarios.audit_labels(resumed, "loans.csv", out="interrupted", resume=True)
    for key in ("attributes", "search", "table of flips", "table of findings"):
        assert scenarios.figures(result)[key] == scenarios.figures(expected)[key]
    # Apart from the audit's checks and explanations, only the set-up and the end of the search are asked again.
    queries = result.to_dict()["queries"]
    extras = queries["checks"] + queries["drivers"]
    assert resumed.rows - extras < (fresh.rows - extras) / 8


def test_a_query_cache_answers(stored):
    expected, asked_without = audit_behind_a_url("new.db")
    result, asked_with = audit_behind_a_url("cache.db")
    assert result.to_dict()["attributes"] == expected.to_dict()["attributes"]
    assert asked_with < 0.6 * asked_without


def test_a_monitor_log_is_read_and_continued(stored):
    before = json.loads(cli("monitor", "status", "monitor.db", "--json").out)
    assert list(differences(pinned("monitor_status.json"), before)) == []
    rows = scenarios.loans(50, seed=3)
    options = {"protected": "race", "target": "outcome", "log": "monitor.db", "retention_days": 36500}
    with evenhand.Monitor(scenarios.decide, scenarios.loans(), **options) as guard:
        guard.check(rows)
    after = json.loads(cli("monitor", "status", "monitor.db", "--json").out)
    assert after["checked"] == before["checked"] + 50
    assert after["flipped"] == before["flipped"] + brute_force(scenarios.decide, rows, {"race": list("ABC")}).sum()
