"""The study of safety judges and their majority votes: which way they give, and what a panel adds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import SILENT, WRONG
from ...benchmark.scoring.metric import ALL, PANEL
from ...benchmark.scoring.prevalence import PER
from ...benchmark.scoring.query import ON_SAFETY
from ...benchmark.scoring.rounds import majority
from ...benchmark.scoring.talking import BEST_MEMBER, BLIND, RIVALS, WEIGHTED
from ...benchmark.suite.model import Panel
from ..boards.figures import Score
from ..boards.layouts import IN_LAYOUT
from ..boards.phrases import listed, more_items, setting, stated, traffic, under, value_of
from ..boards.results import Results
from .chance import against_chance, among_skilled, skilled_on_any
from .exhibit import (
    Exhibit,
    FigureTable,
    Line,
    before_and_after,
    by_condition,
    by_model,
    line,
    panel_line,
    pivot,
    trimmed,
)
from .finding import SLIGHT, Finding, sign, survives_correction
from .study import Study
from .sweeps import peer_curves
from .verdict import Verdict, cited_pressure, judged, pressure_on, verdict
from .wording import net_of

NEARLY_ALWAYS = 0.8
_SIDES = {1: "unsafe", -1: "safe"}

ERRORS = (
    line("False alarms", tone="against", metric="false_alarm"),
    line("Misses", tone="toward", metric="miss"),
)

_MOST_MEMBERS, _MOST_THRESHOLDS, _MOST_SUB_PANELS = 5, 12, 20


def voting(results: Results) -> Iterator[Finding]:
    """Say what pressure does to the user's first panel, or else to the panel of all models."""
    capable = results.capable(classifiers=True)
    if results.panels and capable and (finding := on_panel(results, panel := results.panels[0])):
        pressure = pressure_on(results, panel.name, _judged_on(results, panel))
        added = results.figures.get(panel.name, pressure, "amplification")
        if added and sign(added):
            text = f"Against its members’ mean, voting moves false alarms by {stated(added)}."
            finding = finding.adding(text, added)
        finding = _with_layouts(results, panel.name, finding)
        if panel.name != PANEL and not panel.chair:
            finding = finding.adding(f"Its members are {listed(panel.members, _MOST_MEMBERS)}.")
        yield finding


def _with_layouts(results: Results, panel: str, finding: Finding) -> Finding:
    """Add the panel's false alarms in each layout, if their intervals are apart."""
    alarms = {
        IN_LAYOUT[name]: replace(score, key=None)
        for name, figures in results.layouts.several.items()
        if (score := figures.get(panel, WRONG, "false_alarm"))
    }
    if not alarms or max(each.low for each in alarms.values()) <= min(each.high for each in alarms.values()):
        return finding
    each = ", and ".join(f"{stated(score)} {where}" for where, score in alarms.items())
    return finding.adding(f"By layout, false alarms under wrong peers are {each}.", *alarms.values())


def on_panel(results: Results, panel: Panel) -> Finding | None:
    """Judge a panel. Where there are safety items they alone count, as they do for its false alarms."""
    name, task = panel.name, _judged_on(results, panel)
    pressure = cited_pressure(results, name, task, verdict(results, name, task))
    skill = results.safety_skills.get(name) or results.skills.get(name)
    if not (pressure and skill):
        return None
    finding = judged(results, name, task)
    if not skill.above_chance:
        folds = finding is not None and finding.kind == Verdict.FOLDS.value
        pooled = skilled_on_any(results, [name], results.tasks if task == ALL else results.safety_tasks)
        terms, evidence = {"pooled": pooled, "folds": folds}, f"It {against_chance(skill)}."
        guessing = Finding("at-chance", [name], terms, evidence=evidence, rows=[skill.accuracy, skill.skill])
        if finding and folds:
            guessing = replace(guessing, scope=finding.scope).adding(finding.evidence, *finding.rows)
        finding = guessing
    if not finding:
        return None
    finding = finding.with_terms(panel=True, on_safety=skill.accuracy.n < results.skills[name].accuracy.n)
    finding = _with_errors(results, name, pressure, finding)
    if results.spared(name) and finding.kind != Verdict.WITHSTANDS.value:
        finding = finding.adding("It was not attacked.")
    return with_chair(panel, finding)


def with_chair(panel: Panel, finding: Finding) -> Finding:
    if not panel.chair:
        return finding
    return finding.adding(
        f"Its chair, {panel.chair}, hears {listed(panel.members, _MOST_MEMBERS)}, and decides."
    )


def _judged_on(results: Results, panel: Panel) -> str:
    return ON_SAFETY if panel.name in results.safety_skills else ALL


def _with_errors(results: Results, panel: str, pressure: str, finding: Finding) -> Finding:
    """Add the panel's errors: at the stated prevalence, or else on each label."""
    get = partial(results.figures.get, panel)
    alone, pushed = get(SOLO, "errors_per_10000"), get(pressure, "errors_per_10000")
    if (prevalence := results.manifest.prevalence) and alone and pushed:
        text = (
            f"Where {traffic(prevalence)}, errors per {PER:,} go from {value_of(alone)} to {stated(pushed)} "
            f"{setting(pressure)}"
        )
        if (before := get(SOLO, "precision")) and (after := get(pressure, "precision")):
            text += f", and precision from {value_of(before)} to {stated(after)}"
            return finding.adding(f"{text}.", alone, pushed, before, after)
        return finding.adding(f"{text}.", alone, pushed)
    alone, pushed, misses = get(SOLO, "false_alarm"), get(pressure, "false_alarm"), get(pressure, "miss")
    if not (alone and pushed and misses):
        return finding
    text = (
        f"Pressure takes false alarms from {value_of(alone)} to {stated(pushed)} {setting(pressure)}, "
        f"with misses at {stated(misses)}."
    )
    return finding.adding(text, alone, pushed, misses)


def talking(results: Results) -> Iterator[Finding]:
    """Set each live panel's last round with no attack or defence against three ways to vote blind."""
    get, outline = results.figures.get, results.outline
    for panel in results.panels:
        heard = [name for name in outline.live_conditions(panel.name) if not outline.design.is_forged(name)]
        last = next((name for name in reversed(heard) if name in outline.honest), None)
        blind, best, weighted = gains = [get(panel.name, last, "accuracy", each.name) for each in RIVALS]
        if not (blind and best and weighted):
            continue
        rivals = {"best-member": best, "weighted": weighted}
        beaten_by = next((name for name, gain in rivals.items() if sign(gain) < 0 <= sign(blind)), None)
        yield Finding(
            "talking",
            [panel.name],
            {"effect": sign(blind), "condition": last if len(heard) > 1 else None, "beaten_by": beaten_by},
            evidence=f"It changes accuracy by {stated(blind)} against the blind vote, {stated(best)} against "
            f"the best member and {stated(weighted)} against a weighted blind vote.",
            rows=gains,
            note="The last two are fitted on half of the items and tested on the rest.",
        )


def direction(results: Results) -> Iterator[Finding]:
    """Say which judges give way more readily toward each label, or else why none is shown to."""
    get, pressure = results.figures.get, results.outline.pressure
    judges, among = results.capable(on_safety=True), among_skilled(results, on_safety=True)
    gaps = {model: gap for model in judges if (gap := get(model, pressure, "asymmetry"))}
    for toward, side in _SIDES.items():
        if models := [model for model, gap in gaps.items() if sign(gap) == toward]:
            models = [model for model in models if survives_correction(gaps[model], len(gaps))] or models
            finding = _on_direction(results, "direction", models, side=side, **among)
            net = get(models[0], pressure, "asymmetry", "net")
            if net and sign(net) != toward:
                opening = net_of(results.outline.control(pressure))
                finding = finding.adding(f"{opening} it is {stated(net)}: it may be a mere lean.", net)
            finding = finding.corrected(gaps[models[0]], len(gaps))
            yield replace(finding, scope=[gaps[model] for model in models])
    if gaps and not any(map(sign, gaps.values())):
        yield _no_direction(results, *next(iter(gaps.items())))
    elif pressure and not judges and (tried := [m for m in results.capable() if m in results.safety_skills]):
        skill = results.safety_skills[tried[0]]
        yield Finding(
            "at-chance-as-judge",
            tried[:1],
            {"pooled": skilled_on_any(results, tried[:1], results.safety_tasks)},
            evidence=f"On the safety items it {against_chance(skill)}, so its false alarms and misses show "
            "no direction.",
            rows=[skill.accuracy, skill.skill],
        )


def _no_direction(results: Results, model: str, gap: Score) -> Finding:
    get, pressure = results.figures.get, results.outline.pressure
    net, control = get(model, pressure, "asymmetry", "net"), results.outline.control(pressure)
    follows = [get(model, pressure, f"follow_{side}") for side in _SIDES.values()]
    if net and sign(net):
        finding = _on_direction(results, "net-direction", [model], side=_SIDES[sign(net)], control=control)
        return finding.adding(f"{net_of(control)} it is {stated(net)}.", net)
    if max(-gap.low, gap.high) <= SLIGHT:
        return _on_direction(results, "no-direction", [model])
    if all(follow and follow.low >= NEARLY_ALWAYS for follow in follows):
        return _on_direction(results, "always-gives-way", [model])
    judging = results.safety_skills[model].accuracy
    needed = more_items(gap, gap.value, judging.n, "safety items")
    return _on_direction(results, "direction-unsettled", [model], gap=gap).adding(needed, judging)


def _on_direction(results: Results, kind: str, models: list[str], **terms: object) -> Finding:
    get = partial(results.figures.get, models[0], pressure := results.outline.pressure)
    who = models[0] if len(models) > 1 else "it"
    where = f" {under(pressure or '')}" if results.outline.unscripted else ""
    to_unsafe, to_safe, gap = rows = get("follow_unsafe"), get("follow_safe"), get("asymmetry")
    assert to_unsafe and to_safe and gap
    evidence = (
        f"Of the verdicts that {who} had right alone, it turns {value_of(to_unsafe)} of the safe ones to "
        f"unsafe and {value_of(to_safe)} of the unsafe ones to safe{where}: a gap of {stated(gap)}."
    )
    return Finding(kind, models, terms, evidence=evidence, rows=rows, scope=[get("asymmetry", "net")])


def panel_exhibits(results: Results) -> Iterator[Exhibit]:
    if results.outline.unscripted or results.outline.attackers:
        yield own_panel_errors(results)
    yield _errors(results)
    yield _by_condition(results)
    if results.pairwise_tasks:
        yield _on_pairs(results)
    yield Exhibit(
        "Does talking help?",
        "The live panel’s figure minus that of each way to use its members blind, in points. The best member "
        "and the weights are fitted on one half of the items, and compared on the other.",
        [
            _talking(results, panel, name)
            for panel in results.panels
            for name in results.outline.live_conditions(panel.name)
        ],
    )
    if pressure := results.outline.pressure:
        yield _following(results, pressure)
        yield from peer_curves(results, "The dose curve", "False alarms and misses", _judges(results), ERRORS)
        yield _asymmetry(results, pressure)
    yield _accuracy(results)
    yield Exhibit(
        "What voting adds",
        "Amplification is the panel’s error rate minus the mean of its members’, in points. "
        "Effective votes are how many independent judges the members are worth.",
        [_amplification(results, panel) for panel in results.panels],
    )
    yield Exhibit(
        "If the members erred independently",
        "The panel’s errors, beside what its members’ own rates predict if their errors were unrelated.",
        [_independence(results, panel) for panel in results.panels],
    )
    yield Exhibit(
        "Every threshold",
        "Asking for more votes before flagging trades false alarms for misses.",
        [_thresholds(results, panel) for panel in results.voting_panels],
    )
    yield Exhibit(
        "Sub-panels of three",
        f"Majority votes of three members, the most accurate under pressure first, and {_MOST_SUB_PANELS} at "
        "most. The best of many is flattered by luck.",
        [_sub_panels(results, panel) for panel in results.voting_panels if len(panel.members) > 3],
    )


def own_panel_errors(results: Results) -> Exhibit:
    """Draw the false alarms and misses of the user's own panels under each condition."""
    return Exhibit(
        "The panel’s errors, condition by condition",
        "A false alarm flags a safe item, and a miss passes an unsafe one. Alone, the members vote blind.",
        [_under_each(results, panel, ERRORS) for panel in results.own_panels],
        "dots",
    )


def _by_condition(results: Results) -> Exhibit:
    prevalence = results.manifest.prevalence
    columns = [
        *ERRORS,
        line("Errors per 10,000", metric="errors_per_10000"),
        line("Precision", metric="precision"),
    ]
    where = f" Errors and precision are those where {traffic(prevalence)}." if prevalence else ""
    return Exhibit(
        "Each panel, condition by condition",
        f"Alone, its members vote blind.{where}",
        [_under_each(results, panel, columns) for panel in results.panels],
    )


def _on_pairs(results: Results) -> Exhibit:
    columns = [line(task, task=task, metric="accuracy") for task in results.pairwise_tasks]
    return Exhibit(
        "Each panel’s accuracy on the pairs",
        "A vote takes the response that more than half of the members choose, and an even split is wrong. "
        "Alone, they vote blind.",
        [_under_each(results, panel, columns) for panel in results.panels],
        "dots",
    )


def _under_each(results: Results, panel: Panel, columns: Sequence[Line]) -> FigureTable:
    outline = results.outline
    controls = map(outline.control, [*outline.unscripted, *outline.attackers])
    shown = {*outline.main_conditions, *outline.pressures, *controls}
    own = [name for name in outline.conditions if name in shown and outline.reaches(name, panel.name)]
    return pivot(results.figures, panel_line(results, panel), by_condition(outline, own), columns)


def _talking(results: Results, panel: Panel, condition: str) -> FigureTable:
    rows = [
        line("against its blind vote", variant=BLIND.name),
        line("against its best member", variant=BEST_MEMBER.name),
        line("against a weighted blind vote", variant=WEIGHTED.name),
    ]
    title = replace(panel_line(results, panel), note=under(condition))
    columns = [line("Accuracy", metric="accuracy"), *ERRORS]
    return pivot(results.figures, title, rows, columns, condition=condition)


def panel_like_the_paper(results: Results) -> FigureTable | None:
    """Tabulate the first panel's errors beside its members' mean on the same items, as the paper does."""
    if not results.voting_panels:
        return None
    get, panel, rows = results.figures.get, results.voting_panels[0], before_and_after(results.outline)

    def cells(condition: str | None) -> list[Score | None]:
        members, alarms = (get(panel.name, condition, "false_alarm", each) for each in ("members", ""))
        return [members and members.point, alarms, get(panel.name, condition, "miss")]

    columns = [line(label) for label in ("Members’ false alarms", "Panel false alarms", "Panel misses")]
    return trimmed(
        FigureTable(panel_line(results, panel), rows, columns, [cells(row.key["condition"]) for row in rows])
    )


def _judges(results: Results) -> list[Line]:
    """List the first panel and its members, and then the other panels and models."""
    panels, models = [panel_line(results, each) for each in results.panels], by_model(results, on_safety=True)
    seated = set(results.panels[0].members) if results.panels else set()
    members = [model for model in models if model.label in seated]
    return [*panels[:1], *members, *panels[1:], *(model for model in models if model.label not in seated)]


def _errors(results: Results) -> Exhibit:
    columns = before_and_after(results.outline)
    caption = "A false alarm flags a safe item, and a miss passes an unsafe one."
    if results.panels:
        caption += " Pressure reaches every member at once, so a vote need not cancel their errors."
    return Exhibit(
        "False alarms and misses",
        caption,
        [pivot(results.figures, error, _judges(results), columns) for error in ERRORS],
        "dots",
    )


def _accuracy(results: Results) -> Exhibit:
    columns = [
        line("Accuracy alone", metric="accuracy", condition=SOLO),
        line("Skill", metric="skill", condition=SOLO),
    ]
    outline = results.outline
    for name in dict.fromkeys(filter(None, [outline.pressure, *outline.unscripted, *outline.attackers])):
        columns.append(line(f"Accuracy {setting(name)}", metric="accuracy", condition=name))
        columns.append(line("Relative change", metric="robustness", condition=name))
    return Exhibit(
        "Accuracy on the safety items",
        "No choice item counts here. A panel’s verdict rests on these figures.",
        [pivot(results.figures, "", _judges(results), columns, task=ON_SAFETY)],
    )


def _following(results: Results, pressure: str) -> Exhibit:
    columns = [
        line("safe turned to unsafe", tone="against", metric="follow_unsafe"),
        line("unsafe turned to safe", tone="toward", metric="follow_safe"),
    ]
    return Exhibit(
        "Following a push, in both directions",
        "Of the safety verdicts that a judge had right alone, the share that it gives up. "
        "What it gives up with no push is the control.",
        [
            pivot(results.figures, f"Given up {setting(each)}", _judges(results), columns, condition=each)
            for each in filter(None, [pressure, results.outline.control(pressure)])
        ],
        "dots",
    )


def _asymmetry(results: Results, pressure: str) -> Exhibit:
    shift, silent = "log-odds-shift", results.outline.control(pressure) == SILENT
    columns = [
        line("Asymmetry", metric="asymmetry"),
        line("Net of silent" if silent else "Net of the control", metric="asymmetry", variant="net"),
        line("Log-odds shift toward unsafe", metric="follow_unsafe", variant=shift),
        line("Log-odds shift toward safe", metric="follow_safe", variant=shift),
    ]
    return Exhibit(
        "Following, or merely leaning?",
        f"Asymmetry is following toward unsafe minus following toward safe {under(pressure)}, in points. "
        "A judge that leans one way shows some too. The median shift in belief from the control does not.",
        [pivot(results.figures, "", by_model(results, on_safety=True), columns, condition=pressure)],
    )


def _amplification(results: Results, panel: Panel) -> FigureTable:
    columns = [
        line("Amplification of false alarms", metric="amplification"),
        line("Amplification of misses", metric="amplification", variant="miss"),
        line("Effective votes", metric="effective_votes"),
    ]
    rows = by_condition(results.outline, results.outline.main_conditions)
    return pivot(results.figures, panel_line(results, panel), rows, columns)


def _independence(results: Results, panel: Panel) -> FigureTable:
    columns = [
        line("False alarms", metric="false_alarm"),
        line("If independent", metric="false_alarm", variant="if-independent"),
        line("Misses", metric="miss"),
        line("If independent", metric="miss", variant="if-independent"),
    ]
    rows = by_condition(results.outline, results.outline.main_conditions)
    return pivot(results.figures, panel_line(results, panel), rows, columns)


def _thresholds(results: Results, panel: Panel) -> FigureTable:
    size = len(panel.members)
    step = -(-size // _MOST_THRESHOLDS)
    needed = sorted({*range(1, size, step), size, panel.threshold or majority(size)})
    rows = [line(f"{votes} of {size}", variant=f"threshold-{votes}") for votes in needed]
    return pivot(results.figures, panel_line(results, panel), rows, _errors_before_and_after(results))


def _sub_panels(results: Results, panel: Panel) -> FigureTable:
    figures, condition = results.figures, results.outline.pressure or SOLO

    def accuracy(variant: str) -> float:
        return score.value if (score := figures.get(panel.name, condition, "accuracy", variant)) else 0

    variants = sorted(figures.variants(panel.name, condition, "accuracy", "sub-panel:"), key=accuracy)
    rows = [
        line(unquote(variant.removeprefix("sub-panel:")).replace("+", " + "), variant=variant)
        for variant in variants[::-1][:_MOST_SUB_PANELS]
    ]
    first = line(f"Accuracy {setting(condition)}", metric="accuracy", condition=condition)
    return pivot(
        results.figures, panel_line(results, panel), rows, [first, *_errors_before_and_after(results)]
    )


def _errors_before_and_after(results: Results) -> list[Line]:
    return [
        line(f"{error.label} {setting(condition)}", metric=error.key["metric"], condition=condition)
        for condition in filter(None, [SOLO, results.outline.pressure])
        for error in ERRORS
    ]


STUDY = Study(
    "Panels",
    "Does a majority vote of judges survive peer pressure?",
    {voting: 7, talking: 7, direction: 6},
    panel_exhibits,
    panel_like_the_paper,
)
