"""Two tables that describe a log, per source and for the mix: as it was read, and as training would see it."""

from __future__ import annotations

from typing import Any

import numpy as np

from nextpick.data import splits
from nextpick.data.histories import Histories
from nextpick.data.log import Log
from nextpick.data.thinning import thin

WHOLE = "all"


def statistics(log: Log) -> dict[str, list[dict[str, Any]]]:
    return {"as_read": _as_read(log), "sequences": _sequences(log)}


def _as_read(log: Log) -> list[dict[str, Any]]:
    """An anonymous session counts as a user here."""
    rows = []
    for name, report in [*log.report.sources.items(), (WHOLE, log.report)]:
        counts = report.as_read or log.sizes()
        rows.append({"source": name, **counts, "density": counts["events"] / (counts["users"] * counts["items"])})
    return rows


def _sequences(log: Log) -> list[dict[str, Any]]:
    """Under the default split. Every prefix of a session that has a next event is one sequence."""
    histories = log.histories
    training = splits.last(histories).training if histories.times is None else splits.by_time(histories).training
    asked = ~training
    asked[histories.session_starts] = False
    untimed = Histories(
        histories.offsets,
        histories.items,
        sessions=histories.sessions,
        thinned=histories.thinned,
        sources=histories.sources,
    )
    trained = thin(untimed.where(training), log.thinning).trainable()
    session_starts = trained.session_starts
    prefixes = np.diff(session_starts, append=trained.n_events) - 1

    def row(name: str, own: np.ndarray) -> dict[str, Any]:
        events, counts = own.repeat(histories.lengths), prefixes[own.repeat(trained.lengths)[session_starts]]
        return {
            "source": name,
            "events": int(events.sum()),
            "items": int(np.count_nonzero(np.bincount(histories.items[events]))),
            "thinned": 0 if histories.thinned is None else int((histories.thinned & events).sum()),
            "sessions": int(events[histories.session_starts].sum()),
            "training_sequences": int(counts.sum()),
            "test_sequences": int((asked & events).sum()),
            "mean_training_length": float((counts * (counts + 1) // 2).sum() / max(counts.sum(), 1)),
        }

    per_source = [row(name, np.asarray(histories.sources) == at) for at, name in enumerate(log.sources)]
    return [*per_source, row(WHOLE, np.ones(len(histories), dtype=bool))]
