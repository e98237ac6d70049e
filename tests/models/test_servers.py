"""Real MLflow, MLServer and KServe on loopback. `tests/servers/install.sh` creates their environments."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import joblib
import numpy as np
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import evenhand
from evenhand.config.http import HttpSpec
from evenhand.errors import ModelError
from evenhand.models.http import HttpModel
from tests import support

pytestmark = pytest.mark.full

OPTIONS = {"protected": ["sex", "race"], "target": "outcome", "favourable": "approved", "samples": 500, "budget": 0}
SAVE = """
import joblib, mlflow.sklearn
trees = ["sklearn.tree._tree.Tree"]
mlflow.sklearn.save_model(joblib.load("model.joblib"), "saved", pip_requirements=[], skops_trusted_types=trees)
"""


def environment(name):
    programs = support.ROOT / f".venv-{name}" / "bin"
    assert programs.is_dir(), "run tests/servers/install.sh first"
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "OTEL_SDK_DISABLED": "true"}
    return os.environ | quiet | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(name, command, folder, ready):
    log = folder / f"{name}.log"
    with log.open("w") as out:
        server = subprocess.Popen(
            command, cwd=folder, env=environment(name), stdout=out, stderr=out, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not answers(ready):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # MLflow serves from a child process
        server.wait()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def people():
    frame = support.loans(600)
    rng = np.random.default_rng(1)
    gaps = {name: frame[name].mask(rng.random(len(frame)) < 0.1) for name in ("income", "job")}
    return frame.assign(owns_home=rng.random(len(frame)) < 0.5, **gaps)


@pytest.fixture(scope="module")
def pipeline(people):
    columns = ColumnTransformer([("text", OneHotEncoder(), ["sex", "race", "job"])], remainder="passthrough")
    forest = RandomForestClassifier(15, max_depth=8, random_state=0)
    return make_pipeline(columns, forest).fit(people.drop(columns="outcome"), people.outcome)


@pytest.fixture(scope="module")
def folder(pipeline, tmp_path_factory):
    path = tmp_path_factory.mktemp("servers")
    joblib.dump(pipeline, path / "model.joblib")
    return path


@pytest.fixture(scope="module")
def saved(folder):
    subprocess.run(["python", "-c", SAVE], cwd=folder, env=environment("mlflow"), check=True)
    return folder / "saved"


@pytest.fixture(scope="module")
def mlflow(folder, saved):
    (port,) = free_ports(1)
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        str(saved),
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    with running("mlflow", command, folder, f"http://127.0.0.1:{port}/ping"):
        yield f"http://127.0.0.1:{port}/invocations"


@pytest.fixture(scope="module")
def mlserver(folder):
    ports = dict(zip(("http_port", "grpc_port", "metrics_port"), free_ports(3), strict=True))
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "metrics_endpoint": None, "debug": False, **ports}
    model = {"name": "loans", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    base = f"http://127.0.0.1:{ports['http_port']}/v2/models/loans"
    with running("mlserver", ["mlserver", "start", "."], folder, f"{base}/ready"):
        yield f"{base}/infer"


@pytest.fixture(scope="module")
def kserve(folder):
    """The address of a model's route, by the protocol's version and the model's name."""
    (port,) = free_ports(1)
    command = ["python", str(support.ROOT / "tests" / "servers" / "kserve_app.py"), str(port)]
    routes = {"v1": "v1/models/{}:predict", "v2": "v2/models/{}/infer"}
    with running("kserve", command, folder, f"http://127.0.0.1:{port}/v2/models/labels/ready"):
        yield lambda version, name: f"http://127.0.0.1:{port}/{routes[version].format(name)}"


def assert_same_flips(result, expected):
    columns = ["_row", "_decision", "_twin_decision"]
    assert len(expected.flips)
    assert result.flips[columns].to_dict("list") == expected.flips[columns].to_dict("list")
    for found, wanted in zip(result.to_dict()["attributes"], expected.to_dict()["attributes"], strict=True):
        assert (found["rows"], found["domain"]) == (wanted["rows"], wanted["domain"])


@pytest.mark.parametrize("server", ["mlflow", "mlserver"])
def test_flips_equal_those_in_process(request, server, pipeline, people):
    result = evenhand.audit(request.getfixturevalue(server), people, **OPTIONS | {"budget": 1000})
    assert_same_flips(result, evenhand.audit(pipeline, people, **OPTIONS))
    support.assert_real_flips(pipeline.predict, result.findings, pipeline.feature_names_in_)


@pytest.mark.parametrize("server", ["mlflow", "mlserver"])
def test_a_lone_row_may_have_missing_values(request, server, pipeline, people):
    rows = people[people.job.isna() | people.income.isna()].drop(columns="outcome")[:12]
    model = HttpModel(request.getfixturevalue(server), HttpSpec(batch_size=1, retries=0))
    assert model.predict(rows).tolist() == pipeline.predict(rows).tolist()


@pytest.mark.parametrize("server", ["mlflow", "mlserver"])
def test_a_refused_value_is_named(request, server, people):
    unseen = people.assign(job=people.job.mask(people.index == 77, "pilot"))
    with pytest.raises(ModelError, match="a row with job = 'pilot', with status"):
        evenhand.audit(request.getfixturevalue(server), unseen, http={"backoff": 0.01}, **OPTIONS)


def test_mlserver_gives_probabilities_for_a_threshold(mlserver, pipeline, people):
    result = evenhand.audit(mlserver, people, threshold=0.35, http={"classes": ["approved", "refused"]}, **OPTIONS)
    expected = evenhand.audit(pipeline, people, threshold=0.35, **OPTIONS)
    assert_same_flips(result, expected)
    assert np.allclose(result.flips["_score"], expected.flips["_score"], atol=1e-5)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_kserve_takes_text_and_missing_numbers_without_options(kserve, version, pipeline, people):
    rows = people.dropna(subset="job")  # the pandas of KServe reads missing text as None, and the encoder knows NaN
    result = evenhand.audit(kserve(version, "labels"), rows, **OPTIONS | {"budget": 1000})
    assert_same_flips(result, evenhand.audit(pipeline, rows, **OPTIONS))
    support.assert_real_flips(pipeline.predict, result.findings, pipeline.feature_names_in_)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_kserve_gives_probabilities_for_a_threshold(kserve, version, pipeline, people):
    rows = people.dropna(subset="job")
    http = {"classes": ["approved", "refused"]}
    result = evenhand.audit(kserve(version, "scores"), rows, threshold=0.35, http=http, **OPTIONS)
    assert_same_flips(result, evenhand.audit(pipeline, rows, threshold=0.35, **OPTIONS))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_kserve_s_refusal_names_the_value(kserve, version, people):
    rows = people.assign(job=people.job.mask(people.index == 77, "pilot")).dropna(subset="job")
    with pytest.raises(ModelError, match="a row with job = 'pilot', with status"):
        evenhand.audit(kserve(version, "labels"), rows, http={"backoff": 0.01}, **OPTIONS)


def test_a_folder_saved_by_mlflow_loads(saved, pipeline, people):
    assert_same_flips(evenhand.audit(saved, people, **OPTIONS), evenhand.audit(pipeline, people, **OPTIONS))
