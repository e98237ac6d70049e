import joblib
import pandas as pd

from tests.support import cli


def test_the_demo_s_files_are_a_model_and_two_parts_of_the_data(adult, tmp_path):
    assert cli("demo", "--files", "example").status == 0
    training = pd.read_csv("example/adult.csv")
    holdout = pd.read_csv("example/holdout.csv")
    assert len(training) + len(holdout) == len(adult)
    assert joblib.load("example/model.joblib").score(holdout, holdout.income) > 0.85


def test_the_demo_replaces_no_file(tmp_path):
    (tmp_path / "holdout.csv").write_text("mine")
    done = cli("demo", "--files", ".")
    assert done.status == 2
    assert "holdout.csv exists already" in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["holdout.csv"]
    assert (tmp_path / "holdout.csv").read_text() == "mine"
