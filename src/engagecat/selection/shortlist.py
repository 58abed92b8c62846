"""Maximum information by table look-up, with exactly the picks of a full scan."""

import numpy as np

from engagecat.arrays import Bools, Floats, Ints
from engagecat.irt.curves import Curves
from engagecat.selection.picking import best

_REACH = 4.0


class Shortlist:
    """The items of each narrow ability bin in order of information, and where that order is certain.

    Log information is concave with curvature at most a^2, so inside a bin of width h it lies between its
    chord and the chord plus (a h)^2 / 8. An item whose chord clears that bound for every item placed below
    it wins throughout the bin. Any other pick is left to the full scan.
    """

    def __init__(self, curves: Curves, bins: int) -> None:
        self._curves, self._bins, self._per_unit = curves, bins, bins / (2 * _REACH)
        n_items = len(curves.a)
        at_edges = curves.information(np.linspace(-_REACH, _REACH, bins + 1)[:, None])
        order = (at_edges[:-1] + at_edges[1:]).argsort(axis=1)
        flat = order + n_items * np.arange(bins)[:, None]
        slack = np.exp(np.minimum((curves.a / self._per_unit) ** 2 / 8, 100) + 1e-9)[order]
        certain = np.ones(order.shape, bool)
        for edge in (at_edges[:-1], at_edges[1:]):
            rising = edge.take(flat)
            certain[:, 1:] &= rising[:, 1:] > np.maximum.accumulate(rising * slack, axis=1)[:, :-1]
        # Place 0 stands for "no item left", and the last bin for abilities outside the table.
        self._place = np.zeros((bins + 1, n_items), np.min_scalar_type(n_items))
        self._place.put(flat, np.arange(1, n_items + 1))
        self._winner = np.full((bins + 1, n_items + 1), -1, np.int32)
        self._winner[:-1, 1:] = np.where(certain, order, -1)

    def best(self, theta: Floats, eligible: Bools) -> Ints:
        """The most informative eligible item of each examinee, or -1."""
        bins = np.floor((theta + _REACH) * self._per_unit).astype(np.intp).clip(-1, self._bins)
        places = self._place.take(bins, axis=0)
        places *= eligible.view(np.uint8)
        items = self._winner[bins, places.max(axis=1)]
        unsure = np.flatnonzero(items < 0)
        if unsure.size:
            items[unsure] = best(self._curves.information(theta[unsure, None]), eligible[unsure])
        return items
