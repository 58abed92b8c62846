"""Classify responses by their times: rapid guess, idle or effortful."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engagecat.arrays import MISSING

RAPID, IDLE, EFFORTFUL = 1, 2, 3


def rank_codes(seconds: ArrayLike, rapid: ArrayLike, idle: ArrayLike) -> NDArray[np.int8]:
    """1 below `rapid`, 2 above `idle`, else 3, on broadcasting arrays. A NaN on either side flags nothing."""
    fast, slow = np.less(seconds, rapid), np.greater(seconds, idle)
    return EFFORTFUL - (2 * fast.view(np.int8) + (slow & ~fast).view(np.int8))


def engaged_codes(seconds: ArrayLike, rapid: ArrayLike, idle: ArrayLike) -> NDArray[np.int8]:
    """1 for an effortful time, 0 for a rapid or idle one, `MISSING` for none, on broadcasting arrays."""
    flagged = np.less(seconds, rapid) | np.greater(seconds, idle)
    return (~flagged).view(np.int8) + (MISSING - 1) * np.isnan(seconds).view(np.int8)
