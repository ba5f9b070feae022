"""Which of the sources' own ids became which item of a mix."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

IMDB = "imdb"
_IMDB_ID = re.compile(r"(?:^|/title/)(?:tt)?0*([1-9]\d*)(?:\.0)?(?:$|/)", re.IGNORECASE)


def outside_id(kind: str, id_: str) -> str:
    """One spelling for an id that sources share.

    >>> {outside_id("imdb", id_) for id_ in ("tt0114709", "0114709", "114709", "imdb.com/title/tt0114709/")}
    {'tt0114709'}
    """
    found = _IMDB_ID.search(id_) if kind == IMDB else None
    return f"tt{found[1]:0>7}" if found else id_


@dataclass(frozen=True, eq=False)
class IdMap:
    """One row per id of a source."""

    columns: dict[str, list[str]]  # source, source_item, item, and the rule that joined it
    id_kinds: dict[str, str]  # for the sources whose own ids are outside ids

    @cached_property
    def _items(self) -> dict[tuple[str, str], str]:
        rows = zip(self.columns["source"], self.columns["source_item"], self.columns["item"], strict=True)
        return {self._key(source, id_): item for source, id_, item in rows}

    def _key(self, source: str, id_: str) -> tuple[str, str]:
        return source, outside_id(self.id_kinds.get(source, ""), id_)

    def item(self, id_: str) -> str:
        """The item that `source:id` stands for. Any other text comes back as it is."""
        source, _, own = id_.partition(":")
        return self._items.get(self._key(source, own), id_)

    def extended(self, newer: IdMap) -> tuple[IdMap, dict[str, str]]:
        """This map with the newer one's other ids, and what this map calls those of the newer items that it knows."""
        rows = list(zip(*(newer.columns[name] for name in self.columns), strict=True))
        known = [self._items.get(self._key(source, id_)) for source, id_, *_ in rows]
        renames = {item: ours for (_, _, item, _), ours in reversed(list(zip(rows, known, strict=True))) if ours}
        columns = {name: cells.copy() for name, cells in self.columns.items()}
        for (source, id_, item, rule), ours in zip(rows, known, strict=True):
            if ours is None:
                for cells, cell in zip(columns.values(), (source, id_, renames.get(item, item), rule), strict=True):
                    cells.append(cell)
        return IdMap(columns, newer.id_kinds | self.id_kinds), renames
