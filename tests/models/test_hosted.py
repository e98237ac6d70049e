"""What SageMaker, Azure ML and Vertex AI ask of a client, against stand-ins on loopback."""

import hashlib
import hmac
import json
from pathlib import Path

import httpx
import pytest

import evenhand
from evenhand.errors import ConfigError, ModelError
from tests import support
from tests.models.test_http import PEOPLE, SECRET, assert_same_flips, audit, decide, remote


def test_a_passing_model_error_is_tried_again(serve):
    server = serve(lambda call: (424, {"ErrorCode": "INTERNAL_FAILURE_FROM_MODEL"}) if call.number == 2 else None)
    result = audit(server.url())
    assert_same_flips(result, audit(decide))
    assert result.to_dict()["queries"]["spent"] == server.rows


@pytest.mark.parametrize(("key", "options"), [(None, {}), ("predictions", {}), ("result", {"reply_key": "result"})])
def test_json_inside_a_json_string_is_read(serve, key, options):
    def encoded_twice(call):
        labels = decide(call.frame).tolist()
        return 200, json.dumps(json.dumps(labels if key is None else {key: labels}))

    assert_same_flips(audit(serve(encoded_twice).url("json"), http=options), audit(decide))


def test_an_error_that_a_scoring_script_returns_as_text_is_shown(serve):
    with pytest.raises(ModelError, match="no such column"):
        remote(serve(lambda call: (200, json.dumps("no such column"))).url("json"), retries=0).predict(PEOPLE)


def signature(path, body):
    return hmac.new(SECRET.encode(), path.encode() + body, hashlib.sha256).hexdigest()


class Signer(httpx.Auth):
    requires_request_body = True

    def auth_flow(self, request):
        request.headers["X-Signature"] = signature(request.url.path, request.content)
        yield request


def test_each_request_is_signed_over_its_own_body(serve):
    def check(call):
        if call.headers["X-Signature"] != signature(call.path, call.content):
            return 403, "bad signature"
        return (413, "") if len(call.frame) > 100 else None

    server = serve(check)
    assert_same_flips(audit(server.url(), http={"auth": Signer()}, out="out"), audit(decide))
    with pytest.raises(ModelError, match="403"):
        evenhand.verify("out", server.url())
    assert evenhand.verify("out", server.url(), http={"auth": Signer()}) == []


class Renewing(httpx.Auth):
    token = 0

    def auth_flow(self, request):
        request.headers["Authorization"] = f"Bearer {self.token}"
        if (yield request).status_code == 401:
            self.token += 1
            request.headers["Authorization"] = f"Bearer {self.token}"
            yield request


def test_auth_renews_a_token_that_has_expired(serve):
    server = serve(lambda call: None if call.headers["Authorization"] == f"Bearer {call.number // 4}" else (401, ""))
    model = remote(server.url(), auth=Renewing(), batch_size=30, concurrency=1)
    assert model.predict(PEOPLE).tolist() == decide(PEOPLE).tolist()


def test_a_failure_of_auth_does_not_quote_it(serve):
    class Broken(httpx.Auth):
        def auth_flow(self, request):
            raise ValueError(SECRET)
            yield

    with pytest.raises(ConfigError, match="auth raised ValueError") as caught:
        remote(serve().url(), auth=Broken()).predict(PEOPLE)
    assert caught.value.__context__ is None


def test_a_token_file_is_read_for_each_request_and_lies_beside_its_config(serve):
    def check_and_renew(call):
        Path("settings/token").write_text(f"number-{call.number + 1}\n")
        return None if call.headers["Authorization"] == f"Bearer number-{call.number}" else (401, "")

    Path("settings").mkdir()
    Path("settings/token").write_text("number-0")
    Path("settings/c.toml").write_text('[http]\ntoken_file = "token"\nconcurrency = 1')
    assert_same_flips(audit(serve(check_and_renew).url(), config="settings/c.toml"), audit(decide))


@pytest.mark.parametrize(
    ("extra", "secret"),
    [
        ({"api_key": "swordfish"}, "swordfish"),
        ({"params": {"customer": SECRET}}, SECRET),
        ({"who": [{"Password": 90210137}]}, "90210137"),
    ],
)
def test_a_secret_under_extra_is_sent_and_never_written(serve, extra, secret):
    extra = extra | {"signature_name": "serving_default"}
    server = serve(lambda call: None if call.body.items() >= extra.items() else (403, ""))
    result = audit(server.url(), http={"extra": extra}, out="out", cache="answers.db")
    assert not any(secret.encode() in file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert result.to_dict()["settings"]["http"]["extra"]["signature_name"] == "serving_default"

    assert "was not recorded" in support.cli("verify", "out", "--model", server.url()).err
    assert evenhand.verify("out", server.url(), http={"extra": extra}) == []

    server.fault = lambda call: (422, {"input": extra})
    with pytest.raises(ModelError) as caught:
        audit(server.url(), http={"extra": extra})
    assert secret not in str(caught.value)


def test_verify_takes_a_secret_from_a_config(serve):
    server = serve(lambda call: None if call.body.get("key") == SECRET else (403, ""))
    Path("c.toml").write_text(f'[http]\nextra.key = "{SECRET}"')
    audit(server.url(), config="c.toml", out="out")
    assert support.cli("verify", "out", "--model", server.url(), "--config", "c.toml").status == 0


def test_a_checkpoint_knows_a_value_that_is_not_recorded(serve):
    server = serve(lambda call: (503, "") if server.rows > 3000 else None)
    options = {"samples": 5000, "out": "out", "resume": True}
    with pytest.raises(ModelError):
        audit(server.url(), http={"extra": {"model": "Credit-1"}, "retries": 0}, **options)
    server.fault = None
    with pytest.raises(ConfigError, match=r"another http\.extra"):
        audit(server.url(), http={"extra": {"model": "Credit-2"}, "retries": 0}, **options)


def test_a_repaired_model_s_file_holds_no_credential(serve, monkeypatch):
    monkeypatch.setattr("evenhand.repairs.judging.SEARCH_BUDGET", 300)
    rows = PEOPLE.assign(outcome=decide(PEOPLE))
    options = {"protected": "sex", "target": "outcome", "method": "blind", "samples": 0, "out": "out"}
    result = evenhand.repair(serve().url(), rows, http={"extra": {"api_key": SECRET}}, **options)
    assert "would hold the credentials" in result.to_dict()["repairs"][0]["reason"]
    assert not any(SECRET.encode() in file.read_bytes() for file in Path("out").iterdir())
