"""Responses and response times, checked once and frozen."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engagecat import ids
from engagecat.arrays import MISSING, Floats, frozen


class ResponseData:
    """Responses (0, 1 or missing) and optional times in seconds, persons x items.

    `truth` holds known abilities, as simulated data has. `name` labels tables and figures.
    """

    persons: pd.Index
    items: pd.Index
    scored: NDArray[np.int8]
    """The responses as a read-only array, with -1 for missing."""
    seconds: Floats | None
    """The times as a read-only array, with NaN for missing."""
    truth: pd.Series | None

    def __init__(self, responses: Any, times: Any = None, *, truth: Any = None, name: str = "") -> None:
        frame = pd.DataFrame(responses)
        self.persons = ids.checked(frame.index, "person", "the responses")
        self.items = ids.checked(frame.columns, "item", "the responses")
        values = frame.to_numpy(float, na_value=np.nan)
        self.scored = frozen(np.ascontiguousarray(np.where(np.isnan(values), MISSING, values), dtype=np.int8))
        self.seconds = None if times is None else frozen(np.array(times, dtype=float, order="C"))
        self.truth = (
            None if truth is None else pd.Series(np.asarray(truth, float), self.persons, name="truth")
        )
        self.name = name

    @property
    def responses(self) -> pd.DataFrame:
        return pd.DataFrame(np.where(self.scored == MISSING, np.nan, self.scored), self.persons, self.items)

    @property
    def times(self) -> pd.DataFrame | None:
        return None if self.seconds is None else pd.DataFrame(self.seconds.copy(), self.persons, self.items)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.persons), len(self.items)

    def select(
        self, *, persons: Iterable[object] | None = None, items: Iterable[object] | None = None
    ) -> ResponseData:
        """The data of these person ids and item ids, in this order."""
        rows = slice(None) if persons is None else ids.locate(persons, self.persons, "person", "the data")
        columns = slice(None) if items is None else ids.locate(items, self.items, "item", "the data")
        times = self.times
        return ResponseData(
            self.responses.iloc[rows, columns],
            None if times is None else times.iloc[rows, columns],
            truth=None if self.truth is None else self.truth.iloc[rows],
            name=self.name,
        )
