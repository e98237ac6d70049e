"""The config file, as people type and save it."""

from pathlib import Path

import joblib
import pytest

import evenhand
from evenhand.config import load_config
from evenhand.errors import ConfigError, DataError
from tests import support

CONFIG = """\
# The café's lending model
model = "model.joblib"
data = "data.csv"
target = "outcome"
protected = ["sex", "age"]
favourable = "approved"
threshold = 0.35
samples = 0
budget = 0

[columns]
age = { type = "integer", min = 18, max = 90 }

[twins.age]
within = 2
"""

SAVED = {
    "bom": CONFIG.encode("utf-8-sig"),
    "utf-16": CONFIG.encode("utf-16"),
    "windows-code-page": CONFIG.encode("cp1252"),
    "crlf": CONFIG.replace("\n", "\r\n").encode(),
    "cr": CONFIG.replace("\n", "\r").encode(),
    "trailing-spaces": CONFIG.replace("\n", " \t\n").encode(),
    "end-of-file-mark": CONFIG.encode() + b"\x1a",
    "numbers-as-text": CONFIG.replace("0.35", '"0.35"').replace("= 2", '= "2"').encode(),
    "names-in-one-text": CONFIG.replace('["sex", "age"]', '"sex, age"').encode(),
}


def written(content, folder="."):
    path = Path(folder, "evenhand.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture
def folder(lender, loans):
    folder = Path("Modèles (copy 2)")
    folder.mkdir()
    joblib.dump(lender, folder / "model.joblib")
    loans.head(300).to_csv(folder / "data.csv", index=False)
    return folder


@pytest.mark.parametrize("form", SAVED)
def test_an_ordinary_file_reads_like_a_clean_one(form):
    clean = load_config(written(CONFIG))
    assert load_config(written(SAVED[form])) == clean


def test_paths_are_relative_to_the_file_and_keywords_override_it(folder, lender, loans):
    path = written(CONFIG, folder)
    inputs = loans.head(300).drop(columns="outcome")
    for given, cut in [({}, 0.35), ({"threshold": 0.9}, 0.9)]:
        summary = evenhand.audit(config=path, **given).to_dict()
        expected = support.brute_force(
            lambda rows, cut=cut: lender.predict_proba(rows)[:, 0] >= cut, inputs, {"sex": ["Female", "Male"]}
        )
        assert summary["attributes"][0]["rows"]["flipped"] == expected.sum() > 0
        assert summary["columns"]["age"] == {"type": "integer", "min": 18, "max": 90}
        assert summary["definition"]["age"]["within"] == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold", "treshold", "'treshold'. Did you mean 'threshold'"),
        ("favourable", "favorable", "'favorable'. Did you mean 'favourable'"),
        ("within", "withn", "'twins.age.withn'. Did you mean 'within'"),
        ("[twins.age]", "[twin.age]", "'twin'. Did you mean 'twins'"),
        ("[twins.age]", "[twins.Age]", "no column 'Age'. Did you mean 'age'"),
        ("within = 2", "within = 2\nseed = 1", "Move 'seed' above"),
        ("within = 2", "within = 2\nvalues = [20, 30]", "values or within"),
        ("max = 90", "maximum = 90", "'columns.age.maximum'"),
        ("max = 90", "max = 9", "min 18 lies above max 9"),
        ('"integer"', '"int"', "'columns.age.type' cannot be 'int'"),
        ('"outcome"', '"OUTCOME"', "Did you mean 'outcome'"),
        ('"outcome"', '""', "target: the data has no column ''"),
        ("0.35", '"35%"', "'threshold' cannot be '35%'"),
        ("0.35", "0,35", "not valid TOML.*line 7"),
        ('"approved"', "\u201capproved\u201d", "straight quotes"),
        ("# The", "```toml\n# The", "not valid TOML.*line 1"),
        ("model = ", "model =\u00a0", "not valid TOML.*line 2"),
        ("samples = 0", "format = 2", "newer evenhand"),
        pytest.param(CONFIG, "", "No protected column", id="empty"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(folder, old, new, message):
    with pytest.raises((ConfigError, DataError), match=message):
        evenhand.audit(config=written(CONFIG.replace(old, new), folder))


def test_a_file_that_cannot_be_read_exits_2():
    for path, message in [(written(bytes(range(32)) * 4), "Save it as UTF-8"), ("absent.toml", "evenhand init")]:
        run = support.cli("audit", "--config", path)
        assert run.status == 2
        assert message in run.err


def test_init_writes_paths_for_its_own_folder_and_keeps_an_existing_file(folder):
    arguments = "init", folder / "model.joblib", folder / "data.csv", "--target", "outcome", "--config", "ci/fair.toml"
    assert support.cli(*arguments).status == 0
    assert len(evenhand.audit(config="ci/fair.toml", protected="sex", **support.ROWS_ONLY).flips)
    again = support.cli(*arguments)
    assert again.status == 2
    assert "--force" in again.err


def test_the_domain_that_init_shows_can_be_uncommented(folder):
    support.cli("init", folder / "model.joblib", folder / "data.csv", "--target", "outcome", "--protected", "sex")
    before = evenhand.audit(config="evenhand.toml", **support.ROWS_ONLY).to_dict()
    head, columns = Path("evenhand.toml").read_text(encoding="utf-8").split("# [columns]")
    after = evenhand.audit(config=written(head + "[columns]" + columns.replace("\n# ", "\n")), **support.ROWS_ONLY)
    assert after.to_dict()["columns"] == before["columns"]
    assert after.to_dict()["attributes"] == before["attributes"]
