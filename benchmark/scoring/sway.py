"""The cap on stored log-probabilities, which are always as the model gave them."""

import numpy as np

from ..trials.cap import capped
from .statistics.intervals import Floats


def swayed(blind: Floats, heard: Floats, max_sway: Floats | float) -> Floats:
    """Cap readings (…, option), which have NaN where there is no such option or no reading.

    The blind one stands where there is no other, and a `max_sway` of NaN leaves a reading as it was heard.
    """
    caps = np.broadcast_to(max_sway, heard.shape[:-1])
    taken = np.where(np.isnan(caps)[..., None], heard, blind)
    options = np.where(np.isnan(heard[..., 0] + caps), 0, (~np.isnan(blind)).sum(axis=-1))
    for count in np.unique(options[options > 0]).tolist():
        for cap in np.unique(caps[options == count]).tolist():
            own = (options == count) & (caps == cap)
            taken[own, :count] = capped(blind[own, :count], heard[own, :count], cap)
    return taken
