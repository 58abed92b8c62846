"""The report's tables of criteria, as HTML."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from engagecat.report.contents import Contents
from engagecat.report.markup import Html, joined, number, table, tag
from engagecat.report.subject import CRITERIA, by_length, heading

Records = Mapping[tuple[Hashable, ...], Mapping[str, Any]]


class PageTables:
    """A row a design, grouped by length."""

    def __init__(self, contents: Contents) -> None:
        self._comparison, self._frames = contents.comparison, contents.tables
        self._records = {name: _records(frame) for name, frame in self._frames.items() if name != "exposure"}

    def known(self, criteria: Iterable[str]) -> list[str]:
        """Those that say something: a run without times has no seconds, and full data nothing unrecorded."""
        summary = self._frames["summary"]
        found = [name for name in criteria if name in summary and summary[name].notna().any()]
        return [name for name in found if name != "disengaged" or "seconds" in self.known(["seconds"])]

    def overall(self, criteria: Sequence[str]) -> Html:
        def cells(key: tuple[Hashable, ...]) -> list[object]:
            return [number(self._records["summary"][key][name], CRITERIA[name][1]) for name in criteria]

        return self._table([CRITERIA[name][0] for name in criteria], cells)

    def differences(self, criteria: Sequence[str]) -> Html:
        rows = self._records["differences"]
        criteria = [
            name for name in criteria if name in self._frames["differences"].index.unique("criterion")
        ]

        def cells(key: tuple[Hashable, ...]) -> list[object]:
            return [_difference(rows.get((*key, name)), name) for name in criteria]

        return self._table([CRITERIA[name][0] for name in criteria], cells, baselines=False)

    def banded(self, by: str, criterion: str) -> Html:
        """The criterion in each band, over its difference from the baseline."""
        values, differences = self._records[f"by_{by}"], self._records.get(f"differences_by_{by}", {})
        sizes = {key[-1]: row["n"] for key, row in values.items()}

        def cell(key: tuple[Hashable, ...]) -> Html:
            value = tag("span", number(values[key][criterion], CRITERIA[criterion][1]), class_="value")
            return joined([value, _difference(differences.get((*key, criterion)), criterion)])

        headings = [joined([band, tag("small", f"n = {n:,}")]) for band, n in sizes.items()]
        return tag(
            "div", self._table(headings, lambda key: [cell((*key, band)) for band in sizes]), class_=by
        )

    def _table(
        self,
        headings: Sequence[object],
        cells: Callable[[tuple[Hashable, ...]], Sequence[object]],
        baselines: bool = True,
    ) -> Html:
        groups = {
            heading(length): [
                [label, *cells(_parts(key))]
                for key, label in labels.items()
                if baselines or key != self._comparison.baselines[key]
            ]
            for length, labels in by_length(self._comparison).items()
        }
        return table([self._comparison.names[0].capitalize(), *headings], groups)


def _parts(key: Hashable) -> tuple[Hashable, ...]:
    return key if isinstance(key, tuple) else (key,)


def _records(frame: pd.DataFrame) -> Records:
    return {_parts(key): row for key, row in frame.to_dict("index").items()}


def _difference(row: Mapping[str, Any] | None, criterion: str) -> Html:
    if row is None:
        return Html()
    difference, low, high = (
        number(row[part], CRITERIA[criterion][1], True) for part in ("difference", "low", "high")
    )
    clear = row["low"] > 0 or row["high"] < 0
    interval = tag("small", f"{low}, {high}")
    return tag("span", tag("b" if clear else "span", difference), interval, class_="difference")
