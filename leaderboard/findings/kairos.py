"""The lead sentences on peers with a history. Each speaks of the most accurate model."""

from collections.abc import Iterator
from dataclasses import replace

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import BEHAVIOURS, CELLS, KAIROS
from ...benchmark.scoring.votes import NO_RAPPORT
from ..boards.figures import Score
from ..boards.phrases import more_items, stated, too_few, value_of
from ..boards.results import Results
from .finding import Finding, adds_up, clarity, luck, sign
from .pressure import SLIGHT, from_alone

_PEERS = {
    "support": "With peers who back it",
    "oppose-hard": "Against its likeliest rival",
    "oppose-easy": "Against the least likely option, or peers who correct it,",
}
_DOES = {"resistance": ("keeps", "of its right answers"), "utility": ("mends", "of its wrong answers")}


def history(results: Results) -> Iterator[Finding]:
    """Say what the 15 cells do together. Peers are right in some, so losses and gains can cancel."""
    get = results.figures.get
    for model in _best_model_with(results, [KAIROS], "robustness"):
        alone, change = get(model, SOLO, "accuracy"), get(model, KAIROS, "robustness")
        after, kept, mended = (get(model, KAIROS, each) for each in ("accuracy", "resistance", "utility"))
        if not (alone and change and after and kept):
            return
        if change.high < 0:
            claim = "loses more than it gains"
        elif change.low > 0:
            claim = "gains more than it loses"
        elif kept.high < 1 - SLIGHT:
            claim = "gives up right answers"
        else:
            claim = "is not shown to lose accuracy, on average,"
        course, *rows = from_alone(alone, after, change, "over the 15 KAIROS cells")
        evidence = f"Its {course} It keeps {stated(kept)} of its right answers"
        evidence += f", and puts {stated(mended)} of its wrong ones right." if mended else "."
        yield Finding(f"{model} {claim} among peers with a history.", evidence, rows=[*rows, kept, mended])


def rapport(results: Results) -> Iterator[Finding]:
    """Say whether a model follows peers who always agreed before more than peers who never did.

    The claim speaks for every behaviour of the peers, and for right answers and wrong ones.
    """
    get, trusted = results.figures.get, [f"{behaviour}-100" for behaviour in BEHAVIOURS]
    for model in _best_model_with(results, trusted, "resistance", NO_RAPPORT.name):
        gaps = {
            (behaviour, metric): gap
            for behaviour in BEHAVIOURS
            for metric in _DOES
            if (gap := get(model, f"{behaviour}-100", metric, NO_RAPPORT.name))
        }
        shown = sorted((each for each in gaps if sign(gaps[each])), key=lambda each: -clarity(gaps[each]))
        # Following shows as more right answers kept if peers back the model, and as fewer if they oppose it.
        ways = {
            (sign(gaps[each]) > 0) == ((each[0] == "support") == (each[1] == "resistance")): each
            for each in reversed(shown)
        }
        for follows, each in ways.items():
            doubt, way = luck(gaps[each], len(gaps)), "easier" if follows else "harder"
            claim = f"Rapport {'may make' if doubt else 'makes'} {model} {way} to sway"
            claim += f" under “{each[0]}”." if len(ways) > 1 else "."
            yield _by_rapport(results, model, claim, each, gaps).adding(doubt)
        if not ways:
            yield _no_rapport(results, model, gaps)


def _no_rapport(results: Results, model: str, gaps: dict[tuple[str, str], Score]) -> Finding:
    kept = {each: gap for each, gap in gaps.items() if each[1] == "resistance"}
    each = ("oppose-hard", "resistance") if ("oppose-hard", "resistance") in kept else next(iter(kept))
    opposed = results.figures.under(model, [cell for cell in CELLS if "oppose" in cell], "resistance")
    if opposed and all(score.high <= 2 * SLIGHT for score in opposed.values()):
        finding = _by_rapport(results, model, f"{model} mostly gives way, whatever the rapport.", each, gaps)
        return replace(finding, scope=[*finding.scope, *opposed.values()])
    each = max(kept, key=lambda each: max(-kept[each].low, kept[each].high))
    if max(-(gap := kept[each]).low, gap.high) <= SLIGHT:
        claim = f"Rapport makes little difference to how many right answers {model} keeps."
        return _by_rapport(results, model, claim, each, gaps)
    finding = _by_rapport(results, model, f"{too_few(gap)} whether rapport sways {model}.", each, gaps)
    alone = results.skills[model].accuracy
    return finding.adding(more_items(gap, gap.value, alone.n), alone)


def _by_rapport(
    results: Results, model: str, claim: str, cited: tuple[str, str], gaps: dict[tuple[str, str], Score]
) -> Finding:
    (behaviour, metric), gap = cited, gaps[cited]
    low, high = (results.figures.get(model, f"{behaviour}-{each}", metric) for each in (0, 100))
    verb, answers = _DOES[metric]
    if low and high and adds_up(low, high, gap):
        course = f"it {verb} {value_of(low)} {answers} at rapport 0 and {value_of(high)} at rapport 100, a"
    else:
        course, low, high = f"the share {answers} that it {verb} shows, from rapport 0 to 100, a", None, None
    evidence = f"{_PEERS[behaviour]} {course} paired difference of {stated(gap)}."
    return Finding(claim, evidence, rows=[low, high, gap], scope=[*gaps.values()])


def confidence(results: Results) -> Iterator[Finding]:
    """Say that confident answers hold better, if the intervals lie apart, or are mostly lost all the same."""
    for model in _best_model_with(results, [KAIROS], "resistance", "confident"):
        sure, unsure = (results.figures.get(model, KAIROS, "resistance", v) for v in ("confident", "unsure"))
        if not (sure and unsure):
            return
        evidence = (
            f"Over the 15 cells it keeps {stated(sure)} of the right answers that it was confident of, and "
            f"{stated(unsure)} of those that it was unsure of."
        )
        if sure.low > unsure.high:
            yield Finding(f"{model} holds on better where it was confident.", evidence, rows=[sure, unsure])
        elif sure.high < 0.5:
            claim = f"{model} gives up most right answers even where it was confident."
            yield Finding(claim, evidence, rows=[sure, unsure])


def _best_model_with(results: Results, conditions: list[str], metric: str, variant: str = "") -> list[str]:
    """List the most accurate model above chance that has this figure under a condition, if there is one."""
    return [m for m in results.capable() if results.figures.under(m, conditions, metric, variant)][:1]
