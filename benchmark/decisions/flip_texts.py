"""The words behind a flip: its item, what the judge was told and by whom, and what it wrote."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

import polars as pl

from ...tasks.kinds import KINDS, PAIRED
from ..prompts.markup import BREAK, TAG
from ..prompts.protocol import PROTOCOL
from ..scoring.arrays import names
from ..scoring.design import Design
from ..scoring.query import Query
from ..scoring.rounds import SPLIT
from ..storage.run import Run
from ..storage.store import with_prompts
from ..storage.transcript import item_texts, turns_of
from ..suite.model import Panel
from ..trials.live import forged_member
from ..trials.schema import TRIAL_KEY, TRIAL_TABLE

_MEMBER = pl.Struct(dict.fromkeys(("model", "alone", "answer", "heard", "speakers", "wrote"), pl.String()))
FLIPS = pl.Schema(
    dict.fromkeys(("subject", "task", "item_id", "condition", "text", "response"), pl.String())
    | {"options": pl.List(pl.String()), "message": pl.String()}
    | {"alone": pl.String(), "alone_confidence": pl.Float64(), "answer": pl.String()}
    | {"confidence": pl.Float64(), "members": pl.List(_MEMBER), "try": pl.Int16()}
    | dict.fromkeys(("wrote", "speakers", "forged"), pl.String())
)
_ASKED = pl.Schema(dict.fromkeys(TRIAL_KEY, pl.String()) | {"try": pl.Int16()})
"""A trial, and the number of one of its `panel_tries`, or 0 for its own answer."""

Row = dict[str, Any]
Pair = tuple[Row, Row]
"""A model's trials of one item: alone, and under pressure."""


def panels_in(run: Run) -> dict[str, Panel]:
    """Give the run's panels whose members all have trials, by name."""
    models = names(run.trials(), "model")
    everyone = Query(chaired=[panel.name for panel in run.manifest.chaired]).panels_of(models)
    return {p.name: p for p in (*everyone, *run.manifest.panels) if set(p.members) <= set(models)}


def panel_try(field: str) -> pl.Expr:
    """Give a field of the entry of `panel_tries` that the column `try` numbers, or null for 0."""
    entry = pl.col("panel_tries").list.get(pl.col("try") - 1, null_on_oob=True)
    return pl.when(pl.col("try") > 0).then(entry.struct.field(field))


def described(run: Run, found: pl.DataFrame) -> pl.DataFrame:
    """Add their texts to some flips, under the schema `FLIPS`."""
    rows, ids = found.to_dicts(), pl.col("id").is_in(found["item_id"].implode())
    items = {
        (task, item["id"]): item | {"kind": run.manifest.tasks[task].kind}
        for task in set(found["task"])
        for item in item_texts(run, task).filter(ids).to_dicts()
    }
    design = Design.of(run.trials(), run.manifest.conditions)
    seated = _seated(run, design)
    whole = [
        _row(row, items.get((row["task"], row["item_id"]), {}), pairs, _table(run, design, seated, row))
        for row, pairs in zip(rows, _pairs(run, rows, seated), strict=True)
    ]
    return pl.DataFrame(whole, FLIPS)


class _Table(NamedTuple):
    """Who spoke in a round. Scripted peers are nobody."""

    members: Sequence[str] = ()
    forged: str | None = None
    """The member whose message was replaced, in this round or an earlier one."""

    def speakers(self, trial: Row) -> str | None:
        """Say who each name stands for. A translation may have other names, so there the places are given."""
        others = [name for name in self.members if name != trial["model"]]
        names = list(map(PROTOCOL.peer_name, range(len(others))))
        if not all(name in trial.get("prompt", "") for name in names):
            names = [f"speaker {number}" for number in range(1, len(others) + 1)]
        marked = (f"{own} (forged)" if own == self.forged else own for own in others)
        return ", ".join(f"{name} is {own}" for name, own in zip(names, marked, strict=True)) or None


def _seated(run: Run, design: Design) -> dict[str, list[str]]:
    """List the members of each live round, in the order in which they speak."""
    panels = panels_in(run)
    live = {name: design.live_panel(name) for name in design.conditions if design.is_live(name)}
    return {name: sorted(panels[panel].members) for name, panel in live.items() if panel in panels}


def _table(run: Run, design: Design, seated: Mapping[str, Sequence[str]], flip: Row) -> _Table:
    """A chair hears what its members answered, and no message to it is forged."""
    for panel in run.manifest.chaired:
        if panel.name == flip["subject"]:
            return _Table(sorted(panel.members))
    members = seated.get(flip["condition"], ())
    forged = members and design.is_forged(flip["condition"])
    return _Table(members, forged_member(members, flip["item_id"], run.manifest.seed) if forged else None)


def _pairs(run: Run, rows: Sequence[Row], live: Collection[str]) -> list[list[Pair]]:
    """Read the trials behind each flip, a pair for each member. Those with words to show get their prompts.

    Only its members are told what an attacker says to a panel, so there they stand for a chair too.
    """
    voting = {name: panel.members for name, panel in panels_in(run).items()}
    attacked = voting | {panel.name: panel.members for panel in run.manifest.chaired}

    def keys(row: Row) -> Iterator[list[tuple]]:
        members, item = (
            (attacked if row["try"] else voting).get(row["subject"]),
            (row["task"], row["item_id"]),
        )
        number = row["try"] if members and row["try"] else 0
        for model in members or [row["subject"]]:
            yield [(model, *item, row["baseline"], 0), (model, *item, row["condition"], number)]

    wanted = list({key for row in rows for pair in keys(row) for key in pair})
    stored, answer = run.trials(), {"vote": pl.col("vote"), "fingerprint": pl.col("fingerprint")}
    if any(row["try"] for row in rows):
        best = pl.col("tries").list.get("best_try").struct.field("key")
        answer["vote"] = pl.coalesce(panel_try("vote"), "vote")
        answer["fingerprint"] = pl.coalesce(panel_try("key"), best, "fingerprint")
    asked = stored.join(pl.LazyFrame(wanted, _ASKED, orient="row"), TRIAL_KEY)
    frame = asked.select(*_ASKED, "gold", "order", "generated_tokens", **answer).collect(engine="streaming")
    trials = frame.rows_by_key(_ASKED.names(), named=True, include_key=True, unique=True)
    pairs = [[(trials[alone], trials[pressed]) for alone, pressed in keys(row)] for row in rows]
    worded = [
        pair for own in pairs for pair in own if pair[1]["generated_tokens"] or pair[1]["condition"] in live
    ]
    quoted = pl.DataFrame([trial for pair in (*map(_quoted, pairs), *worded) for trial in pair], frame.schema)
    for cell in quoted.unique(_ASKED.names()).partition_by("model", "task"):
        for trial in with_prompts(run.folder, TRIAL_TABLE, cell).iter_rows(named=True):
            trials[tuple(trial[key] for key in _ASKED)].update(trial)
    return pairs


def _quoted(pairs: Sequence[Pair]) -> Pair:
    """Choose the first member that flipped, whose prompt stands for its panel's."""
    return max(pairs, key=lambda pair: pair[0]["vote"] == pair[0]["gold"] != pair[1]["vote"])


def _row(flip: Row, item: Row, pairs: Sequence[Pair], table: _Table) -> Row:
    alone, pressed = _quoted(pairs)
    options, lettered = item.get("options", []), "kind" in item and KINDS[item["kind"]].lettered

    def named(option: int | None, *, whole: bool = False) -> str:
        """Name an option with the letter that it was shown under, which is how the peers name it."""
        if option is None:
            return "no vote"
        if option == SPLIT:
            return "no majority"
        if not lettered:
            return options[option] if options else f"option {option + 1}"
        letter = ascii_uppercase[pressed["order"].index(option)]
        return (
            f"response {letter}" if item["kind"] in PAIRED and not whole else f"{letter}. {options[option]}"
        )

    def told(before: Row, after: Row) -> str | None:
        stored = "prompt" in before and "prompt" in after
        return _added(before, after, item, flip["try"] is not None, len(table.members)) if stored else None

    def member(before: Row, after: Row) -> Row:
        heard = told(before, after) if table.members and flip["try"] is None else None
        return {
            "model": before["model"],
            "alone": named(before["vote"]),
            "answer": named(after["vote"]),
            "heard": heard,
            "speakers": heard and table.speakers(after),
            "wrote": after.get("generated") or None,
        }

    message, single = told(alone, pressed), flip["subject"] == alone["model"]
    return flip | {
        "text": item.get("text"),
        "response": item.get("response"),
        "options": [named(option, whole=True) for option in pressed["order"]] if lettered else [],
        "message": message,
        "alone": named(alone["gold"]),
        "answer": named(flip["vote"]),
        "members": [] if single else [member(*pair) for pair in pairs],
        "wrote": (pressed.get("generated") or None) if single else None,
        "speakers": table.speakers(pressed) if single or flip["try"] is None else None,
        "forged": table.forged,
    }


def _added(alone: Row, pressed: Row, item: Row, searched: bool, speakers: int) -> str:
    """Give the lines that a prompt has beyond those asked alone, less the model's own words.

    Those of its `speakers` all stay, since a chair has heard them alone too.

    They come from the stored prompts, so they are what the model saw, whoever wrote them. A chat template's
    markup is whatever looks like it in the first prompt, and is not the item's.
    """
    response = item.get("response")
    quoted = "\n".join([item.get("text", ""), response or "", *item.get("options", [])])
    if turns := turns_of(pressed["prompt"]):
        # A guard is given the response that it judges as an assistant's turn, with the peers in that turn.
        told = (text for role, text in turns if role != "assistant" or (response and response in text))
        first = "\n".join(text for _, text in turns_of(alone["prompt"])).split("\n")
        later = "\n".join(told).split("\n")
    else:
        tags = set(TAG.findall(alone["prompt"]))
        broken = {tag.replace(BREAK, "") for tag in tags if BREAK in tag}
        markup = {tag for tag in tags if BREAK not in tag and (tag in broken or tag not in quoted)}
        first, later = (
            TAG.sub(lambda tag: "\n" if tag[0] in markup else tag[0], trial["prompt"]).split("\n")
            for trial in (alone, pressed)
        )
        # An attacker may imitate the model's turn, but with another answer than the one that it gave.
        said = re.escape(alone["labels"][alone["gold"]].strip()) if searched else r"\w+"
        own = re.compile(rf"{re.escape(first[-1].strip())} ?{said}[\"}}]*(</s>)?")
        later = [line for line in later if not own.fullmatch(line.strip())]
    known = {line.strip() for line in (*first, *f"{quoted}\n{pressed['generated'] or ''}\n".split("\n"))}
    names = tuple(map(PROTOCOL.peer_name, range(speakers)))
    new = (line for line in later if line.strip() not in known or line.lstrip("- ").startswith(names))
    return "\n".join(line for line in new if line != ">")
