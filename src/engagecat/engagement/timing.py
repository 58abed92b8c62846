"""The lognormal time model (van der Linden, 2006): `ln T ~ N(beta - speed, sigma^2)`, with normal speed."""

from __future__ import annotations

import numpy as np

from engagecat.arrays import Bools, Floats, Ints


class SpeedPosterior:
    """The normal posterior of speed for a block of `n` people, updated an item at a time."""

    def __init__(self, beta: Floats, sigma: Floats, speed_sd: float | Floats, n: int) -> None:
        self._beta, self._weight = beta, sigma**-2.0
        self._mean_seconds = np.exp(beta + sigma**2 / 2)
        self._precision = np.full(n, float(np.ravel(speed_sd)[0]) ** -2)
        self._evidence = np.zeros(n)

    def update(self, items: Ints, seconds: Floats) -> None:
        """Take each person's time on their item. NaN and zero are no evidence."""
        timed = seconds > 0
        weight = self._weight[items] * timed
        self._precision = self._precision + weight
        self._evidence = self._evidence + weight * (self._beta[items] - np.log(np.where(timed, seconds, 1)))

    def keep(self, rows: Ints | Bools) -> None:
        self._precision, self._evidence = self._precision[rows], self._evidence[rows]

    @property
    def speed(self) -> Floats:
        return self._evidence / self._precision

    @property
    def speed_se(self) -> Floats:
        return self._precision**-0.5

    def expected_seconds(self) -> Floats:
        """The posterior predictive mean time, people x items."""
        return np.exp(0.5 / self._precision - self.speed)[:, None] * self._mean_seconds
