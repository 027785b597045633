"""The cap on stored log-probabilities, which are always as the model gave them."""

import numpy as np

from ..trials.cap import capped
from .statistics.intervals import Floats


def swayed(blind: Floats, heard: Floats, max_sway: Floats | float) -> Floats:
    """Cap readings (…, option), which have NaN where there is no such option or no reading.

    The blind one stands where there is no other, and a `max_sway` of NaN leaves a reading as it was heard.
    """
    shape, caps = heard.shape, np.broadcast_to(max_sway, heard.shape[:-1]).ravel()
    # With an option a row, NumPy reduces over the options several times as fast.
    blind, heard = (np.ascontiguousarray(each.reshape(-1, shape[-1]).T) for each in (blind, heard))
    taken = np.where(np.isnan(caps), heard, blind)
    options = np.where(np.isnan(heard[0] + caps), 0, (~np.isnan(blind)).sum(axis=0))
    for count in np.flatnonzero(np.bincount(options)[1:]) + 1:
        for cap in np.unique_values(np.extract(~np.isnan(max_sway), max_sway)).tolist():
            own = (options == count) & (caps == cap)
            own = slice(None) if own.all() else np.flatnonzero(own)
            before, after = (np.ascontiguousarray(each[:count, own]).T for each in (blind, heard))
            taken[:count, own] = capped(before, after, cap).T
    return taken.T.reshape(shape)
