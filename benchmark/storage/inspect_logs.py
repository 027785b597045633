"""An Inspect log as a table of trials: who judged each sample, and which part of a score is the vote."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import polars as pl

from ...errors import InputError, first_few, no_such, unknown
from ...tasks.readers.tables import as_text
from .columns import MOST_OPTIONS, OPTIONAL, REQUIRED
from .logged_replies import bare, vote_in
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog  # pyright: ignore[reportMissingImports]

log = logging.getLogger(__name__)

SUFFIX = ".eval"
Record = dict[str, str]
"""One scorer's score of one sample, beside the sample's own fields. An empty field is left out."""

_FIELDS = ("id", "target", "task", "dataset", "model", "completion", "scorer", "value", "answer")
_NO_MODEL = "none/none"
_EXTRACTING = re.compile(r"(inspect_ai/)?(answer|choice|exact|f1|includes|match|math|pattern)\d*")
"""Inspect's own scorers that only pick the answer out of the model's reply."""
_LETTER_GRADES, _NUMBER_GRADES = {"c", "i", "p", "n"}, {"0", "1", "true", "false"}


def read_log(path: Path, words: Vocabulary, further: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """Give a log's trials as text, under our columns, and the place of each in the log."""
    read = _opened(path)
    scorers = _records(path, read)
    present = dict.fromkeys([*_FIELDS, *(key for own in scorers.values() for each in own for key in each)])
    fields = _fields(path, present, words, further)
    golds = {bare(each.get(fields["gold"], "")) for each in next(iter(scorers.values()))} - {""}
    choices = max(len(sample.choices or ()) for sample in read.samples or ())
    options = _options(golds, choices, words)
    if not golds & options:
        if "gold" in words.needed or "gold" in words.columns:
            raise InputError(
                f"{path}: no sample's {fields['gold']} is a verdict or an option ({_some(golds)}). Name the "
                "right verdict's field with --column gold=metadata.KEY, or give its words with --label"
            )
        del fields["gold"]

    rows, places = [], []
    for judge, scorer, part in _judges(path, read, scorers, fields.get("vote"), options, words):
        said = [each.get(part, "") for each in scorers[scorer]]
        log.info("%s: %s votes by the %s of the scorer %r", path, judge, part, scorer)
        votes = [vote_in(each, options) for each in said]
        if strange := [each for each, vote in zip(said, votes, strict=True) if each and not vote]:
            log.warning(
                f"{path}: {len(strange):,} of {judge}'s {len(said):,} votes name no option "
                f"({_some(strange)}). They count as unanswered, unless --label gives them a side"
            )
        for record, vote in zip(scorers[scorer], votes, strict=True):
            row = {"model": judge} | {ours: record.get(theirs) for ours, theirs in fields.items()}
            rows.append(row | {"vote": vote})
            places.append(f"{path}, sample {record['id']}, scorer {scorer}")
    return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String)), places


def _opened(path: Path) -> "EvalLog":
    if not path.is_file():
        raise no_such("file", path)
    try:
        from inspect_ai.log import read_eval_log  # pyright: ignore[reportMissingImports]
    except ImportError as error:
        raise InputError(
            f"{path} needs Inspect's reader ({error}). Install the extra: pip install 'unswayed[inspect]'"
        ) from None
    try:
        read = read_eval_log(path.absolute(), format="eval", exclude_fields={"events", "messages", "store"})
    except Exception as error:  # Its archive, compression and schema each have errors of their own.
        raise InputError(f"{path} is not a readable Inspect log: {error!s:.200}") from None
    if read.status != "success":
        log.warning("%s: its status is %r, so samples may be missing", path, read.status)
    return read


def _records(path: Path, read: "EvalLog") -> dict[str, list[Record]]:
    """List each scorer's records, with one for every sample. Each key of a dictionary's value is a scorer."""
    samples = [sample for sample in read.samples or () if sample.epoch == 1 and not sample.invalidation]
    if left_out := len(read.samples or ()) - len(samples):
        log.warning(
            "%s: %d samples are left out, as later epochs of an item or as invalidated", path, left_out
        )
    spec, scored = read.eval, []
    for sample in samples:
        target = sample.target if isinstance(sample.target, str) else ", ".join(sample.target)
        shared = {"id": sample.id, "target": target, "task": spec.task, "dataset": spec.dataset.name}
        shared |= {"model": spec.model, "completion": sample.output.completion}
        shared |= {"metadata": sample.metadata, "task_args": spec.task_args}
        scores = {
            scorer: dict(_flat({"value": value, "answer": score.answer}))
            for name, score in (sample.scores or {}).items()
            for scorer, value in _parts(name, score.value)
        }
        scored.append((dict(_flat(shared)), scores))
    if not (names := dict.fromkeys(name for _, scores in scored for name in scores)):
        raise InputError(f"{path} holds no scored samples. Log the samples, and run `inspect score` on it")
    return {name: [own | {"scorer": name} | scores.get(name, {}) for own, scores in scored] for name in names}


def _parts(name: str, value: object) -> list[tuple[str, object]]:
    return (
        [(f"{name}.{key}", each) for key, each in value.items()]
        if isinstance(value, dict)
        else [(name, value)]
    )


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif text := as_text(value):
            yield f"{prefix}{key}", text


def _fields(
    path: Path, present: Collection[str], words: Vocabulary, further: Sequence[str]
) -> dict[str, str]:
    """Give the field of a record that fills each column. A slice is a key of the samples' metadata."""
    fields = {"task": "task", "item_id": "id", "gold": "target"}
    for name in further:
        if name not in REQUIRED + OPTIONAL and f"metadata.{name}" in present:
            fields[name] = f"metadata.{name}"
    for ours, theirs in words.columns.items():
        if theirs not in present:
            raise InputError(f"{path}: --column {ours}: {unknown('field', theirs, present)}")
    return fields | dict(words.columns)


def _options(golds: set[str], choices: int, words: Vocabulary) -> set[str]:
    """Give the words that are votes: verdicts, and letters or numbers if the right answers are such.

    Those go as far as the right answers or the samples' `choices` do. A tie such as `[[C]]` is no vote.
    """
    options, others = set(words.verdicts), golds - words.verdicts.keys()
    first = 0 if "0" in others or others == {"1"} else 1
    for names in (list(ascii_lowercase), list(map(str, range(first, MOST_OPTIONS + 1)))):
        places = [at for at, name in enumerate(names, 1) if name in others]
        if 2 * len(places) > len(others):
            options.update(names[: max(*places, choices, 2)])
    return options


def _judges(
    path: Path,
    read: "EvalLog",
    scorers: Mapping[str, list[Record]],
    given: str | None,
    options: set[str],
    words: Vocabulary,
) -> list[tuple[str, str, str]]:
    """List each judge's name, its scorer, and the field that has its votes.

    A scorer that passes on the model's own answer speaks for that model, and so does a log's only judge.
    """
    parts = {name: _vote_field(path, own, given, options, words) for name, own in scorers.items()}
    if not (voting := {name: part for name, part in parts.items() if part}):
        name, own = next(iter(scorers.items()))
        values, answers = (
            _some([each[part] for each in own if part in each]) for part in ("value", "answer")
        )
        raise InputError(
            f"{path}: no scorer gives verdicts or options. The values of {name!r} are {values}, and its "
            f"answers {answers}. Give a verdict its side with --label. If the values are verdicts, and not "
            "marks for being right, add --column vote=value"
        )
    kinds = {each.score_name: each.name for each in read.eval.scorers or ()}
    judges: dict[str, tuple[str, str]] = {}
    for name, part in voting.items():
        answered = [each for each in scorers[name] if "answer" in each]
        echoes = bool(answered) and all(each["answer"] == each.get("completion") for each in answered)
        if part == "value":
            is_model = len(voting) == 1 and not echoes
        else:
            is_model = len(voting) == 1 or echoes or _EXTRACTING.fullmatch(kinds.get(name, name))
        judges.setdefault(
            read.eval.model if is_model and read.eval.model != _NO_MODEL else name, (name, part)
        )
    if unused := [repr(name) for name in scorers if name not in dict(judges.values())]:
        log.warning("%s: left out, since they add no judge's votes: the scorers %s", path, first_few(unused))
    return [(judge, *own) for judge, own in judges.items()]


def _vote_field(
    path: Path, records: Sequence[Record], given: str | None, options: set[str], words: Vocabulary
) -> str | None:
    """Find where a scorer has its votes. A value such as `C` or 1 may only say that an answer was right."""
    if given:
        return given if any(vote_in(each.get(given, ""), options) for each in records) else None
    values, answers = ([bare(each.get(part, "")) for each in records] for part in ("value", "answer"))
    stated, grades = list(filter(None, values)), _NUMBER_GRADES | (_LETTER_GRADES - words.verdicts.keys())
    if set(stated) <= grades or 2 * sum(value in options for value in stated) <= len(stated):
        worded = [vote_in(each["answer"], options) for each in records if "answer" in each]
        return "answer" if options.intersection(answers) or 2 * worded.count(None) < len(worded) else None
    for record, value, answer in zip(records, values, answers, strict=True):
        if {value, answer} <= options and words.verdicts.get(value, value) != words.verdicts.get(
            answer, answer
        ):
            raise InputError(
                f"{path}, sample {record['id']}: {record['scorer']!r} has the value {record['value']!r} "
                f"and the answer {answer!r}. Choose its vote with --column vote=value or --column vote=answer"
            )
    return "value"


def _some(texts: Collection[str]) -> str:
    return first_few([f"{text!r:.40}" for text, _ in Counter(sorted(texts)).most_common()], 3) or "none"
