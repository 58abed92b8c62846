"""Equally spaced ability grids, fine enough for the posterior that they will hold."""

import math

import numpy as np
from numpy.typing import ArrayLike

from engagecat.arrays import Floats
from engagecat.irt.curves import Curves

SPACING = 0.2
REACH = 6.0
MAX_NODES = 20_001


def grid(
    curves: Curves,
    *,
    n_items: int | None = None,
    stop_se: float | None = None,
    prior_mean: ArrayLike = 0.0,
    prior_sd: ArrayLike = 1.0,
) -> Floats:
    """61 nodes on [-6, 6], widened for the prior and refined where a posterior could be too narrow for them.

    The test holds at most `n_items` of the items, and ends once the posterior SD is below `stop_se`.
    """
    mean, sd = np.asarray(prior_mean, dtype=float), np.asarray(prior_sd, dtype=float)
    low = min(-REACH, float((mean - REACH * sd).min()))
    high = max(REACH, float((mean + REACH * sd).max()))
    steepest = float(np.abs(curves.a).max(initial=0))
    # Steep items can peak between any fixed probes, so probe at their difficulties too.
    probes = np.concatenate([np.arange(low, high, SPACING), curves.b[np.argsort(-np.abs(curves.a))[:50]]])
    information = np.sort(curves.information(probes[:, None]), axis=1)[:, ::-1]
    precision = float(information[:, :n_items].sum(axis=1).max())
    if stop_se:
        precision = min(precision, stop_se**-2 + steepest**2 / 4)
    narrowest = (precision + float(sd.min()) ** -2) ** -0.5
    # The rule's error falls as exp(-2 (pi sd / h)^2) for a normal curve, exp(-2 pi^2 / (a h)) for a logistic.
    spacing = min(SPACING, 1.3 * narrowest, 1.6 / max(steepest, 1.0))
    count = math.ceil((high - low) / spacing - 1e-9) + 1
    if count > MAX_NODES:
        raise ValueError(
            f"Scoring would need {count:,} ability nodes, over the limit of {MAX_NODES:,}. Check the slopes "
            f"(the steepest is {steepest:g}) and the prior (it spans {low:g} to {high:g})."
        )
    return np.linspace(low, high, count)


def normal_weights(nodes: Floats, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> Floats:
    """A normal prior on the nodes, summing to one; a row a person where `mean` or `sd` is a list."""
    z = (nodes - np.asarray(mean, dtype=float)[..., None]) / np.asarray(sd, dtype=float)[..., None]
    weights = np.exp(-0.5 * z**2)
    return weights / weights.sum(axis=-1, keepdims=True)


def given(nodes: ArrayLike) -> Floats:
    """A user's grid: a count of nodes on [-6, 6], or the abilities themselves."""
    values = np.asarray(nodes, dtype=float)
    if not values.ndim and values in range(2, MAX_NODES + 1):
        return np.linspace(-REACH, REACH, int(values))
    if values.ndim == 1 and 2 <= len(values) <= MAX_NODES and np.isfinite(values).all():
        gaps = np.diff(values)
        if gaps[0] > 0 and np.allclose(gaps, gaps[0]):
            return values
    raise ValueError(f"nodes must be a count from 2 to {MAX_NODES:,}, or that many equally rising abilities.")
