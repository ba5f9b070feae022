"""What was read, and how."""

from __future__ import annotations

import json
from typing import Any

from nextpick.data.catalogue import Catalogue
from nextpick.data.files.roles import NoOwnerError
from nextpick.data.frames import event_frames
from nextpick.data.log import Log
from nextpick.data.reading import read_events
from nextpick.data.report import Report
from nextpick.data.sources import read_catalogue
from nextpick.data.statistics import statistics
from nextpick.data.writing import with_iso_times

FIRST_ROWS = 5


def inspect(log: Any, *, items: Any = None, **options: Any) -> dict[str, Any]:
    """Counts, how each column was understood, what each step removed, the first events, and statistics.

    It takes what `read_events` takes. Given a catalogue in place of a log, it describes that.
    """
    try:
        read = read_events(log, items=items, **options)
    except NoOwnerError:
        if items:
            raise
        catalogue = read_catalogue(log, **{"item_columns": options.get("columns", ()), **options})
        notes = ["There is no user or session column, so this was read as a catalogue, to pass with --items."]
        return {"events": 0, "users": 0, "items": len(catalogue), "notes": notes, "catalogue": _described(catalogue)}
    return describe(read)


def describe(log: Log) -> dict[str, Any]:
    first = with_iso_times(next(event_frames(log, FIRST_ROWS)))
    description = {
        **log.summary(),
        **_reading(log.report),
        "notes": log.notes,
        "first_events": json.loads(first.write_json()),
        "statistics": statistics(log),
    }
    if log.histories.types is not None:
        description["types"] = log.types.ids
    if log.report.sources:
        description["sources"] = {name: _reading(report) for name, report in log.report.sources.items()}
    if log.catalogue is not None:
        description["catalogue"] = _described(log.catalogue)
    return description


def _reading(report: Report) -> dict[str, Any]:
    return {"rows": report.rows, "columns": report.columns, "removed": report.removed}


def _described(catalogue: Catalogue) -> dict[str, Any]:
    return {
        "items": len(catalogue),
        "unavailable": len(catalogue.unavailable),
        "categories": catalogue.category_names,
        "first_items": [
            {"item": id_, **{name: cells[row] for name, cells in catalogue.columns.items()}}
            for row, id_ in enumerate(catalogue.ids.ids[:FIRST_ROWS])
        ],
    }
