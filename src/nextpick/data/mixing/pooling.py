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

BySourceId = dict[str, dict[str, str]]  # source: its own id: a value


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
    items, rules = _match_items(sources)
    logs = [_renamed(source, items[source.name]) for source in sources]
    mix = stacked(logs, items=Vocabulary(sorted(dict.fromkeys(id_ for log in logs for id_ in log.items))))
    limits.ITEMS.check(len(mix.items), "The mix")
    columns = {
        "source": [name for name, own in items.items() for _ in own],
        "source_item": [id_ for own in items.values() for id_ in own],
        "item": [item for own in items.values() for item in own.values()],
        "rule": [rules[name].get(id_, "unmatched") for name, own in items.items() for id_ in own],
    }
    id_map = IdMap(columns, {source.name: source.id_kind for source in sources if source.id_kind})
    return replace(mix, catalogue=_pooled_catalogue(sources, items), id_map=id_map, report=_report(sources, logs, mix))


def _match_items(sources: list[Source]) -> tuple[BySourceId, BySourceId]:
    """The item that each id becomes, and the rule that joined it to another.

    An item is named after its first source. Catalogued items count too, so that names hold still as the logs grow.
    """
    all_share_ids = sources[0].id_kind and len({source.id_kind for source in sources}) == 1
    items: BySourceId = {}
    records: list[Record] = []
    for source in sources:
        ids, prefix = source.catalogue.ids.extended(source.log.items), "" if all_share_ids else f"{source.name}:"
        items[source.name] = {id_: prefix + id_ for id_ in ids}
        records += records_of(
            source.name, ids if source.id_kind else source.catalogue.ids, source.catalogue, source.id_kind
        )
    match(records)
    rules: BySourceId = {name: {} for name in items}
    names: dict[Record, str] = {}
    for record in records:
        if record.rule:
            own = items[record.source]
            own[record.id] = names.setdefault(record.group[0], own[record.id])
            rules[record.source][record.id] = record.rule
    return items, rules


def _renamed(source: Source, items: dict[str, str]) -> Log:
    log, prefix = source.log, f"{source.name}:"
    return replace(
        log,
        histories=replace(log.histories, sources=np.zeros(len(log.histories), dtype=np.int16)),
        items=Vocabulary([items[id_] for id_ in log.items]),
        users=Vocabulary([prefix + id_ for id_ in log.users]),
        sessions=Vocabulary([prefix + id_ for id_ in log.sessions]),
        sources=Vocabulary([source.name]),
    )


def _pooled_catalogue(sources: list[Source], items: BySourceId) -> Catalogue | None:
    """The first source's title stands. The other titles become aliases, so that any of them finds the item."""
    catalogued = [source for source in sources if len(source.catalogue)]
    if not catalogued:
        return None
    ids = [items[source.name][id_] for source in catalogued for id_ in source.catalogue.ids]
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
    holders = np.zeros(len(mix.items), dtype=np.int64)
    for log in renamed:
        holders[mix.items.indices(log.items)] += 1  # once, even where two of a source's ids are one item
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
