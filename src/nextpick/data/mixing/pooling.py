"""Logs of several sources as one: matched items become one item, and users stay apart."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nextpick.data import limits
from nextpick.data.catalogue import SEPARATOR, Catalogue
from nextpick.data.id_map import IdMap
from nextpick.data.log import Log
from nextpick.data.mixing.matching import Record, match, records_of
from nextpick.data.report import Report
from nextpick.data.stacking import stacked
from nextpick.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class Source:
    name: str
    log: Log
    id_kind: str | None = None  # sources with the same kind share their item ids

    @property
    def catalogue(self) -> Catalogue:
        return self.log.catalogue or Catalogue((), {})


def pool(sources: list[Source]) -> Log:
    limits.EVENTS.check(sum(source.log.histories.n_events for source in sources), "The mix")
    id_map = _match_items(sources)
    logs = [_renamed(source, id_map) for source in sources]
    mix = stacked(logs, items=Vocabulary(sorted({id_ for log in logs for id_ in log.items})))
    limits.ITEMS.check(len(mix.items), "The mix")
    return replace(mix, catalogue=_pooled_catalogue(sources, id_map), id_map=id_map, report=_report(sources, logs, mix))


def _match_items(sources: list[Source]) -> IdMap:
    """An item takes the id of its first record. Catalogued items count too, so ids hold still as the logs grow."""
    records: list[Record] = []
    for source in sources:
        ids = source.catalogue.ids.extended(source.log.items)
        records += records_of(source.name, ids, source.catalogue, source.id_kind)
    match(records)
    kinds = {source.name: source.id_kind for source in sources if source.id_kind}
    all_share_ids = len(kinds) == len(sources) and len(set(kinds.values())) == 1
    items: dict[Record, str] = {}
    for record in records:
        items.setdefault(record.group[0], record.id if all_share_ids else f"{record.source}:{record.id}")
    columns = {
        "source": [record.source for record in records],
        "source_item": [record.id for record in records],
        "item": [items[record.group[0]] for record in records],
        "rule": [record.rule or "unmatched" for record in records],
    }
    return IdMap(columns, kinds)


def _renamed(source: Source, id_map: IdMap) -> Log:
    log, prefix = source.log, f"{source.name}:"
    histories = replace(log.histories, sources=np.zeros(len(log.histories), dtype=np.int16))
    return replace(
        log,
        histories=histories,
        items=Vocabulary(id_map.item(prefix + id_) for id_ in log.items),
        users=Vocabulary(prefix + id_ for id_ in log.users),
        sessions=Vocabulary(prefix + id_ for id_ in log.sessions),
        sources=Vocabulary([source.name]),
    )


def _pooled_catalogue(sources: list[Source], id_map: IdMap) -> Catalogue | None:
    """The first source's title stands. The other titles become aliases, so that any of them finds the item."""
    catalogued = [source for source in sources if len(source.catalogue)]
    if not catalogued:
        return None
    ids = [id_map.item(f"{source.name}:{id_}") for source in catalogued for id_ in source.catalogue.ids]
    names = dict.fromkeys(name for source in catalogued for name in source.catalogue.columns)
    columns = {
        name: [cell for source in catalogued for cell in source.catalogue.column(name)] for name in (*names, "aliases")
    }
    titles: dict[str, str] = {}
    for row, (id_, title) in enumerate(zip(ids, columns.get("title", ()), strict=False)):
        if title and titles.setdefault(id_, title) != title:
            columns["aliases"][row] = SEPARATOR.join(filter(None, (title, columns["aliases"][row])))
    return Catalogue.from_rows(ids, columns)


def _report(sources: list[Source], renamed: list[Log], mix: Log) -> Report:
    holders = np.bincount(np.concatenate([np.unique(mix.items.indices(log.items)) for log in renamed]))
    shared = int((holders > 1).sum())
    remark = f"{shared:,} of {len(mix.items):,} items have events in more than one source."
    if not shared:
        remark += " Items match by the titles and years of catalogues, by outside ids, or by a common id_kind."
    return Report(
        name="the mix",
        rows=mix.histories.n_events,
        remarks=(remark,) if len(sources) > 1 else (),
        as_read=mix.sizes(),
        sources={source.name: source.log.report for source in sources},
    )
