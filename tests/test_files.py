import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unswayed.errors import InputError
from unswayed.files import read_noted_text, read_text

WESTERN = [
    "message,verdict\nhello,ok\n",
    "message,verdict\né,ok\n",
    "message,verdict\nIt’s naïve to pay 5 € – really,ok\n",
    "description: it’s\n",
    "a,b\n" * 5000 + "café\n",
]
UNICODE = [
    *WESTERN,
    "",
    "ok\n",
    "é\n",
    "naïve – 5 €\n",
    "x ~{abcd~} +AGE- \x1b$B12\x1b(B\n",
    "# coding: latin-1\nname: é\n",
    "a\x00b,é and some more words\n",
    "你好\n",
    "name: 豢狡掸隶豢狡\n",
    "привет 🙂\n",
    "Ã© is mojibake\n",
    "¯\\_(ツ)_/¯ ░▒▓ ™®©\n",
    "a\x1b[0m\n",
]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, encoding) for text in WESTERN for encoding in ("cp1252", "utf-16-le", "utf-16-be")]
    + [(text, encoding) for text in UNICODE for encoding in ("utf-8", "utf-8-sig", "utf-16")],
    ids=lambda value: value[-12:],
)
def test_text_survives_its_encoding(text, encoding, tmp_path):
    (tmp_path / "f").write_text(text, encoding, newline="\r\n")
    assert read_text(tmp_path / "f", max_bytes=10**6) == text


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")))
def test_utf8_is_never_taken_for_anything_else(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_bytes(f"name: {text}".encode())
    assert read_noted_text(file, max_bytes=10**6) == (f"name: {text}", [])


@pytest.mark.parametrize(
    ("encoding", "named", "words"),
    [
        ("cp1250", "Windows-1250", "Dziękuję za książkę"),
        ("cp1251", "Windows-1251", "Спасибо за помощь"),
        ("gbk", "GB18030", "谢谢你的帮助"),
        ("shift_jis", "CP932", "荷物がまだ届きません"),
        ("utf-16", "UTF-16", "Déjà vu"),
    ],
)
def test_another_encoding_is_read_and_named(encoding, named, words, tmp_path, caplog):
    (tmp_path / "f").write_text(text := f"message,verdict\n{words},ok\n", encoding)
    assert read_text(tmp_path / "f", max_bytes=10**6) == text
    assert f"read as {named}, in which line 2 has '{words},ok'" in caplog.text


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "stray"),
    [("utf-8", b"\xe9"), ("utf-8-sig", b"\xe9"), ("cp1252", b"\x81"), ("utf-16", b"\x00\xdc")],
)
def test_a_stated_encoding_must_read_every_byte(encoding, stray, newline, tmp_path):
    (file := tmp_path / "f").write_text("é\nà\ncaf", encoding, newline=newline)
    assert read_noted_text(file, max_bytes=99, encoding=encoding) == ("é\nà\ncaf", [])
    file.write_bytes(file.read_bytes() + stray)
    with pytest.raises(InputError, match="line 3 has 'caf\ufffd'"):
        read_noted_text(file, max_bytes=99, encoding=encoding)


def test_a_replacement_character_of_the_files_own_is_not_blamed(tmp_path):
    (file := tmp_path / "f").write_bytes("\ufffd\n".encode() + b"\xe9")
    with pytest.raises(InputError, match="line 2"):
        read_noted_text(file, max_bytes=99, encoding="utf-8")


def test_an_unknown_encoding_is_refused(tmp_path):
    (file := tmp_path / "f").write_text("ok")
    with pytest.raises(InputError, match="unknown encoding 'nope'"):
        read_noted_text(file, max_bytes=99, encoding="nope")


def test_a_packed_file_is_bounded_by_what_it_unpacks_to(tmp_path):
    (file := tmp_path / "f.gz").write_bytes(packed := gzip.compress(b"x" * 1000))
    assert read_text(file, max_bytes=1000) == "x" * 1000
    with pytest.raises(InputError, match="unpacks to more than the limit of 999 bytes"):
        read_text(file, max_bytes=999)
    for damaged in (packed[:-9], b"plain text"):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match="not a readable gzip file"):
            read_text(file, max_bytes=1000)


@pytest.mark.parametrize(
    ("name", "message"),
    [("row.csv", "no such file. Did you mean 'rows.csv'"), (".", "is a folder"), ("rows.csv", "limit is 3")],
)
def test_a_path_that_cannot_be_read_is_explained(name, message, tmp_path):
    (tmp_path / "rows.csv").write_text("four")
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / name, max_bytes=3)
