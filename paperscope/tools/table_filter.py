"""The rows and columns that a call of `read_table` names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from paperscope.records import Element
from paperscope.tools.tables import Table

_Finder = Callable[[Table, str], list[int]]
_FINDERS: dict[str, tuple[_Finder, _Finder]] = {
    "row": (Table.rows_named, Table.rows_like),
    "column": (Table.columns_named, Table.columns_like),
}
"""For each axis, what finds a name there, and what finds a near miss."""
_OTHER = {"row": "column", "column": "row"}


def filtered(parts: Sequence[Element], rows: Sequence[str], columns: Sequence[str]) -> tuple[list[str], str]:
    """The text of each part of a table, and a note. If no name matches, all is given, which saves a call."""
    tables = [Table(part) for part in parts]
    if not any(table.body for table in tables) or any(part.kind != "table" for part in parts):
        return [part.text for part in parts], "It has no rows and columns to choose from, so this is all of it."
    choice = _Choice(tables, {axis: [set() for _ in tables] for axis in _FINDERS})
    asked = [(axis, one) for axis, names in (("row", rows), ("column", columns)) for one in choice.apart(axis, names)]
    notes = [choice.add(axis, name) for axis, name in asked]
    kept_rows, kept_columns = choice.places["row"], choice.places["column"]
    texts = [
        table.part(its_rows if any(kept_rows) else table.body, its_columns)
        for table, its_rows, its_columns in zip(tables, kept_rows, kept_columns, strict=True)
    ]
    if any(kept_rows) or any(kept_columns):
        notes.append("For the whole table, give no rows or columns.")
    return texts, " ".join(filter(None, notes))


@dataclass
class _Choice:
    tables: Sequence[Table]
    places: dict[str, list[set[int]]]
    """For each axis, what is chosen in each of the tables."""

    def apart(self, axis: str, names: Sequence[str]) -> list[str]:
        """A name may be a list of them."""
        named = _FINDERS[axis][0]
        lists = (
            [name] if any(named(table, name) for table in self.tables) else re.split("[,;]", name) for name in names
        )
        return [one.strip() for listed in lists for one in listed if one.strip()]

    def add(self, axis: str, name: str) -> str:
        """Choose what the name means, and return a note unless that is just what it says."""
        other = _OTHER[axis]
        ways = [
            (axis, _FINDERS[axis][0], ""),
            (other, _FINDERS[other][0], f"{name!r} is a {other} here."),
            (axis, _FINDERS[axis][1], f"No {axis} is called {name!r}, so the nearest is given."),
            (other, _FINDERS[other][1], f"No {axis} matches {name!r}, so the nearest {other} is given."),
        ]
        for where, find, note in ways if any(map(str.isalpha, name)) else ways[:1]:
            if any(found := [find(table, name) for table in self.tables]):
                for chosen, places in zip(self.places[where], found, strict=True):
                    chosen.update(places)
                return note
        return f"No {axis} matches {name!r}."
