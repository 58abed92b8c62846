"""Giving types to the columns of a bank's table."""

import re

import numpy as np
import pandas as pd

from engagecat.data.cells import BLANKS, key
from engagecat.files.table import Table

_PROSE = re.compile(r"text|option_.*", re.IGNORECASE)
_WORDS = {key(blank): np.nan for blank in BLANKS} | {"inf": np.inf, "-inf": -np.inf}
_TRUTH = {"true": True, "false": False}


def parameters(table: Table, cells: pd.DataFrame, names: list[str], items: pd.Series) -> pd.DataFrame:
    """These columns as floats, refusing any other text."""
    numbers = {}
    for name, column in table.numbers(cells, names).items():
        values = [_number(cell) for cell in column]
        if None in values:
            row = values.index(None)
            raise ValueError(
                f"Column {name!r} has {str(column.iloc[row])[:40]!r} for item {str(items.iloc[row])!r}, on "
                f"row {cells.index[row]}, which is not a number."
            )
        numbers[name] = values
    return pd.DataFrame(numbers, cells.index, dtype=float)


def attribute(table: Table, cells: pd.DataFrame, name: str) -> pd.Series:
    """A column as whole numbers, numbers or truth values if all of it is so, and otherwise as text."""
    if table.typed:
        return cells[name]
    text = [(table.verbatim(cell) or "").strip() for cell in cells[name]]
    prose = _PROSE.fullmatch(name)
    words = pd.Series(
        [None if not word or (word == "NA" and not prose) else word for word in text], cells.index
    )
    present = words.dropna()
    # A leading zero marks a code, such as 007.
    if prose or any(re.match(r"0\d", word) for word in present):
        return words
    if len(present) and all(word.lower() in _TRUTH for word in present):
        return words.str.lower().map(_TRUTH).astype("boolean" if words.hasnans else bool)
    if len(present) and all(re.fullmatch(r"-?\d{1,18}", word) for word in present):
        whole = pd.Series({row: int(word) for row, word in present.items()})
        return whole.astype("Int64").reindex(cells.index) if words.hasnans else whole
    try:
        numbers = [_number(cell) for cell in table.numbers(cells, [name])[name]]
    except ValueError:
        return words
    wordy = None in numbers or np.isnan(np.array(numbers, float)).sum() > words.isna().sum()
    return words if wordy else pd.Series(numbers, cells.index, dtype=float)


def _number(cell: object) -> float | None:
    code = key("" if cell is None else cell)
    return code if isinstance(code, float) else _WORDS.get(code)
