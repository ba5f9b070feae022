"""Logs in plain terms, for tests to compare."""

import numpy as np
import polars as pl

from nextpick.data.frames import event_frames
from nextpick.data.log import Log
from nextpick.data.reading import read_events


def sequences(log: Log) -> dict[str, str]:
    """Each owner's items, with a bar between sessions."""
    histories = log.histories
    opens = set(histories.session_starts.tolist()) - set(histories.starts.tolist())
    return {
        owner: " ".join("| " * (event in opens) + log.items[histories.items[event]] for event in range(start, end))
        for owner, start, end in zip(log.owners, histories.starts, histories.ends, strict=True)
    }


def table(log: Log) -> pl.DataFrame:
    return pl.concat(event_frames(log))


def log_of(rows: str, columns: str = "user item time", **options: object) -> Log:
    """From "ann a 1, ann b 2". A dash is a blank."""
    cells = [[None if cell == "-" else cell for cell in row.split()] for row in rows.split(",")]
    return read_events(pl.DataFrame(cells, dict.fromkeys(columns.split(), pl.String), orient="row"), **options)


def random_events(seed: int, n: int = 600) -> pl.DataFrame:
    """Skewed items and distinct times, a few minutes apart."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "user": [f"u{user}" for user in rng.integers(40, size=n)],
            "item": [f"{item:03}" for item in rng.zipf(1.4, size=n) % 60],
            "time": 1_700_000_000 + rng.permutation(n) * 200,
        }
    )
