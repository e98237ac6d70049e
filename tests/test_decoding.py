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


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["mężczyzna", "kobieta", "wyższe", "średnie", "pełny etat", "własne"]),
        ("cp1250", ["muž", "žena", "střední", "vysokoškolské"]),
        ("cp1252", ["Peña", "Muñoz"]),
        ("cp1252", ["José"]),
        ("cp1252", ["señor", "niño", "Núñez", "Ibáñez", "Málaga"]),
        ("cp1252", ["célibataire", "crème", "ménage"]),
        ("cp1252", ["£5", "£10"]),
        ("cp1253", ["άνδρας", "γυναίκα", "Αθήνα"]),
        ("utf-16-le", ["≥50", "≤49", "पुरुष"]),
    ],
)
@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_few_words_among_many_plain_cells_are_read_rightly(loans, encoding, words, separator):
    text = loans[:300].assign(note=(words * 300)[:300]).to_csv(index=False, sep=separator)
    content = text.encode(encoding)
    assert content.decode(encoding_of(content)) == text
