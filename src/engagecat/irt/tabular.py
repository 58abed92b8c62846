"""Results that print as a headline over a table."""

from abc import ABC, abstractmethod

import pandas as pd


class Tabular(ABC):
    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def _headline(self) -> str:
        """Our own words only: it goes into HTML as it is."""

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.to_frame().to_string(max_rows=10)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._headline()}</p>{self.to_frame().to_html(max_rows=10)}"
