import pytest

from evenhand.decoding import encoding_of

TEXT = "name,city\nJosé,Málaga\nJürgen,Köln\n"
UTF_FORMS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", [*UTF_FORMS, "cp1252"])
@pytest.mark.parametrize("text", [TEXT, "a,b\n" + "12,345\n" * 50, ""], ids=["accents", "digits", "empty"])
def test_the_named_codec_gives_the_text_back(text, encoding):
    content = text.encode(encoding)
    assert content.decode(encoding_of(content)) == text


@pytest.mark.parametrize("content", [bytes(range(256)), bytes(range(32)) * 4, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"])
def test_binary_content_has_no_encoding(content):
    assert encoding_of(content) is None
