"""Giving types to the columns of a bank's table."""

import re

import numpy as np
import pandas as pd

from engagecat.data.cells import BLANKS, key
from engagecat.files import notation
from engagecat.files.header import label
from engagecat.files.table import Table

_PROSE = re.compile(r"text|option_.*", re.IGNORECASE)
_CODE = re.compile(r"0\d")
_INFINITE = {"inf": np.inf, "-inf": -np.inf}
_WORDS = {key(blank): np.nan for blank in BLANKS} | _INFINITE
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


def attribute(table: Table, column: pd.Series, mark: str | None, *, numeric: bool = False) -> pd.Series:
    """A column as whole numbers, numbers or truth values if all of it is so, and otherwise as text.

    `mark` is the parameters' decimal mark. 007 is text, and so is 101,102 unless the column is `numeric`.
    """
    if table.typed:
        return column
    prose = _PROSE.fullmatch(str(column.name))
    text = [label(table.verbatim(cell)) for cell in column]
    words = pd.Series(
        [None if word in (("",) if prose else ("", "NA")) else word for word in text], column.index
    )
    present = words.dropna().tolist()
    if prose or not present:
        return words
    if all(word.lower() in _TRUTH for word in present):
        return words.str.lower().map(_TRUTH).astype("boolean" if words.hasnans else bool)
    # A workbook's own numbers always have points.
    marks = [(mark or ".") if isinstance(cell, str) else "." for cell in column[words.notna()]]
    numbers = [notation.pointed(*pair) for pair in zip(present, marks, strict=True)]
    for word, own, number in zip(present, marks, numbers, strict=True):
        grouped = len(number) < len(word) and not (numeric or table.decimal)
        if word.lower() not in _INFINITE and (
            own not in notation.readings(word) or grouped or _CODE.match(word)
        ):
            return words
    if all(re.fullmatch(r"-?\d+", number) for number in numbers):
        whole = pd.Series(list(map(int, numbers)), words.dropna().index)
        if whole.dtype == object:  # Too long for any integer type, so a code.
            return words
        return whole.convert_dtypes().reindex(column.index) if words.hasnans else whole
    return pd.Series(list(map(float, numbers)), words.dropna().index).reindex(column.index)


def _number(cell: object) -> float | None:
    code = key("" if cell is None else cell)
    return code if isinstance(code, float) else _WORDS.get(code)
