"""Which encoding a user's text file is in."""

import re

import chardet

WITH_BYTE_ORDER_MARK = ["utf-8-sig", "utf-16", "utf-32"]
_UNICODE = [*WITH_BYTE_ORDER_MARK, "ascii", "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
_CODE_PAGES = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"]
_ALL = [*_UNICODE, *_CODE_PAGES, "cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004"]
_WEIGHTS: dict[str | None, int] = {"cp1252": 2}  # a few Western words fit other code pages about as well
_CONTEXT_CELLS = 32


def encoding_of(text: bytes) -> str | None:
    """The name of the Python codec that reads these bytes, or None if they are not text."""
    guesses = chardet.detect_all(_sample(text), ignore_threshold=True, include_encodings=_ALL, compat_names=False)
    return max(guesses, key=lambda guess: guess["confidence"] * _WEIGHTS.get(guess["encoding"], 1))["encoding"]


def _sample(text: bytes) -> bytes:
    """The first cells, and each distinct one that is not plain ASCII. Numbers and repeats would drown the language."""
    if b"\0" in text:  # UTF-16 and UTF-32 cannot be cut at single bytes
        return text
    cells = re.split(rb'(?<=[,;\t\n"])', text)
    telling = dict.fromkeys(cell for cell in cells[_CONTEXT_CELLS:] if not cell.isascii())
    return b"".join([*cells[:_CONTEXT_CELLS], *telling])
