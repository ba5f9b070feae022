"""Reading one source: a file, a glob or a frame, and its catalogue."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

from nextpick.data import limits
from nextpick.data.catalogue import Catalogue
from nextpick.data.log import Log
from nextpick.data.options import ReadOptions
from nextpick.data.refining import refine
from nextpick.errors import InputError


def read_source(source: Any, options: ReadOptions) -> Log:
    return refine(source if isinstance(source, Log) else _read_rows(source, options), options)


def with_items(log: Log, items: Any, **options: Any) -> Log:
    """The log with the catalogue that `items` names, if it names any."""
    if items is None or (isinstance(items, list | tuple) and not items):
        return log
    return with_catalogue(log, read_catalogue(items, **options))


def read_catalogue(items: Any, **options: Any) -> Catalogue:
    """Read a path, a glob or a frame, or several, joined on the id. Later ones win where they disagree."""
    if isinstance(items, Catalogue):
        return items
    from nextpick.data.files.database import scratch_database
    from nextpick.data.files.items import load_catalogues

    checked = ReadOptions.parse(options)
    with scratch_database(checked.timezone) as database:
        sources = items if isinstance(items, list | tuple) else [items]
        parts = [part for source in sources for part in load_catalogues(database, source, checked)]
    return reduce(Catalogue.updated, parts)


def with_catalogue(log: Log, catalogue: Catalogue) -> Log:
    """The log with a catalogue, which refreshes any that it has."""
    if log.id_map is not None:
        catalogue = Catalogue.from_rows([log.item_id(id_) for id_ in catalogue.ids], catalogue.columns)
    if not len(catalogue):
        raise InputError("The catalogue has a header but 0 rows. Export it again.")
    if log.catalogue is not None:
        catalogue = log.catalogue.updated(catalogue)
    absent = [id_ for id_ in log.items if id_ not in catalogue]
    if absent and len(absent) == len(log.items):
        raise InputError(
            f"The catalogue has none of the log's items: its ids are like {catalogue.ids[0]!r}, and the log's like "
            f"{absent[0]!r}. Ids are compared as text. Check that the two belong together, and --item-col."
        )
    remarks = [
        f"{len(absent):,} of {len(log.items):,} items are not in the catalogue, such as {id_!r}." for id_ in absent[:1]
    ]
    return replace(log, catalogue=catalogue, report=log.report.remarking(*remarks))


def _read_rows(source: Any, options: ReadOptions) -> Log:
    # Imported here, so that passing a Log through needs no DuckDB.
    from nextpick.data.files.arrays import fetch_events
    from nextpick.data.files.database import scratch_database
    from nextpick.data.files.events import load_events
    from nextpick.data.files.ordering import in_order

    with scratch_database(options.timezone) as database:
        roles, report = load_events(database, source, options)
        rows, ids = fetch_events(database, roles, report)
        database.connection.close()  # frees its memory and disk for the sort
        histories, newest_first = in_order(rows, len(ids["users"]), options)
    if newest_first:
        report = report.remarking("Rows run newest first, so ties were reversed too; --no-newest-first keeps them.")
    log = Log(histories, **ids, reading=options.lasting())
    longest = int(histories.lengths.argmax())
    limits.HISTORY.check(int(histories.lengths[longest]), f"The history of {log.owners[longest]!r}")
    return replace(log, report=replace(report, as_read=log.sizes()))
