"""Servers that speak one protocol differently, against stand-ins that are as strict as Triton and KServe."""

import math

import numpy as np
import pandas as pd
import pytest

from evenhand.errors import ModelError
from tests.models.test_http import PEOPLE, assert_same_flips, audit, chance, decide, remote

NUMBERS = PEOPLE[["sex", "income", "debts"]].assign(sex=(PEOPLE.sex == "Male") * 1)
GAPS = PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index % 50 == 49))
JSON_TYPES = {"BYTES": (str,), "BOOL": (bool,), "INT32": (int,), "INT8": (int,), "FP32": (int, float)}
COLUMNS = {"age": "FP32", "sex": "BYTES", "race": "BYTES", "income": "FP32", "debts": "INT32", "job": "BYTES"}


def triton(serve, inputs, predict=decide, most_rows=1000):
    """Takes exactly `inputs`, each a name with its datatype and its shape without the rows."""

    def check(call):
        sent = {tensor["name"]: tensor for tensor in call.body["inputs"]}
        if sent.keys() != inputs.keys():
            return 400, {"error": f"expected {len(inputs)} inputs but got {len(sent)}"}
        for name, (datatype, dims) in inputs.items():
            tensor = sent[name]
            rows, *rest = tensor["shape"]
            if (tensor["datatype"], rest) != (datatype, dims) or rows > most_rows:
                return 400, {"error": f"unexpected datatype or shape for {name}"}
            if not all(type(value) in JSON_TYPES[datatype] for value in tensor["data"]):
                return 400, {"error": f"cannot parse the data of {name}"}
            if math.prod(tensor["shape"]) != len(tensor["data"]):
                return 400, {"error": f"unexpected size for {name}"}
        return (400, {"error": "unexpected inference output"}) if "outputs" in call.body else None

    server = serve(check, predict)
    tensors = [{"name": name, "datatype": datatype, "shape": [-1, *dims]} for name, (datatype, dims) in inputs.items()]
    server.metadata = {"name": "m", "platform": "onnxruntime_onnx", "inputs": tensors, "outputs": []}
    return server


def declared(dims, **changes):
    return {name: (datatype, dims) for name, datatype in (COLUMNS | changes).items() if datatype}


@pytest.mark.parametrize("dims", [[], [1]])
def test_each_column_goes_as_the_model_declares_it(serve, dims):
    server = triton(serve, declared(dims))
    result = audit(server.url("v2"), samples=200)
    assert_same_flips(result, audit(decide, samples=200))
    assert server.rows == result.to_dict()["queries"]["spent"] <= result.to_dict()["queries"]["planned"]


def test_codes_and_flags_take_their_declared_types(serve):
    rows = pd.DataFrame({"post code": [1011, 2022], "owner": [0, 1], "children": [2.0, 0.0]})
    inputs = {"post_code": ("BYTES", [1]), "owner": ("BOOL", [1]), "children": ("INT8", [1])}
    server = triton(serve, inputs, lambda frame: [str(row) for row in frame.itertuples(index=False, name=None)])
    assert remote(server.url("v2")).predict(rows).tolist() == ["('1011', False, 2)", "('2022', True, 0)"]


@pytest.mark.parametrize("debts", [2.5, 2.0**40])
def test_a_value_is_never_cut_to_fit_its_datatype(serve, debts):
    rows = PEOPLE.assign(debts=PEOPLE.debts.astype(float).mask(PEOPLE.index == 7, debts))
    with pytest.raises(ModelError, match=f"a row with debts = {debts}"):
        remote(triton(serve, declared([1])).url("v2")).predict(rows)


@pytest.mark.parametrize("http", [{}, {"layout": "rows"}])
def test_a_model_with_one_input_gets_a_matrix_in_small_batches(serve, http):
    def on_numbers(rows):
        return decide(rows.assign(sex=np.where(rows.sex, "Male", "Female")))

    def on_a_matrix(frame):
        return on_numbers(pd.DataFrame(frame.input__0.to_numpy().reshape(-1, 3), columns=NUMBERS.columns))

    server = triton(serve, {"input__0": ("FP32", [3])}, on_a_matrix, most_rows=64)
    assert_same_flips(audit(server.url("v2"), NUMBERS, http), audit(on_numbers, NUMBERS))


def test_columns_that_the_model_does_not_take_are_left_out_and_named(serve):
    result = audit(triton(serve, declared([1], job=None, race=None)).url("v2"))
    assert_same_flips(result, audit(decide))
    assert "not sent 'race', 'job'" in str(result.warnings)


def test_no_column_is_kept_from_a_server_that_declares_too_few(serve):
    server = serve(predict=lambda frame: decide(frame if "sex" in frame else frame.assign(sex="Male")))
    server.metadata = {"inputs": [{"name": name, "datatype": "FP64", "shape": [-1]} for name in ("income", "debts")]}
    assert_same_flips(audit(server.url("v2")), audit(decide))


@pytest.mark.parametrize("metadata", ["<html>", [], {"inputs": [{"name": 1}]}, {"inputs": None}])
def test_unusable_metadata_is_passed_over(serve, metadata):
    server = serve()
    server.metadata = metadata
    assert remote(server.url("v2")).predict(PEOPLE).tolist() == decide(PEOPLE).tolist()


def test_triton_gets_nan_for_a_gap_and_gives_its_only_output(serve):
    server = triton(serve, declared([1]), chance)
    result = audit(server.url("v2"), GAPS, threshold=0.3)
    assert_same_flips(result, audit(chance, GAPS, threshold=0.3))
    assert result.to_dict()["queries"]["spent"] == server.rows


def as_kserve(call):
    if b"NaN" in call.content:
        return 400, {"error": "Unrecognized request format"}
    is_a_frame = isinstance(call.body["instances"][0]["sex"], list)
    return None if is_a_frame else (500, {"error": "If using all scalar values, you must pass an index"})


@pytest.mark.parametrize("rows", [PEOPLE, GAPS], ids=["whole", "gaps"])
def test_kserve_gets_one_frame_without_nan(serve, rows):
    server = serve(as_kserve)
    result = audit(server.url("kserve"), rows, {"batch_size": 20})
    assert_same_flips(result, audit(decide, rows))
    assert result.to_dict()["queries"]["spent"] == server.rows
    assert sum(as_kserve(call) is not None for call in server.calls) < 12


def test_a_first_probe_finds_the_dialect_too(serve):
    model = remote(serve(as_kserve).url("kserve"))
    with model.probing():
        assert model.predict(PEOPLE).tolist() == decide(PEOPLE).tolist()


def test_an_option_that_the_user_set_is_never_changed(serve):
    with pytest.raises(ModelError, match="refused every row"):
        remote(serve(as_kserve).url("kserve"), layout="records", retries=0).predict(PEOPLE[:4])


def test_a_dialect_that_has_been_answered_stays(serve):
    def refuses_pilots_in_records(call):
        return (400, "") if (call.frame.job == "pilot").any() and as_kserve(call) else None

    model = remote(serve(refuses_pilots_in_records).url("kserve"))
    model.predict(PEOPLE)
    with pytest.raises(ModelError, match="job = 'pilot'"):
        model.predict(PEOPLE[:2].assign(job="pilot"))


def test_a_passing_error_does_not_change_the_dialect(serve):
    server = serve(lambda call: (500, "") if call.number < 2 else None)
    assert_same_flips(audit(server.url("kserve")), audit(decide))
    assert all(map(as_kserve, server.calls))


def test_a_server_that_takes_a_frame_for_one_row_gets_none(serve):
    def answer_each_instance(call):
        jobs = [instance["job"] for instance in call.body["instances"]]
        return (400, "") if "pilot" in jobs else (200, {"predictions": ["no"] * len(jobs)})

    rows = PEOPLE[:8].assign(job=["pilot", *PEOPLE.job[1:8]])
    with pytest.raises(ModelError, match="job = 'pilot'"):
        remote(serve(answer_each_instance).url("kserve")).predict(rows)
