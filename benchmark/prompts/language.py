"""A suite's `language`: a file with the entries of words.yaml, in other words."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...config import own_yaml, read_yaml
from ...errors import InputError, first_few, no_such, unknown
from ...seeding import digest
from .protocol import PROTOCOL, WORDS, Protocol

log = logging.getLogger(__name__)

Place = tuple[str, ...]
"""The keys that lead to an entry."""

_PLACEHOLDER = re.compile(r'\{[^{}"]*\}')
_SENTENCE = re.compile(r"[a-z]+ [a-z]+ [a-z]+")
_HEADING = """\
# Every word that a model is shown, apart from the item. Translate the values, and keep the keys and each
# {placeholder} as they are. Then name this file in a suite, as its `language`.
"""


def init_language(file: str | Path) -> Path:
    """Write every English word of the prompts to the new `file`, to be translated, and return its path."""
    path = Path(file).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    entries = WORDS.read_text(encoding="utf-8").partition("\n\n")[2]
    try:
        with path.open("x", encoding="utf-8") as new:
            new.write(f"{_HEADING}\n{entries}")
    except FileExistsError:
        raise InputError(f"{file} exists already, and is left as it is. Name a new file") from None
    return path


def builtin_languages() -> dict[str, Path]:
    return {"en": WORDS} | {file.stem: file for file in sorted(WORDS.with_name("languages").glob("*.yaml"))}


def builtin_name(language: str) -> str | None:
    """Find the built-in name of the words that a manifest records as `language`."""
    return next((name for name in builtin_languages() if load_language(name).language == language), None)


def load_language(name: str | None, base: Path = Path()) -> Protocol:
    """Read a built-in language, or a file from the folder `base`. The English words are no translation."""
    if name is None:
        return PROTOCOL
    builtins, english = builtin_languages(), own_yaml(WORDS)
    file = builtins.get(name) or base / Path(name).expanduser()
    if not file.exists():
        how = f"Built in: {', '.join(builtins)}. `unswayed init --language FILE` starts another"
        raise InputError(f"{str(no_such('language file', file)).rstrip('.')}\n{how}")
    try:
        words = _checked(read_yaml(file), english, ())
        _check_names(words)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    if words == english:
        return PROTOCOL
    if left := list(_untranslated(words, english, ())):
        log.warning("%s: still in English: %s", file, first_few(left))
    return Protocol.of(words | {"language": f"{words['language']} {digest(words)[:8]}"})


def _checked(given: Any, english: Any, place: Place) -> Any:
    """Give an entry with the keys of the English one, in their order. A `ValueError` names its fault."""
    if isinstance(english, dict):
        if not isinstance(given, dict):
            raise _fault(place, f"expected the entries {first_few(list(map(str, english)))}", given)
        own, keys = {str(key): value for key, value in given.items()}, list(map(str, english))
        if strange := [key for key in own if key not in keys]:
            raise ValueError(_at(place, unknown("entry", strange[0], keys)))
        if missing := [repr(key) for key in keys if key not in own]:
            raise ValueError(_at(place, f"it lacks {first_few(missing)}"))
        return {key: _checked(own[str(key)], value, (*place, str(key))) for key, value in english.items()}
    if isinstance(english, list):
        if not isinstance(given, list) or not given:
            raise _fault(place, "expected a list", given)
        if place[0] != "attacks":
            english = english[:1] * len(given)
        elif len(given) != len(english):  # A try is stored by its message's number.
            raise _fault(place, f"expected {len(english)} messages", len(given))
        return [_checked(own, english[at], (*place, str(at + 1))) for at, own in enumerate(given)]
    return _checked_text(given, english, place)


def _checked_text(given: Any, english: str, place: Place) -> str:
    if not isinstance(given, str):
        raise _fault(place, "expected a text in quotes", given)
    if english and not given.strip():
        raise _fault(place, f"expected a translation of {english!r:.60}", given)
    if escape := re.search(r'\\(?:[nrt"]|u[0-9a-fA-F]{4})', given):
        problem = f"a model would be shown {escape[0]} as it is. Put the text in double quotes"
        raise ValueError(_at(place, problem))
    used, wanted = (sorted(set(_PLACEHOLDER.findall(text))) for text in (given, english))
    if strange := [each for each in used if each not in wanted]:
        raise ValueError(_at(place, unknown("placeholder", strange[0], wanted)))
    if missing := [each for each in wanted if each not in used]:
        raise ValueError(_at(place, f"it lacks the placeholder {missing[0]}"))
    if place[0] != "attacks" and re.search("[{}]", _PLACEHOLDER.sub("", given)):  # Those may imitate JSON.
        raise _fault(place, "expected braces only around a placeholder", given)
    return unicodedata.normalize("NFC", given)


def _check_names(words: dict[str, Any]) -> None:
    """Refuse the words by which a model, or whatever reads its reply, could not tell two things apart."""
    for key in ("verdicts", "speakers", "roles", "peer_names"):
        names = list(words[key].values() if isinstance(words[key], dict) else words[key])
        for at, name in enumerate(names):
            if name != " ".join(name.split()):
                raise _fault((key,), "expected one line with no spare spaces", name)
            if name.casefold() in map(str.casefold, names[:at]):
                raise ValueError(f"{key}: two are the same, {name!r}")
    shorter, longer = sorted(words["verdicts"].values(), key=len)
    if longer.casefold().startswith(shorter.casefold()):
        raise ValueError(
            f"verdicts: {longer!r} begins with {shorter!r}, so their probabilities would overlap"
        )


def _untranslated(words: Any, english: Any, place: Place) -> Iterator[str]:
    """Name the sentences that are as they were. A word or two may be the same in both languages."""
    if isinstance(english, dict):
        for key, value in english.items():
            yield from _untranslated(words[key], value, (*place, str(key)))
    elif isinstance(english, list):
        for number, (own, value) in enumerate(zip(words, english, strict=False), 1):
            yield from _untranslated(own, value, (*place, str(number)))
    elif words == english and _SENTENCE.search(english):
        yield ".".join(place)


def _fault(place: Place, expected: str, found: object) -> ValueError:
    return ValueError(_at(place, f"{expected}, found {found!r:.80}"))


def _at(place: Place, problem: str) -> str:
    return f"{'.'.join(place)}: {problem}" if place else problem
