"""The form being edited, its earlier states and its file. No widgets here."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from engagecat.forms.form import Form, read_form
from engagecat.forms.predictor import Predictor

SUFFIX = ".form.json"


class Draft:
    """`chosen` holds positions in the predictor's pool, in the form's order."""

    def __init__(self, predictor: Predictor, folder: Path, start: Form | Iterable[object]) -> None:
        self.predictor, self.folder = predictor, folder
        form = start if isinstance(start, Form) else Form(start)
        self.name, self.id = form.name, form.id
        self.chosen: tuple[int, ...] = tuple(predictor.locate(form).tolist())
        self.latest: int | None = None
        """The item last added or moved, which the screen keeps in view."""
        # Items before each change, with the name and id where the change replaced those too.
        self._earlier: list[tuple[tuple[int, ...], tuple[str, str] | None]] = []
        # The file last opened or saved, and what it held then.
        self._stored: tuple[Path, Form] | None = None

    @property
    def form(self) -> Form:
        return Form(self.predictor.items[list(self.chosen)], self.name, self.id)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def choose(self, positions: Iterable[int]) -> None:
        if (chosen := tuple(map(int, positions))) != self.chosen:
            self._earlier.append((self.chosen, None))
            self.chosen = chosen

    def toggle(self, position: int) -> None:
        rest = [each for each in self.chosen if each != position]
        self.choose(rest if position in self.chosen else [*rest, position])
        self.latest = position

    def move(self, position: int, step: int) -> None:
        rest = [each for each in self.chosen if each != position]
        rest.insert(max(self.chosen.index(position) + step, 0), position)
        self.choose(rest)
        self.latest = position

    def undo(self) -> None:
        if self._earlier:
            self.chosen, titles = self._earlier.pop()
            if titles is not None:
                self.name, self.id = titles
                self._stored = None

    def files(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("*.json") if path.is_file())

    def open(self, name: str) -> None:
        form = read_form(self.folder / name)
        chosen = tuple(self.predictor.locate(form).tolist())
        self._earlier.append((self.chosen, (self.name, self.id)))
        self.chosen, self.name, self.id = chosen, form.name, form.id
        self._stored = self.folder / name, form

    def save(self, overwrite: bool = False) -> Path:
        """Write the form. Unasked, it replaces only its own file, and only if nobody has changed that."""
        if not self.id.strip():
            raise ValueError("Give the test an id, which names its file.")
        if not self.chosen:
            raise ValueError("Add an item before saving.")
        path = self.folder / (quote(self.id.strip(), safe=" ") + SUFFIX)
        if self._stored is not None and self._stored[1].id == self.id:
            path, before = self._stored
            overwrite = overwrite or before.is_at(path)
        self.form.save(path, overwrite=overwrite)
        self._stored = path, self.form
        return path
