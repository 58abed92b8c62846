"""Fitting Sympson and Hetter's admission probabilities."""

import warnings
from collections.abc import Callable

import numpy as np

from engagecat.arrays import Bools, Floats

_ROUNDS = 60
_SLACK = 0.004


def fit_admission(
    exposure: Callable[[Floats], Floats], limit: float, exempt: Bools, n_persons: int
) -> Floats:
    """Probabilities under which no item but the `exempt` is shown to more than `limit` of the people.

    `exposure` runs the test under given probabilities and returns each item's rate.
    """
    admission = best = np.ones(len(exempt))
    lowest, stalled, slack = np.inf, 0, max(_SLACK, 1 / n_persons)
    for _ in range(_ROUNDS):
        rates = np.where(exempt, 0, exposure(admission))
        stalled = 0 if rates.max() < lowest else stalled + 1
        if not stalled:
            best, lowest = admission, rates.max()
        if lowest <= limit + slack or stalled == 15:
            break
        admission = np.minimum(admission * limit / np.maximum(rates, limit / 2), 1)
    # Past sampling error, the bank or the blueprint cannot spread the load.
    if lowest > limit + slack + 2 * np.sqrt(limit * (1 - limit) / n_persons):
        warnings.warn(
            f"max_exposure={limit:g} was not reached: an item is still shown to {lowest:.0%} of people. "
            "The bank, or a part of it that the blueprint needs, is too small for tests of this length.",
            stacklevel=2,
        )
    return best
