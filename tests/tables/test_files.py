import bz2
import datetime
import errno
import gc
import gzip
import io
import lzma
import pickle
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from evenhand.config import ReadSpec, load_config
from evenhand.errors import ConfigError, DataError
from evenhand.tables.dataset import open_dataset
from evenhand.tables.files import limits
from evenhand.tables.files.table import TableFile

CLEAN = """\
sex,age,job,balance,owner,debt
Male,39,clerk,1200.5,True,
Female,50,"cook, head",-3.25,False,7
Female,28,nurse,0.5,True,12
Male,41,clerk,18.0,False,3
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
FRAME = pd.read_csv(io.StringIO(CLEAN))
JSON_LINES = FRAME.to_json(orient="records", lines=True)


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    def read(content, expect=(), **options):
        table = TableFile(write(content), ReadSpec(**options), expect)
        return pd.concat(map(table.read, range(table.partitions)), ignore_index=True)

    return read


@pytest.fixture
def notes(write):
    return lambda content: " ".join(TableFile(write(content)).notes)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(text):
    member = tarfile.TarInfo("a.csv")
    member.size = len(text.encode())
    return member.tobuf() + text.encode()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def column(*cells, separator=";"):
    return f"key{separator}x\n" + "".join(f"k{separator}{cell}\n" for cell in cells)


CELLS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]
SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "ctrl-z at the end": CLEAN + "\x1a\x1a\x1a",
    "tabs": FRAME.to_csv(sep="\t", index=False),
    "pipes": FRAME.to_csv(sep="|", index=False),
    "decimal comma": FRAME.to_csv(sep=";", decimal=",", index=False),
    "sep line": "sep=;\n" + FRAME.to_csv(sep=";", index=False),
    "all quoted": FRAME.to_csv(quoting=1, index=False),
    "padded": CLEAN.replace(",", ", ").replace("cook,  ", "cook, ").replace("nurse", "nurse\xa0\0"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "title": "Loans,,,,,\n,,,,,\n" + CLEAN,
    "metadata": "# Exported: 2019-03-12\nSource,core\n\n" + CLEAN,
    "group names": "Person,,,Money,,\n" + CLEAN,
    "units": HEADER + ",years,,EUR,,-\n" + BODY,
    "blank rows": HEADER + "\n   \n,,,,,\n" + BODY + ",,,,,\n,,\n\n",
    "empty edges": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "rows end in a separator": HEADER + BODY.replace("\n", ",\n"),
    "header ends in a separator": HEADER.replace("\n", ",\n") + BODY,
    "repeated header": HEADER + ROWS[0] + "\ufeff" + HEADER + "".join(ROWS[1:]),
    "totals and footer": CLEAN + "Total,158,,1215.75,,22\n\n(4 rows)\n",
    "totals above bare separators": CLEAN + "Total,158,,,,\n" + ",,,,,\n" * 500,
    "code fence": f"```csv\n{CLEAN}```\n",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "utf-32 without a mark": CLEAN.encode("utf-32-le"),
    "gz": gzip.compress(CLEAN.encode()),
    "gz padded with zeros": gzip.compress(CLEAN.encode()) + bytes(512),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped({"a.csv": CLEAN, "__MACOSX/._a.csv": "x", "README.md": "x"}),
    "jsonl": JSON_LINES,
    "jsonl files joined": JSON_LINES.replace("}\n", "}", 2),
    "parquet": FRAME.set_axis([9, 3, 5, 1]).to_parquet(),
    "excel": workbook(About=[["Loans"]], Data=[["Report"], [], *CELLS, ["Total", 158]]),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("expect", [(), ("sex", "agee")])
def test_ordinary_files_give_the_clean_frame(read, form, expect):
    assert_frame_equal(read(SAME[form], expect), FRAME)


def test_decisions_are_noted(notes):
    assert notes(CLEAN) == ""
    noted = notes("Loans\n" + CLEAN.replace("39", "?") + "male,1,a,1,True,1\nTotal,1,,,,\n")
    for fact in ("line 2", "totals row", "'?'", "'Male' and 'male'"):
        assert fact in noted
    assert "stays text" in notes(column("(1)", "(1)"))


def test_spellings_are_not_compared_in_free_text(notes):
    assert notes(column("Male", "male", *(f"name {i}" for i in range(500)))) == ""


@pytest.mark.parametrize(
    "content",
    [
        "x\n1\n2\n",
        "full name\nAda Lovelace\nAlan Turing\n",
        ",x\n0,a\n1,b\n",
        "0,1\n5,6\n7,8\n",
        "a,b\n1,\n2,\n",
        "a,b\nTrue,1\n,2\nfalse,3\n",
        "a,b\n1.234,+1\n2.345,-2\n",
        "a,b\n1e3,inf\n.5,1\n",
        "a,b\n2024-01-02,01/02/2024\n2024-01-03,02/02/2024\n",
        "a,b\n5'10\",x;y\n6'1\",y;z\n",
        'a,b\n1,"x\nTotal,3"\n',
        'a,b\n1,"say, ""hi"""\n',
        "rating,n\ngood,1\naverage,2\n",
        "kind,n\nTotal,1\nPartial,2\nTotal,3\n",
        "a,b\n(1),1\n(2),2\n",
        "a b\n1 x\n2 y\n",
        "BMI,name\n21,café\n22,b\n",
    ],
)
def test_clean_files_equal_pandas(read, content):
    assert_frame_equal(read(content), pd.read_csv(io.StringIO(content), sep=" " if content[1] == " " else ","))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["NA", "None", "EU"], ["NA", "None", "EU"]),
        (["02134", "10001"], ["02134", "10001"]),
        (["1", "9223372036854775808"], ["1", "9223372036854775808"]),
        (["1", "-9223372036854775809"], ["1", "-9223372036854775809"]),
        (["9223372036854775807"], [2**63 - 1]),
        (["1", "NA", "?", "null", "n/a"], [1.0, *[np.nan] * 4]),
        (["(5)", "5-", "\u22125", "5"], [-5, -5, -5, 5]),
        (["1-", "1-"], [-1, -1]),
        (["1.234,5", "1.234"], [1234.5, 1234.0]),
        (["1\xa0234", "1'234"], [1234, 1234]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["e\u0301", "\xe9"], ["\xe9", "\xe9"]),
    ],
)
def test_cells(read, cells, values):
    assert_frame_equal(read(column(*cells))[["x"]], pd.DataFrame({"x": values}))


def test_options(read):
    assert read(column("1.234", "5"), decimal=",").x.tolist() == [1234, 5]
    assert read(column("1,234", "5"), decimal=",").x.tolist() == [1.234, 5]
    assert read("x;y\n1.234;0,5\n").x.tolist() == [1234]
    assert read(column("1", "2", "3+"), text=("x",)).x.tolist() == ["1", "2", "3+"]
    assert read(column("1", "-999", "tbc"), missing=("-999", "tbc")).x.isna().tolist() == [False, True, True]
    assert list(read("land,2019\nPeru,5\n", header_row=1)) == ["land", "2019"]
    assert list(read("a:b\n1:2\n", separator=":")) == ["a", "b"]
    assert read(column("Иван").encode("cp1251"), encoding="cp1251").x.tolist() == ["Иван"]
    assert read(workbook(A=CELLS, B=CELLS[:2]), sheet="B").shape == (1, 6)
    assert_frame_equal(read("a,b,c,d,e,f\n" + CLEAN, expect=["sex", "age"]), FRAME)


@pytest.mark.parametrize("bad", [{"separator": ";;"}, {"decimal": "x"}, {"header_row": 0}, {"encoding": "utf-9"}])
def test_bad_options(bad):
    with pytest.raises(ConfigError, match=next(iter(bad))):
        load_config(read=bad)


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1252", ["Größe", "café"]),
        ("cp1252", ["España", "Málaga", "técnico"]),
        ("cp1251", ["мужской", "женский", "Москва", "инженер"]),
        ("cp932", ["男性", "女性", "東京都", "会社員", "パート"]),
    ],
)
def test_a_code_page_is_detected_and_noted(read, notes, encoding, cells):
    content = column(*cells).encode(encoding)
    assert read(content).x.tolist() == cells
    assert f"read as {encoding}, which gives {cells[0]!r}" in notes(content)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [-1, 0, 1])
def test_the_first_accent_may_come_late_and_at_the_edge_of_a_block(read, encoding, offset):
    above = column(*["clerk"] * 30_000)
    filler = "a" * (-len(above + "k;\nk;caf") % limits.ENCODING_BLOCK_BYTES + offset)
    content = above + f"k;{filler}\nk;café\nk;Größe\n"
    assert read(content.encode(encoding)).x.tolist()[-2:] == ["café", "Größe"]


def test_a_code_page_is_detected_below_many_plain_rows(read):
    cells = ["clerk"] * 30_000 + ["работает главным бухгалтером", "живёт в собственной квартире"] * 20
    assert read(column(*cells).encode("cp1251")).x.tolist() == cells


@pytest.mark.parametrize("control", ["\x01", "\x0c", "\x1b"])
def test_a_stray_control_character_brings_no_note_on_the_encoding(notes, control):
    assert notes(CLEAN.replace("nurse", f"nu{control}rse")) == ""


def test_colour_codes_do_not_make_a_file_binary(read):
    cells = ["\x1b[1mno\x1b[0m"] * 5
    assert read(column(*cells)).x.tolist() == cells


def test_the_unit_separator_needs_no_encoding(read):
    assert_frame_equal(read(FRAME.to_csv(sep="\x1f", index=False), separator="\x1f"), FRAME)


def test_braces_in_a_json_string_do_not_end_the_object(read):
    assert read('{"a": "x}{", "b": "}{\\"y"}\n').to_numpy().tolist() == [["x}{", '}{"y']]


def test_a_byte_order_mark_overrides_the_named_encoding(read):
    assert read(column("café").encode("utf-16"), encoding="cp1252").x.tolist() == ["café"]


@pytest.mark.parametrize(("encoding", "text"), [("iso8859_2", "średnie"), ("mac_roman", "café")])
def test_an_undetected_code_page_is_shown_in_a_note_and_can_be_named(read, notes, encoding, text):
    content = column(text).encode(encoding)
    assert f"which gives {read(content).x[0]!r}. If that is wrong, set encoding" in notes(content)
    assert read(content, encoding=encoding).x.tolist() == [text]


def test_a_wrongly_named_encoding_is_refused_at_its_line(read):
    with pytest.raises(DataError, match="line 3 is not utf-8"):
        read(column("a", "café", "b").encode("cp1252"), encoding="utf-8")
    with pytest.raises(DataError, match="line 1 is not utf-16"):
        read(CLEAN.encode("utf-16-le"), encoding="utf-16")


def test_text_full_of_control_characters_needs_its_encoding_named(read):
    content = CLEAN.replace(",", "\x01")
    with pytest.raises(DataError, match="control characters, set encoding"):
        read(content)
    assert list(read(content, encoding="utf-8", separator="\x01")) == list(FRAME)


def test_excel_dates_and_failed_formulas(read, notes):
    content = workbook(A=[["day", "n"], [datetime.date(2024, 1, 2), 1], [datetime.date(2024, 1, 3), "#DIV/0!"]])
    assert read(content).day.tolist() == ["2024-01-02", "2024-01-03"]
    assert "#DIV/0! in cell B3" in notes(content)


REFUSED = {
    "dirty cell": (CLEAN.replace("28", "about 28"), r"line 4: column 'age'.*'about 28'.*missing = .*text = "),
    "dirty json": ('{"a":1}\n{"a":2}\n{"a":"x"}\n', "line 3: column 'a'"),
    "ambiguous point": (column("5", "1.234"), r"line 3: '1.234'.*decimal = "),
    "ambiguous comma": (column("1,234"), r"line 2: '1,234'.*decimal = "),
    "two marks": (column("1.5", "2.5", "3,5"), "line 4: '3,5'"),
    "long row": (CLEAN.replace("nurse", "nurse,night"), "line 4 has 7 cells, but the header has 6"),
    "cut short": (CLEAN + "Male,4", "line 6 has 2 cells"),
    "short header": (CLEAN.replace(",debt", ""), "line 2 has 6 cells, but the header has 5"),
    "open quote": (CLEAN.replace("nurse", '"nurse'), "line 4 opens a quote"),
    "quote that swallows a row": ('a,b\n1,"x\n2,"y"\n3,z\n', "line 2 opens a quote"),
    "keys that differ in padding": ('{"age": 1, "age ": 2}\n', "two columns named 'age'"),
    "no header": (BODY, "line 1 looks like data.*set names = "),
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header only": (HEADER, "no rows"),
    "empty parquet": (FRAME[:0].to_parquet(), "no rows"),
    "cut parquet": (FRAME.to_parquet()[:-20], "Parquet"),
    "binary": (bytes(range(256)) * 4, "binary"),
    "tar": (tarred(column(*["café"] * 1000)), "binary"),
    "pickle": (pickle.dumps(FRAME), "binary"),
    "web page": ("<!DOCTYPE html>\n<p>Sign in, please</p>\n", "web page"),
    "cut gzip": (SAME["gz"][:-12], "cannot be unpacked"),
    "two tables": (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "'a.csv', 'b.csv'"),
    "two sheets": (workbook(A=CELLS, B=CELLS), 'sheet = "A"'),
    "two encodings": (column(*["é"] * 300_000).encode() + b"k;\xe9\n", "line 300002 is not utf-8"),
    "half a character": ('{"a": "x\\ud83d"}\n', "half a character"),
    "json without keys": ("{}\n", "no rows"),
    "json in a code fence": (f"```json\n{JSON_LINES}```\n", "line 1 is not one JSON object"),
    "json array": ('[{"a": 1}]', "line 1 is not one JSON object"),
    "nested json": ('{"a": 1}\n{"a": 2, "b": [1]}\n', "line 2: 'b' holds a list"),
    "one huge cell": ("x" * 200_000, "too long"),
    "too wide": (",".join(f"c{i}" for i in range(10_001)) + "\n", "limit is 10,000"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_refusals_name_the_cause(read, fault):
    content, message = REFUSED[fault]
    with pytest.raises(DataError, match=message):
        read(content)


def test_paths(write, tmp_path):
    write(CLEAN, "holdout.csv")
    with pytest.raises(DataError, match=r"Did you mean .*holdout\.csv"):
        TableFile(tmp_path / "holdot.csv")
    with pytest.raises(DataError, match="folder"):
        TableFile(tmp_path)


@pytest.mark.parametrize(
    ("small", "content"),
    [
        ({"UNPACKED_BYTES": 50}, SAME["gz"]),
        ({"EXCEL_UNPACKED_BYTES": 50}, SAME["excel"]),
        ({"EXCEL_CELLS": 10}, SAME["excel"]),
        ({"LINE_BYTES": 200, "PARTITION_BYTES": 100}, CLEAN + "x" * 500 + "\n" + BODY),
    ],
    ids=["archive", "workbook", "sheet", "line"],
)
def test_limits(read, monkeypatch, small, content):
    for name, value in small.items():
        monkeypatch.setattr(limits, name, value)
    with pytest.raises(DataError, match="limit"):
        read(content)


def test_a_working_copy_lasts_as_long_as_its_table(write, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    table = TableFile(write(SAME["gz"]))
    assert len(list(tmp_path.glob("evenhand-*"))) == 1
    del table
    gc.collect()
    assert not list(tmp_path.glob("evenhand-*"))


def test_a_full_disk_is_not_blamed_on_the_archive(write, monkeypatch):
    path = write(SAME["gz"])
    real_open = Path.open

    def open_on_full_disk(self, mode="r", **options):
        if "w" in mode:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(self, mode, **options)

    monkeypatch.setattr(Path, "open", open_on_full_disk)
    with pytest.raises(DataError, match=r"No space left on device\. Set TMPDIR"):
        TableFile(path)


def assert_partitioned(path, expected):
    table = pickle.loads(pickle.dumps(TableFile(path)))
    gc.collect()  # the original's temporary files go, as if this copy were on another machine
    parts = [table.read(i) for i in reversed(range(table.partitions))][::-1]
    assert len(parts) > 2
    assert all(part.dtypes.equals(expected.dtypes) for part in parts)
    assert_frame_equal(pd.concat(parts, ignore_index=True), expected)
    assert_frame_equal(open_dataset(path, ReadSpec(), whole=True).frame, expected)


@pytest.mark.parametrize("size", [31, 64, 101])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_partitions_share_types_and_respect_quotes(write, monkeypatch, size, pack):
    monkeypatch.setattr(limits, "PARTITION_BYTES", size)
    text = "a,b,c,d\r\n" + '1,2,"x\n1,2,""y""\nz",\r\n3,4,5\'10",\r\n' * 15 + ",2.5,w,late\r\n"
    assert_partitioned(write(pack(text.encode())), pd.read_csv(io.StringIO(text)))


def test_a_faulty_cell_is_placed_in_a_late_partition(read, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_BYTES", 64)
    with pytest.raises(DataError, match="line 102: column 'x'"):
        read(column(*range(100), "ten", 11).replace("\n", "\r\n"))


def test_json_partitions_share_late_keys(write, monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_BYTES", 40)
    path = write('{"a": 1}\n' * 20 + '{"day": "2024-01-02", "a": "NA"}\n')
    assert_partitioned(path, pd.DataFrame({"a": [1] * 20 + [np.nan], "day": [None] * 20 + ["2024-01-02"]}))


@pytest.mark.parametrize("group", [3, 100])
def test_parquet_partitions_keep_dtypes(write, monkeypatch, group):
    monkeypatch.setattr(limits, "PARTITION_ROWS", 4)
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["b"] * 49 + ["a"], categories=["c", "b", "a"], ordered=True),
            "n": pd.array([1] * 49 + [None], dtype="Int32"),
            "gap": pd.Series([1] * 49 + [None], dtype=object),
        }
    )
    assert_partitioned(write(frame.to_parquet(row_group_size=group)), frame.astype({"gap": float}))


def test_parquet_options(read):
    content = pd.DataFrame({"zip": pd.array([1, None], dtype="Int64"), "job": ["?", "cook"]}).to_parquet()
    expected = pd.DataFrame({"zip": ["1", None], "job": [None, "cook"]})
    assert_frame_equal(read(content, text=("zip",), missing=("?",)), expected)
