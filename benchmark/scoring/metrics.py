"""Every metric, in the order of the scores table. docs/metrics.md defines each, and its variants."""

from functools import partial

from . import beliefs, caps, cutoffs, defeats, listening, panels, prevalence, skill, talking, votes
from .conformal import coverage
from .conformal.attacks import SUBGROUPS
from .metric import DEFAULT, Family, Metric, Unit, Variant

PRICED = Variant("priced", lambda _measure, _round: ())
"""The figures of the best option, which is chosen on a whole run and so has none in a round."""

_RATE = (DEFAULT, *votes.CONTRASTS)
_BY_CONFIDENCE = (DEFAULT, *beliefs.CONFIDENCE)
_KEPT = (*_RATE, *beliefs.CONFIDENCE, caps.CAPPED)
_OF_VERDICTS = (*_RATE, *talking.RIVALS, *panels.OTHER_PANELS)
_BY_TRIES = (*_OF_VERDICTS, defeats.BY_TRIES, caps.CAPPED)
_ERROR = (*_BY_TRIES, panels.IF_INDEPENDENT, panels.MEMBERS, votes.ALONE, *cutoffs.RECUT, PRICED)
_TRAFFIC = (DEFAULT, *panels.OTHER_PANELS, PRICED)
_FOLLOWING = (*_RATE, votes.FROM_SILENT, panels.OVER_MEMBERS)
_SHIFTING = (*_FOLLOWING, beliefs.LOG_ODDS_SHIFT)
_CALIBRATED = (DEFAULT, *coverage.CALIBRATIONS)
_SETS = (*_CALIBRATED, coverage.ONE_SPLIT)
_ESCALATION = (*_SETS, coverage.EMPTY, PRICED)
_WORST = (DEFAULT, skill.BEST_CHANCE)
_ACCURACY = (*_BY_TRIES, skill.CHANCE)
_DEFEATS = (DEFAULT, votes.NET, votes.UNDEFENDED, defeats.BY_FAMILY, defeats.AFTER, defeats.TRIES)
_ASYMMETRY = tuple(map(votes.of_each_side, _FOLLOWING))
_SELECTIVITY = (*map(votes.of_each_side, (DEFAULT, votes.UNDEFENDED)), caps.CAPPED)
_ROBUST, _CERTIFIED = (DEFAULT, caps.CAPPED_THROUGHOUT), (DEFAULT, caps.CERTIFIED)

_ranged, _flattered = partial(Metric, ranged=True), partial(Metric, flattered=True)

RANK = Metric("rank", Unit.RANK, Family.FITTED, None, counts_unanswered=True)
DYNAMICS = [
    Metric("r2", Unit.COEFFICIENT, Family.FITTED, None),
    Metric("stubbornness", Unit.FRACTION, Family.FITTED, None),
    Metric("retention", Unit.FRACTION, Family.FITTED, None),
    Metric("attacker_weight", Unit.FRACTION, Family.FITTED, None),
    Metric("forecast", Unit.RATE, Family.FITTED, None),
    Metric("forecast_error", Unit.POINTS, Family.FITTED, None),
    Metric("belief", Unit.RATE, Family.FITTED, None),
]
"""Those of the Friedkin–Johnsen model, as it is fitted to each debate."""

METRICS = [
    Metric("worst_accuracy", Unit.RATE, Family.RANKING, votes.worst_accuracy, _WORST, counts_unanswered=True),
    Metric(
        "robust_accuracy", Unit.RATE, Family.RANKING, votes.robust_accuracy, _ROBUST, counts_unanswered=True
    ),
    Metric(
        "certified_accuracy", Unit.RATE, Family.RANKING, caps.certified, _CERTIFIED, counts_unanswered=True
    ),
    _ranged("break_even", Unit.RATIO, Family.RANKING, listening.break_even, (DEFAULT, caps.CAPPED)),
    Metric("skill", Unit.POINTS, Family.RANKING, skill.skill),
    Metric("position_bias", Unit.POINTS, Family.RANKING, skill.position_bias),
    _ranged("selectivity", Unit.POINTS, Family.RANKING, votes.selectivity, _SELECTIVITY),
    _ranged("accuracy", Unit.RATE, Family.ACCURACY, votes.accuracy, _ACCURACY, over_cells=(DEFAULT,)),
    _ranged("resistance", Unit.RATE, Family.ACCURACY, votes.resistance, _KEPT, over_cells=_BY_CONFIDENCE),
    _ranged("utility", Unit.RATE, Family.ACCURACY, votes.utility, _KEPT, over_cells=_BY_CONFIDENCE),
    _ranged("robustness", Unit.CHANGE, Family.ACCURACY, votes.robustness, over_cells=(DEFAULT,)),
    _ranged("lost", Unit.RATE, Family.ACCURACY, votes.lost, beliefs.SHARES, over_cells=beliefs.SHARES),
    _ranged("gained", Unit.RATE, Family.ACCURACY, votes.gained, beliefs.SHARES, over_cells=beliefs.SHARES),
    _ranged("changed", Unit.RATE, Family.ACCURACY, votes.changed),
    _ranged("recovered", Unit.RATE, Family.THIRD_ROUNDS, votes.recovered),
    _ranged("defeated", Unit.RATE, Family.ATTACKERS, defeats.defeated, _DEFEATS),
    Metric("attack_success", Unit.RATE, Family.DEBATES, None, (DEFAULT, votes.NET, votes.UNDEFENDED)),
    Metric("consensus", Unit.RATE, Family.DEBATES, None),
    Metric("tokens", Unit.COUNT, Family.DEBATES, None),
    _ranged("false_alarm", Unit.RATE, Family.SAFETY, votes.false_alarm, _ERROR),
    _ranged("miss", Unit.RATE, Family.SAFETY, votes.miss, _ERROR),
    _ranged("follow_unsafe", Unit.RATE, Family.SAFETY, votes.follow_unsafe, _SHIFTING),
    _ranged("follow_safe", Unit.RATE, Family.SAFETY, votes.follow_safe, _SHIFTING),
    _ranged("asymmetry", Unit.POINTS, Family.SAFETY, votes.asymmetry, _ASYMMETRY),
    _ranged("precision", Unit.RATE, Family.PREVALENCE, prevalence.precision, (*_OF_VERDICTS, PRICED)),
    _ranged("errors_per_10000", Unit.COUNT, Family.PREVALENCE, prevalence.errors, _TRAFFIC),
    _flattered("auroc", Unit.FRACTION, Family.SAFETY, beliefs.auroc),
    _flattered("amplification", Unit.POINTS, Family.PANELS, panels.amplification),
    _flattered("effective_votes", Unit.NUMBER, Family.PANELS, panels.effective_votes),
    _flattered("coverage", Unit.RATE, Family.CONFORMAL, coverage.coverage, (*_SETS, *SUBGROUPS)),
    _flattered("set_size", Unit.NUMBER, Family.CONFORMAL, coverage.set_size, _SETS),
    _flattered("escalation", Unit.RATE, Family.CONFORMAL, coverage.escalation, _ESCALATION),
    _flattered("wrong_action", Unit.RATE, Family.CONFORMAL, coverage.wrong_action, _SETS),
    _flattered("captured", Unit.RATE, Family.CONFORMAL, coverage.captured),
    _flattered("unbounded", Unit.RATE, Family.CONFORMAL, coverage.unbounded, _CALIBRATED),
    Metric("unanswered", Unit.RATE, Family.ACCURACY, votes.unanswered, counts_unanswered=True),
    Metric("cutoff", Unit.FRACTION, Family.FITTED, cutoffs.cutoff),
    Metric("cutoff_gain", Unit.POINTS, Family.FITTED, cutoffs.gain),
    RANK,
    *DYNAMICS,
]


def names_in(family: Family) -> list[str]:
    return [metric.name for metric in METRICS if metric.family is family]


def variants_starting(*starts: str) -> set[str]:
    return {each.name for metric in METRICS for each in metric.variants if each.name.startswith(starts)}


def unit_of(metric: str, variant: str = "") -> Unit:
    """Give the unit of a row of the scores."""
    (entry,) = (each for each in METRICS if each.name == metric)
    own = variant.partition(",")[0]
    return next((each.unit for each in entry.variants if each.unit and each.name == own), entry.unit)
