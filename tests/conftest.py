import os
import signal

# Tests run two at a time, and thread pools that spin against each other are many times slower.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# A job started in the background ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

import joblib  # noqa: E402
import pandas as pd  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from evenhand.jobs.demo import DATA  # noqa: E402
from tests import support  # noqa: E402

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_terminal_summary(terminalreporter):
    skipped = [
        test for test in terminalreporter.getreports("skipped") if support.NO_REFERENCE_DATA in str(test.longrepr)
    ]
    if skipped:
        terminalreporter.write_line(
            f"NOT CHECKED: {len(skipped)} tests against the papers' networks and raw data sets were skipped, because "
            f"there is no reference data in {support.DATA}. Set EVENHAND_DATA to its folder.",
            yellow=True,
        )


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def adult():
    return pd.read_csv(DATA)


@pytest.fixture(scope="session")
def boosted(adult):
    """A one-hot LightGBM Pipeline on raw Adult."""
    from lightgbm import LGBMClassifier

    return support.fitted(LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1), adult, "income")


@pytest.fixture(scope="session")
def loans():
    return support.loans()


@pytest.fixture(scope="session")
def lender(loans):
    """A small network on the loans, behind a scaler and a one-hot encoder."""
    from sklearn.neural_network import MLPClassifier

    network = MLPClassifier((16, 8, 8), max_iter=60, learning_rate_init=0.01, random_state=0)
    return support.fitted(network, loans, "outcome", scale=True)


@pytest.fixture
def files(loans, lender):
    """Saves the lender and the loans, and gives the arguments of a small audit of them."""
    joblib.dump(lender, "model.joblib")
    loans.to_csv("loans.csv", index=False)
    return "model.joblib", "loans.csv", "--target", "outcome", "--samples", 2000, "--budget", 2000
