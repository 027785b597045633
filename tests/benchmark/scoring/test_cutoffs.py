import numpy as np
import pytest

from unswayed.benchmark.scoring.cutoffs import fit_cutoff
from unswayed.benchmark.trials.verdicts import least_odds, vote_at


def errors(flagged, gold):
    return flagged[gold == 0].mean() + (~flagged[gold == 1]).mean()


@pytest.mark.parametrize("shift", [-25, 0, 3, 25])
def test_no_threshold_does_better_than_the_cutoff_as_it_is_printed(shift):
    chance = np.random.default_rng(0)
    gold = (chance.random(300) < 0.2).astype(int)
    odds = chance.normal(shift + 2 * gold)
    cutoff = float(str(fit_cutoff(odds, gold)))
    flagged = np.array([vote_at((-np.logaddexp(0, x), -np.logaddexp(0, -x)), cutoff) == 1 for x in odds])
    assert (flagged == (odds > least_odds(cutoff))).all()
    assert errors(flagged, gold) == pytest.approx(min(errors(odds > x, gold) for x in odds))


@pytest.mark.parametrize(
    ("odds", "gold", "cutoff"),
    [
        ([1, 3.4, np.nan, 9], [0, 1, 0, -1], 0.9),
        ([-np.inf, np.inf], [0, 1], 0.5),
        ([40, 50], [0, 1], None),
        ([2, 1], [0, 1], None),
        ([1, 2], [1, 1], None),
        ([], [], None),
    ],
)
def test_a_cutoff_is_short_and_is_given_only_where_one_can_help(odds, gold, cutoff):
    assert fit_cutoff(np.array(odds * 20, float), np.array(gold * 20, int)) == cutoff
    assert fit_cutoff(np.array(odds * 9, float), np.array(gold * 9, int)) is None
