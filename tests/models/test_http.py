"""Models behind a URL, against a server on loopback."""

import _thread
import json
import logging
import shutil
import sqlite3
import ssl
import subprocess
import threading
import time
from contextlib import closing
from email.utils import formatdate
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.config.http import HttpSpec
from evenhand.errors import ConfigError, ModelError
from evenhand.models.http import HttpModel, protocol_for
from tests import support
from tests.http_server import PATHS, Server

SECRET = "s3cr3t-t0ken-value"
PEOPLE = support.loans(300).drop(columns="outcome")
MIXED = pd.DataFrame(
    {
        "count": [1, 2**53 + 1, -3],
        "amount": [2.0, np.nan, 0.1 + 0.2],
        "flag": [True, False, True],
        "text": ['é "q"', None, "007"],
    }
)


def chance(frame):
    return 1 / (1 + np.exp(-((frame.income - 50) / 10 - (frame.debts - 5) / 3 + (frame.sex == "Male")))).to_numpy()


def decide(frame):
    return np.where(chance(frame) > 0.5, "yes", "no")


def both_chances(frame):
    return np.column_stack([1 - chance(frame), chance(frame)])


def audit(model, data=PEOPLE, http=(), **options):
    options = support.ROWS_ONLY | options
    return evenhand.audit(model, data, protected=["sex"], http={"backoff": 0.001, **dict(http)}, **options)


def remote(url, cache=None, **options):
    return HttpModel(url, HttpSpec(**{"backoff": 0.001, **options}), cache)


def assert_same_flips(result, expected):
    assert len(expected.flips)
    pd.testing.assert_frame_equal(result.flips, expected.flips)
    assert result.to_dict()["attributes"] == expected.to_dict()["attributes"]


@pytest.mark.parametrize("protocol", PATHS)
def test_flips_equal_those_in_process(serve, protocol):
    shape = {"request_key": "query.rows", "reply_key": "result.labels"} if protocol == "json" else {}
    server = serve()
    result = audit(server.url(protocol), http={"batch_size": 70, **shape})
    assert_same_flips(result, audit(decide))
    assert result.to_dict()["queries"]["spent"] == server.rows


def test_a_threshold_asks_v2_for_probabilities(serve):
    result = audit(serve().url("v2"), http={"classes": ["no", "yes"]}, favourable="yes", threshold=0.3)
    named = audit(lambda f: pd.DataFrame(both_chances(f), columns=["no", "yes"]), favourable="yes", threshold=0.3)
    assert_same_flips(result, named)


def test_classes_name_a_lone_probability(serve):
    result = audit(serve(predict=chance).url(), http={"classes": ["no", "yes"]}, favourable="yes")
    assert result.flips["_decision"].tolist() == audit(decide).flips["_decision"].tolist()


def test_a_column_is_never_sent_wholly_missing(serve):
    server = serve(predict=lambda frame: [f"{value}" for value in frame.text])
    model = remote(server.url(), batch_size=1)
    assert (model.predict(MIXED).tolist(), model.resent) == (['é "q"', "nan", "007"], 1)


def test_v2_types_follow_the_columns():
    frame = pd.DataFrame({"a": pd.array([1, None]), "b": pd.Categorical([3, 4]), "c": np.float32([1, 2]), "d": True})
    tensors = protocol_for(PATHS["v2"], HttpSpec()).encode(frame)["inputs"]
    assert [tensor["datatype"] for tensor in tensors] == ["FP64", "INT64", "FP32", "BOOL"]


@pytest.mark.parametrize("found", [[1], [1, None], [1, "a"], [0.5, np.nan], [[1, 0], [1]], [[], []], "ab", None])
def test_doubtful_answers_are_refused(found):
    with pytest.raises(ModelError):
        protocol_for(PATHS["mlflow"], HttpSpec()).answers({"predictions": found}, 2)


def test_named_outputs():
    def read(**options):
        reply = {"predictions": [{"yes": 0.75, "no": 0.25}]}
        return protocol_for(PATHS["kserve"], HttpSpec(**options)).answers(reply, 1).tolist()

    assert (read(output="yes"), read(classes=["no", "yes"])) == ([0.75], [[0.25, 0.75]])
    with pytest.raises(ModelError, match="'yes', 'no'"):
        read()


def test_a_faulty_server_miscounts_nothing(serve):
    def fault(call):
        if call.number == 5:
            server.closing.wait(1)
        return {
            0: (429, "slow down", {"Retry-After": "0"}),
            2: (500, "oops"),
            7: (200, {"predictions": ["yes"] * (len(call.frame) - 1)}),
            9: (200, '{"predictions": ["yes", "n'),
            11: "hang up",
            13: (200, "{}", {"Content-Length": 999}),
            15: (504, "<html>"),
            17: (200, {"predictions": [None] * len(call.frame)}),
        }.get(call.number)

    server = serve(fault)
    model = remote(server.url(), batch_size=50, timeout=0.5)
    result = audit(model)
    assert_same_flips(result, audit(decide))
    assert server.rows == result.to_dict()["queries"]["spent"] + 50  # the 429 reached no model


def test_a_restart_is_waited_out(serve):
    server = serve()
    model = remote(server.url(), backoff=0.1)
    model.predict(PEOPLE)
    server.stop()
    threading.Timer(0.3, server.start).start()
    assert (model.predict(PEOPLE).tolist(), model.resent) == (decide(PEOPLE).tolist(), 0)


def test_an_outage_keeps_what_was_found(serve):
    server = serve(lambda call: (503, "down") if server.rows > 3000 else None)
    with pytest.raises(ModelError, match="503") as caught:
        audit(server.url(), samples=5000)
    summary = caught.value.result.to_dict()
    assert not summary["complete"]
    assert not summary["attributes"][0].get("domain")
    pd.testing.assert_frame_equal(caught.value.result.flips, audit(decide).flips)


def test_retries_are_bounded_and_respect_retry_after(serve):
    server = serve(lambda call: (429, "", {"Retry-After": "0.1"}))
    start = time.monotonic()
    with pytest.raises(ModelError, match="3 tries"):
        remote(server.url(), retries=2).predict(PEOPLE)
    assert len(server.calls) == 3
    assert time.monotonic() - start >= 0.2
    server.fault = lambda call: (503, "", {"Retry-After": formatdate(time.time() + 3600, usegmt=True)})
    with pytest.raises(ModelError, match="max_wait"):
        remote(server.url()).predict(PEOPLE)


def test_rate_and_concurrency_are_kept(serve):
    slots = threading.Semaphore(2)

    def fault(call):
        if not slots.acquire(blocking=False):
            return 418, "too many at once"
        time.sleep(0.02)
        return slots.release()

    remote(serve(fault).url(), batch_size=30, concurrency=2).predict(PEOPLE)
    start = time.monotonic()
    remote(serve().url(), batch_size=50, rate_limit=20).predict(PEOPLE)
    assert time.monotonic() - start >= 0.25


@pytest.mark.parametrize("status", [400, 413, 424, 500])
def test_a_size_limit_is_learnt(serve, status):
    server = serve(lambda call: (status, "too large") if len(call.frame) > 80 else None)
    model = remote(server.url())
    for _ in range(2):
        assert model.predict(PEOPLE).tolist() == decide(PEOPLE).tolist()
    server.calls.clear()
    model.predict(PEOPLE)
    assert [len(call.frame) for call in server.calls] == [75] * 4


@pytest.mark.parametrize(("status", "position"), [(400, 0), (400, 211), (424, 211), (500, 211)])
def test_a_bad_row_is_named(serve, status, position):
    server = serve(lambda call: (status, "no") if (call.frame.job == "pilot").any() else None)
    frame = PEOPLE.copy()
    frame.loc[position, "job"] = "pilot"
    with pytest.raises(ModelError, match="a row with job = 'pilot', with status"):
        remote(server.url()).predict(frame)
    assert len(server.calls) < 32


def test_ctrl_c_does_not_wait_for_a_stalled_server(serve):
    def stall(call):
        _thread.interrupt_main()
        server.closing.wait(20)

    server = serve(stall)
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        remote(server.url()).predict(PEOPLE)
    assert time.monotonic() - start < 3


class Bearer(httpx.Auth):
    def auth_flow(self, request):
        request.headers["Authorization"] = f"Bearer {SECRET}"
        yield request


@pytest.mark.parametrize("place", ["token_env", "token_file", "auth", "header_env", "userinfo", "query"])
def test_credentials_stay_secret(serve, monkeypatch, caplog, tmp_path_factory, place):
    monkeypatch.setenv("MODEL_KEY", SECRET)
    caplog.set_level(logging.DEBUG)
    server = serve()
    token = tmp_path_factory.mktemp("elsewhere") / "token"
    token.write_text(f"{SECRET}\n")
    options = {"token_env": "MODEL_KEY", "token_file": token, "auth": Bearer(), "header_env": {"X-Key": "MODEL_KEY"}}
    http = {place: options[place]} if place in options else {}
    url = {"userinfo": server.url().replace("//", f"//me:{SECRET}@"), "query": f"{server.url()}?key={SECRET}"}
    url = url.get(place, server.url())
    result = audit(url, http=http, out="out", cache="answers.db")
    sent = server.calls[0].path + str(server.calls[0].headers)
    assert ("Basic " if place == "userinfo" else SECRET) in sent
    assert result.to_dict()["model"]["source"] == server.url()
    assert not any(SECRET.encode() in file.read_bytes() for file in Path().rglob("*") if file.is_file())
    for reply in [(400, sent), (401, sent), (503, sent), (200, sent), (200, {"predictions": {SECRET: [], "b": []}})]:
        server.fault = lambda call, reply=reply: reply
        with pytest.raises(ModelError) as caught:
            remote(url, retries=0, **http).predict(PEOPLE[:2])
        assert SECRET[:6] not in str(caught.value)
        assert "Basic" not in str(caught.value)
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    "http",
    [
        {"token_env": SECRET},
        {"token_env": "TWO_LINES"},
        {"headers": {"Authorization": SECRET}},
        {"headers": f"Authorization: Bearer {SECRET}"},
        {"headers": [SECRET]},
        {"headers": {f"X-Key: {SECRET}": None}},
        {"headers": {"X-Key": [SECRET]}},
        {"header_env": SECRET},
        {"extra": [SECRET]},
        {"token_file": SECRET},
        {"auth": ("me", SECRET)},
        {"reply_key": "a"},
        {"ca_file": "absent.pem"},
    ],
)
def test_unusable_options_are_refused_before_any_query(serve, monkeypatch, http):
    monkeypatch.setenv("TWO_LINES", f"{SECRET}\nmore")
    server = serve()
    with pytest.raises(ConfigError) as caught:
        audit(server.url(), http=http)
    assert SECRET not in str(caught.value)
    assert not server.calls


def test_redirects_stay_on_the_server(serve, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", SECRET)
    other = serve()
    server = serve(lambda call: None if call.path.endswith("/") else (307, "", {"Location": "/invocations/"}))
    model = remote(server.url(), token_env="MODEL_KEY")
    assert len(model.predict(PEOPLE)) == len(PEOPLE)
    server.fault = lambda call: (307, "", {"Location": other.url()})
    with pytest.raises(ModelError, match="another server"):
        model.predict(PEOPLE)
    assert not other.calls


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_certificate_is_trusted_only_through_ca_file():
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
    names = "-subj /CN=model -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), *names.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    server = Server(decide, tls=tls)
    try:
        with pytest.raises(ModelError, match="is not trusted"):
            remote(server.url()).predict(PEOPLE)
        assert remote(server.url(), ca_file="ca.pem").predict(PEOPLE).tolist() == decide(PEOPLE).tolist()
    finally:
        server.stop()


def test_only_a_named_proxy_is_used(serve, monkeypatch):
    server = serve()
    proxy = serve()
    Path("netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}")
    for name, value in {"http_proxy": f"http://127.0.0.1:{proxy.port}", "no_proxy": "", "NETRC": "netrc"}.items():
        monkeypatch.setenv(name, value)
    remote(server.url()).predict(PEOPLE)
    assert not proxy.calls
    assert "Authorization" not in server.calls[0].headers
    remote(server.url(), proxy_env="http_proxy").predict(PEOPLE)
    assert len(proxy.calls) == len(server.calls) == 1


def test_an_interrupted_run_does_not_pay_twice(serve):
    server = serve(lambda call: (503, "") if server.rows > 2000 else None)
    options = {"cache": "answers.db", "samples": 1500, "http": {"batch_size": 100, "concurrency": 1, "retries": 0}}
    with pytest.raises(ModelError):
        audit(server.url(), **options)
    paid = {row for call in server.calls[:-1] for row in call.frame.itertuples(index=False)}
    server.fault = None
    server.calls = []
    assert_same_flips(audit(server.url(), **options), audit(decide, samples=1500))
    rows = [row for call in server.calls for row in call.frame.itertuples(index=False)]
    assert not paid & set(rows[2 * len(PEOPLE) :])  # all but the set-up checks


@pytest.mark.parametrize("overlap", [True, False])
def test_a_stale_cache_gives_no_pass(serve, overlap):
    server = serve(predict=lambda frame: decide(frame.assign(sex="Male")))
    assert audit(server.url(), cache="answers.db").flips.empty
    server.predict = decide
    model = remote(server.url(), Path("answers.db"))
    with pytest.raises(ModelError, match="has changed"):
        model.predict(PEOPLE if overlap else PEOPLE.assign(age=99))
        model.trust_cache()
        model.predict(PEOPLE)
    assert_same_flips(audit(server.url(), cache="answers.db", http={"model_version": "2"}), audit(decide))


@pytest.mark.parametrize("context", ["asking_live", "probing"])
def test_live_rows_neither_read_nor_fill_the_cache(serve, context):
    server = serve()
    model = remote(server.url(), Path("answers.db"))
    model.trust_cache()
    model.predict(PEOPLE[:100])
    server.predict = lambda frame: ["other"] * len(frame)
    with getattr(model, context)():
        assert set(model.predict(PEOPLE)) == {"other"}
    server.predict = decide
    assert (model.predict(PEOPLE).tolist(), model.reused) == (decide(PEOPLE).tolist(), 100)


@pytest.mark.parametrize("reply", [(400, "no"), (500, "no"), (200, {"predictions": None})])
def test_a_refused_probe_is_sent_once_and_changes_nothing(serve, reply):
    server = serve(lambda call: reply if (call.frame.job == "pilot").any() else None)
    model = remote(server.url())
    with pytest.raises(ModelError), model.probing():
        model.predict(PEOPLE.assign(job="pilot"))
    model.predict(PEOPLE)
    assert ([len(call.frame) for call in server.calls], model.resent) == ([300, 300], 0)


def test_a_probe_waits_for_a_busy_server(serve):
    model = remote(serve(lambda call: (429, "") if call.number == 0 else None).url())
    with model.probing():
        assert model.predict(PEOPLE).tolist() == decide(PEOPLE).tolist()


def test_old_answers_expire(serve):
    server = serve()
    audit(server.url(), cache="answers.db")
    server.predict = lambda frame: decide(frame.assign(sex="Male"))
    assert audit(server.url(), cache="answers.db", http={"cache_hours": 1e-9}).flips.empty


def test_the_cache_does_not_hide_a_random_model(serve):
    rng = np.random.default_rng(0)
    with pytest.raises(ModelError, match="identical rows"):
        audit(serve(predict=lambda frame: rng.choice(["yes", "no"], len(frame))).url(), cache="answers.db")


def test_other_files_are_not_taken_for_a_cache(serve):
    url = serve().url()
    Path("notes.txt").write_text("not a database " * 20)
    remote(url, Path("newer.db"))
    for name, statement in {"other.db": "CREATE TABLE people (name)", "newer.db": "PRAGMA user_version = 99"}.items():
        with closing(sqlite3.connect(name)) as database:
            database.execute(statement)
    for name in ("notes.txt", "other.db", "newer.db"):
        before = Path(name).read_bytes()
        with pytest.raises(ConfigError, match=name):
            remote(url, Path(name))
        assert Path(name).read_bytes() == before


def test_an_audit_shows_its_queries_and_keeps_to_the_limit(serve):
    server = serve()
    PEOPLE.to_csv("people.csv", index=False)
    command = ("audit", server.url(), "people.csv", "--protected", "sex", "--samples", 100, "--budget", 300, "--json")
    refused = support.cli(*command, "--max-queries", 1000)
    assert (refused.status, server.rows) == (2, 0)
    done = support.cli(*command, "--max-queries", 5000)
    queries = json.loads(done.out)["queries"]
    assert f"Queries to {server.url()}, at most: {queries['planned']:,}" in done.err
    assert server.rows == queries["spent"] <= queries["planned"] <= 5000
