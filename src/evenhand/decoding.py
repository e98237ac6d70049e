"""Which encoding a user's text file is in."""

import chardet

WITH_BYTE_ORDER_MARK = ["utf-8-sig", "utf-16", "utf-32"]
_UNICODE = [*WITH_BYTE_ORDER_MARK, "ascii", "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
# Allowed more code pages, such as cp1250, chardet takes ordinary Western European text for one of them.
_CODE_PAGES = ["cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"]
_CODE_PAGES += ["cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004"]


def encoding_of(sample: bytes) -> str | None:
    """The name of the Python codec that reads these bytes, or None if they are not text."""
    return chardet.detect(sample, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False)["encoding"]
