"""Finding a text file's encoding. Everything after this step reads UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator

from evenhand.errors import DataError
from evenhand.tables.files.options import setting
from evenhand.tables.files.storage import Derived, Stored

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark begins it
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LEGACY = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5", "euc_jp"]
_BINARY = re.compile(rb"%PDF-|\x89PNG|\x80[\x02-\x05]|\x93NUMPY|ARROW1|SQLite format|\x89HDF|.{257}ustar[\0 ]", re.S)


def as_utf8(file: Stored, encoding: str | None, notes: list[str]) -> Stored:
    head = file.read(0, 4096)
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), encoding) or _wide(head)
    if not (encoding and codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))):
        _refuse_binary(file, head)
    if encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        offset = _first_invalid(file)
        if offset is None:
            return file
        if encoding:
            raise _undecodable(file, encoding, offset)
        encoding = _guess(file, offset, notes)
    return Derived(file, _recode, encoding)


def _wide(head: bytes) -> str | None:
    """UTF-16 without a mark, told by the zero in every other byte."""
    even = head[::2].count(0)
    odd = head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _refuse_binary(file: Stored, head: bytes) -> None:
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x19]", head))
    if _BINARY.match(head) or controls > len(head) / 50 or head.count(0) > len(head) / 2:
        raise DataError(f"{file.name} is a binary file, not a table. Save it as CSV, Parquet, Excel or JSON Lines.")


def _first_invalid(file: Stored) -> int | None:
    pending = b""
    offset = 0
    for block in file.blocks():
        data = pending + block
        try:
            used = len(data) if data.isascii() else codecs.utf_8_decode(data, "strict", False)[1]
        except UnicodeDecodeError as error:
            return offset + error.start
        pending = data[used:]
        offset = offset + used
    return offset if pending else None


def _guess(file: Stored, offset: int, notes: list[str]) -> str:
    sample = file.read(max(0, offset - 4096), 1 << 18)
    cells = [cell for cell in re.split(rb"[,;\t\r\n\"]", sample) if not cell.isascii()]
    as_is = [cell.decode("utf-8", "replace") for cell in cells]
    if sum("\ufffd" not in cell for cell in as_is) > len(cells) / 2:
        raise DataError(
            f"{file.name} is UTF-8 except on line {file.line_at(offset)}, as when two exports are joined. "
            "Save all of it as UTF-8."
        )
    # Western text has an accent here and there among plain letters, where statistical detection does badly.
    dense = sum(bool(re.search(rb"[\x80-\xff]{4}|^[\x80-\xff]{2,}$|[\x81\x8d\x8f\x90\x9d]", cell)) for cell in cells)
    # These bytes are symbols or capitals in cp1252, so inside a word they are another encoding's letters.
    foreign = re.search(rb"[a-z\xe0-\xff]([\x87\x88\x8a\x8e\x9f]|[\xa3\xa5\xa7\xb1\xb3\xb9\xbe\xbf][a-z])", sample)
    encoding = "cp1252"
    if dense > len(cells) / 10 or foreign:
        from charset_normalizer import from_bytes

        best = from_bytes(b" ".join(dict.fromkeys(cells)), cp_isolation=_LEGACY).best()
        if best is None or best.coherence < 0.5:
            raise _undecodable(file, "UTF-8", offset, best.encoding if best else "cp1252")
        encoding = best.encoding
    notes.append(
        f"The file is not UTF-8 and was read as {encoding}, which gives {cells[0].decode(encoding, 'replace')[:40]!r}. "
        f"If that is wrong, {setting('encoding')}."
    )
    return encoding


def _recode(file: Stored, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    offset = 0
    try:
        for block in file.blocks():
            yield decoder.decode(block).encode()
            offset += len(block)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise _undecodable(file, encoding, offset + getattr(error, "start", 0)) from None


def _undecodable(file: Stored, encoding: str, offset: int, likely: str = "cp1252") -> DataError:
    example = f'encoding = "{"utf-8" if likely == encoding else likely}"'
    return DataError(
        f"{file.name}, line {file.line_at(offset)} is not {encoding} text. "
        f"Save the file as UTF-8, or name its encoding: for example, {setting(example)}."
    )
