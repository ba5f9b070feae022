"""What is known about items besides their events: titles, categories, outside ids, availability."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from nextpick.data.ragged import offsets_of
from nextpick.data.titles import fold, spellings, split_year
from nextpick.data.vocabulary import UNKNOWN, Vocabulary
from nextpick.errors import InputError, listed

FIELDS = ("title", "year", "categories", "aliases", "available")  # any other column is a kind of outside id
LIST_FIELDS = ("categories", "aliases")
SEPARATOR = "|"  # between the values of a list field: a million short strings load far faster than a million lists


class Catalogue:
    """Columns with one value, or None, per item id. It may hold items that have no events."""

    def __init__(self, ids: Iterable[str], columns: Mapping[str, list[Any]]) -> None:
        self.ids = Vocabulary(ids)
        self.columns = dict(columns)

    @classmethod
    def from_rows(cls, ids: Sequence[str | None], columns: Mapping[str, list[Any]]) -> Catalogue:
        """Rows that share an id pool their categories and aliases. For the rest, the first value given stands."""
        distinct = dict.fromkeys(id_ for id_ in ids if id_ is not None)
        if len(distinct) == len(ids):
            return cls(distinct, columns)
        merged = {}
        for name, cells in columns.items():
            values: dict[str, Any] = distinct.copy()
            for id_, cell in zip(ids, cells, strict=True):
                if id_ is None or cell is None:
                    continue
                if values[id_] is None:
                    values[id_] = cell
                elif name in LIST_FIELDS:
                    values[id_] = SEPARATOR.join(dict.fromkeys(_values(values[id_]) + _values(cell)))
            merged[name] = list(values.values())
        return cls(distinct, merged)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id_: object) -> bool:
        return id_ in self.ids

    def column(self, name: str) -> list[Any]:
        return self.columns.get(name) or [None] * len(self)

    def get(self, id_: str, column: str) -> Any:
        row = self.ids.index(id_)
        return None if row == UNKNOWN or column not in self.columns else self.columns[column][row]

    def title(self, id_: str) -> str | None:
        return self.get(id_, "title")

    def year(self, id_: str) -> int | None:
        return self.get(id_, "year") or split_year(self.title(id_) or "")[1]

    def categories(self, id_: str) -> list[str]:
        return _values(self.get(id_, "categories"))

    def names(self, id_: str, aliases: bool = True) -> list[str]:
        """Every folded spelling of the item's title, and of its aliases."""
        written = [self.title(id_) or "", *_values(self.get(id_, "aliases") if aliases else None)]
        return list(dict.fromkeys(name for title in written for name in spellings(title, aliases)))

    @cached_property
    def unavailable(self) -> list[str]:
        return [id_ for id_, available in zip(self.ids, self.column("available"), strict=True) if available is False]

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for id_, cell in zip(self.ids, self.column("categories"), strict=True):
            for category in _values(cell):
                members[category].append(id_)
        return dict(members)

    @property
    def category_names(self) -> list[str]:
        return sorted(self._members, key=str.casefold)

    def in_categories(self, names: Iterable[str]) -> list[str]:
        """The items in any of these categories."""
        if not self._members:
            raise InputError("The catalogue has no categories. Give one with a column named category or genres.")
        ids = []
        for name in names:
            found = [ids for known, ids in self._members.items() if _caseless(known) == _caseless(name)]
            if not found:
                raise InputError(f"Unknown category {name!r}. The catalogue has: {listed(self.category_names, 40)}.")
            ids += [id_ for members in found for id_ in members]
        return list(dict.fromkeys(ids))

    @cached_property
    def _index(self) -> tuple[str, np.ndarray]:
        """All names as one text, a line each, and where each item's lines start. Scanning it runs at C speed."""
        blocks = ["".join(f"\n{name}\n" for name in self.names(id_)) for id_ in self.ids]
        return "".join(blocks), offsets_of(np.array([len(block) for block in blocks], dtype=np.int64))

    def _holding(self, needle: str, limit: int) -> list[str]:
        text, starts = self._index
        places = [found.start() for found in islice(re.finditer(re.escape(needle), text), limit)]
        return [self.ids[row - 1] for row in starts.searchsorted(places, "right").tolist()]

    def _search(self, text: str, limit: int, patterns: tuple[str, ...]) -> list[str]:
        year = split_year(text)[1]
        scan = max(10 * limit, 200)  # an item may match by several names, and the year rules some out
        found: dict[str, None] = {}
        for name in spellings(text)[:1]:
            for pattern in patterns:
                if len(found) < limit:
                    ids = self._holding(pattern.format(name), scan)
                    found |= dict.fromkeys(id_ for id_ in ids if year is None or self.year(id_) in (year, None))
        return list(found)[:limit]

    def search(self, text: str, limit: int = 10) -> list[str]:
        """Items whose title or alias holds the text: whole titles first, then beginnings, words, and any part."""
        return self._search(text, limit, ("\n{}\n", "\nthe {}\n", "\n{}", "\nthe {}", " {}", "{}"))

    def resolve_title(self, text: str) -> str | None:
        """The one item that has this title, or None when no title is like it."""
        exact = self._search(text, 10, ("\n{}\n",)) or self._search(text, 10, ("\nthe {}\n",))
        as_written = [id_ for id_ in exact if fold(self.title(id_) or "") == fold(text)]
        for candidates in (exact, as_written):
            if len(candidates) == 1:
                return candidates[0]
        # A part of a title is a guess, and an unknown id such as 13 must not become Apollo 13.
        candidates = exact or (
            [] if text.isdigit() or len(text) < 4 else self._search(text, 10, ("\n{} ", " {} ", " {}\n"))
        )
        if not candidates:
            return None
        choices = "".join(f"\n  {id_}  {self.title(id_)}" for id_ in candidates)
        raise InputError(f"{text!r} is not the title of exactly one item. Give one of these ids or titles:{choices}")

    def updated(self, newer: Catalogue) -> Catalogue:
        """The two joined on the id. Where both have a value, the newer one wins."""
        ids = self.ids.extended(newer.ids)
        rows = ids.indices(newer.ids).tolist()
        columns = {name: cells + [None] * (len(ids) - len(self)) for name, cells in self.columns.items()}
        for name, cells in newer.columns.items():
            column = columns.setdefault(name, [None] * len(ids))
            for row, cell in zip(rows, cells, strict=True):
                if cell is not None:
                    column[row] = cell
        return Catalogue(ids, columns)


def _values(cell: str | None) -> list[str]:
    return cell.split(SEPARATOR) if cell else []


def _caseless(category: str) -> str:
    return unicodedata.normalize("NFKC", category).strip().casefold()
