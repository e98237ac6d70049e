"""Files without a header, with repeated names or from statistics packages, and what pandas makes of a file."""

import decimal
import gzip
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from evenhand.config import ReadSpec, load_config
from evenhand.errors import ConfigError, DataError
from evenhand.tables.files import limits
from evenhand.tables.files.table import TableFile
from tests.tables.test_files import BODY, CELLS, CLEAN, FRAME, HEADER, workbook


def opened(content, expect=(), strict=None, **options):
    Path("table").write_bytes(content.encode() if isinstance(content, str) else content)
    return TableFile("table", ReadSpec(**options), expect, strict)


def rows_of(table):
    return pd.concat(map(table.read, range(table.partitions)), ignore_index=True)


def read(content, expect=(), **options):
    return rows_of(opened(content, expect, **options))


SORTS_OF_CELL = [
    ["1", "22", "-3", "+4"],
    ["1.5", "2e3", ".5", "inf"],
    ["007", "01", "0"],
    [" 1", "2 ", " 03", "\t4.5"],
    ["a", "b c", "Größe"],
    [" a", "b ", "\xa0a", "e\u0301"],
    ["True", "false"],
    [" True"],
    ["", "NA", "None", "null", "#N/A", "-nan", "n/a", "1.#IND", "<NA>", "#NA"],
    ["?", "-", " ", " NA", "none"],
    ["1,234.5", "(5)", "1\xa0"],
]


@pytest.mark.parametrize("seed", range(8))
def test_the_untidied_reading_is_that_of_pandas(seed, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_BYTES", 2000)
    rng = np.random.default_rng(seed)
    columns = {"key": range(30)}
    for at in range(40):
        sorts = rng.choice(len(SORTS_OF_CELL), rng.integers(1, 3))
        cells = [cell for sort in sorts for cell in SORTS_OF_CELL[sort]]
        columns[" " * (at % 2) + f"c{at}"] = rng.choice(rng.choice(cells, 3), 30, p=[0.8, 0.15, 0.05])
    text = pd.DataFrame(columns).to_csv(index=False)
    table = opened(text, strict=())
    assert table.partitions > 1
    ours = rows_of(table.reading_as_pandas(table.tidied)).rename(columns=table.names_in_pandas)
    theirs = pd.read_csv(io.StringIO(text))
    assert_frame_equal(ours, theirs)
    tidied = rows_of(table)
    for name in table.tidied:
        assert not tidied[name].equals(theirs[table.names_in_pandas.get(name, name)])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (BODY, {}),
        ("\ufeff" + BODY, {}),
        (BODY.replace("\n", ",\n"), {}),
        ("|1x3 Cross validator\n" + BODY, {}),
        (FRAME.to_csv(sep=";", decimal=",", index=False, header=False), {}),
        (workbook(A=CELLS[1:]), {}),
        (CLEAN, {}),
        (HEADER.upper() + BODY, {"header_row": 1}),
    ],
    ids=["plain", "mark", "last separator", "title", "semicolons", "workbook", "the same header", "another header"],
)
def test_names_stand_in_for_a_header(content, options):
    assert_frame_equal(read(content, ["sex"], names=list(FRAME), **options), FRAME)


def test_names_keep_the_first_row_of_a_table_of_text():
    assert read("F,clerk\nM,cook\n", names=["sex", "job"]).to_numpy().tolist() == [["F", "clerk"], ["M", "cook"]]


@pytest.mark.parametrize(
    ("content", "names", "message"),
    [
        (BODY, list("abcde"), "has 6 cells, but names under .read. lists 5"),
        (BODY, list("abcdefg"), "has 6 cells, but names under .read. lists 7"),
        (CLEAN, list("abcdef"), "line 1 looks like column names.*header_row = 1"),
    ],
)
def test_names_that_do_not_fit_are_refused(content, names, message):
    with pytest.raises(DataError, match=message):
        read(content, names=names)


@pytest.mark.parametrize("read", [{"names": ["a", "a"]}, {"names": ["a", ""]}, {"cells": {"a": "raw"}}])
def test_bad_options(read):
    with pytest.raises(ConfigError, match=next(iter(read))):
        load_config(read=read)


@pytest.mark.parametrize("header", ["a,b,a,a", "a,a,a.1,b", "a,,a,b", "a,a ,b,b"])
def test_repeated_names_are_those_of_pandas(header):
    text = f"{header}\n1,2,3,4\n5,6,7,8\n"
    table = opened(text)
    assert_frame_equal(rows_of(table).rename(columns=table.names_in_pandas), pd.read_csv(io.StringIO(text)))
    assert "repeat an earlier name" in table.notes[0]


def test_an_empty_column_without_a_name_is_kept_for_a_model_that_wants_it():
    text = "a,b,\n1,2,\n"
    assert_frame_equal(read(text, ["a", "Unnamed: 2"]), pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize(
    ("content", "value", "is_noted"),
    [
        ("k\tx\na\t1.200\n", 1.2, True),
        ("k|x\na|1.200\n", 1.2, True),
        ('k,x\n"1,5",1.200\n', 1.2, True),
        ("k\tx\n1,5\t1.200\n", 1200, True),
        ("k\tx\n1.5\t1.200\n", 1.2, False),
        ("k,x\na,1.200\n", 1.2, False),
        (workbook(A=[["k", "x"], ["2,5", "1.073"]]), 1073, True),
        (workbook(A=[["k", "x", "y"], ["2,5", "1.073", 0.5]]), 1073, True),
        (workbook(A=[["k", "x"], ["a", "1.073"]]), 1.073, True),
        (workbook(A=[["k", "x"], ["a", "1.073"], ["b", 2.5]]), 1.073, True),
        (workbook(A=[["k", "x"], ["2,5", 1.073]]), 1.073, False),
    ],
    ids=range(11),
)
def test_a_point_that_may_separate_thousands_is_noted(content, value, is_noted):
    table = opened(content)
    assert rows_of(table).x[0] == value
    assert any("column 'x'" in note for note in table.notes) == is_noted


@pytest.mark.parametrize(("mark", "values"), [(",", [1073, 1.073]), (".", [1.073, 1.073])])
def test_the_decimal_mark_settles_a_workbook_s_texts_and_leaves_its_numbers(mark, values):
    assert read(workbook(A=[["x", "y"], ["1.073", 1.073]]), decimal=mark).iloc[0].tolist() == values


def test_parquet_decimals_become_numbers_unless_that_changes_an_id(monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 2)
    columns = {
        "amount": (["0.10", "1234.57", None, "-3.00"], 2, [0.1, 1234.57, np.nan, -3]),
        "count": (["1", "2", "3", str(2**60 + 1)], 0, [1, 2, 3, 2**60 + 1]),
        "gaps": (["1", "2", "3", None], 0, [1, 2, 3, np.nan]),
        "id": (["1", "2", "3", str(10**30)], 0, list(map(decimal.Decimal, [1, 2, 3, 10**30]))),
    }
    arrays = {name: pa.array(texts).cast(pa.decimal128(38, scale)) for name, (texts, scale, _) in columns.items()}
    pq.write_table(pa.table(arrays), "d.parquet")
    expected = pd.DataFrame({name: values for name, (_, _, values) in columns.items()})
    assert_frame_equal(rows_of(TableFile("d.parquet")), expected, check_exact=True)


@pytest.mark.parametrize("index", [pd.RangeIndex(3, 11, 2), pd.Index([9, 3, 5, 1]), pd.Index(list("wxyz"))])
def test_a_stored_index_is_a_column_only_when_it_is_named(index, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 2)
    content = FRAME.set_axis(index.rename("case")).to_parquet()
    assert_frame_equal(read(content), FRAME)
    assert_frame_equal(read(content, ["case"]), FRAME.assign(case=index.to_numpy()))


def test_one_level_of_a_stored_index_can_be_named():
    frame = read(FRAME.set_index(["sex", "age"]).to_parquet(), ["age"])
    assert_frame_equal(frame, FRAME[["job", "balance", "owner", "debt", "age"]])


SURVEY = pd.DataFrame({"sex": ["F", "Mâle", "F", "F"], "age": [0, 31, np.nan, 4], "pay": [1.1, 2.25, 3, -4]})
ARFF = """% A licence, with commas
@RELATION survey
@attribute sex { F, 'Mâle' }
@attribute 'age' integer
@attribute pay real

@data
F,0,1.1
'Mâle', 31, 2.25
% a remark
F,?,3
{1 4, 2 -4}
"""
WRITERS = {
    "stata 10": lambda path: SURVEY.to_stata(path, write_index=False),
    "stata 14": lambda path: SURVEY.to_stata(path, write_index=False, version=118),
    "sas transport 5": lambda path: pyreadstat.write_xport(SURVEY, path, file_format_version=5),
    "sas transport 8": lambda path: pyreadstat.write_xport(SURVEY, path, file_format_version=8),
    "spss": lambda path: pyreadstat.write_sav(SURVEY, path),
    "spss compressed": lambda path: pyreadstat.write_sav(SURVEY, path, compress=True),
    "arff": lambda path: Path(path).write_text(ARFF, encoding="utf-8"),
    "arff from windows": lambda path: Path(path).write_text(ARFF, encoding="utf-8-sig", newline="\r\n"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", WRITERS)
def test_the_file_of_a_statistics_package_is_read(kind, pack):
    WRITERS[kind]("written")
    table = pickle.loads(pickle.dumps(opened(pack(Path("written").read_bytes()))))
    assert_frame_equal(rows_of(table), SURVEY)


@pytest.mark.parametrize("kind", ["stata 10", "stata 14", "sas transport 5", "spss", "arff"])
def test_a_file_that_was_cut_short_is_refused_by_its_format(kind):
    WRITERS[kind]("written")
    with pytest.raises(DataError, match=f"(?i)cannot be read as {kind.split()[0]}"):
        read(Path("written").read_bytes()[:75])


def test_a_damaged_sas_data_set_is_refused_by_its_format():
    with pytest.raises(DataError, match="cannot be read as SAS"):
        read(bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011"))


def test_value_labels_are_read_as_pandas_reads_them():
    coded = pd.DataFrame({"sex": [1, 2, 9], "zip": [1.0, 2.0, np.nan], "job": ["a", "?", "b"]})
    labels = {"sex": {1: "F", 2: "M"}}
    coded.to_stata("d.dta", write_index=False, value_labels=labels)
    pyreadstat.write_sav(coded, "d.sav", variable_value_labels=labels)
    for path, theirs in (("d.dta", pd.read_stata), ("d.sav", pd.read_spss)):
        assert_frame_equal(rows_of(TableFile(path)), theirs(path))
        adjusted = rows_of(TableFile(path, ReadSpec(text=["zip"], missing=["?"]))).fillna({"zip": "", "job": ""})
        assert (adjusted.zip.tolist(), adjusted.job.tolist()) == (["1", "2", ""], ["a", "", "b"])
