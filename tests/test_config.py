from typing import Any, Literal

import pytest
from pydantic import Field

from unswayed.config import Strict, parse, read_yaml
from unswayed.errors import InputError


class Settings(Strict):
    name: str
    engine: Literal["torch", "vllm"] = "torch"
    sizes: tuple[int, ...] = ()
    labels: dict[str, tuple[str, ...]] | None = None
    rate: float = 0
    strict: bool = True
    template: str | Literal[False] = ""
    arguments: dict[str, Any] = Field(default_factory=dict)


def read(folder, text):
    (folder / "s.yaml").write_text(text)
    return read_yaml(folder / "s.yaml")


def test_words_and_dates_stay_text(tmp_path):
    assert read(tmp_path, "[No, off, 2024-07-26, TRUE, 3]") == ["No", "off", "2024-07-26", True, 3]


@pytest.mark.parametrize(
    "word", ["1.10", "007", "1e3", "1.0e+3", "0x1F", "1_000", "12:30", "+1", ".5", ".inf", "True", "7", "1.1"]
)
def test_a_key_that_is_text_keeps_its_spelling(word, tmp_path):
    settings = parse(Settings, read(tmp_path, f"name: {word}\nlabels:\n  {word}:\n  - {word}\n"), "here")
    assert (settings.name, settings.labels) == (word, {word: (word,)})


def test_other_keys_take_plain_values_however_they_are_spelt(tmp_path):
    text = "{name: x, sizes: [1_000, 0x1F], rate: 0.50, strict: False, template: FALSE, arguments: %s}"
    settings = parse(Settings, read(tmp_path, text % "{a: [0.90, True], b: {+1: 0x10}}"), "here")
    found = settings.sizes, settings.rate, settings.strict, settings.template, settings.arguments
    assert repr(found) == "((1000, 31), 0.5, False, False, {'a': [0.9, True], 'b': {1: 16}})"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"a: 1\nb: !!{tag} maybe", f"line 2.*'maybe' is no valid {tag}")
            for tag in ("bool", "int", "timestamp")
        ),
        ("a: !!set [1]", "line 1.*broken YAML"),
        ("a: !!map [1]", "line 1.*broken YAML"),
        ("a: 1\nb: [2\n", "line 3.*broken YAML.*from line 2"),
        ("a: 1\na: 2\n", "line 2.*'a' is given twice"),
        ("[" * 40 + "]" * 40, "more than 32 levels"),
        ("&loop [*loop]", "more than 100,000 values"),
    ],
)
def test_bad_yaml_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=f"s.yaml.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "the key 'name' is missing"),
        ({"nmae": "x"}, "unknown key 'nmae'. Did you mean 'name'"),
        ({"name": "x", "engine": "vlm"}, "engine: unknown value 'vlm'. Did you mean 'vllm'"),
        ({"name": "x", "sizes": 3}, "sizes: expected a list, found 3"),
        ({"name": "x", "sizes": [1, "two"]}, "sizes entry 2: should be a valid integer"),
        ("x", "expected keys with values"),
    ],
)
def test_bad_settings_name_the_key(data, message):
    with pytest.raises(InputError, match=f"^here: {message}"):
        parse(Settings, data, "here")


def test_a_leading_zero_is_no_octal_and_a_thousands_point_is_refused(tmp_path):
    assert parse(Settings, read(tmp_path, "{name: 1:30, sizes: [010]}"), "s") == Settings(
        name="1:30", sizes=(10,)
    )
    assert parse(Settings, read(tmp_path, "{name: a, rate: 1.000}"), "s").rate == 1
    with pytest.raises(InputError, match=r"1\.000"):
        parse(Settings, read(tmp_path, "{name: a, sizes: [1.000]}"), "s")
