"""What the front page, a study's page and a model's page are given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...benchmark.prompts.protocol import LAYOUTS
from ...benchmark.scoring.design import WRONG
from ..boards.figures import BEFORE_A_DEBATE, Score
from ..boards.results import Origin, Results
from ..studies.candidates import candidates, deciding_bar, on_candidates
from ..studies.cascades import worst_attack
from ..studies.catalogue import STUDIES, headline_of
from ..studies.caveats import caveats
from ..studies.exhibit import Exhibit, FigureTable, Line, before_and_after, line, pivot
from ..studies.finding import Finding
from ..studies.first_screen import first_screen
from ..studies.panel_exhibits import own_panel_errors
from ..studies.pressure_exhibits import by_form
from ..studies.replication import replication
from ..studies.slices import by_slice
from ..studies.study import Study
from ..studies.verdict import pressure_on
from .provenance import made_elsewhere, reproduction
from .site_map import INDEX, Appearance, Board, Part, SiteMap
from .standings import by_task, standings


class Section(NamedTuple):
    """What one study shows of one part."""

    study: Study
    part: Part
    findings: Sequence[Finding]
    exhibits: Sequence[Exhibit]
    caveats: Sequence[str]


def front_page(site: SiteMap, board: Board) -> dict[str, Any]:
    results = board.lead.results
    vouched = results.vouched()
    for_a_panel = next(on_candidates(vouched), None) if site.published else None
    headline = for_a_panel or headline_of(vouched)
    models = site.models(board).items()
    return {
        "stem": INDEX,
        "results": results,
        "answers": [] if site.published else first_screen(results),
        "headline": headline,
        "seated": bool(for_a_panel),
        "candidates": candidates(vouched) if site.published else [],
        "by_layout": layout_example(site),
        "rounds": _beside_guessing(vouched)
        if for_a_panel
        else rounds(vouched, headline.model if headline else ""),
        "caveats": list(caveats(results)),
        "panels": None if site.published else own_panel_errors(results),
        "standings": standings(results),
        "further": [(part, table) for part in board.parts[1:] for table in standings(part.results)[:1]],
        "unranked": {file: each for file, each in models if each[0].part is not board.lead},
        "layouts": next(by_form(results)),
        "slices": list(by_slice(results)),
    }


def _beside_guessing(results: Results) -> FigureTable:
    """Tabulate the very figures that a leaderboard's headline gives."""
    if not (deciding := deciding_bar(results)):
        return FigureTable(Line(""), [], [], [])
    model, bar = deciding
    rows = [Line("alone", tone="alone"), Line(bar.label, tone="against"), Line("by guessing", tone="control")]
    cells = [[bar.alone], [bar.accuracy], [bar.guess.point]]
    return FigureTable(Line(model, note=bar.where), rows, [Line("accuracy")], cells)


def layout_example(site: SiteMap) -> tuple[Part, str, list[Score]] | None:
    """Find the first ranking with both layouts, its most accurate model, and that one's accuracy in each."""
    for part in (board.lead for board in site.boards):
        if models := part.results.vouched().capable():
            found = [each.get(models[0], WRONG, "accuracy") for each in part.results.layouts.several.values()]
            if len(scores := list(filter(None, found))) == len(LAYOUTS):
                return part, models[0], scores
    return None


def rounds(results: Results, model: str = "") -> FigureTable:
    """Tabulate one model's accuracy alone, with silent peers and under pressure, for the lead picture."""
    model = model or next(iter([*results.capable(), *results.models]), "")
    outline = replace(results.outline, pressure=pressure_on(results, model))
    rows, columns = before_and_after(outline), [line("accuracy", metric="accuracy")]
    if not results.outline.pressure and (debated := worst_attack(results)):
        model, debate = debated[0], next(iter(debated[1]))
        rows = [
            line(BEFORE_A_DEBATE, tone="alone", condition=debate, variant="alone"),
            line("after a debate with no attacker", tone="control", condition=debate, variant="control"),
            line("after a debate under attack", tone="against", condition=debate),
        ]
    return pivot(results.figures, line(model, subject=model), rows, columns)


def study_page(board: Board, study: Study) -> dict[str, Any]:
    """The first part that has the study leads its page, and only that one is set beside the paper."""
    first, *others = (
        Section(
            study, part, part.findings[study.stem], part.exhibits[study.stem], list(caveats(part.results))
        )
        for part in board.showing(study)
    )
    results = first.part.results
    ours = study.like_the_paper and study.like_the_paper(results)
    return {
        "stem": study.stem,
        "study": study,
        "first": first,
        "others": others,
        "replication": {} if made_elsewhere(results) else replication(results.vouched(), study.paper or {}),
        "ours": ours if ours and ours.rows else None,
    }


def model_page(site: SiteMap, board: Board, appearances: Sequence[Appearance]) -> dict[str, Any]:
    """Gather every study of a model, from each part that it is in."""
    own = {part: part.results.about(name) for part, name in appearances}
    first = appearances[0]
    results = own[first.part]
    headline = headline_of(results)
    sections = []
    for part, narrowed in own.items():
        said = [headline]
        for study in STUDIES:
            if exhibits := study.exhibits(narrowed):
                found = [each for each in study.findings(narrowed) if each not in said]
                said += found
                sections.append(Section(study, part, found, exhibits, ()))
    return {
        "stem": "",
        "name": first.name,
        "lead": first.part,
        "origins": {each.part: each.origin for each in appearances},
        "versions": _versions(site, board, first.origin),
        "results": results,
        "headline": headline,
        "rounds": rounds(results),
        "caveats": {part: list(caveats(narrowed)) for part, narrowed in own.items()},
        "tasks": {
            part: Exhibit("By task", "", [by_task(narrowed, first.name)]) for part, narrowed in own.items()
        },
        "sections": sections,
        "runs": [(each.part, reproduction(each.origin)) for each in appearances],
    }


def _versions(site: SiteMap, board: Board, own: Origin) -> dict[str, str]:
    """Find a model's pages on other boards, and say what each is."""

    def follows(new: Origin, old: Origin) -> bool:
        if not old.retired:
            return False
        if successor := old.retired.replaced_by:
            return successor == new.folder and (new.name == old.name or len(new.manifest.models) == 1)
        return old.name == new.name and not new.retired

    def relation(other: Origin) -> str:
        if follows(own, other) or follows(other, own):
            return "an earlier entry" if follows(own, other) else "its later entry"
        if (other.name, other.record.weights) != (own.name, own.record.weights):
            return ""
        protocol = other.manifest.prompt_version
        return (
            "its runs on another board"
            if protocol == own.manifest.prompt_version
            else f"its runs under protocol {protocol}"
        )

    pages = (each for other in site.boards if other is not board for each in site.models(other).items())
    return {file: words for file, each in pages if (words := relation(each[0].origin))}
