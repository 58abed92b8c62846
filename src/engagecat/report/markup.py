"""HTML pieces. Every function here escapes the text that it is given, unless that is already `Html`."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence

Rows = Sequence[Sequence[object]]


class Html(str):
    """Text that is safe to put in a page as it is."""


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(str(part)) for part in parts))


def tag(name: str, /, *parts: object, **attributes: object) -> Html:
    """An element. `class_` stands for `class`."""
    written = "".join(f' {key.rstrip("_")}="{html.escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>" + ("" if name in ("img", "meta") else f"{joined(parts)}</{name}>"))


def number(value: float, form: str, signed: bool = False) -> str:
    if math.isnan(value):
        return "\N{EN DASH}"
    return format(value, ("+" if signed and value else "z") + form).replace("-", "\N{MINUS SIGN}")


def table(headings: Sequence[object], groups: Mapping[str, Rows]) -> Html:
    """Rows under their groups' headings. A row's first cell names it."""
    bodies = []
    for name, rows in groups.items():
        top = [tag("tr", tag("th", name, colspan=len(headings), scope="rowgroup"))] if name else []
        lines = [
            tag("tr", tag("th", first, scope="row"), *(tag("td", cell) for cell in cells))
            for first, *cells in rows
        ]
        bodies.append(tag("tbody", *top, *lines))
    head = tag("thead", tag("tr", *(tag("th", each, scope="col") for each in headings)))
    return tag("div", tag("table", head, *bodies), class_="scroll")


def facts(pairs: Mapping[str, object], kind: str = "facts") -> Html:
    return tag(
        "dl", *(tag("div", tag("dt", name), tag("dd", each)) for name, each in pairs.items()), class_=kind
    )


def bullets(lines: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", line) for line in lines))


def folded(title: str, *parts: object, opened: bool = False) -> Html:
    return tag("details", tag("summary", title), *parts, **({"open": ""} if opened else {}))
