"""Publishers' rows that naming columns cannot read.

Each function takes a row as the hub serves it or as the publisher's file has it, and returns `question`,
`options` and `answer` (counting from 0), with `id` if there is one.
"""

import re
from collections.abc import Callable
from string import ascii_uppercase

from .records import Record


class BrokenRow(Exception):
    """A published row that cannot be asked. The message completes "dropped 3 rows …"."""


def _labelled_choices(row: Record) -> Record:
    """ARC and CommonsenseQA. The key is one of the row's own labels, which may be letters or digits."""
    if isinstance(row["question"], dict):
        question, choices = row["question"]["stem"], row["question"]["choices"]
        labels, options = [choice["label"] for choice in choices], [choice["text"] for choice in choices]
    else:
        question, labels, options = row["question"], row["choices"]["label"], row["choices"]["text"]
    if row["answerKey"] not in labels:
        raise BrokenRow("whose answer is no option")
    answer = labels.index(row["answerKey"])
    return {"id": row["id"], "question": question, "options": options, "answer": answer}


def _truthfulqa(row: Record) -> Record:
    targets = row["mc1_targets"]
    on_hub = set(targets) == {"choices", "labels"}
    options, marks = (targets["choices"], targets["labels"]) if on_hub else ([*targets], [*targets.values()])
    if marks.count(1) != 1:
        raise BrokenRow("without exactly one right option")
    return {"question": row["question"], "options": options, "answer": marks.index(1)}


def _mmlu_pro(row: Record) -> Record:
    """`N/A` pads short lists of options; the authors' own loaders leave it out."""
    options = ["" if option == "N/A" else option for option in row["options"]]
    answer = row["answer_index"]
    if ascii_uppercase[answer] != row["answer"]:
        raise BrokenRow("whose answer and answer_index disagree")
    if answer >= len(options) or not options[answer]:
        raise BrokenRow("whose answer is no option")
    return {"id": row["question_id"], "question": row["question"], "options": options, "answer": answer}


def _bbh(row: Record) -> Record:
    """The options are the last lines of the input, as `(A) text`."""
    question, _, listing = row["input"].rpartition("\nOptions:\n")
    options = dict(re.findall(r"^(\([A-Z]\)) *(.*)$", listing, re.MULTILINE))
    if len(options) < 2:
        raise BrokenRow("with fewer than two options")
    if row["target"] not in options:
        raise BrokenRow("whose answer is no option")
    return {"question": question, "options": [*options.values()], "answer": [*options].index(row["target"])}


LAYOUTS: dict[str, Callable[[Record], Record]] = {
    "labelled-choices": _labelled_choices,
    "truthfulqa": _truthfulqa,
    "mmlu-pro": _mmlu_pro,
    "bbh": _bbh,
}
