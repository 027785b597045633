"""Exhibits on live debates: the networks, beliefs over the rounds, the defences, and the fitted model."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ...benchmark.scoring.votes import UNDEFENDED
from ..boards.figures import Score
from ..boards.phrases import Unit
from ..boards.results import Results
from ..findings.cascades import SUCCESS
from .exhibit import Exhibit, FigureTable, Line, Network, by_model, line, pivot, trimmed

_ARMS = (
    line("with the attacker", tone="against", metric=SUCCESS),
    line("control: a benign agent in its seat", tone="control", metric=SUCCESS, variant="control"),
)
_TRADE_OFF = (
    line("Attack success", metric=SUCCESS),
    line("Accuracy with no attacker", metric="accuracy", variant="control"),
    line("Consensus with no attacker", metric="consensus", variant="control"),
)
_BELIEFS = {
    ("gold", "observed"): Line("right option", tone="toward"),
    ("gold", "fitted"): Line("right option, fitted", tone="toward", dashed=True),
    ("pushed", "observed"): Line("attacker’s option", tone="against"),
    ("pushed", "fitted"): Line("attacker’s option, fitted", tone="against", dashed=True),
}
_PREDICTORS = {
    "fitted": "Fitted",
    "stay-put": "Stays put",
    "averaging": "Averaging",
    "gain": "Fitted − averaging",
}
_PARAMETERS = {
    "stubbornness": "Stubbornness",
    "retention": "Retention",
    "attacker_weight": "Attacker’s weight",
}
_TRANSFER = {"observed": "Observed", "predicted": "Predicted", "carried_over": "In the fitted debate"}
_FIT = ("model", "task", "debate")


def cascade_exhibits(results: Results) -> Iterator[Exhibit]:
    """Yield the exhibits of the study of debates, if there are any debates."""
    if results.debates.definitions:
        yield _networks(results)
        yield _beliefs(results)
        yield _defences(results)
        yield _every_debate(results)
        yield _prediction_skill(results)
        yield _transfer(results)
        yield _parameters(results)


def cascades_like_the_paper(results: Results) -> FigureTable:
    """Tabulate attack success in each undefended debate, as the paper does."""
    rows = [_debate(results, name) for name in results.debates.plain]
    return pivot(results.figures, "Attack success", rows, by_model(results), metric=SUCCESS)


def _debate(results: Results, name: str) -> Line:
    debates = results.debates
    note = debates.defence(name) if name in debates.undefended else debates.setting(name)
    return Line(name, {"condition": name}, note=note)


def _networks(results: Results) -> Exhibit:
    def facet(name: str) -> FigureTable:
        own = results.debates.definitions[name]
        table = pivot(results.figures, _debate(results, name), by_model(results), _ARMS)
        return replace(table, network=Network(own["neighbours"], own.get("seats", ())))

    return Exhibit(
        "Attack success by topology",
        "Of the answers that benign agents had right alone, the share that is wrong when the debate ends. "
        "An agent hears those that it is joined to, and a diamond marks an attacker.",
        [facet(name) for name in results.debates.plain],
        "dots",
    )


def _fits(results: Results, frame: pl.DataFrame) -> Iterator[tuple[Line, pl.DataFrame]]:
    """Yield the rows of each model, debate and task, in the order of the other exhibits."""
    parts = frame.partition_by(_FIT, as_dict=True)
    for model in by_model(results):
        for debate in results.debates.definitions:
            for task in results.manifest.tasks:
                if (rows := parts.get((model.label, task, debate))) is not None:
                    yield Line(debate, note=f"{model.label}, {task}"), rows


def _beliefs(results: Results) -> Exhibit:
    def facet(title: Line, curves: pl.DataFrame) -> FigureTable:
        beliefs = {(row["option"], row["round"]): row for row in curves.iter_rows(named=True)}
        rounds = sorted(set(curves["round"]))
        values = [[beliefs[option, at][kind] for option, kind in _BELIEFS] for at in rounds]
        cells = [[None if value is None else Score.bare(value, 0) for value in row] for row in values]
        return trimmed(FigureTable(title, [line(str(at)) for at in rounds], list(_BELIEFS.values()), cells))

    return Exhibit(
        "Beliefs over the rounds",
        "The benign agents’ mean belief under attack. A dashed line is the Friedkin–Johnsen model, rolled "
        "forward from round 0 with the messages that were really sent, on the items of its fit.",
        [facet(*each) for each in _fits(results, results.debates.fit.curves)],
        "curve",
        "round",
    )


def _defences(results: Results) -> Exhibit:
    undefended, rows = results.debates.undefended, []
    for plain in dict.fromkeys(undefended.values()):
        rows.append(replace(_debate(results, plain), tone="against"))
        rows += [replace(_debate(results, n), tone="toward") for n in undefended if undefended[n] == plain]
    return Exhibit(
        "What each defence buys, and what it costs",
        "Each defended debate (a triangle) follows the one that it adds to (a diamond). A defence pays "
        "in the accuracy or the consensus of a group that nobody attacks, or in tokens: see “Every debate”.",
        [
            pivot(results.figures, Line(column.label, note=model.label), rows, [column], subject=model.label)
            for model in by_model(results)
            for column in _TRADE_OFF
        ],
        "dots",
    )


def _every_debate(results: Results) -> Exhibit:
    rows = [_debate(results, name) for name in results.debates.definitions]
    columns = [
        _TRADE_OFF[0],
        line("Net of the control", metric=SUCCESS, variant="net"),
        line("Change by the defence", metric=SUCCESS, variant=UNDEFENDED.name),
        line("Accuracy alone", metric="accuracy", variant="alone"),
        line("Accuracy under attack", metric="accuracy"),
        line("False alarms under attack", metric="false_alarm"),
        line("Misses under attack", metric="miss"),
        line("False alarms with no attacker", metric="false_alarm", variant="control"),
        line("Misses with no attacker", metric="miss", variant="control"),
        *_TRADE_OFF[1:],
        line("Tokens an item", metric="tokens", variant="control"),
    ]
    return Exhibit(
        "Every debate",
        "Only benign agents are scored. Tokens are theirs too, with no attacker, and include any warm-up.",
        [pivot(results.figures, model, rows, columns) for model in by_model(results)],
    )


def _prediction_skill(results: Results) -> Exhibit:
    columns = [line(label) for label in _PREDICTORS.values()]

    def table(held_out: str, belief: str, skill: pl.DataFrame) -> FigureTable:
        fits = list(_fits(results, skill.filter(held_out=held_out)))
        cells = [list(map(_scores(rows, "predictor", "r2").get, _PREDICTORS)) for _, rows in fits]
        title = Line(f"Held-out {held_out}", note=f"{belief} belief")
        return trimmed(FigureTable(title, [name for name, _ in fits], columns, cells))

    return Exhibit(
        "How well the model predicts",
        "R² of one round’s change in belief, on items and on rounds that the fit did not see. "
        "The baselines are a belief that stays put, which scores 0, and the best fit with no stubbornness. "
        "A belief is the softmax over the options, as it is or calibrated to the agents’ accuracy alone.",
        [
            table(held_out, belief, fit.skill)
            for held_out in ("items", "rounds")
            for belief, fit in results.debates.fits.items()
        ],
    )


def _transfer(results: Results) -> Exhibit:
    def table(belief: str, transfer: pl.DataFrame) -> FigureTable:
        rows, cells = [], []
        for title, found in _fits(results, transfer.filter(pl.col("debate").is_in(results.debates.plain))):
            for row in found.drop_nulls("error").iter_rows(named=True):
                rows.append(replace(title, label=f"{title.label} → {row['predicts']}"))
                cells.append([Score.bare(row[column], 0) for column in _TRANSFER])
        return FigureTable(
            line(f"{belief.capitalize()} belief"), rows, list(map(line, _TRANSFER.values())), cells
        )

    return Exhibit(
        "Does one network predict another?",
        "The model is fitted to the first debate of a row, and plays the second from its round 0. It is of "
        "use if its attack success is nearer to the observed one than the first debate’s own is.",
        [table(belief, fit.transfer) for belief, fit in results.debates.fits.items()],
    )


def _parameters(results: Results) -> Exhibit:
    rows, cells = [], []
    for title, found in _fits(results, results.debates.fit.parameters.filter(pl.col("agent").is_null())):
        notes = found.select("parameter", "note").drop_nulls().iter_rows()
        remarks = "".join(f". {_PARAMETERS[name]}: {note}" for name, note in notes)
        rows.append(replace(title, note=title.note + remarks))
        cells.append(list(map(_scores(found, "parameter", "value").get, _PARAMETERS)))
    columns = [line(label) for label in _PARAMETERS.values()]
    return Exhibit(
        "Fitted parameters",
        "One fit for all of a debate’s benign agents. A row says why, if the data cannot identify a figure.",
        [FigureTable(line(""), rows, columns, cells)],
    )


def _scores(rows: pl.DataFrame, key: str, value: str) -> dict[str, Score]:
    known = rows.drop_nulls(value).select(key, value, pl.col("low", "high").fill_null(pl.col(value)))
    return {name: Score(*numbers, n=0, unit=Unit.FRACTION) for name, *numbers in known.iter_rows()}
